"""Editing aspects. An edit, its outbox item, its audit record and its effect commit together."""

import uuid
from collections import defaultdict
from collections.abc import Iterable

import orjson

from catalog_app.aspects.contributed import known_columns
from catalog_app.aspects.current import Aspect, aspects_by_entry
from catalog_app.aspects.fields import as_text, fields_of
from catalog_app.aspects.merge import Data, applied, combined, is_blank, real_changes, value_at
from catalog_app.aspects.models import AspectEdit, AspectType
from catalog_app.aspects.sensitivity import marks_sensitive
from catalog_app.aspects.values import LARGEST_ASPECT
from catalog_app.derived import refresh_entries
from catalog_app.edits.own_aspects import check_own_aspect
from catalog_app.entries.models import Entry
from catalog_app.entries.refresh_queue import Cause
from catalog_app.ownership.permissions import check_maintains
from catalog_app.ownership.rules import OwnershipRules
from portal.accounts.viewer import Viewer
from portal.audit import log
from portal.audit.models import AuditRecord
from portal.db.loading import attach_related
from portal.db.locks import is_previewing, lock_catalog
from portal.db.rows import copy_rows, insert_rows, new_row
from portal.errors import InvalidFields, NotAllowed, PortalError, StateConflict
from portal.outbox import items
from portal.outbox.models import OutboxItem
from portal.stale_guard import check_as_seen

OUTBOX_KIND = "catalog.aspect_edit"
State = OutboxItem.State


def can_be_sent(entry: Entry, aspect_type: AspectType) -> bool:
    return (
        entry.source.write_back and not entry.is_discovered and aspect_type.origin != AspectType.Origin.PORTAL
    )


