import threading
import time

from django.conf import settings
from django.db.models import QuerySet

from portal.celery import app
from portal.outbox import delivery
from portal.runtime.supervisor import FEEDS_AT_ONCE, ROW_QUERIES
from portal.sources import runs
from portal.work import jobs, schedule
from portal.work.models import Job
from portal.work.wake import note_heartbeat, wake

# Row queries and gates have places of their own, so that neither a person nor a pipeline waits for scans.
_places = {
    Job.Queue.ROWS: threading.BoundedSemaphore(ROW_QUERIES),
    Job.Queue.GATES: threading.BoundedSemaphore(settings.PORTAL_SCAN_WORKERS),
    Job.Queue.SCANS: threading.BoundedSemaphore(settings.PORTAL_SCAN_WORKERS),
    Job.Queue.MODEL: threading.BoundedSemaphore(1),
}
_feed_places = threading.BoundedSemaphore(FEEDS_AT_ONCE)


def _due(queue: str) -> QuerySet[Job]:
    return jobs.due_jobs().filter(queue=queue)


@app.task(name="portal.tick")
def tick() -> None:
    """Finds due rows again, so a lost message or a dead worker only costs time."""
    note_heartbeat("quick")
    runs.start_due_runs()
    schedule.start_due_jobs()
    # Always one, which is how a sync worker comes to report that it is alive.
    wake("portal.work_on_jobs", max(1, _due(Job.Queue.SYNC)[: settings.PORTAL_SYNC_WORKERS * 4].count()))
    waiting_scans = jobs.due_jobs().filter(queue__in=_places)
    wake("portal.work_on_scans", max(1, waiting_scans[: settings.PORTAL_SCAN_WORKERS * 2].count()))
    if feeds := _due(Job.Queue.FEEDS)[:FEEDS_AT_ONCE].count():
        wake("portal.work_on_feeds", feeds)
    if urgent := jobs.due_jobs().filter(kind__in=jobs.urgent_kinds)[:2].count():
        wake("portal.work_on_urgent_jobs", urgent)
    if waiting := delivery.due_items()[:3].count():
        wake("portal.deliver_outbox", waiting)


@app.task(name="portal.work_on_jobs")
def work_on_jobs() -> None:
    note_heartbeat("sync")
    deadline = time.monotonic() + jobs.SLICE_SECONDS
    while jobs.work_on_one(_due(Job.Queue.SYNC)):
        if time.monotonic() > deadline:
            wake("portal.work_on_jobs")
            return


@app.task(name="portal.work_on_scans")
def work_on_scans() -> None:
    note_heartbeat("scans")
    while any(_work_in_a_free_place(place, _due(queue)) for queue, place in _places.items()):
        pass


def _work_in_a_free_place(
    place: threading.BoundedSemaphore, due: QuerySet[Job], seconds: float = jobs.SLICE_SECONDS
) -> bool:
    if not place.acquire(blocking=False):
        return False
    try:
        return jobs.work_on_one(due, seconds=seconds)
    finally:
        place.release()


@app.task(name="portal.work_on_feeds")
def work_on_feeds() -> None:
    """A feed's job never ends, so each task takes one step and then passes the turn on."""
    if _work_in_a_free_place(_feed_places, _due(Job.Queue.FEEDS).order_by("due_at"), seconds=0):
        wake("portal.work_on_feeds")


@app.task(name="portal.work_on_urgent_jobs")
def work_on_urgent_jobs() -> None:
    seconds = settings.PORTAL_TICK_SECONDS
    deadline = time.monotonic() + seconds
    while any(
        jobs.work_on_one(jobs.due_jobs().filter(kind=kind).order_by("due_at"), seconds=seconds)
        for kind in jobs.urgent_kinds
    ):
        if time.monotonic() > deadline:
            wake("portal.work_on_urgent_jobs")
            return


@app.task(name="portal.deliver_outbox")
def deliver_outbox() -> None:
    deadline = time.monotonic() + settings.PORTAL_TICK_SECONDS
    while delivery.deliver_one():
        # Going to the back of the queue lets ticks through.
        if time.monotonic() > deadline:
            wake("portal.deliver_outbox")
            return
