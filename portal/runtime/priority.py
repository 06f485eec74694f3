"""Lets work that takes every core give way to pages."""

import contextlib
import os
from pathlib import Path


def give_way(niceness: int = 15) -> None:
    """Lowers this process's priority, and its session's if it leads one."""
    os.nice(niceness)
    # Linux shares the cores among sessions first, so niceness alone counts only within one.
    if os.getsid(0) == os.getpid():
        with contextlib.suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(niceness))
