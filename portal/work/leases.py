"""Claiming a row of work and keeping it. Leases run on the database's clock."""

import logging
import threading
import uuid
from datetime import datetime, timedelta
from typing import Any, Generic, Self, TypeVar

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.db.models import Expression, Q, QuerySet
from django.db.models.functions import Now

from portal.db.rows import rows_of
from portal.work.models import LeasedWork

Work = TypeVar("Work", bound=LeasedWork)
logger = logging.getLogger(__name__)
_LONGEST_BACKOFF_SECONDS = 300
# After so many bugs or crashes without progress, work stops and waits for a person.
MOST_FAULTS = 6


class LeaseLost(Exception):
    """The row is no longer this worker's, so this worker must write nothing more."""


def from_now(seconds: float) -> Expression:
    return Now() + timedelta(seconds=seconds)


def database_time() -> datetime:
    """Returns the one clock that all workers share."""
    return rows_of("SELECT statement_timestamp()", [])[0][0]


def unleased() -> Q:
    return Q(lease_until=None) | Q(lease_until__lt=Now())


def claimable() -> Q:
    return Q(due_at__lte=Now()) & unleased()


class Lease(Generic[Work]):
    """One worker's hold on a row of work. In a `with` block it renews itself in the background."""

    def __init__(self, row: Work) -> None:
        self.row = row
        self._token = uuid.uuid4()
        self._ended = threading.Event()

    @classmethod
    def claim(cls, rows: QuerySet[Work]) -> Self | None:
        with transaction.atomic():
            row = rows.select_for_update(skip_locked=True, of=["self"]).first()
            if row is None:
                return None
            lease = cls(row)
            row.attempts += 1
            if row.lease_until:
                # The worker that had it has died.
                row.faults += 1
            rows.model._base_manager.filter(pk=row.pk).update(
                lease_token=lease._token,
                lease_until=from_now(settings.PORTAL_LEASE_SECONDS),
                attempts=row.attempts,
                faults=row.faults,
            )
        return lease

    def __enter__(self) -> Self:
        threading.Thread(target=self._keep_renewing, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()

    def update(self, **fields: Any) -> None:
        """Inside a transaction this also locks the row, so what follows happens only for its holder."""
        if not self._held().update(**{"lease_until": from_now(settings.PORTAL_LEASE_SECONDS), **fields}):
            raise LeaseLost

    def release(self, **fields: Any) -> None:
        self.update(lease_token=None, lease_until=None, **fields)

    def back_off(self, **fields: Any) -> None:
        seconds = settings.PORTAL_RETRY_SECONDS * 2 ** min(self.row.attempts, 20)
        self.release(due_at=from_now(min(seconds, _LONGEST_BACKOFF_SECONDS)), **fields)

    def _held(self) -> QuerySet[Work]:
        return type(self.row)._base_manager.filter(pk=self.row.pk, lease_token=self._token)

    def _keep_renewing(self) -> None:
        while not self._ended.wait(settings.PORTAL_LEASE_SECONDS / 3):
            try:
                self.update()
            except LeaseLost:
                return
            except DatabaseError as error:
                logger.warning("Could not renew a lease: %s", error)
            finally:
                connection.close()
