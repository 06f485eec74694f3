"""Starting, cancelling and ending runs."""

import hashlib
import json
import uuid
from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from portal.accounts.models import User
from portal.audit import log
from portal.cron import next_time
from portal.errors import PortalError, StateConflict
from portal.locks import Lock, hold_until_commit
from portal.work import jobs
from quality_app.scans.models import Scan, ScanRun, SpecVersion
from quality_app.scans.row_data import without_sensitive_values
from quality_app.specs.shapes import Json

JOB = "quality.run_scan"
MOST_WAITING = 20
State, Trigger = ScanRun.State, ScanRun.Trigger

# Called with a run, in the transaction that ends it.
ended_listeners: list[Callable[[ScanRun], None]] = []


def version_of(definition: Json) -> SpecVersion:
    digest = uuid.UUID(bytes=hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).digest()[:16])
    return SpecVersion.objects.get_or_create(digest=digest, defaults={"definition": definition})[0]


@transaction.atomic
def start_run(
    scan: Scan,
    *,
    trigger: str = Trigger.ON_DEMAND,
    actor: User | None = None,
    as_of: datetime | None = None,
    head_start: float = 0,
) -> ScanRun:
    """Always a new one. A scan's runs in the portal go one after another."""
    if scan.deleted_at:
        raise StateConflict(f"{scan.name} has been removed.")
    if as_of and scan.is_in_dataplex:
        raise PortalError(f"Dataplex runs {scan.name}, and goes by its own clock.")
    if scan.runs.active().count() >= MOST_WAITING:
        raise StateConflict(
            f"{MOST_WAITING} runs of {scan.name} are waiting already.", remedy="See whether the workers run."
        )
    run = ScanRun.objects.create(
        scan=scan,
        spec=version_of(scan.definition),
        trigger=trigger,
        started_by=actor.username if actor else "",
        clock=as_of or timezone.now(),
    )
    jobs.enqueue(JOB, {"run": run.pk, "scan": scan.pk, "as_of": bool(as_of)}, head_start=head_start)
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
                if not scan.runs.active().filter(state=State.PENDING).exists():
                    start_run(scan, trigger=Trigger.SCHEDULE)


def window_start(run: ScanRun) -> str:
    """A gate goes back to the last rows that passed, so that asking again does not open it."""
    earlier = ScanRun.objects.filter(scan=run.scan_id, state=State.SUCCEEDED, clock__lte=run.clock)
    if run.trigger == Trigger.GATE:
        earlier = earlier.filter(passed=True, row_count__gt=0)
    return earlier.values_list("mark", flat=True).first() or ""


@transaction.atomic
def cancel_run(run: ScanRun, *, actor: User | None) -> None:
    locked = ScanRun.objects.select_for_update(no_key=True).get(pk=run.pk)
    if not locked.is_active:
        raise StateConflict("This run has ended.")
    if locked.job_name:
        raise StateConflict("Dataplex has started this job.", remedy="Cancel it there.")
    end_run(run, State.CANCELLED, message=f"{actor.username if actor else 'A command'} cancelled it.")
    log.record("scan.run_cancelled", run.scan, run.scan.full_name, actor, before={"run": run.pk})


def summary_of(result: Json) -> dict[str, Any]:
    """The fields of a run that repeat its result."""
    window = result.get("scannedData", {}).get("incrementalField", {})
    return {
        "passed": result.get("passed"),
        "score": round(result.get("score", 0), 2) if "passed" in result else None,
        "row_count": int(result.get("rowCount", 0)) if result else None,
        "window_start": window.get("start", ""),
        "window_end": window.get("end", ""),
    }


@transaction.atomic
def end_run(run: ScanRun, state: str, *, result: Json | None = None, **fields: Any) -> bool:
    """False if it has ended already."""
    if result and "profile" in result:
        # Or a column could become sensitive between the look and the commit.
        hold_until_commit(Lock.CATALOG)
        result = without_sensitive_values(result, run.scan)
    fields = {"state": state, "ended_at": timezone.now(), "result": result or {}} | fields
    if not ScanRun.objects.active().filter(pk=run.pk).update(**summary_of(result or {}), **fields):
        return False
    run.refresh_from_db()
    scan = Scan.objects.select_for_update(no_key=True).filter(pk=run.scan_id)
    if scan and state != State.CANCELLED:
        ended = run.scan.runs.exclude(ended_at=None).exclude(state=State.CANCELLED)
        scan.update(last_run=ended.values_list("pk", flat=True).first())
    for listener in ended_listeners:
        listener(run)
    return True