class Editor:
    """Edits aspects of some entries, inside the caller's transaction. Nothing is stored before `save`."""

    def __init__(
        self,
        entry_ids: Iterable[int],
        *,
        actor: Viewer,
        batch: uuid.UUID | None = None,
        is_vetted: bool = False,
        how: str = "edit",
        drops_pagers: bool = True,
    ) -> None:
        """With `is_vetted`, the caller has made sure that the actor may edit these entries.

        `how` and `drops_pagers` are the Cause of any change of owner that follows.
        """
        lock_catalog()
        self.entries: dict[int, Entry] = {}
        # The schemas are left out until a column is asked for.
        self.aspects: dict[int, list[Aspect]] = defaultdict(list)
        # The entries that `save` derives again.
        self.touched: set[int] = set()
        self._actor, self._batch, self._is_vetted = actor, batch, is_vetted
        self._cause = Cause.of(how, actor, drops_pagers=drops_pagers)
        self._edited: list[Aspect] = []
        self._added: list[AspectEdit] = []
        self._replaced: list[int] = []
        self._records: list[AuditRecord] = []
        self._with_schemas: dict[int, list[Aspect]] = {}
        self.include(entry_ids)

    def include(self, entry_ids: Iterable[int]) -> None:
        found = Entry.objects.filter(pk__any=set(entry_ids) - self.entries.keys())
        entries = {entry.pk: entry for entry in found}
        attach_related(entries.values(), "source", "team", "entry_type", "inherited_from")
        # No worker may start on an edit that is about to be folded into a new one.
        lanes = [entry.lane for entry in entries.values()]
        if not is_previewing():
            list(
                OutboxItem.objects.filter(lane__in=lanes, closed_at=None)
                .select_for_update()
                .values_list("pk")
            )
        self.entries |= entries
        self.aspects |= aspects_by_entry(entries, with_schema=False)

    def aspect(self, entry_id: int, aspect_type: AspectType, path: str = "") -> Aspect:
        for each in self.aspects[entry_id]:
            if (each.type.key, each.path) == (aspect_type.key, path):
                return each
        return Aspect(aspect_type, path)

    def with_schema(self, entry_id: int) -> list[Aspect]:
        """Returns all aspects of the entry, as they were stored."""
        if entry_id not in self._with_schemas:
            found = aspects_by_entry(self.entries)
            self._with_schemas = {pk: found[pk] for pk in self.entries}
        return self._with_schemas[entry_id]

    def column_path(self, entry_id: int, column: str) -> str:
        """Returns the path of an aspect on this column, spelt as the schema spells it."""
        if not column:
            return ""
        paths = [each.aspect_path for each in known_columns(self.with_schema(entry_id))]
        # An aspect may outlive its column.
        paths += [each.path for each in self.aspects[entry_id] if each.path]
        for wanted in (f"Schema.{column}", column):
            if (
                path := wanted
                if wanted in paths
                else next((p for p in paths if p.lower() == wanted.lower()), "")
            ):
                return path
        raise InvalidFields({"column": f"{self.entries[entry_id].label} has no column {column[:200]}."})

    def check(
        self,
        entry_id: int,
        aspect: Aspect,
        changes: Data,
        *,
        expected: Data | None = None,
        keeps_empty: bool = False,
    ) -> bool:
        """Raises if the edit cannot be made. False if it would change nothing."""
        entry, before = self.entries[entry_id], aspect.data
        changes = real_changes(before, changes)
        after = applied(before, changes)
        stays = keeps_empty or bool(after)
        if not changes and stays == aspect.exists:
            return False
        if not self._is_vetted:
            check_maintains(self._actor, entry)
        _check_may_edit(entry, aspect, self._actor)
        check_stays_sensitive(
            self._actor, aspect, before if aspect.exists else None, after if stays else None
        )
        seen = {field: value for field, value in (expected or {}).items() if field in changes}
        check_as_seen(seen, {field: value_at(before, field) for field in seen}, as_text)
        if stays:
            _check_fits(entry, aspect, after)
            check_own_aspect(entry, aspect, after, self._actor)
        check_keeps_what_is_required(entry, aspect, after if stays else None)
        return True

    def edit(
        self,
        entry_id: int,
        aspect: Aspect,
        changes: Data,
        *,
        expected: Data | None = None,
        keeps_empty: bool = False,
        action: str = "",
    ) -> AspectEdit | None:
        """`expected` holds values as the person saw them. Returns None if nothing is left to send."""
        if not self.check(entry_id, aspect, changes, expected=expected, keeps_empty=keeps_empty):
            return None
        entry, before = self.entries[entry_id], aspect.data
        changes = real_changes(before, changes)
        after = applied(before, changes)
        if aspect.type.pk is None:
            aspect.type.save()
        if not any(each is aspect for each in self.aspects[entry_id]):
            self.aspects[entry_id].append(aspect)
        self.touched.add(entry_id)
        self._edited.append(aspect)
        usual = "aspect.edited" if after else "aspect.attached" if keeps_empty else "aspect.removed"
        self._records.append(
            change_record(action or usual, entry, aspect, self._actor, before, after, self._batch)
        )
        return self._queue(entry, aspect, changes, keeps_empty and not after)

    def _queue(self, entry: Entry, aspect: Aspect, changes: Data, keeps_empty: bool) -> AspectEdit | None:
        base, payload = aspect.data, {}
        if aspect.edits and aspect.edits[0].item.state in (State.KEPT, State.REFUSED):
            # None of these is on its way, so one edit can stand for them all.
            base = aspect.remote_data
            folded: Data = {}
            for edit in reversed(aspect.edits):
                base = applied(base, {field: value_at(edit.base, field) for field in edit.changes})
            for later in [*(edit.changes for edit in aspect.edits), changes]:
                folded = combined(folded, later)
            changes = real_changes(aspect.remote_data, folded)
            stored = [edit.item_id for edit in aspect.edits if edit.pk]
            self._replaced += stored
            # If this edit is discarded, the ones that it replaces come back.
            inherited = [
                pk for edit in aspect.edits if not edit.pk for pk in edit.item.payload.get("replaces", [])
            ]
            payload = {"replaces": stored + inherited} | items.tried_by(edit.item for edit in aspect.edits)
            if unsaved := {id(edit) for edit in aspect.edits if not edit.pk}:
                self._added = [edit for edit in self._added if id(edit) not in unsaved]
            aspect.edits = []
            if not changes and (keeps_empty or bool(aspect.remote_data)) == aspect.exists:
                return None
        state = State.SENDING if can_be_sent(entry, aspect.type) else State.KEPT
        item = new_row(OutboxItem, kind=OUTBOX_KIND, lane=entry.lane, state=state, payload=payload)
        item.source, item.author = entry.source, self._actor.person
        edit = new_row(AspectEdit, path=aspect.path, base=base, changes=changes, keeps_empty=keeps_empty)
        edit.item, edit.entry, edit.type = item, entry, aspect.type
        aspect.edits.append(edit)
        self._added.append(edit)
        return edit

    def save(self) -> None:
        self._store_edits()
        refresh_entries(self.touched, self._cause)

    def _store_edits(self) -> None:
        if self._replaced:
            items.close(OutboxItem.objects.filter(pk__any=self._replaced), State.REPLACED)
        items.add_items([edit.item for edit in self._added])
        for edit in self._added:
            edit.item_id = edit.item.pk
        insert_rows(self._added)
        copy_rows(self._records)


