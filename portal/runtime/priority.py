"""Long work gives way to the pages that are served on the same host."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

# Pages come first, but not by so much that a sync would hold the catalog's lock for long,
# or that a short query would starve on a busy host.
LOW = 6
LOWEST = 15


def give_way(niceness: int = LOW) -> None:
    """Lowers this process's priority, and its session's if it leads one."""
    os.nice(niceness)
    if os.getsid(0) == os.getpid():
        _lower_session(os.getpid(), niceness)


def do_last(work: Callable[[], None]) -> None:
    """Does the work at the lowest priority. It gets a thread of its own, since none can raise it again."""
    from concurrent.futures import ThreadPoolExecutor

    # On Linux, each thread has its own niceness.
    with ThreadPoolExecutor(1, initializer=os.nice, initargs=(LOWEST,)) as thread:
        thread.submit(work).result()


def put_last(leader: int) -> None:
    """Gives the lowest priority to every thread of a process that leads a session."""
    with contextlib.suppress(OSError):
        os.setpriority(os.PRIO_PGRP, leader, LOWEST)
    _lower_session(leader, LOWEST)


def _lower_session(leader: int, niceness: int) -> None:
    """Linux shares the cores among sessions first, so niceness alone counts only within one."""
    with contextlib.suppress(OSError):
        Path(f"/proc/{leader}/autogroup").write_text(str(niceness))
