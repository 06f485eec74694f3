"""Writes other than aspect edits that have not arrived, and what can be done about them."""

from collections.abc import Callable
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from catalog_app.custom import entries, types
from catalog_app.custom.type_delivery import MODELS, take_definition
from catalog_app.entries.models import Entry
from catalog_app.ownership import type_creation
from portal.accounts.models import Role, User
from portal.accounts.scopes import hidden_scope_ids
from portal.audit import log
from portal.errors import StateConflict
from portal.locks import Lock, hold_until_commit
from portal.outbox import items
from portal.outbox.models import OutboxItem
from portal.work.leases import unleased

State = OutboxItem.State
Step = Callable[[OutboxItem, User | None], None]
CHOICES = {
    "retry": (State.REFUSED, State.SENDING),
    "ours": (State.CONFLICT,),
    "discard": (State.KEPT, State.SENDING, State.CONFLICT, State.REFUSED),
}


@dataclass(frozen=True)
class WriteKind:
    # Of those who settle it.
    role: str
    # What it writes, and the address of that thing's page.
    subject: Callable[[OutboxItem], tuple[str, str]]
    discard: Step
    # Before an item in conflict is sent again.
    keep_ours: Step = lambda item, actor: None


def open_writes(user: User) -> QuerySet[OutboxItem]:
    """An item that names things in several scopes lists those in its payload."""
    theirs = [name for name, kind in kinds.items() if user.has_role(kind.role)]
    waiting = OutboxItem.objects.filter(kind__in=theirs, closed_at=None)
    if hidden := hidden_scope_ids(user):
        waiting = waiting.exclude(source__scope__in=hidden).exclude(
            payload__has_key="scopes", payload__scopes__has_any_keys=list(map(str, hidden))
        )
    return waiting.select_related("author", "source").order_by("-id")


def undecided_writes(user: User) -> QuerySet[OutboxItem]:
    return open_writes(user).filter(state__in=[State.CONFLICT, State.REFUSED])


def subject_of(item: OutboxItem) -> tuple[str, str]:
    """What it writes, and the address of that thing's page."""
    return kinds[item.kind].subject(item)


@transaction.atomic
def settle_write(item: OutboxItem, choice: str, *, actor: User | None) -> None:
    hold_until_commit(Lock.CATALOG)
    row = OutboxItem.objects.filter(pk=item.pk)
    if not row.select_for_update().filter(unleased(), state__in=CHOICES[choice]).exists():
        raise StateConflict("This is being sent at this moment, or has been settled.")
    item = row.select_related("source").get()
    log.record(f"write.{choice}", item, subject_of(item)[0], actor, before=item.payload)
    if choice == "discard":
        kinds[item.kind].discard(item, actor)
        return
    if choice == "ours":
        kinds[item.kind].keep_ours(item, actor)
    items.send(row, item.source)


def _type_subject(item: OutboxItem) -> tuple[str, str]:
    collection = item.payload["model"].removesuffix("type")
    url = reverse(f"{collection}-type", args=[int(item.lane.partition(":")[2])])
    return f"The type {item.payload['key']}", url


def _keep_our_type(item: OutboxItem, actor: User | None) -> None:
    """The person has now seen Dataplex's values. Those that the portal never changed stay."""
    theirs, base, ours = (item.payload[key] for key in ("theirs", "base", "ours"))
    merged = {key: theirs[key] if ours[key] == base[key] else ours[key] for key in ours}
    OutboxItem.objects.filter(pk=item.pk).update(payload=item.payload | {"base": theirs, "ours": merged})


def _discard_lane(item: OutboxItem, actor: User | None) -> None:
    items.close(OutboxItem.objects.filter(lane=item.lane, closed_at=None), State.DISCARDED)


def _discard_type(item: OutboxItem, actor: User | None) -> None:
    """A type that Dataplex never had stays as it is, in the portal alone."""
    _discard_lane(item, actor)
    row = MODELS[item.payload["model"]].objects.get(key=item.payload["key"])
    if "theirs" in item.payload or row.origin != row.Origin.PORTAL:
        take_definition(row, item.payload.get("theirs") or item.payload["base"])


# By the kind of outbox item. The glossary adds its own.
kinds = {
    entries.OUTBOX_KIND: WriteKind(
        Role.STEWARD,
        lambda item: (f"The entry {item.payload['key']}", reverse("entry", args=[item.payload["entry"]])),
        lambda item, actor: entries.delete_draft(Entry.objects.get(pk=item.payload["entry"]), actor=actor),
    ),
    types.OUTBOX_KIND: WriteKind(Role.ADMIN, _type_subject, _discard_type, _keep_our_type),
    type_creation.OUTBOX_KIND: WriteKind(
        Role.ADMIN,
        lambda item: (f"The ownership type of {item.source.name}", reverse("ownership-setup")),
        _discard_lane,
    ),
}
