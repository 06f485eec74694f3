"""Lets work that takes every core give way to pages."""

import contextlib
import os
from pathlib import Path

_NICENESS = 15


def give_way() -> None:
    """Lowers this process's priority, and its session's if it leads one."""
    os.nice(_NICENESS)
    # Linux shares the cores among sessions first, so niceness alone counts only within one.
    if os.getsid(0) == os.getpid():
        with contextlib.suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(_NICENESS))
