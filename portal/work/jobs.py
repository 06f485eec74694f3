"""Runs jobs. A handler is a generator: it commits its work, then yields where it can be paused."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import QuerySet

from portal.db import timeouts
from portal.errors import PassingError, PortalError
from portal.work.leases import MOST_FAULTS, Lease, LeaseLost, claimable, from_now
from portal.work.models import FailedJob, Job
from portal.work.runs import SyncRun
from portal.work.wake import wake

logger = logging.getLogger(__name__)
MOST_ATTEMPTS = 6
SLICE_SECONDS = 15

handlers: dict[str, Callable[["JobContext"], Iterator[None]]] = {}
# The quick workers take these too, so that they never wait behind syncs and scans. The first goes first.
urgent_kinds: list[str] = []
# Called with the locked run, in the transaction that ends its last job.
run_drained_listeners: list[Callable[[SyncRun], None]] = []


class JobContext:
    def __init__(self, lease: Lease[Job]) -> None:
        self._lease = lease
        self.job = lease.row
        self.payload: dict[str, Any] = self.job.payload
        self.checkpoint: dict[str, Any] = self.job.checkpoint
        self.counts: Counter[str] = Counter()
        self._problems: list[tuple[PortalError, bool]] = []
        self._spawned: list[tuple[str, dict[str, Any]]] = []
        self.ended = False
        self.paused_for: float | None = None

    @property
    def run(self) -> SyncRun:
        if self.job.run is None:
            raise TypeError(f"{self.job.kind} belongs to no run")
        return self.job.run

    def spawn(self, kind: str, **payload: Any) -> None:
        self._spawned.append((kind, payload))

    def pause(self, seconds: float) -> None:
        """At its next yield the job is put back, to start again after this long."""
        self.paused_for = seconds

    def report(self, problem: PortalError, *, warning: bool = False) -> None:
        self._problems.append((problem, warning))

    @contextlib.contextmanager
    def commit(self, *, last: bool = False) -> Iterator[None]:
        """One transaction for the block's writes, the checkpoint, counts, problems and spawned jobs."""
        with transaction.atomic():
            self._lease.update()
            yield
            if last:
                Job.objects.filter(pk=self.job.pk).delete()
            else:
                self._lease.update(checkpoint=self.checkpoint, attempts=0, faults=0)
            if self.job.run_id:
                self._update_run(last)
        self.job.attempts = self.job.faults = 0
        self.ended = last
        self.discard_uncommitted()

    def discard_uncommitted(self) -> None:
        self.counts.clear()
        self._problems.clear()
        self._spawned.clear()

    def _update_run(self, last: bool) -> None:
        run = SyncRun.objects.active().select_for_update(no_key=True).filter(pk=self.run.pk).first()
        if run is None:
            raise LeaseLost
        run.counts = dict(Counter(run.counts) + self.counts)
        for problem, warning in self._problems:
            run.add_problem(problem, warning=warning)
        for kind, payload in self._spawned:
            enqueue(kind, payload, run=run)
        run.state = SyncRun.State.RUNNING
        run.save()
        if last and not run.jobs.exists():
            for listener in run_drained_listeners:
                listener(run)


def enqueue(
    kind: str,
    payload: dict[str, Any],
    *,
    run: SyncRun | None = None,
    head_start: float = 0,
    queue: str = Job.Queue.SYNC,
) -> Job:
    """The caller saves the run. `head_start` keeps workers off a job that the caller means to do itself."""
    if run:
        run.job_count += 1
    position = run.job_count if run else 0
    job = Job.objects.create(
        kind=kind, queue=queue, payload=payload, run=run, position=position, due_at=from_now(head_start)
    )
    if head_start:
        return job
    if queue == Job.Queue.FEEDS:
        wake("portal.work_on_feeds")
    elif queue != Job.Queue.SYNC:
        wake("portal.work_on_scans")
    else:
        wake("portal.work_on_urgent_jobs" if kind in urgent_kinds else "portal.work_on_jobs")
    return job


