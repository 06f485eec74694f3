"""Writes of types and custom entries that have not arrived, and what can be done about them."""

from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse

from catalog_app.custom import entries, types
from catalog_app.custom.type_delivery import MODELS, take_definition
from catalog_app.entries.models import Entry
from catalog_app.ownership import type_creation
from portal.accounts.models import User
from portal.accounts.scopes import hidden_scope_ids
from portal.audit import log
from portal.errors import StateConflict
from portal.locks import Lock, hold_until_commit
from portal.outbox import items
from portal.outbox.models import OutboxItem
from portal.work.leases import unleased

State = OutboxItem.State
CHOICES = {
    "retry": (State.REFUSED, State.SENDING),
    "ours": (State.CONFLICT,),
    "discard": (State.KEPT, State.SENDING, State.CONFLICT, State.REFUSED),
}


def open_writes(user: User) -> QuerySet[OutboxItem]:
    """Stewards settle those of entries, and admins also those of types."""
    kinds = [entries.OUTBOX_KIND] * user.is_steward + [
        types.OUTBOX_KIND,
        type_creation.OUTBOX_KIND,
    ] * user.is_admin
    waiting = OutboxItem.objects.filter(
        ~Q(source__scope__in=hidden_scope_ids(user)), kind__in=kinds, closed_at=None
    )
    return waiting.select_related("author", "source").order_by("-id")


def subject_of(item: OutboxItem) -> tuple[str, str]:
    """What it writes, and the address of that thing's page."""
    if item.kind == entries.OUTBOX_KIND:
        return f"The entry {item.payload['key']}", reverse("entry", args=[item.payload["entry"]])
    if item.kind == types.OUTBOX_KIND:
        collection = item.payload["model"].removesuffix("type")
        return f"The type {item.payload['key']}", reverse(
            f"{collection}-type", args=[int(item.lane.partition(":")[2])]
        )
    return f"The ownership type of {item.source.name}", reverse("ownership-setup")


@transaction.atomic
def settle_write(item: OutboxItem, choice: str, *, actor: User | None) -> None:
    hold_until_commit(Lock.CATALOG)
    row = OutboxItem.objects.filter(pk=item.pk)
    if not row.select_for_update().filter(unleased(), state__in=CHOICES[choice]).exists():
        raise StateConflict("This is being sent at this moment, or has been settled.")
    item = row.select_related("source").get()
    log.record(f"write.{choice}", item, subject_of(item)[0], actor, before=item.payload)
    if choice == "ours":
        # The person has now seen Dataplex's values. Those that the portal never changed stay.
        theirs, base, ours = (item.payload[key] for key in ("theirs", "base", "ours"))
        merged = {key: theirs[key] if ours[key] == base[key] else ours[key] for key in ours}
        row.update(payload=item.payload | {"base": theirs, "ours": merged})
    if choice != "discard":
        items.send(row, item.source)
    elif item.kind == entries.OUTBOX_KIND:
        entries.delete_draft(Entry.objects.get(pk=item.payload["entry"]), actor=actor)
    else:
        items.close(OutboxItem.objects.filter(lane=item.lane, closed_at=None), State.DISCARDED)
        if item.kind == types.OUTBOX_KIND:
            _put_back(item)


def _put_back(item: OutboxItem) -> None:
    """A type that Dataplex never had stays as it is, in the portal alone."""
    row = MODELS[item.payload["model"]].objects.get(key=item.payload["key"])
    if "theirs" in item.payload or row.origin != row.Origin.PORTAL:
        take_definition(row, item.payload.get("theirs") or item.payload["base"])
