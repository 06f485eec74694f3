"""Polls a location's scans, apart from the catalog's sync. One listing says which of them have news."""

import contextlib
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from catalog_app.lakes.google.calls import list_scans, read_scan
from portal.accounts.viewer import SYSTEM
from portal.db.locks import lock_catalog
from portal.errors import PassingError, PortalError
from portal.google.errors import GoogleRefusal, MissingCredentials, QuotaSpent
from portal.operations.checks import FAILED, Finding
from portal.sources.models import Source
from portal.work import jobs
from portal.work.jobs import JobContext
from portal.work.models import Job
from portal.work.wake import is_listening
from quality_app.definitions.services import open_writes, remove_scan, store_scan
from quality_app.mirror import backfill, scan_jobs
from quality_app.runs.assessment import set_read_problem
from quality_app.scans import dataplex
from quality_app.scans.models import Scan
from quality_app.scans.watches import Mirrored, Watch
from quality_app.specs.shapes import Json

JOB, STAGE_JOB = "quality.poll", "quality.poll_in_sync"
_TYPES = ("DATA_QUALITY", "DATA_PROFILE")
_AFTER_A_FAILURE = timedelta(seconds=60)
# If a location cannot be listed for this long, each of its scans is unreadable.
_BLIND_TOO_LONG = timedelta(minutes=10)
_UNREAD_NAMED = 20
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
    """Polls scans so that a sync ends with them in the portal. If workers poll, it only waits for them."""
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
    problems: list[str] = []
    here = Scan.objects.live().filter(full_name__startswith=f"{watch.parent}/")
    try:
        listed = {
            f"{watch.parent}/dataScans/{each['name'].rpartition('/')[2]}": each
            for each in list_scans(watch.parent)
            if each.get("type") in _TYPES
        }
        states = {
            each.scan.full_name: each
            for each in Mirrored.objects.filter(scan__in=here).select_related("scan")
        }
        yield from _read_scans(listed, states, scan_jobs.running_jobs(here), watch, started, problems)
        for name in states.keys() - listed.keys():
            with _isolated(name, problems):
                if not open_writes(states[name].scan).exists() and read_scan(name) is None:
                    remove_scan(states[name].scan, actor=SYSTEM)
        backfill.start_backfill(watch)
        _fetch_old_jobs(here, watch, old_jobs_seconds, most_old_jobs, problems)
    except PortalError as error:
        if watch.problem and watch.polled_at and watch.polled_at < timezone.now() - _BLIND_TOO_LONG:
            for pk in here.filter(read_problem="").values_list("pk", flat=True):
                set_read_problem(pk, str(error))
        _end_poll(watch, problem=str(error), due_at=timezone.now() + _AFTER_A_FAILURE)
        return
    if unread := here.exclude(read_problem="").first():
        problems.append(f"{unread.name}: {unread.read_problem}")
    due_at = started + timedelta(seconds=settings.PORTAL_POLL_SECONDS)
    _end_poll(watch, polled_at=started, problem=problems[0] if problems else "", due_at=due_at)


def _end_poll(watch: Watch, **fields: Any) -> None:
    Watch.objects.filter(pk=watch.pk).update(**fields)
    is_unread = Watch.objects.filter(source=watch.source_id).exclude(problem="").exists()
    Source.objects.filter(pk=watch.source_id, has_unread_scans=not is_unread).update(
        has_unread_scans=is_unread
    )


@contextlib.contextmanager
def _isolated(name: str, problems: list[str]) -> Iterator[list[PortalError]]:
    """Keeps one scan's error from the others. It gives a list, which gets that error."""
    errors: list[PortalError] = []
    try:
        yield errors
    except (QuotaSpent, MissingCredentials):
        raise
    except PortalError as error:
        # A scan may be gone by now.
        if not (isinstance(error, GoogleRefusal) and error.status == 404):
            errors.append(error)
            problems.append(f"{name.rpartition('/')[2]}: {error}")


def _read_scans(
    listed: dict[str, Json],
    states: dict[str, Mirrored],
    running: dict[int, list[str]],
    watch: Watch,
    started: datetime,
    problems: list[str],
) -> Iterator[None]:
    """Jobs that have ended come first, since they may be alerts. Scans that have failed to read come last."""
    failed_at = {name: each.failed_at for name, each in states.items() if each.failed_at and name in listed}
    readable = sorted(
        listed.keys() - failed_at.keys(),
        key=lambda name: (name not in states, scan_jobs.urgency(states.get(name), listed[name]), name),
    )
    for name in [*readable, *sorted(failed_at, key=failed_at.__getitem__)]:
        state, has_asked = states.get(name), False
        with _isolated(name, problems) as errors:
            if state := _with_definition(name, listed[name], state, watch):
                has_asked = scan_jobs.read_news(
                    state, listed[name], running.get(state.pk, []), watch, started
                )
        if state and (errors or state.scan.read_problem):
            Mirrored.objects.filter(pk=state.pk).update(failed_at=timezone.now() if errors else None)
            set_read_problem(state.pk, str(errors[0]) if errors else "")
        if name in failed_at and errors and isinstance(errors[0], PassingError):
            # Its retries took seconds, so the others that fail wait for the next poll.
            return
        if has_asked or (state and errors and name not in failed_at):
            yield


def _fetch_old_jobs(
    scans: QuerySet[Scan], watch: Watch, seconds: float, at_least: int, problems: list[str]
) -> None:
    """Fetches history for so many seconds, or at least so many jobs."""
    deadline, done = time.monotonic() + seconds, 0
    behind = Mirrored.objects.filter(scan__in=scans, failed_at=None).exclude(unfetched=[])
    for state in behind.select_related("scan").order_by("?").iterator(20):
        with _isolated(state.scan.name, problems):
            while state.unfetched:
                if done >= at_least and time.monotonic() >= deadline:
                    return
                scan_jobs.fetch_old_job(state, watch)
                done += 1


def check_polls(source: Source) -> Iterator[Finding]:
    """Tells `doctor` which scans cannot be read."""
    unread = list(source.scans.live().exclude(read_problem="")[:_UNREAD_NAMED])
    for scan in unread:
        yield Finding(FAILED, source.name, f"The scan {scan.name} cannot be read. {scan.read_problem}")
    for watch in [] if unread else Watch.objects.filter(source=source).exclude(problem=""):
        yield Finding(
            FAILED, source.name, f"The scans in {watch.location} cannot all be read. {watch.problem}"
        )


def _with_definition(name: str, listed: Json, state: Mirrored | None, watch: Watch) -> Mirrored | None:
    if state and state.update_time == listed.get("updateTime", ""):
        return state
    if (definition := dataplex.read_definition(name)) is None:
        return None
    with transaction.atomic():
        lock_catalog()
        scan = Scan.objects.live().filter(full_name=name).first()
        # An unsent change is never overwritten. It is read again once that has been settled.
        is_unsent = bool(scan and open_writes(scan).exists())
        if scan is None or not is_unsent:
            scan = store_scan(name, definition, source=watch.source)
        seen = {"update_time": "unsent" if is_unsent else listed.get("updateTime", "")}
        return Mirrored.objects.update_or_create(scan=scan, defaults=seen)[0]
