"""Polls a location's scans, apart from the catalog's sync. One listing says which of them have news."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from catalog_app.lakes.google.calls import list_scans, read_scan
from portal.errors import PassingError, PortalError
from portal.google.errors import GoogleRefusal, MissingCredentials
from portal.locks import Lock, hold_until_commit
from portal.sources.models import Source
from portal.work import jobs
from portal.work.jobs import JobContext
from portal.work.models import Job
from portal.work.wake import is_listening
from quality_app.mirror import backfilling, job_reading
from quality_app.mirror.models import Mirrored, Watch
from quality_app.scans import dataplex
from quality_app.scans.definitions import open_writes, remove_scan, store_scan
from quality_app.scans.models import Scan
from quality_app.specs.shapes import Json

JOB, STAGE_JOB = "quality.poll", "quality.poll_in_sync"
_TYPES = ("DATA_QUALITY", "DATA_PROFILE")
_AFTER_A_FAILURE = timedelta(seconds=60)
_SYNC_WAITS_SECONDS = 60
_OLD_JOBS_IN_A_SYNC = 2000


def watch_if_scanned(source: Source, location: str, listed: list[Json]) -> None:
    if any(each.get("type") in _TYPES for each in listed):
        Watch.objects.get_or_create(source=source, location=location)


def start_due_polls() -> None:
    now = timezone.now()
    for pk in Watch.objects.filter(due_at__lte=now, source__sync_minutes__gt=0).values_list("pk", flat=True):
        _start_poll(pk)


@transaction.atomic
def _start_poll(pk: int) -> None:
    free = Watch.objects.select_for_update(no_key=True, skip_locked=True).filter(pk=pk)
    if free and not Job.objects.filter(kind=JOB, payload={"watch": pk}).exists():
        jobs.enqueue(JOB, {"watch": pk})


def poll_watch(context: JobContext) -> Iterator[None]:
    if watch := Watch.objects.select_related("source").filter(pk=context.payload["watch"]).first():
        started = context.checkpoint.setdefault("started", timezone.now().isoformat())
        for _ in _poll(
            watch, datetime.fromisoformat(started), old_jobs_seconds=settings.PORTAL_POLL_SECONDS / 2
        ):
            with context.commit():
                pass
            yield


def poll_in_sync(context: JobContext) -> Iterator[None]:
    """So that a sync ends with the scans in the portal. If workers poll, it only waits for them."""
    watches = Watch.objects.filter(source=context.run.source).select_related("source")
    since = datetime.fromisoformat(context.checkpoint.setdefault("since", timezone.now().isoformat()))
    if context.run.full and not context.checkpoint.get("has_begun"):
        Mirrored.objects.filter(scan__source=context.run.source).exclude(backfill_problem="").update(
            backfilled_from=""
        )
    context.checkpoint["has_begun"] = True
    for watch in watches.exclude(polled_at__gte=since):
        if not is_listening("quick"):
            for _ in _poll(watch, timezone.now(), most_old_jobs=_OLD_JOBS_IN_A_SYNC):
                pass
        elif not watch.problem and (timezone.now() - since).total_seconds() < _SYNC_WAITS_SECONDS:
            _start_poll(watch.pk)
            with context.commit():
                context.pause(0.5)
            yield
    for watch in watches.exclude(problem=""):
        context.report(
            PortalError(f"The scans in {watch.location} were not read.", detail=watch.problem), warning=True
        )


def _poll(
    watch: Watch, started: datetime, *, old_jobs_seconds: float = 0, most_old_jobs: int = 0
) -> Iterator[None]:
    """What it has done is stored, so a poll that starts again goes on where it was."""
    own, problem = Watch.objects.filter(pk=watch.pk), ""
    try:
        listed = {
            f"{watch.parent}/dataScans/{each['name'].rpartition('/')[2]}": each
            for each in list_scans(watch.parent)
            if each.get("type") in _TYPES
        }
        here = Scan.objects.live().filter(full_name__startswith=f"{watch.parent}/")
        states = {
            each.scan.full_name: each
            for each in Mirrored.objects.filter(scan__in=here).select_related("scan")
        }
        running = job_reading.running_jobs(here)
        # Jobs that have ended come first, since they may be alerts.
        for name in sorted(
            listed, key=lambda each: (each not in states, job_reading.urgency(states.get(each), listed[each]))
        ):
            try:
                state = _with_definition(name, listed[name], states.get(name), watch)
                if state and job_reading.read_news(
                    state, listed[name], running.get(state.pk, []), watch, started
                ):
                    yield
            except GoogleRefusal as refusal:
                # One scan may have a policy of its own, or be gone by now.
                problem = problem if refusal.status == 404 else str(refusal)
            except (PassingError, MissingCredentials):
                raise
            except PortalError as error:
                # One scan that cannot be read must not hold up the alerts of the others.
                problem = str(error)
        for name in states.keys() - listed.keys():
            if not open_writes(states[name].scan).exists() and read_scan(name) is None:
                remove_scan(states[name].scan, actor=None)
        backfilling.start_backfill(watch)
        deadline = time.monotonic() + old_jobs_seconds
        job_reading.fetch_old_jobs(here, lambda done: done < most_old_jobs or time.monotonic() < deadline)
    except PortalError as error:
        own.update(problem=str(error), due_at=timezone.now() + _AFTER_A_FAILURE)
        return
    pause = _AFTER_A_FAILURE if problem else timedelta(seconds=settings.PORTAL_POLL_SECONDS)
    own.update(polled_at=started, problem=problem, due_at=started + pause)


def _with_definition(name: str, listed: Json, state: Mirrored | None, watch: Watch) -> Mirrored | None:
    if state and state.update_time == listed.get("updateTime", ""):
        return state
    if (definition := dataplex.read_definition(name)) is None:
        return None
    with transaction.atomic():
        hold_until_commit(Lock.CATALOG)
        scan = Scan.objects.live().filter(full_name=name).first()
        # An unsent change is never overwritten. It is read again once that has been settled.
        is_unsent = bool(scan and open_writes(scan).exists())
        if scan is None or not is_unsent:
            scan = store_scan(name, definition, source=watch.source)
        seen = {"update_time": "unsent" if is_unsent else listed.get("updateTime", "")}
        return Mirrored.objects.update_or_create(scan=scan, defaults=seen)[0]
