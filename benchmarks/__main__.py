"""python -m benchmarks: measures the portal against its goals. Exit 1 if one is missed."""

import argparse
import functools
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.alerts import measure_alerts
from benchmarks.bulk import measure_bulk
from benchmarks.dashboard import measure_dashboard
from benchmarks.discovery import measure_discovery
from benchmarks.faults import measure_faults
from benchmarks.feed import measure_feed
from benchmarks.fuzzing import measure_fuzzing
from benchmarks.glossary import measure_glossary
from benchmarks.lineage import measure_lineage
from benchmarks.measuring import Report
from benchmarks.mirror import measure_import, measure_sync
from benchmarks.monitor_pass import measure_monitor_pass
from benchmarks.monitors import measure_monitors
from benchmarks.personal_data import measure_personal_data
from benchmarks.pull_requests import measure_pull_requests
from benchmarks.quality import measure_quality
from benchmarks.questions import measure_models, measure_question_speed, measure_questions
from benchmarks.release import (
    WORK,
    measure_against_release,
    measure_discovery_against_release,
    measure_scans_against_release,
)
from benchmarks.search import measure_search
from benchmarks.search_peer import measure_search_peer
from benchmarks.stalls import measure_stalls
from benchmarks.start import measure_start
from benchmarks.storm import measure_storm
from benchmarks.sweep import measure_sweep
from benchmarks.tracing import measure_tracing
from benchmarks.translation import measure_translation

BENCHMARKS: dict[str, Callable[[Path, int, Report], None]] = {
    "import": measure_import,
    "sync": measure_sync,
    "feed": measure_feed,
    "start": measure_start,
    "search": measure_search,
    "search-peer": measure_search_peer,
    "questions": measure_questions,
    "question-speed": measure_question_speed,
    "models": measure_models,
    "monitors": measure_monitors,
    "monitor-pass": measure_monitor_pass,
    "personal-data": measure_personal_data,
    "bulk": measure_bulk,
    "glossary": measure_glossary,
    "discovery": measure_discovery,
    "quality": measure_quality,
    "translation": measure_translation,
    "lineage": measure_lineage,
    "tracing": measure_tracing,
    "pull-requests": measure_pull_requests,
    "dashboard": measure_dashboard,
    "alerts": measure_alerts,
    **{f"release-{name}": functools.partial(measure_against_release, work) for name, work in WORK.items()},
    "release-discovery": measure_discovery_against_release,
    "release-scans": measure_scans_against_release,
    "sweep": measure_sweep,
    "stalls": measure_stalls,
    "storm": measure_storm,
    "faults": measure_faults,
    "fuzzing": measure_fuzzing,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=BENCHMARKS)
    parser.add_argument("--tables", type=int, default=100_000)
    parser.add_argument(
        "--keep", type=Path, help="a folder in which `search` keeps its estate, to use it again"
    )
    options = parser.parse_args()
    # Never real servers, and never Google.
    for name in ("DATABASE_URL", "REDIS_URL"):
        os.environ.pop(name, None)
    # As `./run` does: without bytecode, each command would compile the portal again.
    if os.environ.pop("PYTHONDONTWRITEBYTECODE", ""):
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(Path(sys.prefix, "bytecode")))
    os.environ.update(NO_GCE_CHECK="true", PORTAL_GOOGLE_ENDPOINT="http://127.0.0.1:0")
    # Only the benchmarks of questions and of memory run the search model.
    os.environ.setdefault("PORTAL_SEARCH_MODEL", "none")
    report = Report()
    print(f"{os.cpu_count()} cores, Python {sys.version.split()[0]}")
    with tempfile.TemporaryDirectory(prefix="portal-benchmark-") as scratch:
        folder = options.keep.resolve() if options.keep else Path(scratch)
        folder.mkdir(exist_ok=True)
        BENCHMARKS[options.benchmark](folder, options.tables, report)
    sys.exit(report.missed)


main()
