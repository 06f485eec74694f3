"""Waiting for runs in a terminal, and doing their work there when no worker is running."""

import math
import time
from collections.abc import Callable

from portal import progress
from portal.work import jobs
from portal.work.leases import unleased
from portal.work.models import Job
from portal.work.runs import MOST_PROBLEMS_KEPT, SyncRun
from portal.work.wake import is_listening

_SECONDS_BETWEEN_LOOKS = 0.5


def follow(runs: list[SyncRun], *, own_jobs: bool = False) -> None:
    """Returns when all have ended. With `own_jobs`, this process does the work even if workers could."""
    active, last_shown = SyncRun.objects.active().filter(pk__in=[run.pk for run in runs]), time.monotonic()

    def show() -> None:
        nonlocal last_shown
        if time.monotonic() - last_shown > _SECONDS_BETWEEN_LOOKS:
            last_shown, own = time.monotonic(), list(active.select_related("source"))
            done, total = (sum(run.progress[place] for run in own) for place in (0, 1))
            progress.report("; ".join(f"{run.source.name}: {run.summary}" for run in own), done, total)

    while active.exists():
        if not _work(runs, own_jobs, show):
            time.sleep(0.04)
        show()
    progress.report("")
    for run in runs:
        run.refresh_from_db()


def _work(runs: list[SyncRun], own_jobs: bool, show: Callable[[], None]) -> bool:
    if own_jobs:
        mine = Job.objects.filter(unleased(), run__in=runs).order_by("id")
        return jobs.work_on_one(mine, seconds=math.inf, on_progress=show)
    return not is_listening("sync") and jobs.work_on_one(
        jobs.due_jobs().filter(run__in=runs), on_progress=show
    )


def problem_lines(run: SyncRun) -> list[str]:
    lines = []
    for problem in run.problems.all():
        times = f" ({problem.count:,} times)" if problem.count > 1 else ""
        lines.append(f"{'Warning: ' if problem.is_warning else ''}{problem.message}{times}")
        lines += [f"  {text}" for text in (problem.detail, problem.remedy) if text]
    if run.counts.get("problems", 0) >= MOST_PROBLEMS_KEPT:
        lines.append(f"Only the first {MOST_PROBLEMS_KEPT:,} problems are listed.")
    return lines
