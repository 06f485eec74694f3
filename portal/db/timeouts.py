"""Bounds how long the database may keep a request or a job waiting."""

import contextlib
from collections.abc import Iterator
from typing import Any

from django.db import OperationalError, connection, transaction
from django.db.backends.signals import connection_created
from psycopg import errors

from portal.errors import Busy

REQUEST_LOCK_SECONDS, REQUEST_STATEMENT_SECONDS = 5, 30
_BACKGROUND_LOCK_SECONDS = 120
# Other processes tell a request's connection by this name.
WEB_APPLICATION = "portal web"
_serves_requests = False


def limit_requests() -> None:
    """A web process calls this once. Each of its connections then gives up early."""
    global _serves_requests
    _serves_requests = True
    connection_created.connect(limit_connection)


def limit_connection(connection: Any, **signalled: Any) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"SET application_name = '{WEB_APPLICATION}'")
        cursor.execute(f"SET lock_timeout = '{REQUEST_LOCK_SECONDS}s'")
        cursor.execute(f"SET statement_timeout = '{REQUEST_STATEMENT_SECONDS}s'")
        # The planner expects a merge join to stop at the highest id in a small table's statistics. One
        # newer row, such as a scan of a new table, then makes it read the whole catalog.
        cursor.execute("SET enable_mergejoin = off")


@contextlib.contextmanager
def joining_large_tables() -> Iterator[None]:
    """Lets a request use merge joins, for a query that reads much of both its tables anyway."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_mergejoin = on")
        yield


def lock_seconds() -> float:
    return REQUEST_LOCK_SECONDS if _serves_requests else _BACKGROUND_LOCK_SECONDS


def explained(error: Exception) -> Busy | None:
    """Returns what to tell a person of a timeout or a deadlock, and None for any other error."""
    cause = error.__cause__ if isinstance(error, OperationalError) else None
    if isinstance(cause, errors.LockNotAvailable | errors.DeadlockDetected):
        return Busy(
            "The portal is busy with another change, so this one was not made.",
            remedy="Try again in a moment.",
        )
    if isinstance(cause, errors.QueryCanceled):
        return Busy(
            f"The database took over {REQUEST_STATEMENT_SECONDS} seconds, so this was stopped.",
            remedy="Try again, or ask for less at once.",
        )
    return error if isinstance(error, Busy) else None
