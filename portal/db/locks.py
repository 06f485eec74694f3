"""PostgreSQL advisory locks, numbered in one place. No wait for one is endless."""

import contextlib
import enum
import functools
import itertools
import math
import threading
import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

from django.db import OperationalError, connection, transaction

from portal.db import timeouts
from portal.db.rows import rows_of

Item = TypeVar("Item")
# Further threads of a process give up almost at once, so that some are always left to serve pages.
_patient_threads = threading.BoundedSemaphore(4)
_HASTY_SECONDS = 0.25
# For this long after it met a request at a lock, a long write does only so many things in a turn.
_SHORT_TURNS_SECONDS, _SHORT_TURN = 5, 5
_met_a_request_at = ContextVar("met_a_request_at", default=-math.inf)
_is_previewing = ContextVar("is_previewing", default=False)


class Lock(enum.Enum):
    MIGRATION = 7_100_001
    # See lock_catalog.
    CATALOG = 7_100_002
    VOCABULARY = 7_100_003
    # Shared by single events, which lock rows in one order. A batch has it alone. CATALOG comes after it.
    LINEAGE = 7_100_004
    # One worker at a time sends to a channel, and one puts the scans' statuses on entries.
    ALERTS = 7_100_005
    HEALTH = 7_100_006
    # It keeps two people from taking one address at once. It comes after CATALOG.
    PEOPLE = 7_100_007
    # Changes to one address take turns, so that nothing comes between a check for staleness and the save.
    ADDRESS = 7_100_008
    # One worker at a time embeds entries, and one stores the segments of search.
    RANKING = 7_100_009
    # Monitors and their findings. The locks of scans come after it.
    MONITORS = 7_100_010


def lock_catalog() -> None:
    """Waits for the turn to write entries, aspects or owners, which lasts until the transaction ends.

    An owner is derived from several rows, so writers take turns. A turn is one edit or one batch.
    """
    hold_until_commit(Lock.CATALOG)


@contextlib.contextmanager
def previewing() -> Iterator[None]:
    """Takes no lock within the block, which must store nothing that a lock protects."""
    token = _is_previewing.set(True)
    try:
        yield
    finally:
        _is_previewing.reset(token)


def is_previewing() -> bool:
    return _is_previewing.get()


def hold_until_commit(lock: Lock, *, shared: bool = False) -> None:
    """Raises Busy if the lock does not come free in time."""
    if not connection.in_atomic_block:
        raise RuntimeError(f"{lock} would be released at once outside a transaction")
    function = "advisory_xact_lock_shared" if shared else "advisory_xact_lock"
    if is_previewing() or rows_of(f"SELECT pg_try_{function}(%s)", [lock.value])[0][0]:
        return
    started = time.monotonic()
    _look_for_requests()
    is_patient = _patient_threads.acquire(blocking=False)
    try:
        _wait_for(function, lock, timeouts.lock_seconds() if is_patient else _HASTY_SECONDS)
    finally:
        if is_patient:
            _patient_threads.release()
        lock_waits().labels(lock.name.lower()).observe(time.monotonic() - started)


def _look_for_requests() -> None:
    """Background work does not count, or two long writes would slow each other down to short turns."""
    holding_or_waiting = """
        SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND objid IN (%s, %s) AND application_name = %s
            AND datname = current_database() AND pid <> pg_backend_pid()
    """
    if rows_of(holding_or_waiting, [Lock.CATALOG.value, Lock.LINEAGE.value, timeouts.WEB_APPLICATION]):
        _met_a_request_at.set(time.monotonic())


def turn_size(usual: int) -> int:
    """Returns how many things a long write may do in its next turn: few, while requests want turns too."""
    # A request that waited for the last turn has the lock now.
    _look_for_requests()
    are_requests_about = time.monotonic() - _met_a_request_at.get() < _SHORT_TURNS_SECONDS
    return min(usual, _SHORT_TURN) if are_requests_about else usual


def in_turns(items: Iterable[Item], usual: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, turn_size(usual))):
        yield batch


def _wait_for(function: str, lock: Lock, seconds: float) -> None:
    [(usual,)] = rows_of("SHOW lock_timeout", [])
    try:
        with transaction.atomic():
            rows_of("SELECT set_config('lock_timeout', %s, true)", [str(int(1000 * seconds))])
            rows_of(f"SELECT pg_{function}(%s)", [lock.value])
            rows_of("SELECT set_config('lock_timeout', %s, true)", [usual])
    except OperationalError as error:
        raise timeouts.explained(error) or error from error


@functools.cache
def lock_waits() -> Any:
    """Returns the metric, whose library is loaded only once something has had to wait."""
    from prometheus_client import Histogram

    buckets = (0.01, 0.1, 0.25, 1, 5, 30)
    return Histogram("portal_lock_wait_seconds", "By lock.", ["lock"], buckets=buckets, registry=None)


@contextlib.contextmanager
def held_if_free(lock: Lock, name: str = "") -> Iterator[bool]:
    """Holds the lock across the block's transactions. It gives False at once if another process has it."""
    [(is_held,)] = rows_of("SELECT pg_try_advisory_lock(%s, hashtext(%s))", [lock.value, name])
    try:
        yield is_held
    finally:
        if is_held:
            rows_of("SELECT pg_advisory_unlock(%s, hashtext(%s))", [lock.value, name])


@contextlib.contextmanager
def held(lock: Lock, name: str) -> Iterator[None]:
    """Holds the lock across the block's transactions. It waits as long as a request may wait for a lock."""
    rows_of("SELECT pg_advisory_lock(%s, hashtext(%s))", [lock.value, name])
    try:
        yield
    finally:
        rows_of("SELECT pg_advisory_unlock(%s, hashtext(%s))", [lock.value, name])
