"""The job behind a run."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from catalog_app.mirror.snapshots import read_time
from portal.db.locks import lock_catalog
from portal.errors import PassingError, PortalError, Unreachable
from portal.google.errors import GoogleRefusal
from portal.work.jobs import JobContext
from quality_app.definitions.services import open_writes, store_scan
from quality_app.runs import results_export
from quality_app.runs.services import State, end_run, version_of, window_start
from quality_app.scans import dataplex
from quality_app.scans.models import Scan, ScanRun
from quality_app.scans.policies import note_on_entry
from quality_app.specs.shapes import PROFILE, QUALITY, Json, canonical

_MOST_ATTEMPTS = 3
_MOST_REQUESTS = 4
# A request whose job has not shown after this many pauses of PORTAL_RETRY_SECONDS never arrived.
_LOST_AFTER_RETRIES = 20
_LATELY = timedelta(days=2)
_LONGEST_POLL_SECONDS = 10
_LONGEST_JOB_SECONDS = 2 * 86400


def work_on_run(context: JobContext) -> Iterator[None]:
    run = ScanRun.objects.select_related("scan__source", "scan__entry__source", "spec").get(
        pk=context.payload["run"]
    )
    if run.is_active:
        try:
            if context.job.attempts > _MOST_ATTEMPTS:
                raise PortalError(
                    "Workers kept stopping or failing during it.", remedy="The worker's log has the details."
                )
            if run.scan.is_in_dataplex and not run.is_recheck:
                _follow_in_dataplex(run, context)
            else:
                _run_in_the_portal(run, context)
        except PortalError as error:
            # A job that has started is worth another look.
            if isinstance(error, PassingError) and run.job_name and context.job.attempts < _MOST_ATTEMPTS:
                raise
            with context.commit():
                end_run(run, State.FAILED, message=_said(error))
    if run.state == State.SUCCEEDED and not run.scan.is_in_dataplex:
        results_export.export(run, is_last_try=context.job.attempts >= results_export.MOST_TRIES)
    yield


def _said(error: PortalError) -> str:
    """Leaves out a promise to try again, because a run is not tried again."""
    return (error.cause if isinstance(error, Unreachable) else str(error))[:8000]


def _run_in_the_portal(run: ScanRun, context: JobContext) -> None:
    from quality_app.engine import isolation
    from quality_app.scans.tables import place_of
    from quality_app.specs.model import Spec

    own = ScanRun.objects.active().filter(pk=run.pk)
    if run.scan.runs.active().filter(pk__lt=run.pk, job_name="").exists():
        context.pause(1)
        return
    now = timezone.now()
    run.clock = run.clock if context.payload["as_of"] else now
    start, end = window_start(run), run.window_end
    own.update(state=State.RUNNING, started_at=now, clock=run.clock, window_start=start)
    place = place_of(Spec(run.spec.definition), run.scan.entry, run.scan.table)
    limits = isolation.Limits(settings.PORTAL_SCAN_SECONDS, settings.PORTAL_SCAN_MEGABYTES)
    try:
        result, mark = isolation.run_apart(
            place, limits, isolation.scanned, run.spec.definition, run.clock, start, end, is_wanted=own.exists
        )
    except isolation.Stopped:
        return
    with context.commit():
        # A recheck keeps its window, though the newest rows in it may be gone.
        place_in_time = {"window_start": start, "window_end": end} if run.is_recheck else {"mark": mark}
        end_run(run, State.SUCCEEDED, result=result, **place_in_time)


def _follow_in_dataplex(run: ScanRun, context: JobContext) -> None:
    if not run.job_name and not _start_in_dataplex(run, context):
        return
    job = dataplex.read_job(run.job_name)
    if dataplex.has_ended(job):
        with context.commit():
            take_job(run, job)
        return
    if run.seconds > _LONGEST_JOB_SECONDS:
        raise PortalError("Dataplex has not ended its job in two days.")
    ScanRun.objects.active().filter(pk=run.pk).update(state=dataplex.state_of(job))
    context.pause(min(run.seconds / 10, _LONGEST_POLL_SECONDS))


def _start_in_dataplex(run: ScanRun, context: JobContext) -> bool:
    """Starts the scan's job. Returns False if there is none to follow yet, or the run was cancelled."""
    scan = run.scan
    definition, unsent = dataplex.read_definition(scan.full_name), open_writes(scan).first()
    if unsent:
        raise PortalError(
            f"Dataplex does not have {'the last change to ' if definition else ''}{scan.name} yet: "
            f"{unsent.get_state_display().lower()}.",
            remedy="Turn write-back on, or settle the write on the scan's page.",
        )
    if definition is None:
        raise PortalError(f"Dataplex has no scan {scan.full_name}.")
    if definition != scan.definition:
        with transaction.atomic():
            lock_catalog()
            if not open_writes(scan).exists():
                store_scan(scan.full_name, definition, source=scan.source)
    if not (job_name := _job_for(run, definition, context)):
        return False
    run.job_name = job_name
    started = {"job_name": run.job_name, "spec": version_of(definition), "started_at": timezone.now()}
    with transaction.atomic():
        Scan.objects.locked(scan.pk)
        # A poll may have seen the job first.
        seen = ScanRun.objects.filter(job_name=run.job_name)
        seen.active().delete()
        seen.update(job_name="")
        if ScanRun.objects.active().filter(pk=run.pk).update(**started):
            return True
    dataplex.cancel_job(run.job_name)
    return False


