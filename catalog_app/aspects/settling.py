"""What a steward can do about an edit that has not arrived, and about aspects that vanished upstream."""

import uuid

from django.db import transaction
from django.db.models import QuerySet

from catalog_app.aspects.current import aspect_of
from catalog_app.aspects.edits import can_be_sent, change_record, check_stays_sensitive, edit_aspect
from catalog_app.aspects.merge import applied, conflicting_fields, real_changes
from catalog_app.aspects.models import AspectEdit, RemoteAspect
from catalog_app.entries.derived import refresh_entries
from catalog_app.entries.models import Entry
from catalog_app.ownership.permissions import check_maintains
from portal.accounts.models import User
from portal.audit import log
from portal.errors import StateConflict
from portal.locks import Lock, hold_until_commit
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
    refresh_entries([edit.entry_id])
    edit.item.refresh_from_db()
    return edit


def _rebase(edit: AspectEdit, *, keep_ours: bool) -> None:
    """The person has now seen the remote data, so that becomes the base."""
    if not keep_ours:
        disputed = conflicting_fields(edit.base, edit.changes, edit.theirs)
        edit.changes = {field: value for field, value in edit.changes.items() if field not in disputed}
    elif not edit.theirs:
        edit.changes = applied(edit.base, edit.changes)
    edit.changes = real_changes(edit.theirs, edit.changes)
    edit.base = edit.theirs
    edit.save()


def lost_aspects(entry: Entry) -> QuerySet[RemoteAspect]:
    return entry.remote_aspects.filter(restorable=True).select_related("type").order_by("path", "type__key")


@transaction.atomic
def restore_lost_aspects(entry: Entry, *, actor: User | None) -> int:
    hold_until_commit(Lock.CATALOG)
    batch = uuid.uuid4()
    lost = list(lost_aspects(entry))
    for remote in lost:
        # What somebody has written since is newer, and stays.
        data = remote.data | aspect_of(entry, remote.type, remote.path).data
        edit_aspect(
            entry, remote.type, data, path=remote.path, actor=actor, action="aspect.restored", batch=batch
        )
    lost_aspects(entry).update(restorable=False)
    return len(lost)


@transaction.atomic
def dismiss_lost_aspects(entry: Entry, *, actor: User | None) -> int:
    hold_until_commit(Lock.CATALOG)
    if count := lost_aspects(entry).update(restorable=False):
        log.record("aspect.loss_dismissed", entry, entry.label, actor, after={"aspects": count})
    return count
