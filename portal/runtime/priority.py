"""Long work gives way to the pages that are served on the same host."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

# Pages come first, but not by so much that a sync would hold the catalog's lock for long,
# or that a short query would starve on a busy host.
LOW = 6
LOWEST = 15
# While others use this share of the cores, work that comes last rests this long for each second of its own.
_BUSY_SHARE, _REST_FOR_A_SECOND = 0.3, 5


def give_way(niceness: int = LOW) -> None:
    """Lowers this process's priority, and its session's if it leads one."""
    os.nice(niceness)
    if os.getsid(0) == os.getpid():
        _lower_session(os.getpid(), niceness)


def do_last(work: Callable[[], None]) -> None:
    """Does the work at the lowest priority, and then rests if others were busy meanwhile.

    Two cores often share one physical core, so any work slows the other one down, whatever its priority.
    """
    from concurrent.futures import ThreadPoolExecutor

    def timed() -> float:
        # On Linux each thread has its own niceness, and none may raise its priority again.
        os.nice(LOWEST)
        work()
        return time.thread_time()

    started, used_before = time.monotonic(), _host_seconds()
    with ThreadPoolExecutor(1) as thread:
        own = thread.submit(timed).result()
    capacity = (time.monotonic() - started) * (os.cpu_count() or 1)
    if _host_seconds() - used_before - own > _BUSY_SHARE * capacity:
        time.sleep(_REST_FOR_A_SECOND * own)


def _host_seconds() -> float:
    """Returns the processor time that all of the host's processes have had."""
    import psutil

    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def put_last(leader: int) -> None:
    """Gives the lowest priority to every thread of a process that leads a session."""
    with contextlib.suppress(OSError):
        os.setpriority(os.PRIO_PGRP, leader, LOWEST)
    _lower_session(leader, LOWEST)


def _lower_session(leader: int, niceness: int) -> None:
    """Linux shares the cores among sessions first, so niceness alone counts only within one."""
    with contextlib.suppress(OSError):
        Path(f"/proc/{leader}/autogroup").write_text(str(niceness))
