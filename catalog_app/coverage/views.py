from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.http import urlencode
from django.views.decorators.http import require_safe

from catalog_app.coverage import figures
from catalog_app.ownership.selectors import visible_owner
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.pages import ids_in, page_of
from portal.sources.health import troubled_sources

_WORK_SHOWN = 15


@requires(Role.VIEWER)
@require_safe
def coverage_page(request: PageRequest) -> HttpResponse:
    user, query = request.user, request.GET
    within: dict[str, Any] = {name: query[name] for name in ("project", "dataset") if query.get(name)}
    as_search = dict(within)
    team = next((visible_owner(user, pk) for pk in ids_in(query, "team")), None)
    if team:
        within["team_id"], as_search["team"] = team.pk, team.key
    usual = "team" if "dataset" in within else "dataset" if within else "project"
    grouping = query["by"] if query.get("by") in figures.GROUPINGS else usual
    rows, total = figures.coverage_by(user, grouping, **within)
    gap = query["gap"] if query.get("gap") in figures.GAPS else ""
    points = [point for point in figures.trend(user, total, **within) if point.tables]
    context = {
        "within": within,
        "team": team,
        "grouping": grouping,
        "groupings": list(figures.GROUPINGS),
        "page": page_of(request, rows, 20),
        "total": total,
        "unowned": total.tables - total.owned,
        "undescribed": total.tables - total.described,
        "trend": [vars(point) for point in points],
        "gap": gap,
        "work": figures.work_list(user, gap, **within)[:_WORK_SHOWN],
        "search_filters": urlencode(as_search | {"kind": "table,view"}),
        "troubled": troubled_sources(user),
    }
    return render(request, "teams/coverage.html", context)
