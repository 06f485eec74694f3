"""Reads a scan's jobs. A finished one is fetched once, and a running one is followed."""

from collections import defaultdict
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from catalog_app.mirror.snapshots import read_time
from portal.db.locks import lock_catalog
from portal.google.errors import GoogleRefusal
from portal.google.unverified import STATUS_TRUSTED_SECONDS
from quality_app.runs.jobs import take_job
from quality_app.runs.services import end_run, version_of
from quality_app.scans import dataplex
from quality_app.scans.models import Scan, ScanRun
from quality_app.scans.watches import Mirrored, Watch
from quality_app.specs.shapes import Json

HISTORY = timedelta(days=30)
MOST_OLD_JOBS = 200
# Older news than this has been overtaken, unless it is the last word.
_NEWS_FOR = timedelta(hours=1)
# A job's start time may be set after it is created.
_OVERLAP = timedelta(hours=1)
_ENDED = "latestJobEndTime"


def running_jobs(scans: QuerySet[Scan]) -> dict[int, list[str]]:
    """Returns the running Dataplex jobs of each scan.

    The portal follows those that it started itself in jobs of their own.
    """
    running = defaultdict(list)
    for scan, name in (
        ScanRun.objects.active().filter(scan__in=scans, is_mirrored=True).values_list("scan", "job_name")
    ):
        running[scan].append(name)
    return running


def urgency(state: Mirrored | None, listed: Json) -> tuple[bool, datetime]:
    has_ended = state and state.status.get(_ENDED) != listed.get("executionStatus", {}).get(_ENDED)
    return not has_ended, (state and state.listed_at) or timezone.now()


def read_news(state: Mirrored, listed: Json, running: list[str], watch: Watch, started: datetime) -> bool:
    """Reads a scan's new jobs. Returns False if there was no need to ask."""
    status, now = listed.get("executionStatus", {}), timezone.now()
    # Spread over the scans, so that they do not all come due in one poll.
    trusted_for = timedelta(seconds=STATUS_TRUSTED_SECONDS * (1 - state.pk % 50 / 100))
    is_trusted = state.listed_at and (
        state.listed_at >= started or (status and state.listed_at > now - trusted_for)
    )
    if is_trusted and status == state.status:
        return False
    is_same_job = is_trusted and running and {**status, _ENDED: ""} == {**state.status, _ENDED: ""}
    if is_same_job:
        for name in running:
            fetch_job(state.scan, name, quiet_before=watch.since)
    else:
        _read_listed_jobs(state, running, watch, has_run=bool(status))
        state.listed_at = now
    state.status = status
    state.save(update_fields=["status", "listed_at", "unfetched"])
    return True


def _read_listed_jobs(state: Mirrored, running: list[str], watch: Watch, *, has_run: bool) -> None:
    scan, now = state.scan, timezone.now()
    since = state.listed_at - _OVERLAP if state.listed_at else now - HISTORY
    listed = dataplex.list_jobs(scan.full_name, since)
    if not listed and not state.listed_at:
        # Its last word counts, however old.
        listed = dataplex.list_jobs(scan.full_name, now - 100 * HISTORY) if has_run else []
    listed.sort(key=lambda each: read_time(each, "startTime") or now)
    stored = ScanRun.objects.filter(job_name__in=[each["name"] for each in listed])
    known = set(stored.values_list("job_name", flat=True)) - set(running)
    ended = [each for each in listed if dataplex.has_ended(each)]
    for job in ended:
        name, ended_at = job["name"], read_time(job, "endTime") or now
        if name in known:
            continue
        if job is ended[-1] or name in running or ended_at > max(watch.since, now - _NEWS_FOR):
            fetch_job(scan, name, quiet_before=watch.since)
        elif (job_id := name.rpartition("/")[2]) not in state.unfetched:
            state.unfetched = [*state.unfetched, job_id][-MOST_OLD_JOBS:]
    for job in listed:
        if not dataplex.has_ended(job):
            store_job(scan, job)
    for name in set(running) - {each["name"] for each in listed}:
        fetch_job(scan, name, quiet_before=watch.since)


def fetch_job(scan: Scan, name: str, *, quiet_before: datetime) -> None:
    try:
        job = dataplex.read_job(name) | {"name": name}
    except GoogleRefusal as refusal:
        if refusal.status != 404:
            raise
        for run in ScanRun.objects.active().filter(job_name=name):
            end_run(run, ScanRun.State.CANCELLED, message="Dataplex no longer has its job.")
        return
    ended_at = read_time(job, "endTime") or read_time(job, "startTime")
    store_job(scan, job, quietly=bool(ended_at and ended_at < quiet_before))


@transaction.atomic
def store_job(scan: Scan, job: Json, *, quietly: bool = False) -> None:
    """Given twice, it is stored once."""
    if scan.is_profile:
        # Before the scan's lock, as its result will need it.
        lock_catalog()
    Scan.objects.locked(scan.pk)
    started_at = read_time(job, "startTime") or read_time(job, "createTime") or timezone.now()
    new = {
        "scan": scan,
        "spec": lambda: version_of(scan.definition),
        "clock": started_at,
        "started_at": started_at,
    }
    new |= {
        "trigger": ScanRun.Trigger.SCHEDULE if scan.cron else ScanRun.Trigger.ON_DEMAND,
        "is_mirrored": True,
    }
    run, _ = ScanRun.objects.get_or_create(job_name=job["name"], defaults=new)
    if run.is_active and dataplex.has_ended(job):
        take_job(run, job, quietly=quietly)
    elif run.is_active:
        ScanRun.objects.filter(pk=run.pk).update(state=dataplex.state_of(job))


def fetch_old_job(state: Mirrored, watch: Watch) -> None:
    """A job that ended while the portal was down may still be news, if no later one read its rows."""
    name = f"{state.scan.full_name}/jobs/{state.unfetched.pop()}"
    if not ScanRun.objects.filter(job_name=name).exists():
        fetch_job(state.scan, name, quiet_before=watch.since)
    state.save(update_fields=["unfetched"])
