"""Creates a custom entry in Dataplex, together with its aspects, since it may not exist without some."""

from django.db import transaction
from django.urls import reverse

from catalog_app.aspects.current import aspects_of
from catalog_app.custom.services import body_of, delete_draft
from catalog_app.derived import refresh_entries
from catalog_app.entries.models import Entry
from catalog_app.entries.names import EntryName
from catalog_app.entries.project_numbers import project_ids
from catalog_app.mirror import dataplex
from catalog_app.mirror.store import store_snapshots
from catalog_app.mirror.types import fetch_types_used_by
from portal.accounts.models import Role
from portal.db.locks import Lock, hold_until_commit
from portal.errors import PassingError, PortalError
from portal.outbox import items
from portal.outbox.decisions import WriteKind
from portal.outbox.delivery import Delivery
from portal.outbox.models import OutboxItem


def deliver_entry(delivery: Delivery) -> None:
    entry = Entry.objects.select_related("entry_type", "source").get(pk=delivery.item.payload["entry"])
    name, entry_type = EntryName.parse(entry.name), entry.entry_type
    if name is None or entry_type is None:
        raise PortalError("The entry has no type.")
    if entry_type.origin == entry_type.Origin.PORTAL:
        raise PassingError(f"It waits until Dataplex has the entry type {entry_type.key}.")
    aspects = [
        each for each in aspects_of(entry) if each.exists and each.type.origin != each.type.Origin.PORTAL
    ]
    details = {key: getattr(entry, key) for key in ("display_name", "description", "fqn", "system")}
    delivery.confirm_lease()
    dataplex.create_entry(
        name,
        body_of(name, entry_type, details) | {"aspects": {each.key: {"data": each.data} for each in aspects}},
    )
    snapshot = dataplex.read_entry(entry.name)
    if snapshot is None:
        raise PassingError("Dataplex does not show the new entry yet.")
    fetch_types_used_by([snapshot])
    snapshot = snapshot.with_project_ids(project_ids())
    # An earlier try may have arrived unanswered. Anything else under this name is somebody else's.
    if snapshot.type_name and snapshot.type_name.type_id != entry_type.type_id:
        raise PortalError(f"Dataplex has another entry with this id, of the type {snapshot.type_name}.")
    arrived = [
        edit.item_id
        for each in aspects
        if snapshot.data_of(each.type.name) in (each.data, each.data or None) and not each.path
        for edit in each.edits
    ]
    with transaction.atomic():
        hold_until_commit(Lock.CATALOG)
        delivery.sent()
        items.close(OutboxItem.objects.filter(pk__in=arrived, closed_at=None), OutboxItem.State.SENT)
        store_snapshots(entry.source, [snapshot])
        refresh_entries([entry.pk])


WRITE_KIND = WriteKind(
    Role.STEWARD,
    lambda item: (f"The entry {item.payload['key']}", reverse("entry", args=[item.payload["entry"]])),
    lambda item, actor: delete_draft(Entry.objects.get(pk=item.payload["entry"]), actor=actor),
)
