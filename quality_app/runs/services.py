"""Starting, cancelling and ending runs."""

import json
import uuid
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from catalog_app.entries.names import key_of
from portal.accounts.models import User
from portal.accounts.viewer import SYSTEM, Viewer
from portal.audit import log
from portal.cron import next_time
from portal.db.locks import lock_catalog
from portal.errors import PortalError, StateConflict
from portal.work import jobs
from portal.work.models import Job
from quality_app.engine.results import without_empty_scores
from quality_app.health.failures import failing_runs, has_window
from quality_app.health.tracks import figures_of
from quality_app.runs.assessment import assess
from quality_app.scans.models import Scan, ScanRun, SpecVersion
from quality_app.scans.permissions import RuleAccess
from quality_app.scans.policies import without_partial_pass
from quality_app.scans.row_data import without_sensitive_values
from quality_app.scans.rule_templates import with_templates
from quality_app.specs.shapes import QUALITY, Json

JOB, CANCEL_JOB = "quality.run_scan", "quality.cancel_job"
MOST_WAITING = 20
State, Trigger = ScanRun.State, ScanRun.Trigger


def digest_of(definition: Json) -> uuid.UUID:
    return key_of(json.dumps(definition, sort_keys=True))


def version_of(definition: Json) -> SpecVersion:
    return SpecVersion.objects.get_or_create(
        digest=digest_of(definition), defaults={"definition": definition}
    )[0]


@transaction.atomic
def start_run(
    scan: Scan,
    *,
    trigger: str = Trigger.ON_DEMAND,
    actor: Viewer = SYSTEM,
    as_of: datetime | None = None,
    head_start: float = 0,
) -> ScanRun:
    """Starts a new run, even if one is under way. A scan's runs in the portal go one after another."""
    if scan.deleted_at:
        raise StateConflict(f"{scan.name} has been removed.")
    if scan.is_imported:
        raise StateConflict(f"{scan.get_runner_display()} runs {scan.name}, and the portal only hears of it.")
    RuleAccess.for_user(scan.table_id, actor).check(scan.definition)
    if as_of and scan.is_in_dataplex:
        raise PortalError(f"Dataplex runs {scan.name}, and goes by its own clock.")
    if scan.runs.active().count() >= MOST_WAITING:
        raise StateConflict(
            f"{MOST_WAITING} runs of {scan.name} are waiting already.", remedy="See whether the workers run."
        )
    run = ScanRun.objects.create(
        scan=scan,
        spec=version_of(
            scan.definition if scan.is_in_dataplex else with_templates(scan.definition, scan.table_id)
        ),
        trigger=trigger,
        started_by=actor.username,
        clock=as_of or timezone.now(),
    )
    # To follow a job in Dataplex takes only moments, so that need not wait for the portal's own scans.
    queue = Job.Queue.GATES if trigger == Trigger.GATE or scan.is_in_dataplex else Job.Queue.SCANS
    jobs.enqueue(
        JOB, {"run": run.pk, "scan": scan.pk, "as_of": bool(as_of)}, head_start=head_start, queue=queue
    )
    if trigger == Trigger.GATE:
        # The gate waits for the scan's earlier runs.
        Job.objects.filter(kind=JOB, payload__scan=scan.pk, lease_until=None).update(queue=Job.Queue.GATES)
    if trigger != Trigger.SCHEDULE:
        log.record("scan.run", scan, scan.full_name, actor, after={"run": run.pk, "trigger": trigger})
    return run


def start_due_scans() -> None:
    """Times that were missed while the portal was down make one run."""
    now = timezone.now()
    for pk in Scan.objects.live().filter(next_run_at__lte=now).values_list("pk", flat=True)[:500]:
        with transaction.atomic():
            due = Scan.objects.filter(pk=pk, next_run_at__lte=now)
            if scan := due.select_for_update(no_key=True, skip_locked=True).first():
                due.update(next_run_at=next_time(scan.cron, now) if scan.cron else None)
                waiting = scan.runs.active().filter(state=State.PENDING).exclude(trigger=Trigger.RECHECK)
                if not waiting.exists():
                    start_run(scan, trigger=Trigger.SCHEDULE)


