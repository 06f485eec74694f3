"""PostgreSQL advisory locks, numbered in one place."""

import enum

from django.db import connection


class Lock(enum.Enum):
    MIGRATION = 7_100_001
    # Held by whatever writes entries, aspects or owners. An owner is derived from several rows, so
    # writers take turns; a turn is one edit or one batch, and readers never wait.
    CATALOG = 7_100_002
    VOCABULARY = 7_100_003
    # Shared by single events, which lock rows in one order. A batch has it alone. CATALOG comes after it.
    LINEAGE = 7_100_004


def hold_until_commit(lock: Lock, *, shared: bool = False) -> None:
    if not connection.in_atomic_block:
        raise RuntimeError(f"{lock} would be released at once outside a transaction")
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_advisory_xact_lock{'_shared' * shared}(%s)", [lock.value])
