"""What a steward can do about an edit that has not arrived, and about aspects that vanished upstream."""

import uuid

from django.db import transaction
from django.db.models import QuerySet

from catalog_app.aspects.current import aspect_of
from catalog_app.aspects.merge import applied, real_changes, value_at
from catalog_app.aspects.models import AspectEdit, RemoteAspect
from catalog_app.derived import refresh_entries
from catalog_app.edits.editor import OwnershipEditor
from catalog_app.edits.services import can_be_sent, change_record, check_stays_sensitive
from catalog_app.entries.models import Entry
from catalog_app.entries.refresh_queue import Cause
from catalog_app.ownership.pagers import disputed_in
from catalog_app.ownership.permissions import check_maintains
from portal.accounts.models import User
from portal.audit import log
from portal.db.locks import Lock, hold_until_commit
from portal.errors import StateConflict
from portal.outbox import items
from portal.outbox.models import OutboxItem
from portal.work.leases import unleased

State = OutboxItem.State
CHOICES: dict[str, tuple[str, ...]] = {
    "ours": (State.CONFLICT,),
    "theirs": (State.CONFLICT,),
    "retry": (State.REFUSED, State.SENDING),
    "discard": (State.KEPT, State.CONFLICT, State.REFUSED, State.SENDING),
}


@transaction.atomic
def settle(edit: AspectEdit, choice: str, *, actor: User | None) -> AspectEdit:
    hold_until_commit(Lock.CATALOG)
    item = OutboxItem.objects.filter(pk=edit.item_id)
    idle = item.select_for_update().filter(unleased()).exists()
    edit = AspectEdit.objects.select_related("item", "type", "entry__source").get(pk=edit.pk)
    check_maintains(actor, edit.entry)
    if edit.item.state not in CHOICES[choice]:
        raise StateConflict(
            f"This edit's state is “{edit.item.get_state_display()}”, so that no longer applies."
        )
    if not idle:
        raise StateConflict("This edit is being sent at this moment.", remedy="Try again in a few seconds.")
    before = aspect_of(edit.entry, edit.type, edit.path).data
    if choice in ("ours", "theirs"):
        _rebase(edit, keep_ours=choice == "ours")
    if choice == "discard" or (choice != "retry" and not edit.changes):
        items.close(item, State.DISCARDED)
    elif can_be_sent(edit.entry, edit.type):
        items.send(item, edit.entry.source)
    else:
        item.update(state=State.KEPT, reason="", remedy="")
    aspect = aspect_of(edit.entry, edit.type, edit.path)
    check_stays_sensitive(actor, aspect, before, aspect.data if aspect.exists else None)
    change_record(f"edit.{choice}", edit.entry, aspect, actor, before, aspect.data).save()
    refresh_entries([edit.entry_id], Cause.of("discarded edit" if choice == "discard" else "conflict", actor))
    edit.item.refresh_from_db()
    return edit


def _rebase(edit: AspectEdit, *, keep_ours: bool) -> None:
    """The person has now seen the remote data, so that becomes the base."""
    disputed, ours = disputed_in(edit, edit.theirs), applied(edit.base, edit.changes)
    if not keep_ours:
        edit.changes = {field: value for field, value in edit.changes.items() if field not in disputed}
    elif edit.theirs:
        edit.changes |= {field: value_at(ours, field) for field in disputed}
    else:
        edit.changes = ours
    edit.changes = real_changes(edit.theirs, edit.changes)
    edit.base = edit.theirs
    edit.save()


def lost_aspects(entry: Entry) -> QuerySet[RemoteAspect]:
    return entry.remote_aspects.filter(restorable=True).select_related("type").order_by("path", "type__key")


@transaction.atomic
def restore_lost_aspects(entry: Entry, *, actor: User | None) -> int:
    hold_until_commit(Lock.CATALOG)
    editor = OwnershipEditor([entry.pk], actor=actor, batch=uuid.uuid4(), how="restore of a lost aspect")
    lost = list(lost_aspects(entry))
    for remote in lost:
        aspect, data = editor.aspect(entry.pk, remote.type, remote.path), remote.data
        pair = editor.rules.paired_fields(remote.type, remote.path)
        if pair and value_at(aspect.data, pair[0]) not in (None, value_at(data, pair[0])):
            # The entry has another team by now, so the lost team's on-call stays away.
            data = applied(data, {pair[1]: None})
        # What somebody has written since is newer, and stays.
        editor.edit(entry.pk, aspect, data | aspect.data, action="aspect.restored")
    editor.save()
    lost_aspects(entry).update(restorable=False)
    return len(lost)


@transaction.atomic
def dismiss_lost_aspects(entry: Entry, *, actor: User | None) -> int:
    hold_until_commit(Lock.CATALOG)
    if count := lost_aspects(entry).update(restorable=False):
        log.record("aspect.loss_dismissed", entry, entry.label, actor, after={"aspects": count})
    return count
