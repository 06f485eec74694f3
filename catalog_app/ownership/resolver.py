"""Keeps each entry's stored owners true: those that it names itself, or else its parent's."""

import uuid
from collections.abc import Iterator, Mapping
from typing import Any

from django.db.models import Q

from catalog_app.aspects.current import Aspect
from catalog_app.entries.models import Entry
from catalog_app.entries.owner_names import Named, key_of_owner
from catalog_app.entries.refresh_queue import Cause, refresh_later
from catalog_app.ownership.claims import stated_owners, winning
from catalog_app.ownership.models import Owner, OwnerChange
from catalog_app.ownership.pagers import is_former_pager, paging_claim
from catalog_app.ownership.rules import OwnershipRules
from catalog_app.ownership.shards import share_claims
from portal.db.rows import copy_rows, update_rows

_RESOLVED = ("team_id", "owner_ids", "owners", "on_call", "former_pagers", "owner_rule", "inherited_from_id")
OWNER_FIELDS = ("claims", "contact_addresses", *_RESOLVED)
_NEEDED = ("name_key", "parent_key", "short_name", "family", "is_older_shard", "claims", *_RESOLVED)


def _values(entry: Entry) -> tuple[Any, ...]:
    return tuple(getattr(entry, field) for field in _RESOLVED)


def _slim_entries(*conditions: Q, **filters: Any) -> list[Entry]:
    return list(Entry.objects.filter(*conditions, **filters).only(*_NEEDED))