@transaction.atomic
def start_rechecks(scan: Scan, *, actor: User) -> list[ScanRun]:
    """Reads the windows that failed again, the oldest first, under today's rules and their own clocks."""
    scan = Scan.objects.locked(scan.pk)
    windows = [run for run in reversed(failing_runs(scan)) if has_window(scan, run)]
    if scan.deleted_at or not windows:
        raise StateConflict(f"No window of {scan.name} has bad rows to check again.")
    RuleAccess.for_user(scan.table_id, actor).check(scan.definition)
    active = list(scan.runs.active())
    busy = {each.recheck_of_id for each in active}
    settings = dict(scan.definition[QUALITY])
    if scan.source.is_google:
        # BigQuery would draw another sample than before, which might miss the bad rows.
        settings.pop("samplingPercent", None)
    spec = version_of(with_templates(scan.definition | {QUALITY: settings}, scan.table_id))
    started = [
        ScanRun.objects.create(
            scan=scan,
            spec=spec,
            trigger=Trigger.RECHECK,
            recheck_of=window,
            started_by=actor.username,
            clock=window.clock,
            window_start=window.window_start,
            window_end=window.window_end,
        )
        for window in [each for each in windows if each.pk not in busy][: max(0, MOST_WAITING - len(active))]
    ]
    for run in started:
        jobs.enqueue(JOB, {"run": run.pk, "scan": scan.pk, "as_of": True}, queue=Job.Queue.SCANS)
        log.record("scan.run", scan, scan.full_name, actor, after={"run": run.pk, "trigger": run.trigger})
    return [each for each in active if each.is_recheck] + started


def window_start(run: ScanRun) -> str:
    """A gate goes back to the oldest rows that still fail, so that asking again does not open it."""
    if run.is_recheck:
        return run.window_start
    earlier = ScanRun.objects.filter(scan=run.scan_id, state=State.SUCCEEDED, clock__lte=run.clock)
    if run.trigger == Trigger.GATE and (oldest := earlier.failing().only("window_start").last()):
        return oldest.window_start
    return earlier.exclude(trigger=Trigger.RECHECK).values_list("mark", flat=True).first() or ""


@transaction.atomic
def cancel_run(run: ScanRun, *, actor: Viewer) -> None:
    # The scan first, as everywhere.
    Scan.objects.locked(run.scan_id)
    locked = ScanRun.objects.select_for_update(no_key=True).get(pk=run.pk)
    if not locked.is_active:
        raise StateConflict("This run has ended.")
    if locked.job_name:
        # The run ends when the job does, which may yet bring a result.
        jobs.enqueue(CANCEL_JOB, {"run": run.pk}, queue=Job.Queue.GATES)
        ScanRun.objects.filter(pk=run.pk).update(
            message=f"{actor.username or 'A command'} asked to cancel it."
        )
    else:
        end_run(run, State.CANCELLED, message=f"{actor.username or 'A command'} cancelled it.")
    log.record("scan.run_cancelled", run.scan, run.scan.full_name, actor, before={"run": run.pk})


def _score_of(part: Json) -> float | None:
    """Dataplex leaves out a score of 0. What passed without rows has no score."""
    return None if part.get("passed") and "score" not in part else round(part.get("score", 0), 2)


def summary_of(result: Json) -> dict[str, Any]:
    """Returns the fields of a run that repeat its result."""
    result = without_empty_scores(result)
    window = result.get("scannedData", {}).get("incrementalField", {})
    return {
        "passed": result.get("passed"),
        "score": _score_of(result) if "passed" in result else None,
        "row_count": int(result.get("rowCount", 0)) if result and "origin" not in result else None,
        "window_start": window.get("start", ""),
        "window_end": window.get("end", ""),
        "dimensions": {
            each["dimension"]["name"]: _score_of(each)
            for each in result.get("dimensions", [])
            if each.get("dimension", {}).get("name")
        },
    }


@transaction.atomic
def end_run(
    run: ScanRun, state: str, *, result: Json | None = None, quietly: bool = False, **fields: Any
) -> bool:
    """Ends the run. Returns False if it has ended already. `quietly` is for history, which pages no one."""
    if result and "profile" in result:
        # Or a column could become sensitive between the look and the commit.
        lock_catalog()
        result = without_sensitive_values(result, run.scan)
    scan = Scan.objects.locked(run.scan_id)
    if not ScanRun.objects.active().select_for_update(no_key=True).filter(pk=run.pk):
        return False
    result = result or {}
    fields = {"state": state, "ended_at": timezone.now(), "result": result} | summary_of(result) | fields
    fields |= without_partial_pass(state, result)
    clock: Any = fields.get("clock", run.clock)
    ScanRun.objects.filter(pk=run.pk).update(**fields, **figures_of(scan, result, clock))
    run.refresh_from_db()
    if state != State.CANCELLED:
        assess(scan, run, quietly=quietly)
    return True
