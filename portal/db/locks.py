"""PostgreSQL advisory locks, numbered in one place."""

import contextlib
import enum
from collections.abc import Iterator

from django.db import connection


class Lock(enum.Enum):
    MIGRATION = 7_100_001
    # Held by whatever writes entries, aspects or owners. An owner is derived from several rows, so
    # writers take turns; a turn is one edit or one batch, and readers never wait.
    CATALOG = 7_100_002
    VOCABULARY = 7_100_003
    # Shared by single events, which lock rows in one order. A batch has it alone. CATALOG comes after it.
    LINEAGE = 7_100_004
    # One worker at a time sends to a channel, and one puts the scans' statuses on entries.
    ALERTS = 7_100_005
    HEALTH = 7_100_006


def hold_until_commit(lock: Lock, *, shared: bool = False) -> None:
    if not connection.in_atomic_block:
        raise RuntimeError(f"{lock} would be released at once outside a transaction")
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_advisory_xact_lock{'_shared' * shared}(%s)", [lock.value])


@contextlib.contextmanager
def held_if_free(lock: Lock, name: str = "") -> Iterator[bool]:
    """Holds the lock across the block's transactions. It gives False at once if another process has it."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_lock(%s, hashtext(%s))", [lock.value, name])
        [is_held] = cursor.fetchone()
    try:
        yield is_held
    finally:
        if is_held:
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_unlock(%s, hashtext(%s))", [lock.value, name])
