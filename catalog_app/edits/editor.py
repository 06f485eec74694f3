"""Edits of aspects as people ask for them, with what follows from a change of owner."""

import functools

from catalog_app.aspects.current import Aspect, aspect_of
from catalog_app.aspects.fields import as_text
from catalog_app.aspects.merge import Data, applied, combined, real_changes, value_at
from catalog_app.aspects.models import AspectEdit
from catalog_app.derived import refresh_owners
from catalog_app.edits.services import Editor
from catalog_app.entries.models import Entry
from catalog_app.index import backlog
from catalog_app.ownership.pagers import without_former_pager
from catalog_app.ownership.rules import CONTACTS, OwnershipRules
from catalog_app.ownership.shards import borrowed_claim, shards_stating
from portal.errors import StateConflict


class OwnershipEditor(Editor):
    """`edit` makes exactly the changes given. `change` also applies the pager rule, and moves all shards."""

    @functools.cached_property
    def rules(self) -> OwnershipRules:
        return OwnershipRules()

    def rule_of(self, aspect: Aspect) -> str:
        """The rule by which this aspect names owners, or nothing if it does not."""
        if aspect.type.is_system or aspect.path:
            return "contacts" if aspect.type.name == CONTACTS and not aspect.path else ""
        return "aspect" if self.rules.is_ownership(aspect.type) else ""

    def shown_data(self, entry_id: int, aspect: Aspect) -> Data:
        """Returns the aspect's data or, on a shard without that aspect, the data that it borrows."""
        claim = None if aspect.exists else borrowed_claim(self.entries[entry_id], self.rule_of(aspect))
        return (
            aspect_of(Entry(pk=claim["lender"]), aspect.type).data
            if claim and aspect.type.pk
            else aspect.data
        )

    def completed(self, entry_id: int, aspect: Aspect, changes: Data, *, meant: Data) -> Data:
        """Returns the changes with all that they entail.

        `meant` holds the values that were given on purpose.
        """
        if not (self.rule_of(aspect) and real_changes(aspect.data, changes)):
            return changes
        if not aspect.exists:
            changes = combined(self.shown_data(entry_id, aspect), changes)
        pair = self.rules.paired_fields(aspect.type)
        if pair is None or meant.get(pair[1]) or value_at(meant, pair[1]):
            return changes
        return without_former_pager(self.entries[entry_id], aspect, changes, self.rules)

    def change(
        self,
        entry_id: int,
        aspect: Aspect,
        changes: Data,
        *,
        meant: Data,
        expected: Data | None = None,
        keeps_empty: bool = False,
        with_shards: bool = True,
    ) -> AspectEdit | None:
        changes, before = self.completed(entry_id, aspect, changes, meant=meant), aspect.data
        edit = self.edit(entry_id, aspect, changes, expected=expected, keeps_empty=keeps_empty)
        if (rule := self.rule_of(aspect)) and (changes := real_changes(before, changes)):
            self._revive_pager(self.entries[entry_id], aspect, changes)
            if with_shards:
                self._change_shards(self.entries[entry_id], rule, aspect, changes)
        return edit

    def save_turn(self) -> None:
        """Saves one turn of a long write, which then calls `backlog.keep_up`."""
        if not (self._edited and all(map(self.rule_of, self._edited))):
            self.save()
            return
        self._store_edits()
        refresh_owners([self.entries[pk] for pk in self.touched], self.aspects, self._cause)
        backlog.add(sorted(self.touched), self._batch)

    def forget_former_pagers(self, entry_id: int) -> None:
        """Lets every on-call that the entry states count again, whichever team it came with."""
        self._set_former_pagers(self.entries[entry_id], {})

    def _revive_pager(self, entry: Entry, aspect: Aspect, changes: Data) -> None:
        """An on-call that gets past the pager rule is wanted, even if it went with a former team."""
        if pair := self.rules.paired_fields(aspect.type):
            given = as_text(value_at(applied({}, changes), pair[1]))
            self._set_former_pagers(entry, {k: v for k, v in entry.former_pagers.items() if k != given})

    def _set_former_pagers(self, entry: Entry, former: dict[str, str]) -> None:
        if former != entry.former_pagers:
            entry.former_pagers = former
            entry.save(update_fields=["former_pagers"])
            self.touched.add(entry.pk)

    def _change_shards(self, entry: Entry, rule: str, edited: Aspect, changes: Data) -> None:
        """Changes the shards that have this aspect too. The others borrow it."""
        shards, data = shards_stating(entry, rule), edited.data
        if not edited.exists:
            # An expired shard cannot be edited, and must not lend the owner that is being removed.
            Entry.objects.filter(pk__any=[each.pk for each in shards if each.deleted_at]).update(claims=[])
        pair = self.rules.paired_fields(edited.type) or ()
        if changes.keys() & set(pair):
            changes = changes | {field: value_at(data, field) for field in pair}
        live = [shard for shard in shards if not shard.deleted_at]
        self.include(shard.pk for shard in live)
        for shard in live:
            aspect = self.aspect(shard.pk, edited.type)
            try:
                if aspect.exists:
                    self.edit(shard.pk, aspect, changes if edited.exists else dict.fromkeys(aspect.data))
            except StateConflict as error:
                cause = f"{shard.short_name} is a shard of the same table. {error.message}"
                raise StateConflict(cause, remedy=error.remedy) from error
