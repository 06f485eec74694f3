"""Editing an aspect. The edit, its outbox item, its audit record and its effect commit together."""

import uuid

import orjson
from django.db import transaction

from catalog_app.aspects.current import Aspect, aspect_of
from catalog_app.aspects.fields import as_text, fields_of
from catalog_app.aspects.merge import Data, applied, combined, is_blank, real_changes, same, value_at
from catalog_app.aspects.models import AspectEdit, AspectType
from catalog_app.entries.models import Entry
from catalog_app.ownership.owners import refresh_owners
from portal.accounts.models import User
from portal.audit import log
from portal.errors import InvalidFields, PortalError, StateConflict
from portal.locks import Lock, hold_until_commit
from portal.outbox import items
from portal.outbox.models import OutboxItem

OUTBOX_KIND = "catalog.aspect_edit"
LARGEST_ASPECT = 120_000
State = OutboxItem.State


def can_be_sent(entry: Entry, aspect_type: AspectType) -> bool:
    return entry.source.write_back and aspect_type.origin != AspectType.Origin.PORTAL


@transaction.atomic
def edit_aspect(
    entry: Entry,
    aspect_type: AspectType,
    changes: Data,
    *,
    actor: User | None,
    path: str = "",
    expected: Data | None = None,
    action: str = "aspect.edited",
    batch: uuid.UUID | None = None,
) -> AspectEdit | None:
    """`expected` holds values as the person saw them. Returns None if nothing is left to send."""
    hold_until_commit(Lock.CATALOG)
    entry = Entry.objects.select_related("source").get(pk=entry.pk)
    aspect = aspect_of(entry, aspect_type, path)
    before = aspect.data
    changes = real_changes(before, changes)
    if not changes:
        return None
    _check_may_edit(entry, aspect, actor)
    for field in changes.keys() & (expected or {}).keys():
        if not same(as_text((expected or {})[field]), now := as_text(value_at(before, field))):
            raise StateConflict(f"While you were editing, {field} was changed to {now or 'nothing'!r}.")
    after = applied(before, changes)
    _check_fits(aspect_type, after)
    edit = _queue(entry, aspect, changes, actor)
    record_change(action, entry, aspect, actor, before, after, batch=batch)
    refresh_owners([entry.pk])
    return edit


def record_change(
    action: str,
    entry: Entry,
    aspect: Aspect,
    actor: User | None,
    before: Data,
    after: Data,
    batch: uuid.UUID | None = None,
) -> None:
    context = {"aspect": aspect.key, "title": aspect.type.title, "sensitive": aspect.type.holds_data}
    log.record(action, entry, entry.label, actor, before=before, after=after, context=context, batch=batch)


def _check_may_edit(entry: Entry, aspect: Aspect, actor: User | None) -> None:
    if entry.deleted_at:
        raise StateConflict("This entry was deleted upstream, so it cannot be edited.")
    if actor and not aspect.type.is_readable_by(actor):
        raise PortalError(f"{aspect.type.title} holds sensitive values, which you have no right to see.")
    if any(edit.item.state == State.CONFLICT for edit in aspect.edits):
        raise StateConflict(
            "An earlier edit of this is in conflict with Dataplex.", remedy="Settle that first."
        )


def _check_fits(aspect_type: AspectType, data: Data) -> None:
    required = [field for field in fields_of(aspect_type.template).values() if field.required]
    missing = [field for field in required if is_blank(value_at(data, field.name))]
    # No data at all removes the aspect.
    if data and missing:
        raise InvalidFields({field.name: f"{aspect_type.title} requires this field." for field in missing})
    if len(orjson.dumps(data)) > LARGEST_ASPECT:
        raise PortalError(f"Dataplex takes at most {LARGEST_ASPECT // 1000} KB in one aspect.")


def _queue(entry: Entry, aspect: Aspect, changes: Data, actor: User | None) -> AspectEdit | None:
    base = aspect.data
    earlier = OutboxItem.objects.filter(pk__in=[edit.item_id for edit in aspect.edits])
    first = earlier.select_for_update().order_by("id").first()
    if first and first.state in (State.KEPT, State.REFUSED):
        # None of these is on its way, so one edit can stand for them all.
        base = aspect.remote_data
        folded: Data = {}
        for edit in reversed(aspect.edits):
            base = applied(base, {field: value_at(edit.base, field) for field in edit.changes})
        for later in [*(edit.changes for edit in aspect.edits), changes]:
            folded = combined(folded, later)
        changes = real_changes(aspect.remote_data, folded)
        items.close(earlier, State.REPLACED)
        if not changes:
            return None
    send = can_be_sent(entry, aspect.type)
    item = items.add_item(OUTBOX_KIND, entry.source, lane=f"entry:{entry.pk}", send=send, author=actor)
    return AspectEdit.objects.create(
        item=item, entry=entry, type=aspect.type, path=aspect.path, base=base, changes=changes
    )
