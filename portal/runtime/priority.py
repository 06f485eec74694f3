"""Lets work that takes every core give way to pages."""

import contextlib
import os
from pathlib import Path

# Pages come first, but not by so much that a sync would hold the catalog's lock for long.
# All long work has the same, since a lower one would starve beside a sync while somebody waits for it.
_NICENESS = 6


def give_way() -> None:
    """Lowers this process's priority, and its session's if it leads one."""
    os.nice(_NICENESS)
    # Linux shares the cores among sessions first, so niceness alone counts only within one.
    if os.getsid(0) == os.getpid():
        with contextlib.suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(_NICENESS))
