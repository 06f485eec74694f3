"""The impact of a change, and where personal data goes."""

from collections import Counter

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from lineage_app.impact import reports
from lineage_app.impact.services import impact_of
from lineage_app.personal_data import propagation, services
from lineage_app.views.subject import subject_or_404
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.files.sheet_writer import csv_download
from portal.pages import errors_as_messages, note_done, page_of

_LISTED = 25


@requires(Role.VIEWER)
@require_safe
def impact_page(request: PageRequest) -> HttpResponseBase:
    subject, as_csv = subject_or_404(request), request.GET.get("view") == "csv"
    impact = impact_of(subject.card, subject.column, subject.viewer, listed=None if as_csv else _LISTED)
    if as_csv:
        return csv_download("impact.csv", reports.CSV_HEADER, reports.csv_rows(impact))
    context = {
        "impact": impact,
        "headline": reports.headline(impact),
        "markdown": reports.as_markdown(impact),
    }
    return render(request, "lineage/impact.html", subject.context("impact") | context)


@requires(Role.VIEWER)
@require_safe
def personal_data_page(request: PageRequest) -> HttpResponseBase:
    findings = propagation.follow_personal_data(request.user)
    if request.GET.get("view") == "csv":
        name = f"personal-data-{timezone.now():%Y-%m-%d}.csv"
        return csv_download(name, propagation.CSV_HEADER, propagation.csv_rows(findings))
    return _findings_page(request, findings)


def _findings_page(request: PageRequest, findings: list[propagation.Finding]) -> HttpResponse:
    counts, tab = Counter(each.status for each in findings), request.GET.get("tab", "")
    tab = tab if tab in propagation.STATUSES else propagation.UNMARKED
    context = {
        "tab": tab,
        "tabs": [
            {"key": key, "label": key.capitalize(), "count": counts[key]} for key in propagation.STATUSES
        ],
        "page": page_of(request, [each for each in findings if each.status == tab]),
        "has_any": bool(findings),
        "ticked": request.POST.getlist("place"),
    }
    return render(request, "lineage/personal_data.html", context)


@requires(Role.STEWARD)
@require_POST
def decide_personal_data(request: PageRequest) -> HttpResponse:
    places = [each.rpartition("|")[::2] for each in request.POST.getlist("place")]
    choice = request.POST.get("choice", "")
    if not places or choice not in services.CHOICES:
        messages.error(request, "Tick at least one column.")
    else:
        with errors_as_messages(request):
            problems = services.decide_each(
                places, choice, request.POST.get("reason", ""), actor=request.user
            )
            if count := len(places) - len(problems):
                done = {"accept": "Marked", "dismiss": "Dismissed", "reopen": "Reopened"}[choice]
                messages.success(request, f"{done} {count:,} column{pluralize(count)}.")
                note_done(request, reverse("personal-data"))
            if not problems:
                return redirect(f"{reverse('personal-data')}?{request.GET.urlencode()}".rstrip("?"))
            for problem in dict.fromkeys(map(str, problems.values())):
                messages.error(request, problem)
    # What was not decided stays ticked.
    return _findings_page(request, propagation.follow_personal_data(request.user))