def change_record(
    action: str,
    entry: Entry,
    aspect: Aspect,
    actor: Viewer,
    before: Data,
    after: Data,
    batch: uuid.UUID | None = None,
) -> AuditRecord:
    context = {"aspect": aspect.key, "title": aspect.type.title, "sensitive": aspect.type.holds_data}
    return log.draft(
        action, entry, entry.label, actor, before=before, after=after, context=context, batch=batch
    )


def check_stays_sensitive(actor: Viewer, aspect: Aspect, before: Data | None, after: Data | None) -> None:
    """Lets only a steward take away a column's sensitive mark. None stands for no aspect."""
    if not aspect.path or actor.is_steward:
        return
    was, will_be = (data is not None and marks_sensitive(aspect.type, data) for data in (before, after))
    if was and not will_be:
        raise NotAllowed("Only a steward can say that a column is no longer sensitive.")


def check_readable(actor: Viewer, aspect_type: AspectType) -> None:
    if not aspect_type.is_readable_by(actor):
        raise NotAllowed(f"{aspect_type.title} holds sensitive values, which you have no right to see.")


def _check_may_edit(entry: Entry, aspect: Aspect, actor: Viewer) -> None:
    if entry.is_term:
        raise PortalError("This is a glossary term, which is changed in the glossary.")
    if entry.deleted_at:
        raise StateConflict("This entry was deleted upstream, so it cannot be edited.")
    if not aspect.type.is_curated:
        writer = "Google's own systems write" if aspect.type.is_system else "Only its origin writes"
        raise PortalError(f"{writer} {aspect.type.title}, so it cannot be edited.")
    check_readable(actor, aspect.type)
    if any(edit.item.state == State.CONFLICT for edit in aspect.edits):
        raise StateConflict(
            "An earlier edit of this is in conflict with Dataplex.", remedy="Settle that first."
        )


def check_keeps_what_is_required(entry: Entry, aspect: Aspect, data: Data | None) -> None:
    """`data` is what the aspect would have, or None if it would be gone."""
    if aspect.path or not entry.entry_type or aspect.type.key not in entry.entry_type.required_aspects:
        return
    if data is None:
        raise PortalError(f"An entry of the type {entry.entry_type.title} must have {aspect.type.title}.")
    if team := OwnershipRules().missing_team_field(aspect.type, data):
        raise InvalidFields({team: f"An entry of the type {entry.entry_type.title} must have an owner."})


def _check_fits(entry: Entry, aspect: Aspect, data: Data) -> None:
    kind = aspect.type
    if not aspect.exists:
        if kind.deleted_at:
            raise PortalError(f"The type {kind.title} was deleted in Dataplex.")
        if kind.location not in ("global", entry.location):
            raise PortalError(
                f"The type {kind.title} is in {kind.location}, and this entry in {entry.location}."
            )
        if aspect.path and entry.entry_type and kind.key in entry.entry_type.required_aspects:
            raise PortalError(f"The entry's type requires {kind.title}, so it cannot also be on a column.")
    required = [field for field in fields_of(kind.template).values() if field.required]
    if missing := [field for field in required if is_blank(value_at(data, field.name))]:
        raise InvalidFields({field.name: f"{kind.title} requires this field." for field in missing})
    if len(orjson.dumps(data)) > LARGEST_ASPECT:
        raise PortalError(f"Dataplex takes at most {LARGEST_ASPECT // 1000} KB in one aspect.")
