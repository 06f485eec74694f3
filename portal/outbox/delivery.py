"""Delivers outbox items through the handlers that apps register."""

import contextlib
import logging
import time
from collections.abc import Callable
from typing import Any

from django.db import InterfaceError, OperationalError, connection
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Now

from portal.errors import PassingError, PortalError
from portal.outbox.models import OutboxItem
from portal.work.leases import Lease, LeaseLost, claimable

logger = logging.getLogger(__name__)
State = OutboxItem.State
_LONGEST_WAIT_SECONDS = 120
_TRIES_WAITED_FOR = 3


class Delivery:
    """A handler ends by calling one of these methods, in the transaction that stores what it learned."""

    def __init__(self, lease: Lease[OutboxItem]) -> None:
        self._lease = lease
        self.item = lease.row

    def confirm_lease(self) -> None:
        self._lease.update()

    def sent(self) -> None:
        self._end(State.SENT, closed_at=Now())

    def conflicts(self, reason: str) -> None:
        self._end(State.CONFLICT, reason=reason)

    def refused(self, error: PortalError) -> None:
        self._end(State.REFUSED, reason=f"{error.message} {error.detail}".strip(), remedy=error.remedy)

    def kept(self) -> None:
        self._end(State.KEPT)

    def _end(self, state: str, **fields: Any) -> None:
        self._lease.release(**{"state": state, "reason": "", "remedy": "", **fields})


handlers: dict[str, Callable[[Delivery], None]] = {}
# Their quota is so small that thousands of them would hold every other edit up for an hour.
slow_kinds: set[str] = set()


def due_items() -> QuerySet[OutboxItem]:
    ahead = OutboxItem.objects.filter(lane=OuterRef("lane"), id__lt=OuterRef("id"), closed_at=None)
    waiting = Exists(ahead.exclude(state=State.KEPT))
    return OutboxItem.objects.filter(claimable(), ~waiting, state=State.SENDING).order_by("id")


def deliver_now(item: OutboxItem) -> None:
    """For a command, which reports how it went. Reloads the item, which may still be on its way."""
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while item.state == State.SENDING and time.monotonic() < deadline:
        if not deliver_one(only=item.pk):
            time.sleep(0.05)
        item.refresh_from_db()
        if item.attempts >= _TRIES_WAITED_FOR and not item.lease_until:
            return


def deliver_one(*, only: int | None = None) -> bool:
    """False if nothing was due."""
    due = (due_items().filter(pk=only) if only else due_items()).select_related("source")
    lease = Lease.claim(due.exclude(kind__in=slow_kinds)) or Lease.claim(due.filter(kind__in=slow_kinds))
    if lease is None:
        return False
    delivery = Delivery(lease)
    with lease, contextlib.suppress(LeaseLost):
        try:
            if delivery.item.source.write_back:
                handlers[delivery.item.kind](delivery)
            else:
                delivery.kept()
        except LeaseLost:
            raise
        except PassingError as error:
            lease.back_off(reason=f"{error.message} {error.detail}".strip(), remedy=error.remedy)
        except PortalError as error:
            delivery.refused(error)
        except Exception as error:
            logger.exception("Outbox item %s failed", delivery.item.pk)
            if isinstance(error, OperationalError | InterfaceError):
                connection.close()
            lease.back_off(
                reason=f"The portal hit a fault ({type(error).__name__}). The outbox log has more."
            )
    return True
