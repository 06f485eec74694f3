"""A run goes through its source's stages in order. A stage ends when the last of its jobs does."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from portal.accounts.viewer import Viewer
from portal.audit import log
from portal.errors import StateConflict
from portal.sources.models import Source
from portal.work import jobs
from portal.work.models import Job
from portal.work.runs import SyncRun

RUNS_KEPT = 200
BY_SCHEDULE = "schedule"
# By kind, for sources whose schedule an app keeps: whether one is due.
own_schedules: dict[str, Callable[[Source, datetime], bool]] = {}


@dataclass(frozen=True)
class Stage:
    source_kind: str
    order: int
    name: str
    first_job: str


_stages: list[Stage] = []


def register_stage(stage: Stage) -> None:
    _stages.append(stage)
    _stages.sort(key=lambda each: each.order)


def register() -> None:
    jobs.run_drained_listeners.append(_next_stage)


@transaction.atomic
def start_run(
    source: Source, *, started_by: str, full: bool = False, approved_deletions: int = 0, head_start: float = 0
) -> tuple[SyncRun, bool]:
    """Returns the source's run, and whether this call started it."""
    source = Source.objects.select_for_update(no_key=True).get(pk=source.pk)
    if source.kind == Source.Kind.PORTAL:
        raise StateConflict("These entries exist only in the portal, so there is nothing to sync.")
    if active := SyncRun.objects.active().filter(source=source).first():
        return active, False
    run = SyncRun.objects.create(
        source=source, full=full, started_by=started_by, approved_deletions=approved_deletions
    )
    Source.objects.filter(pk=source.pk).update(last_started_at=run.started_at)
    _next_stage(run, head_start)
    return run, True


@transaction.atomic
def approve_deletions(source: Source, *, actor: Viewer) -> SyncRun:
    """Approves as many deletions as the last run held back. If more have gone since, they are held again."""
    held = source.last_run.held_deletions if source.last_run else 0
    if not held:
        raise StateConflict(f"No deletions of {source.name} are waiting for approval.")
    run, _ = start_run(source, started_by=actor.username or "command", approved_deletions=held)
    SyncRun.objects.filter(pk=run.pk).update(approved_deletions=held)
    log.record("source.deletions_approved", source, source.name, actor, after={"entries": held})
    return run


def cancel_run(run: SyncRun, *, actor: Viewer) -> None:
    cancelled = SyncRun.objects.active().filter(pk=run.pk)
    if cancelled.update(state=SyncRun.State.CANCELLED, finished_at=timezone.now()):
        log.record("source.run_cancelled", run.source, run.source.name, actor, after={"run": run.pk})
    # After the run's lock is let go: workers take their job's lock first.
    Job.objects.filter(run=run).delete()


def start_due_runs() -> None:
    now = timezone.now()
    Job.objects.filter(run__finished_at__isnull=False).delete()
    for source in Source.objects.filter(kind=Source.Kind.GOOGLE, sync_minutes__gt=0):
        if _has_passed(source.last_started_at, timedelta(minutes=source.sync_minutes), now):
            since = source.last_full_sync_at or source.created_at
            full = bool(source.full_sync_hours) and _has_passed(
                since, timedelta(hours=source.full_sync_hours), now
            )
            start_run(source, started_by=BY_SCHEDULE, full=full)
    for source in Source.objects.filter(kind__in=own_schedules):
        if own_schedules[source.kind](source, now):
            start_run(source, started_by=BY_SCHEDULE)


def _has_passed(since: datetime | None, interval: timedelta, now: datetime) -> bool:
    return since is None or now - since >= interval


def _next_stage(run: SyncRun, head_start: float = 0) -> None:
    stages = [stage for stage in _stages if stage.source_kind == run.source.kind]
    position = [stage.name for stage in stages].index(run.stage) + 1 if run.stage else 0
    if position == len(stages):
        _finish(run)
        return
    run.stage = stages[position].name
    jobs.enqueue(stages[position].first_job, {}, run=run, head_start=head_start)
    run.save()


def _finish(run: SyncRun) -> None:
    failed = bool(run.counts.get("errors"))
    run.state = SyncRun.State.FAILED if failed else SyncRun.State.SUCCEEDED
    run.finished_at = timezone.now()
    run.save()
    changes: dict[str, object] = {"last_run": run}
    if not failed:
        changes["last_success_at"] = run.finished_at
    # Even if it failed: one forbidden entry must not make every scheduled sync a full one.
    if run.full:
        changes["last_full_sync_at"] = run.finished_at
    Source.objects.filter(pk=run.source_id).update(**changes)
    old = SyncRun.objects.filter(source_id=run.source_id).values_list("pk", flat=True)[RUNS_KEPT:]
    SyncRun.objects.filter(pk__in=list(old)).delete()
