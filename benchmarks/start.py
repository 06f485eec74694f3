"""`./run demo` from a fresh clone of the last commit, and again afterwards."""

import statistics
import subprocess
import time
from pathlib import Path

from benchmarks.measuring import Report
from tests.end_to_end.running_portal import ROOT, Portal

_LATER_STARTS = 3


def measure_start(scratch: Path, tables: int, report: Report) -> None:
    # As root, PostgreSQL's user must reach the programs that are installed here.
    scratch.chmod(0o755)
    subprocess.run(["git", "clone", "--quiet", ROOT, scratch / "clone"], check=True)
    nothing_cached = {
        "PIP_NO_CACHE_DIR": "1",
        "PORTAL_CACHE": str(scratch / "cache"),
        "PORTAL_PROGRAMS": "conda-forge",
    }
    with Portal(
        scratch / "home", program=[scratch / "clone/run"], PORTAL_TICK_SECONDS="", **nothing_cached
    ) as portal:

        def seconds_to_ready() -> float:
            started = time.monotonic()
            portal.start("demo")
            return time.monotonic() - started

        report.figure("Demo ready, from a fresh clone", seconds_to_ready(), "s", at_most=90)
        later = []
        for _ in range(_LATER_STARTS):
            portal.stop()
            later.append(seconds_to_ready())
        report.figure(
            f"Demo ready, afterwards (median of {_LATER_STARTS})", statistics.median(later), "s", at_most=10
        )
