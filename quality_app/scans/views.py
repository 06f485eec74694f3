from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role, User
from portal.pages import errors_as_messages, page_of
from portal.work.wake import is_listening
from quality_app.scans import runs
from quality_app.scans.definitions import document_of, open_writes, same
from quality_app.scans.models import Scan, ScanRun
from quality_app.scans.row_data import result_for

_VERDICT_ORDER = ("failed", "no rows", "passed", "suspended")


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
    result = result_for(run, user)
    numbered = enumerate(reports.rule_lines(result), 1)
    return {
        "run": run,
        "headline": reports.headline(result) if "rules" in result else "",
        "window": reports.window_text(result),
        "rules": sorted(numbered, key=lambda each: _VERDICT_ORDER.index(each[1].verdict)),
        "columns": reports.column_lines(result),
        "dimensions": result.get("dimensions", []),
        "export": result.get("postScanActionsResult", {}).get("bigqueryExportResult"),
        "may_see_rows": user.has_role(Role.ONCALL),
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
    context = result_context(scan.last_run, request.user) | {
        "scan": scan,
        "page": page_of(request, scan.runs.defer("result"), 15),
        "document": {"kind": "scan"} | document_of(scan),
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
    context = result_context(run, request.user) | {
        "scan": run.scan,
        "document": document_of(run.scan, run.spec.definition),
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
def cancel_run(request: PageRequest, pk: int) -> HttpResponse:
    run = visible_run(request, pk)
    with errors_as_messages(request):
        runs.cancel_run(run, actor=request.user)
    return redirect(run)
