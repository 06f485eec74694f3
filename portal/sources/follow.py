"""Waiting for runs in a terminal, and doing their work there when no worker is running."""

import math
import time
from collections.abc import Callable

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from portal.work import jobs
from portal.work.leases import unleased
from portal.work.models import Job
from portal.work.runs import MOST_PROBLEMS_KEPT, SyncRun
from portal.work.wake import is_listening

_SECONDS_BETWEEN_REDRAWS = 0.5
_SECONDS_BETWEEN_LOG_LINES = 5


def follow(runs: list[SyncRun], *, own_jobs: bool = False) -> None:
    """Returns when all have ended. With `own_jobs`, this process does the work even if workers could."""
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bars = {run.pk: progress.add_task(run.source.name, total=None) for run in runs}
        last_shown = last_logged = time.monotonic()

        def show() -> None:
            nonlocal last_shown, last_logged
            if time.monotonic() - last_shown < _SECONDS_BETWEEN_REDRAWS:
                return
            last_shown = time.monotonic()
            log_now = not console.is_terminal and time.monotonic() - last_logged > _SECONDS_BETWEEN_LOG_LINES
            for run in SyncRun.objects.filter(pk__in=bars).select_related("source"):
                done, total = run.progress
                line = f"{run.source.name}: {run.summary}"
                progress.update(bars[run.pk], description=line, completed=done, total=total or None)
                progress.update(bars[run.pk], visible=run.is_active)
                if log_now and run.is_active:
                    console.print(f"{line} so far")
                    last_logged = time.monotonic()

        while SyncRun.objects.active().filter(pk__in=bars).exists():
            if not _work(runs, own_jobs, show):
                time.sleep(0.1)
            show()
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
