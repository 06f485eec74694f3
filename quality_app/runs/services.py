"""Starting, cancelling and ending runs."""

import json
import uuid
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from django.db import transaction
from django.utils import timezone

from catalog_app.entries.names import key_of
from portal.accounts.models import User
from portal.accounts.viewer import SYSTEM, Viewer
from portal.audit import log
from portal.cron import next_time
from portal.db.locks import lock_catalog
from portal.db.rows import update_rows
from portal.errors import PortalError, StateConflict
from portal.work import jobs
from portal.work.models import Job
from quality_app.engine.results import without_empty_scores
from quality_app.health.failures import failing_runs, has_window
from quality_app.health.tracks import set_figures
from quality_app.runs.assessment import Ended, assess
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
    return versions_of([definition])[0]


def versions_of(definitions: list[Json]) -> list[SpecVersion]:
    wanted = [SpecVersion(digest=digest_of(each), definition=each) for each in definitions]
    stored = SpecVersion.objects.filter(digest__any=[each.digest for each in wanted])
    found = {each.digest: each for each in stored}
    # In one order, so that two callers cannot wait for each other.
    if missing := sorted((each for each in wanted if each.digest not in found), key=attrgetter("digest")):
        SpecVersion.objects.bulk_create(missing, ignore_conflicts=True)
        found = {each.digest: each for each in stored.all()}
    return [found[each.digest] for each in wanted]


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


class Ending(NamedTuple):
    run: ScanRun
    state: str
    result: Json
    # It is history, which pages no one.
    quietly: bool
    # Further fields of the run.
    fields: dict[str, Any]


def end_run(
    run: ScanRun, state: str, *, result: Json | None = None, quietly: bool = False, **fields: Any
) -> bool:
    """Ends the run. Returns False if it has ended already."""
    if has_ended_it := bool(end_runs([Ending(run, state, result or {}, quietly, fields)])):
        run.refresh_from_db()
    return has_ended_it


@transaction.atomic
def end_runs(endings: list[Ending]) -> list[Ended]:
    """Ends runs, each of another scan, and returns those that had not ended before."""
    if any("profile" in each.result for each in endings):
        # Or a column could become sensitive between the look and the commit.
        lock_catalog()
    scans = Scan.objects.all_locked(pk__any=[each.run.scan_id for each in endings])
    active = ScanRun.objects.active().filter(pk__any=[each.run.pk for each in endings])
    runs = {each.pk: each for each in active.select_for_update(no_key=True)}
    ended, changed = [], {"tracks", "ratios", "thresholds"}
    for given, state, result, quietly, more in endings:
        if run := runs.get(given.pk):
            run.scan = scans[run.scan_id]
            result = without_sensitive_values(result, run.scan) if "profile" in result else result
            fields = (
                {"state": state, "ended_at": timezone.now(), "result": result} | summary_of(result) | more
            )
            for name, value in (fields | without_partial_pass(state, result)).items():
                setattr(run, name, value)
                changed.add(name)
            ended.append(Ended(run.scan, run, quietly))
    set_figures([(each.scan, each.run) for each in ended])
    update_rows([each.run for each in ended], list(changed))
    if judged := [each for each in ended if each.run.state != State.CANCELLED]:
        assess(judged)
    return ended