class OwnerResolver:
    """Lives for one transaction, which holds the catalog lock. `assign` comes before `pass_on`."""

    def __init__(self, cause: Cause, stored: list[int]) -> None:
        """`stored` has the ids of the entries to assign that are not new."""
        self.rules, self._cause, self._stored = OwnershipRules(), cause, set(stored)
        self._by_key: dict[str, Owner] = {}
        self._assigned: set[int] = set()
        self._moved: list[Entry] = []
        self._other_shards: list[Entry] = []
        self._changes: list[OwnerChange] = []

    def assign(self, entries: list[Entry], aspects: Mapping[int, list[Aspect]]) -> None:
        """Sets the derived fields, for the caller to save."""
        self._assigned = {entry.pk for entry in entries}
        for entry in entries:
            entry.claims = self.rules.claims_of(entry, aspects.get(entry.pk, []))
            entry.contact_addresses = self.rules.addresses_of(aspects.get(entry.pk, []))
        self._other_shards = self._share_among_shards([entry for entry in entries if entry.family])
        entries = entries + self._other_shards
        here = {entry.name_key: entry for entry in entries}
        outside = _slim_entries(name_key__in={entry.parent_key for entry in entries} - {None, *here})
        self._load_owners(entries, outside)
        parents = {entry.name_key: entry for entry in outside} | here
        self._moved = [entry for entry in _parents_first(here) if self._resolve(entry, parents)]

    def _share_among_shards(self, shards: list[Entry]) -> list[Entry]:
        """Returns the other shards of these families whose borrowed claims have changed."""
        if not shards:
            return []
        others = _slim_entries(
            ~Q(id__any=self._assigned), family__any=list({shard.family for shard in shards})
        )
        before = {shard.pk: shard.claims for shard in others}
        share_claims(shards + others, self.rules)
        return [shard for shard in others if shard.claims != before[shard.pk]]

    def pass_on(self) -> list[int]:
        """Call this once the assigned entries are saved. Returns the ids of the others that followed them."""
        update_rows(self._other_shards, ["claims", *_RESOLVED])
        followed, parents = [shard.pk for shard in self._other_shards], self._moved
        # Those that were resolved beside their parents need not be read again.
        unresolved = ~Q(id__any=[*self._assigned, *followed])
        # Parents that form a ring would pass an owner round for ever.
        for _ in range(100):
            by_key = {parent.name_key: parent for parent in parents}
            children = _slim_entries(unresolved, parent_key__any_by_index=list(by_key)) if by_key else []
            if not children:
                break
            self._load_owners(children, parents)
            parents, unresolved = [child for child in children if self._resolve(child, by_key)], Q()
            update_rows(parents, _RESOLVED)
            followed += [child.pk for child in parents]
        copy_rows(self._changes)
        return followed

    def _resolve(self, entry: Entry, parents: Mapping[uuid.UUID, Entry]) -> bool:
        """Returns whether anything changed."""
        parent = parents.get(entry.parent_key) if entry.parent_key else None
        if parent and entry.pk in (parent.pk, parent.inherited_from_id):
            parent = None
        before, had_ids, had = _values(entry), entry.owner_ids, entry.named_owners
        self._set_owners(entry, parent)
        if self._cause.drops_pagers and had and had_ids[0] not in entry.owner_ids and entry.on_call:
            entry.former_pagers = entry.former_pagers | {entry.on_call: key_of_owner(had[0])}
        entry.on_call = self._on_call(entry, parent)
        if set(had_ids) != set(entry.owner_ids):
            self._note_change(entry, had, parent)
        return _values(entry) != before

    def _set_owners(self, entry: Entry, parent: Entry | None) -> None:
        entry.owners, entry.owner_rule, entry.inherited_from_id = [], "", None
        if own := winning(entry.claims):
            entry.owners = [self._by_key[key_of_owner(each)].summary for each in stated_owners(entry.claims)]
            entry.owner_rule = own["rule"]
        elif parent and parent.owners:
            entry.owners, entry.owner_rule = parent.owners, parent.owner_rule
            entry.inherited_from_id = parent.inherited_from_id or parent.pk
        entry.owner_ids = [each["id"] for each in entry.owners]
        entry.team_id = next(iter(entry.owner_ids), None)

    def _on_call(self, entry: Entry, parent: Entry | None) -> str:
        if claim := paging_claim(entry, entry.claims, self.rules):
            return claim["on_call"]
        if parent and parent.on_call:
            is_for_anyone = not parent.team_id and not is_former_pager(entry, parent.on_call, self.rules)
            if is_for_anyone or parent.team_id in entry.owner_ids:
                return parent.on_call
        stated = (self._by_key[key_of_owner(each)].on_call for each in entry.named_owners)
        return next(filter(None, (self.rules.departed.replaced_in(text, "") for text in stated if text)), "")

    def _note_change(self, entry: Entry, had: list[Named], parent: Entry | None) -> None:
        def is_new(each: Entry) -> bool:
            return each.pk in self._assigned and each.pk not in self._stored

        # A first owner is no change if it only arrived with the entry, or with its dataset.
        if not self._cause.how or is_new(entry) or (not had and parent and is_new(parent)):
            return
        claim = winning(entry.claims)
        self._changes.append(
            OwnerChange(
                entry_id=entry.pk,
                before=[each["name"] for each in had],
                after=[each["name"] for each in entry.owners],
                followed_id=claim.get("lender") if claim else entry.inherited_from_id,
                how=self._cause.how,
                by_name=self._cause.by,
            )
        )

    def _load_owners(self, entries: list[Entry], parents: list[Entry]) -> None:
        """Reads the rows of the owners that these name or pass on, and makes those that are missing."""
        named: dict[str, Named] = {}
        for each in (each for entry in entries for each in stated_owners(entry.claims)):
            if "@" in named.setdefault(key_of_owner(each), each)["name"]:
                named[key_of_owner(each)] = each
        passed_on = {key_of_owner(each): each for parent in parents for each in parent.named_owners}
        wanted = (named.keys() | passed_on.keys()) - self._by_key.keys()
        found = Owner.objects.in_bulk(wanted, field_name="key")
        missing = [Owner.named((passed_on | named)[key]) for key in sorted(wanted - found.keys())]
        self._by_key |= found | {owner.key: owner for owner in Owner.objects.bulk_create(missing)}
        for key, each in named.items():
            if (owner := self._by_key[key]).address and "@" in owner.name and "@" not in each["name"]:
                _give_name(owner, each["name"])


def _give_name(person: Owner, name: str) -> None:
    """A person who was known only by an address is shown by name from now on."""
    person.call(name)
    person.save()
    refresh_later(Entry.objects.owned_by([person.pk]).values_list("pk", flat=True))


def _parents_first(entries: dict[uuid.UUID, Entry]) -> Iterator[Entry]:
    waiting = dict(entries)
    while waiting:
        chain = [waiting.popitem()[1]]
        while (key := chain[-1].parent_key) and key in waiting:
            chain.append(waiting.pop(key))
        yield from reversed(chain)
