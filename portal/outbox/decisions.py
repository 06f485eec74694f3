"""Writes other than aspect edits that have not arrived, and what can be done about them."""

from collections.abc import Callable
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet

from portal.accounts.models import User
from portal.accounts.scopes import hidden_scope_ids
from portal.audit import log
from portal.db.locks import Lock, hold_until_commit
from portal.errors import StateConflict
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


kinds: dict[str, WriteKind] = {}