def _job_for(run: ScanRun, definition: Json, context: JobContext) -> str:
    """Asks for a job. If an earlier request may have arrived, it first waits for that one's job to show."""
    name, asked = run.scan.full_name, context.checkpoint.setdefault("asked", [])
    if asked:
        last = datetime.fromisoformat(asked[-1])
        taken = set(
            run.scan.runs.filter(is_mirrored=False, clock__gt=last - _LATELY).values_list(
                "job_name", flat=True
            )
        )
        if found := [each for each in dataplex.jobs_created_since(name, last) if each not in taken]:
            return found[0]
        if (timezone.now() - last).total_seconds() < _LOST_AFTER_RETRIES * settings.PORTAL_RETRY_SECONDS:
            context.pause(settings.PORTAL_RETRY_SECONDS)
            return ""
    asked.append(timezone.now().isoformat())
    with context.commit():
        pass
    try:
        return dataplex.start_job(name, definition)
    except PassingError:
        if len(asked) >= _MOST_REQUESTS:
            raise
        context.pause(settings.PORTAL_RETRY_SECONDS)
        return ""


def cancel_in_dataplex(context: JobContext) -> Iterator[None]:
    own = ScanRun.objects.active().filter(pk=context.payload["run"])
    for name in own.values_list("job_name", flat=True):
        try:
            dataplex.cancel_job(name)
        except GoogleRefusal as refusal:
            own.update(message=f"Dataplex did not cancel its job. {refusal}"[:8000])
    yield


def take_job(run: ScanRun, job: Json, *, quietly: bool = False) -> None:
    """Ends the run as its job has ended."""
    state, result, message = dataplex.state_of(job), dataplex.result_of(job), dataplex.message_of(job)
    if state == State.SUCCEEDED and not (result.get("rules") or "profile" in result or "rowCount" in result):
        state, result, message = (
            State.FAILED,
            {},
            f"Dataplex ended the job without a result. {message}".strip(),
        )
    times = {"clock": "startTime", "started_at": "startTime", "ended_at": "endTime"}
    fields: Json = {name: time for name, key in times.items() if (time := read_time(job, key))}
    if ran := {key: job[key] for key in (QUALITY, PROFILE) if key in job}:
        fields["spec"] = version_of(canonical(run.spec.definition | ran))
    if result:
        result |= note_on_entry(run.scan.definition, run.scan.entry)
    end_run(run, state, result=result, message=message, quietly=quietly, **fields)
