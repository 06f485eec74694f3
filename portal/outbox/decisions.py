"""What a person can do about a write that has not arrived, whatever its kind."""

from django.db import transaction
from django.db.models import QuerySet

from portal.accounts.models import User
from portal.accounts.viewer import Viewer
from portal.db.locks import lock_catalog
from portal.errors import StateConflict
from portal.outbox import items
from portal.outbox.kinds import kinds, write_for
from portal.outbox.models import OutboxItem
from portal.versions import version_of
from portal.work.leases import unleased

State = OutboxItem.State
# The states in which each choice applies.
CHOICES: dict[str, tuple[str, ...]] = {
    "ours": (State.CONFLICT,),
    "theirs": (State.CONFLICT,),
    "retry": (State.REFUSED, State.SENDING),
    "discard": (State.KEPT, State.SENDING, State.CONFLICT, State.REFUSED),
}


def open_writes(user: User) -> QuerySet[OutboxItem]:
    """Returns the unsent items that the person may settle. An item lists further scopes in its payload."""
    theirs = [name for name, kind in kinds.items() if kind.role and user.has_role(kind.role)]
    waiting = OutboxItem.objects.filter(kind__in=theirs, closed_at=None)
    if hidden := user.hidden_scope_ids:
        waiting = waiting.exclude(source__scope__in=hidden).exclude(
            payload__has_key="scopes", payload__scopes__has_any_keys=list(map(str, hidden))
        )
    return waiting.select_related("author", "source").order_by("-id")


def undecided_writes(user: User) -> QuerySet[OutboxItem]:
    return open_writes(user).filter(state__in=[State.CONFLICT, State.REFUSED])


def conflict_version(item: OutboxItem) -> str:
    """Names Dataplex's side of a conflict, so that a person decides only on values that they saw."""
    return version_of(write_for(item).theirs()) if item.state == State.CONFLICT else ""


def _has_changed_since_conflict(item: OutboxItem) -> bool:
    return item.payload.get("first_seen") != conflict_version(item)


@transaction.atomic
def settle(item: OutboxItem, choice: str, *, actor: Viewer, seen: str = "") -> None:
    """`seen` is the conflict's version that the person was shown."""
    lock_catalog()
    row = OutboxItem.objects.filter(pk=item.pk)
    is_idle = row.select_for_update().filter(unleased()).exists()
    item.refresh_from_db()
    write = write_for(item)
    with write.settling(choice, actor):
        if item.state not in CHOICES[choice]:
            raise StateConflict(f"Its state is “{item.get_state_display()}”, so that no longer applies.")
        if not is_idle:
            raise StateConflict("It is being sent at this moment.", remedy="Try again in a few seconds.")
        if seen and seen != conflict_version(item):
            raise StateConflict("It has changed in Dataplex again.", remedy="Look at it, and choose again.")
        if choice == "discard":
            is_left = write.discard(actor)
        elif choice == "ours" and not seen and _has_changed_since_conflict(item):
            # The caller may not know the newer value. Sending it as it is ends in a conflict that has it.
            is_left = True
        else:
            is_left = choice == "retry" or write.rebase(keep_ours=choice == "ours", actor=actor)
        if not is_left:
            items.close(row, State.DISCARDED)
        elif write.can_be_sent():
            items.send(row, item.source)
        else:
            row.update(state=State.KEPT, reason="", remedy="")
    item.refresh_from_db()
