"""Sends the edits that were kept in the portal, once there is somewhere to send them."""

from collections.abc import Iterator

from django.db import transaction

from catalog_app.aspects.current import aspect_of
from catalog_app.aspects.merge import applied
from catalog_app.aspects.models import AspectEdit, AspectType
from catalog_app.derived import refresh_soon
from catalog_app.edits.owners import dataplex_type_for, fitted_changes, target_in
from catalog_app.entries.names import LAKES_GROUP
from catalog_app.ownership.rules import PORTAL_TYPE, OwnershipRules
from portal.db.locks import lock_catalog
from portal.errors import InvalidFields
from portal.outbox import items
from portal.outbox.models import OutboxItem
from portal.sources.models import Source
from portal.work.jobs import JobContext


@transaction.atomic
def release_kept_edits(source: Source) -> None:
    lock_catalog()
    if not Source.objects.filter(pk=source.pk, write_back=True).exists():
        return
    kept = AspectEdit.objects.filter(entry__source=source, item__state=OutboxItem.State.KEPT)
    kept = kept.exclude(entry__group__group_id=LAKES_GROUP)
    local = kept.filter(type__key=str(PORTAL_TYPE), path="").select_related("entry__inherited_from", "item")
    if local:
        rules = OwnershipRules()
        refresh_soon([edit.entry_id for edit in local if _move_to_dataplex_type(edit, rules)])
    sendable = kept.exclude(type__origin=AspectType.Origin.PORTAL)
    items.send(OutboxItem.objects.filter(aspect_edit__in=sendable), source)
    items.send(source.outbox_items.filter(aspect_edit=None, state=OutboxItem.State.KEPT), source)


def release_all_kept_edits() -> None:
    """A type that Dataplex has just got may be what edits of any source were waiting for."""
    for source in Source.objects.filter(write_back=True):
        release_kept_edits(source)


def _move_to_dataplex_type(edit: AspectEdit, rules: OwnershipRules) -> bool:
    aspect_type = dataplex_type_for(edit.entry, rules)
    if aspect_type is None:
        return False
    target = target_in(aspect_of(edit.entry, aspect_type), rules)
    try:
        changes = fitted_changes(target, applied({}, edit.changes), {})
    except InvalidFields as error:
        OutboxItem.objects.filter(pk=edit.item_id).update(
            reason=f"It does not fit {aspect_type.key}. {error}"
        )
        return False
    # With an empty base, a different owner that Dataplex already has shows up as a conflict.
    edit.type, edit.base, edit.changes = aspect_type, {}, changes
    edit.save()
    return True


def release_after_sync(context: JobContext) -> Iterator[None]:
    """A sync may have adopted entries that have edits, or found an ownership type."""
    with context.commit(last=True):
        release_kept_edits(context.run.source)
    yield
