"""Writes one edit to Dataplex. Aspects have no etag, so it reads, merges and then writes."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from django.db.models import F

from catalog_app.aspects.current import aspect_of, remote_data_of
from catalog_app.aspects.merge import Data, applied, real_changes, value_at
from catalog_app.aspects.models import AspectEdit, RemoteAspect
from catalog_app.derived import refresh_entries
from catalog_app.edits.services import (
    OUTBOX_KIND,
    can_be_sent,
    change_record,
    check_keeps_what_is_required,
    check_stays_sensitive,
)
from catalog_app.entries.models import Entry
from catalog_app.entries.names import aspect_key
from catalog_app.entries.project_numbers import project_ids
from catalog_app.entries.refresh_queue import Cause
from catalog_app.mirror import dataplex
from catalog_app.mirror.snapshots import AspectSnapshot, Snapshot
from catalog_app.mirror.store import store_snapshots
from catalog_app.mirror.types import fetch_types_used_by
from catalog_app.ownership.pagers import disputed_in
from catalog_app.ownership.permissions import check_maintains
from portal.accounts.viewer import Viewer
from portal.errors import PortalError
from portal.google.errors import GoogleRefusal
from portal.google.remedies import TYPE_ROLE, granting
from portal.outbox import items
from portal.outbox.kinds import Write
from portal.outbox.merge import EXISTS, Comparison
from portal.outbox.models import OutboxItem

State = OutboxItem.State


class AspectWrite(Write):
    kind = OUTBOX_KIND
    # An entry's owners settle its edits too, whatever their role.
    role = None

    def __init__(self, item: OutboxItem) -> None:
        super().__init__(item)
        self.edit = AspectEdit.objects.select_related("entry__source", "type").get(item=item)
        self.edit.item = item

    def subject(self) -> tuple[str, str]:
        return f"{self.edit.type.title} of {self.edit.entry.label}", self.edit.entry.get_absolute_url()

    def compare(self) -> Comparison:
        edit = self.edit
        self._snapshot = _read(edit)
        self._remote = _remote_data(edit, self._snapshot)
        if disputed := disputed_in(edit, self._remote):
            return Comparison({}, disputed)
        changes = real_changes(self._remote, edit.changes)
        is_there = (edit.type.name, edit.path) in (self._snapshot.aspects or {})
        if not changes and is_there != (self._wanted() is not None):
            changes = {EXISTS: not is_there}
        return Comparison(changes, [])

    def _wanted(self) -> Data | None:
        merged = applied(self._remote, self.edit.changes)
        return merged if merged or self.edit.keeps_empty else None

    def send(self, changes: Data) -> None:
        try:
            self._snapshot = _write(self.edit, self._wanted())
        except GoogleRefusal as refusal:
            # Google's refusal may not say that the missing right is in the type's project.
            project = self.edit.type.project
            if refusal.lacks_a_role and not self.edit.type.is_system and project not in refusal.remedy:
                refusal.remedy += f" For the type, also run `{granting(TYPE_ROLE, project)}`."
            raise

    def store(self, changes: Data) -> None:
        edit = self.edit
        store_snapshots(edit.entry.source, [self._snapshot], own_edit=edit)
        # From here on, a read that began before the write is dropped.
        Entry.objects.filter(pk=edit.entry_id).update(write_count=F("write_count") + 1)
        RemoteAspect.objects.filter(entry=edit.entry, type=edit.type, path=edit.path).update(restorable=False)
        refresh_entries([edit.entry_id])

    def store_conflict(self, disputed: list[str]) -> str:
        AspectEdit.objects.filter(pk=self.edit.pk).update(theirs=self._remote, disputed=disputed)
        store_snapshots(self.edit.entry.source, [self._snapshot])
        refresh_entries([self.edit.entry_id])
        return super().store_conflict(disputed)

    def theirs(self) -> Data:
        return remote_data_of(self.edit)

    def rebase(self, *, keep_ours: bool, actor: Viewer) -> bool:
        edit, theirs = self.edit, self.theirs()
        disputed, ours = disputed_in(edit, theirs), applied(edit.base, edit.changes)
        if not keep_ours:
            edit.changes = {field: value for field, value in edit.changes.items() if field not in disputed}
        elif theirs:
            edit.changes |= {field: value_at(ours, field) for field in disputed}
        else:
            edit.changes = ours
        edit.changes, edit.base, edit.theirs = real_changes(theirs, edit.changes), theirs, theirs
        edit.save()
        return bool(edit.changes)

    def discard(self, actor: Viewer) -> bool:
        """An edit that was kept stands for the earlier ones too, so those come back."""
        earlier = OutboxItem.objects.filter(
            pk__in=self.item.payload.get("replaces", []), state=State.REPLACED
        )
        for edit in AspectEdit.objects.filter(item__in=earlier).select_related("type"):
            row = OutboxItem.objects.filter(pk=edit.item_id)
            row.update(state=State.KEPT, closed_at=None, reason="", remedy="")
            if can_be_sent(self.edit.entry, edit.type):
                items.send(row, self.edit.entry.source)
        return False

    def can_be_sent(self) -> bool:
        return can_be_sent(self.edit.entry, self.edit.type)

    @contextlib.contextmanager
    def settling(self, choice: str, actor: Viewer) -> Iterator[None]:
        entry, place = self.edit.entry, (self.edit.type, self.edit.path)
        check_maintains(actor, entry)
        before = aspect_of(entry, *place).data
        yield
        aspect = aspect_of(entry, *place)
        check_stays_sensitive(actor, aspect, before, aspect.data if aspect.exists else None)
        if choice == "discard" and aspect.remote is None:
            check_keeps_what_is_required(entry, aspect, aspect.data if aspect.exists else None)
        change_record(f"edit.{choice}", entry, aspect, actor, before, aspect.data).save()
        refresh_entries([entry.pk], Cause.of("discarded edit" if choice == "discard" else "conflict", actor))


def _read(edit: AspectEdit) -> Snapshot:
    snapshot = dataplex.read_entry(edit.entry.name)
    if snapshot is None:
        raise PortalError(
            "The entry no longer exists in Dataplex.", remedy="If it comes back, send the edit again."
        )
    # This also learns the project numbers in its aspect keys, which may rename the edit's type.
    fetch_types_used_by([snapshot])
    edit.type = AspectEdit.objects.select_related("type").get(pk=edit.pk).type
    return snapshot.with_project_ids(project_ids())


def _remote_data(edit: AspectEdit, snapshot: Snapshot) -> Data:
    aspect = (snapshot.aspects or {}).get((edit.type.name, edit.path))
    if aspect and aspect.data is None:
        raise PortalError(
            f"The portal's account cannot read {edit.type.title}, so writing it could erase fields.",
            remedy="Give the account the permission dataplex.entries.getData.",
        )
    return (aspect and aspect.data) or {}


def _write(edit: AspectEdit, data: Data | None) -> Snapshot:
    written_at = dataplex.write_aspect(edit.entry.name, aspect_key(edit.type.name, edit.path), data)
    snapshot = _read(edit)
    if not (written_at and snapshot.updated_at and snapshot.updated_at < written_at):
        return snapshot
    # The read lags behind the write. Its older time makes the next sync read the entry again.
    aspects = {
        key: each for key, each in (snapshot.aspects or {}).items() if key != (edit.type.name, edit.path)
    }
    if data is not None:
        aspects[edit.type.name, edit.path] = AspectSnapshot(data, written_at)
    return replace(snapshot, aspects=aspects)
