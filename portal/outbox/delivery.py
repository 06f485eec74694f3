"""Delivers outbox items. Whatever its kind, a write reads Dataplex, merges, sends and stores."""

import contextlib
import logging
import time
from typing import Any

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Now

from portal.db.locks import lock_catalog
from portal.errors import PassingError, PortalError
from portal.outbox.kinds import kinds, write_for
from portal.outbox.merge import with_try
from portal.outbox.models import OutboxItem
from portal.versions import version_of
from portal.work.leases import MOST_FAULTS, Lease, LeaseLost, claimable

logger = logging.getLogger(__name__)
State = OutboxItem.State
_LONGEST_WAIT_SECONDS = 120
_TRIES_WAITED_FOR = 3
_SEE_LOG = "The outbox log has the details."


def due_items() -> QuerySet[OutboxItem]:
    ahead = OutboxItem.objects.filter(lane=OuterRef("lane"), id__lt=OuterRef("id"), closed_at=None)
    waiting = Exists(ahead.exclude(state=State.KEPT))
    return OutboxItem.objects.filter(claimable(), ~waiting, state=State.SENDING).order_by("id")


def deliver_now(item: OutboxItem) -> None:
    """Delivers one item in this process, for a command that reports how it went.

    Reloads the item, which may still be on its way.
    """
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while item.state == State.SENDING and time.monotonic() < deadline:
        if not deliver_one(only=item.pk):
            time.sleep(0.05)
        item.refresh_from_db()
        if item.attempts >= _TRIES_WAITED_FOR and not item.lease_until:
            return


def deliver_one(*, only: int | None = None) -> bool:
    """Delivers the first item that is due. Returns False if none was."""
    due = (due_items().filter(pk=only) if only else due_items()).select_related("source")
    slow = [name for name, kind in kinds.items() if kind.is_slow]
    lease = Lease.claim(due.exclude(kind__in=slow)) or Lease.claim(due.filter(kind__in=slow))
    if lease is None:
        return False
    with lease, contextlib.suppress(LeaseLost):
        try:
            if not lease.row.source.write_back:
                _end(lease, State.KEPT)
            elif lease.row.faults >= MOST_FAULTS:
                raise PortalError(
                    "The portal kept failing at this, through a fault of its own.", remedy=_SEE_LOG
                )
            else:
                _deliver(lease)
        except LeaseLost:
            raise
        except PassingError as error:
            lease.back_off(reason=error.cause, remedy=error.remedy)
        except PortalError as error:
            _end(lease, State.REFUSED, reason=error.cause, remedy=error.remedy)
        except (OperationalError, InterfaceError):
            logger.exception("Outbox item %s lost the database", lease.row.pk)
            connection.close()
            lease.back_off(reason="The database was unavailable.")
        except Exception as error:
            logger.exception("Outbox item %s failed", lease.row.pk)
            reason = f"The portal hit a fault of its own ({type(error).__name__})."
            lease.back_off(reason=reason, remedy=_SEE_LOG, faults=lease.row.faults + 1)
    return True


def _deliver(lease: Lease[OutboxItem]) -> None:
    write = write_for(lease.row)
    changes, disputed = write.compare()
    if changes and not disputed:
        # This fails if the lease is lost, and then nothing is sent.
        lease.row.payload |= {"tried": with_try(write.tried, changes)}
        lease.update(payload=lease.row.payload)
        write.send(changes)
    with transaction.atomic():
        lock_catalog()
        if disputed:
            lease.update()
            write.note(disputed=disputed)
            _end(lease, State.CONFLICT, reason=write.store_conflict(disputed))
            write.note(first_seen=version_of(write_for(lease.row).theirs()))
        else:
            _end(lease, State.SENT, closed_at=Now())
            write.store(changes)


def _end(lease: Lease[OutboxItem], state: str, **fields: Any) -> None:
    lease.release(**{"state": state, "reason": "", "remedy": "", **fields})
