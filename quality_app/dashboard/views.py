from dataclasses import fields
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from catalog_app.entries.models import Entry
from lineage_app.dbt.selectors import unrun_tests
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.pages import page_of
from quality_app.alerts.routing import silent_scans
from quality_app.dashboard import selectors
from quality_app.dashboard.catalog_rules import catalog_rules
from quality_app.health.blind_spots import blind_spots_context
from quality_app.health.presenters import days_in, failures_context, result_context
from quality_app.monitors.presenters import watched_by_team
from quality_app.scans.models import Scan

_ROWS = 30


@requires(Role.VIEWER)
@require_safe
def dashboard(request: PageRequest) -> HttpResponse:
    context = blind_spots_context(request.user) | {"teams_watched": watched_by_team(request.user)[:9]}
    if Scan.objects.visible_to(request.user).judging().exists():
        context |= {"has_any": True} | _scans_context(request)
    return render(request, "quality/dashboard.html", context)


def _scans_context(request: PageRequest) -> dict[str, Any]:
    user = request.user
    filters = selectors.Filters(
        **{each.name: request.GET.get(each.name, "").strip()[:300] for each in fields(selectors.Filters)}
    )
    choices = selectors.choices_for(user)
    filters.dimension = filters.dimension if filters.dimension in choices["dimensions"] else ""
    scans = selectors.scans_for(user, filters)
    page = page_of(request, selectors.worst_first(scans, filters).values_list("pk", flat=True), _ROWS)
    return {
        **days_in(request),
        **choices,
        "filters": filters,
        "page": page,
        "rows": selectors.rows_for(list(page), user),
        "totals": selectors.totals_of(scans, selectors.count_tables(user, filters)).items(),
        "silent": silent_scans(user).count() if user.is_oncall else 0,
    }


def quality_tab(request: PageRequest, entry: Entry) -> dict[str, Any]:
    ids = selectors.worst_first(
        selectors.scans_for(request.user, selectors.Filters()).with_rules().filter(entry=entry),
        selectors.Filters(),
    )
    scans = selectors.rows_for(list(ids.values_list("pk", flat=True)[:10]), request.user)
    checks = [
        {"scan": each} | result_context(each.last_run, request.user) | failures_context(each, request.user)
        for each in scans
    ]
    rules = list(catalog_rules(entry, request.user))
    return days_in(request) | {"checks": checks, "catalog_rules": rules, "unrun_tests": unrun_tests(entry)}


def profile_tab(request: PageRequest, entry: Entry) -> dict[str, Any]:
    scans = Scan.objects.visible_to(request.user).live().filter(entry=entry, kind=Scan.Kind.PROFILE)
    return {"checks": [{"scan": each} | result_context(each.last_run, request.user) for each in scans[:5]]}
