"""Writes one edit to Dataplex. Aspects have no etag, so it reads, merges and then writes."""

from dataclasses import replace

from django.db import transaction
from django.db.models import F

from catalog_app.aspects.merge import Data, applied, real_changes
from catalog_app.aspects.models import AspectEdit, RemoteAspect
from catalog_app.derived import refresh_entries
from catalog_app.entries.models import Entry
from catalog_app.entries.names import aspect_key
from catalog_app.entries.project_numbers import project_ids
from catalog_app.mirror import dataplex
from catalog_app.mirror.snapshots import AspectSnapshot, Snapshot
from catalog_app.mirror.store import store_snapshots
from catalog_app.mirror.types import fetch_types_used_by
from catalog_app.ownership.pagers import disputed_in
from portal.db.locks import Lock, hold_until_commit
from portal.errors import PortalError
from portal.outbox.delivery import Delivery


def deliver_edit(delivery: Delivery) -> None:
    edit = AspectEdit.objects.select_related("entry__source", "type").get(item=delivery.item)
    snapshot = _read(edit)
    theirs = _remote_data(edit, snapshot)
    disputed = disputed_in(edit, theirs)
    # A remote value equal to ours is success: an earlier try may have arrived unanswered.
    merged = applied(theirs, edit.changes)
    wanted = merged if merged or edit.keeps_empty else None
    is_there = (edit.type.name, edit.path) in (snapshot.aspects or {})
    if not disputed and (real_changes(theirs, edit.changes) or is_there != (wanted is not None)):
        delivery.confirm_lease()
        snapshot = _write(edit, wanted)
    with transaction.atomic():
        hold_until_commit(Lock.CATALOG)
        if disputed:
            AspectEdit.objects.filter(pk=edit.pk).update(theirs=theirs, disputed=disputed)
            delivery.conflicts(f"Changed here and in Dataplex: {', '.join(disputed)}.")
        else:
            delivery.sent()
        store_snapshots(edit.entry.source, [snapshot], own_edit=None if disputed else edit)
        if not disputed:
            # From here on, a read that began before the write is dropped.
            Entry.objects.filter(pk=edit.entry_id).update(write_count=F("write_count") + 1)
            same_aspect = RemoteAspect.objects.filter(entry=edit.entry, type=edit.type, path=edit.path)
            same_aspect.update(restorable=False)
        refresh_entries([edit.entry_id])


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
