from typing import Any

from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.errors import PortalError
from portal.files.sheet_writer import csv_download
from portal.pages import ids_in
from portal.work.slow_requests import ROW_QUERY, answered_by_a_worker
from quality_app.scans.models import ScanRun
from quality_app.scans.row_data import result_for
from quality_app.scans.selectors import visible_run

_MASK = "(masked)"


def check_has_rule(run: ScanRun, number: int) -> None:
    if not 0 < number <= len(run.result.get("rules", [])):
        raise Http404("The run has no such rule.")


@requires(Role.ONCALL)
@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
@answered_by_a_worker(ROW_QUERY)
def rule_rows(request: PageRequest, pk: int, number: int) -> HttpResponseBase:
    """The page posts to itself, since a query may cost money and a link must not."""
    from quality_app import reports

    check_has_rule(run := visible_run(request, pk), number)
    context: dict[str, Any] = {
        "run": run,
        "scan": run.scan,
        "number": number,
        "is_brief": "brief" in request.POST and "all" not in request.POST,
    }
    result = result_for(run, request.user)
    context |= {"line": reports.rule_lines(result)[number - 1], "window": reports.window_text(result)}
    if request.method == "POST":
        try:
            if isinstance(found := _found(request, run, number), HttpResponseBase):
                return found
            context |= found
        except PortalError as error:
            context |= {"problem": str(error), "sql": getattr(error, "sql", "")}
            # BigQuery rounds up, and bills at least 10 MB for each table.
            if estimate := getattr(error, "estimate", 0):
                context |= {"estimate": estimate, "lifted_cap": int(estimate * 1.1) + 50_000_000}
    return _rendered(request, context)


def _rendered(request: PageRequest, context: dict[str, Any]) -> HttpResponse:
    return render(request, "quality/_rows.html" if request.htmx else "quality/rows.html", context)


def _found(request: PageRequest, run: ScanRun, number: int) -> dict[str, Any] | HttpResponseBase:
    from quality_app.rows.services import MOST_IN_A_CSV, PAGE_SIZE, show_rows

    given, as_csv = request.POST, "csv" in request.POST
    page = 1 if as_csv else min(max([1, *ids_in(given, "page")]), 10**9)
    span = {"first": (page - 1) * PAGE_SIZE, "count": MOST_IN_A_CSV if as_csv else PAGE_SIZE}
    shown = show_rows(
        run, number, request.user, token=given.get("result", ""), cap=max([0, *ids_in(given, "cap")]), **span
    )
    answer = shown.answer
    masks = [each in answer.masked for each in answer.columns]
    if as_csv:
        rows = (
            [_MASK if is_masked else cell for cell, is_masked in zip(row, masks, strict=True)]
            for row in answer.rows
        )
        part = f"-first-{MOST_IN_A_CSV}" if answer.total > MOST_IN_A_CSV else ""
        return csv_download(f"run-{run.pk}-rule-{number}{part}.csv", answer.columns, rows)
    # What is at fault comes first, since a phone shows few columns.
    order = sorted(range(len(masks)), key=lambda place: answer.columns[place] not in shown.offenders)
    heads = [
        (answer.columns[place], answer.columns[place] in shown.offenders, masks[place]) for place in order
    ]
    return {
        "shown": shown,
        "answer": answer,
        "heads": heads,
        "rows": [
            [(row[place], *head[1:]) for place, head in zip(order, heads, strict=True)] for row in answer.rows
        ],
        "first": span["first"] + 1,
        "last": span["first"] + len(answer.rows),
        "page": page,
        "most_in_a_csv": MOST_IN_A_CSV,
    }
