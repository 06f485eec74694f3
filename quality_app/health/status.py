"""Works out a scan's status. Callers hold the scan's lock."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import OuterRef, Q, QuerySet
from django.utils import timezone

from catalog_app.aspects.signals import OUTDATED_AFTER
from lineage_app.graph.lookup import fqn_of_entry
from lineage_app.graph.names import canonical, fqn_of_table
from portal.work import jobs
from quality_app.health import failures, trends
from quality_app.health.columns import failing_columns
from quality_app.scans.models import Scan, ScanRun, Status
from quality_app.scans.row_data import lines_for_anyone
from quality_app.specs.model import Rule

PUBLISH_JOB = "quality.publish_health"


def publish_soon() -> None:
    """Apart, so that a run's end and its alert never wait for the catalog's lock."""
    jobs.enqueue_once(PUBLISH_JOB, {})


def fqn_of_scan(scan: Scan) -> str:
    return fqn_of_entry(scan.entry) if scan.entry else canonical(fqn_of_table(scan.table) or scan.table)


MOST_RUNS_READ = 1000
ASSESSED_FIELDS = [
    *("last_run", "recent", "status", "status_since", "score", "dimensions", "summary"),
    *("is_sliding", "due_by", "is_overdue", "read_problem"),
]


def ended_runs(scan: Scan | OuterRef) -> QuerySet[ScanRun]:
    """A recheck takes the place of the run that it repeats, but only if it has a verdict."""
    has_verdict = Q(state=ScanRun.State.SUCCEEDED, row_count__gt=0)
    ended = ScanRun.objects.filter(scan=scan).exclude(ended_at=None).exclude(state=ScanRun.State.CANCELLED)
    return ended.filter(has_verdict | ~Q(trigger=ScanRun.Trigger.RECHECK))


def save_status(scan: Scan, since: datetime | None = None) -> list[ScanRun]:
    """Works out the status and stores the scan. Returns the runs whose failures are open."""
    is_news = set_status(scan, failing := failures.failing_runs(scan), since)
    scan.save(update_fields=ASSESSED_FIELDS)
    if is_news:
        publish_soon()
    return failing


def set_status(scan: Scan, failing: list[ScanRun], since: datetime | None) -> bool:
    """Sets the fields for the caller to save. Returns whether entries have to hear of it."""
    last, before = scan.last_run, (scan.status, scan.summary)
    if failing or (last and last.status == Status.FAILED):
        status: str = Status.FAILED
    else:
        status = scan.check_problem or (last.status if last else Status.NEVER_SCANNED)
    if status == Status.PASSED and last and last.ended_at and last.ended_at < timezone.now() - OUTDATED_AFTER:
        status = Status.OUTDATED
    if status != scan.status:
        scan.status, scan.status_since = status, since or timezone.now()
    if shown := failing[0] if failing and failing[0] != last else last:
        rules = {rule for run in failing for rule in run.open_failures} or failures.failed_rules(shown)
        scan.score, scan.dimensions = shown.score, shown.dimensions or dict.fromkeys(scan.dimensions)
        scan.summary = {"slides": scan.summary.get("slides", [])} | _summary_of(scan, shown, rules)
    return scan.status != before[0] or scan.summary.get("columns") != before[1].get("columns")


def _summary_of(scan: Scan, run: ScanRun, failed: set[int]) -> dict[str, Any]:
    summary: dict[str, Any] = {"failing": len(failed)}
    if places := [place for place, rule in enumerate(run.tracks) if rule in failed]:
        [line] = lines_for_anyone(scan, run, places[:1])
        bodies = scan.tracks.filter(pk__in=failed).order_by("id").values_list("body", flat=True)
        columns = failing_columns(Rule(body, "") for body in bodies)
        summary |= {"rule": line.rule.title, "detail": line.detail, "columns": columns}
    return summary


def next_due(scan: Scan, clocks: list[datetime]) -> datetime | None:
    lately = [each for each in clocks if each > clocks[-1] - timedelta(days=trends.RHYTHM_DAYS)]
    return None if scan.is_profile else trends.due_by(scan.cron, lately, scan.created_at)


def reschedule(scan: Scan) -> None:
    """After its trigger has changed. A new schedule counts from now."""
    clocks = (
        [timezone.now()]
        if scan.cron
        else list(ended_runs(scan).values_list("clock", flat=True)[:MOST_RUNS_READ])[::-1]
    )
    scan.due_by = next_due(scan, clocks)
    scan.save(update_fields=["due_by"])
    publish_soon()
