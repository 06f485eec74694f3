from typing import Any, NamedTuple

from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from catalog_app.entries.views import visible_entry
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role, User
from portal.locks import Lock, hold_until_commit
from portal.pages import errors_as_messages, page_of
from portal.work.wake import is_listening
from quality_app.health.failures import failing_runs
from quality_app.health.models import RuleTrack
from quality_app.mirror.models import Mirrored
from quality_app.scans import runs
from quality_app.scans.definitions import document_of, open_writes, same, store_scan
from quality_app.scans.models import Scan, ScanRun, Standing
from quality_app.scans.permissions import RuleAccess
from quality_app.scans.row_data import result_for
from quality_app.specs.model import Rule
from quality_app.specs.shapes import PROFILE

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
    return "Its outliers" * (result.get("evaluatedCount", "0") != result.get("passedCount", "0"))


def days_in(request: PageRequest) -> dict[str, Any]:
    wanted = request.GET.get("days", "")
    return {"spans": SPANS, "days": next((each for each in SPANS if str(each) == wanted), 30)}


def visible_scan(request: PageRequest, pk: int) -> Scan:
    return get_object_or_404(Scan.objects.visible_to(request.user).select_related("source", "entry"), pk=pk)


def visible_run(request: PageRequest, pk: int) -> ScanRun:
    related = ("spec", "scan__source", "scan__entry")
    return get_object_or_404(ScanRun.objects.visible_to(request.user).select_related(*related), pk=pk)


def result_context(run: ScanRun | None, user: User) -> dict[str, Any]:
    """For quality/_result.html."""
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
    """For quality/_open_failures.html."""
    failing = failing_runs(scan) if scan.standing == Standing.FAILED else []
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
        and any(runs.has_window(scan, run) for run in failing),
    }


@requires(Role.VIEWER)
@require_safe
def scan_list(request: PageRequest) -> HttpResponse:
    scans = Scan.objects.visible_to(request.user).live().select_related("entry", "last_run")
    return render(request, "quality/scans.html", {"page": page_of(request, scans.defer("last_run__result"))})


@requires(Role.VIEWER)
@require_safe
def scan_page(request: PageRequest, pk: int) -> HttpResponse:
    scan = visible_scan(request, pk)
    write, is_busy = open_writes(scan).select_related("source").first(), scan.runs.active().exists()
    access = RuleAccess.for_user(scan.table_id, request.user)
    context = result_context(scan.last_run, request.user) | {
        **days_in(request),
        **failures_context(scan, request.user),
        "scan": scan,
        "incident": scan.incidents.unresolved().first(),
        "mirrored": Mirrored.objects.filter(scan=scan).first(),
        "page": page_of(request, scan.runs.defer("result"), 15),
        "document": {"kind": "scan"} | access.shown_json(document_of(scan)),
        "write": write,
        "has_drifted": scan.applied and not write and not same(scan.applied, scan.definition),
        "is_busy": is_busy,
        "has_workers": not is_busy or is_listening("sync"),
    }
    return render(request, "quality/scan.html", context)


@requires(Role.VIEWER)
@require_safe
def run_page(request: PageRequest, pk: int) -> HttpResponse:
    run = visible_run(request, pk)
    access = RuleAccess.for_user(run.scan.table_id, request.user)
    context = result_context(run, request.user) | {
        "scan": run.scan,
        "document": access.shown_json(document_of(run.scan, run.spec.definition)),
        "is_busy": run.is_active,
        "has_workers": not run.is_active or is_listening("sync"),
    }
    return render(request, "quality/run.html", context)


@requires(Role.ONCALL)
@require_POST
def run_scan(request: PageRequest, pk: int) -> HttpResponse:
    scan = visible_scan(request, pk)
    with errors_as_messages(request):
        return redirect(runs.start_run(scan, actor=request.user))
    return redirect(scan)


@requires(Role.ONCALL)
@require_POST
def recheck_scan(request: PageRequest, pk: int) -> HttpResponse:
    scan = visible_scan(request, pk)
    incident = scan.incidents.unresolved().first()
    with errors_as_messages(request):
        runs.start_rechecks(scan, actor=request.user)
    return redirect(incident or scan)


@requires(Role.ONCALL)
@require_POST
def cancel_run(request: PageRequest, pk: int) -> HttpResponse:
    run = visible_run(request, pk)
    with errors_as_messages(request):
        runs.cancel_run(run, actor=request.user)
    return redirect(run)


@requires(Role.ONCALL)
@require_POST
def profile_table(request: PageRequest, pk: int) -> HttpResponse:
    """With a profile scan of the portal's own, which it adds if the table has none."""
    from quality_app.scans.tables import check_can_be_read

    entry = visible_entry(request.user, pk)
    with errors_as_messages(request), transaction.atomic():
        check_can_be_read(entry)
        hold_until_commit(Lock.CATALOG)
        scan = store_scan(
            f"profile-{entry.pk}", {PROFILE: {}}, source=entry.source, entry=entry, actor=request.user
        )
        return redirect(runs.start_run(scan, actor=request.user))
    return redirect(entry)