def enqueue_once(kind: str, payload: dict[str, Any]) -> None:
    """Unless the same job waits, and has not begun."""
    if not Job.objects.filter(kind=kind, payload=payload, lease_until=None).exists():
        enqueue(kind, payload)


def due_jobs() -> QuerySet[Job]:
    return Job.objects.filter(claimable()).order_by("position", "id")


def work_on_one(
    jobs: QuerySet[Job], *, seconds: float = SLICE_SECONDS, on_progress: Callable[[], None] = lambda: None
) -> bool:
    """Work on the first of these jobs that is free. False if none was."""
    lease = Lease.claim(jobs)
    if lease is None:
        return False
    context = JobContext(lease)
    with lease, contextlib.suppress(LeaseLost):
        try:
            _advance(context, time.monotonic() + seconds, on_progress)
        except KeyboardInterrupt:
            # The signal may have landed in the middle of a statement.
            connection.close()
            with contextlib.suppress(LeaseLost):
                lease.release(attempts=0, due_at=from_now(0))
            raise
        except LeaseLost:
            raise
        except Exception as error:
            _after_failure(context, lease, error)
        else:
            if context.paused_for is not None:
                lease.release(attempts=0, due_at=from_now(context.paused_for))
            elif not context.ended:
                # A job without a run falls back a place with each slice, so that it starves no sync.
                lease.release(due_at=from_now(0), position=lease.row.position + (lease.row.run_id is None))
    return True


def _advance(context: JobContext, deadline: float, on_progress: Callable[[], None]) -> None:
    job = context.job
    if job.faults >= MOST_FAULTS or (job.run_id and job.attempts > MOST_ATTEMPTS):
        raise PortalError(
            "Workers kept stopping during one step.", remedy="Look in the worker's log, and at its memory."
        )
    for _ in handlers[context.job.kind](context):
        on_progress()
        if context.ended or context.paused_for is not None or time.monotonic() > deadline:
            return
    if not context.ended:
        with context.commit(last=True):
            pass


def _after_failure(context: JobContext, lease: Lease[Job], error: Exception) -> None:
    context.discard_uncommitted()
    if busy := timeouts.explained(error):
        error = busy
    elif isinstance(error, OperationalError | InterfaceError):
        connection.close()
        error = PassingError("The database was unavailable.", detail=str(error))
    elif not isinstance(error, PortalError):
        logger.error("Job %s failed", context.job.kind, exc_info=error)
        error = PortalError(
            f"The portal hit a fault of its own ({type(error).__name__}).",
            remedy="The worker's log has the details.",
        )
    job, is_passing = context.job, isinstance(error, PassingError)
    if is_passing and not (job.run_id and job.attempts >= MOST_ATTEMPTS):
        lease.back_off()
    elif job.run_id:
        context.report(error)
        with context.commit(last=True):
            pass
    elif job.faults + 1 < MOST_FAULTS:
        lease.back_off(faults=job.faults + 1)
    else:
        _set_aside(context, str(error))


def _set_aside(context: JobContext, problem: str) -> None:
    """A job that comes round again takes the place of its earlier failure."""
    job = Job.objects.get(pk=context.job.pk)
    with context.commit(last=True):
        FailedJob.objects.filter(kind=job.kind, payload=job.payload).delete()
        FailedJob.objects.create(
            kind=job.kind, queue=job.queue, payload=job.payload, checkpoint=job.checkpoint, problem=problem
        )


@transaction.atomic
def retry_failed(failed: FailedJob) -> None:
    """Queues the job again, to go on from its checkpoint."""
    if FailedJob.objects.filter(pk=failed.pk).delete()[0]:
        job = enqueue(failed.kind, failed.payload, queue=failed.queue)
        Job.objects.filter(pk=job.pk).update(checkpoint=failed.checkpoint)
