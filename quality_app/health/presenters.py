"""Prepares a run's result and a scan's open failures for the pages that show them."""

from typing import Any, NamedTuple

from portal.accounts.access import PageRequest
from portal.accounts.models import User
from quality_app.health.failures import failing_runs, has_window
from quality_app.health.models import RuleTrack
from quality_app.scans.models import Scan, ScanRun, Status
from quality_app.scans.permissions import RuleAccess
from quality_app.scans.row_data import result_for
from quality_app.specs.model import Rule

SPANS = (7, 30, 90, 365)
_FAILURES_SHOWN = 10
_VERDICT_ORDER = ("failed", "could not run", "warned", "no rows", "passed", "suspended")


class ShownRule(NamedTuple):
    number: int
    line: Any
    track: RuleTrack
    # The words of the link to its rows. Empty if there is nothing to see.
    link: str

    @property
    def has_rows(self) -> bool:
        return bool(self.link)


def _look_at(line: Any, result: dict[str, Any]) -> str:
    from quality_app.specs import model

    rule = line.rule
    if result.get("countsHidden"):
        return ""
    if line.verdict == "suspended" or not (
        rule.terms or line.query or rule.kind in (model.NON_NULL, model.UNIQUENESS)
    ):
        return ""
    if rule.kind in (model.STATISTIC, model.TABLE_CONDITION):
        return "What it observed"
    if line.verdict in ("failed", "warned"):
        return "The failing rows"
    return "Its outliers" if result.get("evaluatedCount", "0") != result.get("passedCount", "0") else ""


def days_in(request: PageRequest) -> dict[str, Any]:
    wanted = request.GET.get("days", "")
    return {"spans": SPANS, "days": next((each for each in SPANS if str(each) == wanted), 30)}


def result_context(run: ScanRun | None, user: User) -> dict[str, Any]:
    """Returns the context of quality/_result.html."""
    from quality_app import reports

    if run is None:
        return {}
    result, tracks = result_for(run, user), RuleTrack.objects.in_bulk(run.tracks)
    lines = zip(reports.rule_lines(result), result.get("rules", []), run.tracks, strict=True)
    rules = [
        ShownRule(number, line, tracks[track], _look_at(line, said))
        for number, (line, said, track) in enumerate(lines, 1)
    ]
    return {
        "run": run,
        "message": RuleAccess.for_user(run.scan.table_id, user).shown_text(run.message),
        "headline": reports.headline(result) if "rules" in result else "",
        "window": reports.window_text(result),
        "rules": sorted(
            rules, key=lambda each: (_VERDICT_ORDER.index(each.line.verdict), not each.track.slide)
        ),
        "columns": reports.column_lines(result),
        "dimensions": result.get("dimensions", []),
        "export": result.get("postScanActionsResult", {}).get("bigqueryExportResult"),
        "may_see_rows": user.is_oncall,
    }


def failures_context(scan: Scan, user: User) -> dict[str, Any]:
    """Returns the context of quality/_open_failures.html."""
    failing = failing_runs(scan) if scan.status == Status.FAILED else []
    tracks = RuleTrack.objects.in_bulk([pk for run in failing[:_FAILURES_SHOWN] for pk in run.open_failures])
    access = RuleAccess.for_user(scan.table_id, user)
    return {
        "failures": [
            (
                run,
                [
                    Rule(access.shown_json(tracks[pk].body), "").title
                    for pk in run.open_failures
                    if pk in tracks
                ],
            )
            for run in failing[:_FAILURES_SHOWN]
        ],
        "further_failures": max(0, len(failing) - _FAILURES_SHOWN),
        "has_earlier_failures": any(run.pk != scan.last_run_id for run in failing),
        "can_recheck": user.is_oncall
        and not scan.deleted_at
        and any(has_window(scan, run) for run in failing),
    }
