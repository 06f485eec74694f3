from typing import Any

from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_safe

from catalog_app.entries.models import Entry
from catalog_app.search.finder import FACETS, Results, filters_in, search
from catalog_app.search.overview import overview_for
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.errors import InvalidFields
from portal.sources.health import troubled_sources

_PAGE_SIZE = 25
_FACET_TITLES = {"kind": "Kind", "team": "Owner", "project": "Project", "dataset": "Dataset"}


@requires(Role.VIEWER)
@require_safe
def home(request: PageRequest) -> HttpResponse:
    context = {
        "overview": overview_for(request.user),
        "has_entries": Entry.objects.visible_to(request.user).live().exists(),
        "troubled": troubled_sources(request.user),
    }
    return render(request, "catalog/home.html", context)


@requires(Role.VIEWER)
@require_safe
def results(request: PageRequest) -> HttpResponse:
    text, filters = request.GET.get("q", "").strip(), filters_in(request.GET)
    asked = request.GET.get("page", "")
    number = max(1, int(asked)) if asked.isdecimal() and len(asked) < 7 else 1
    # Any source in trouble may be the reason why something is not among the results.
    context: dict[str, Any] = {"query": text, "filters": filters, "troubled": troubled_sources(request.user)}
    try:
        found = search(request.user, text, filters, offset=(number - 1) * _PAGE_SIZE, limit=_PAGE_SIZE)
    except InvalidFields as error:
        return render(request, "catalog/search.html", context | {"error": error.problems["q"]}, status=400)
    context |= {
        "results": found,
        "facets": [_facet(name, found, request.GET) for name in FACETS],
        "previous_page": number - 1,
        "next_page": number + 1 if number * _PAGE_SIZE < found.count else None,
    }
    return render(request, "catalog/search.html", context)


def _facet(name: str, found: Results, query: QueryDict) -> dict[str, Any]:
    chosen = query.get(name, "")
    rows = found.facets[name]
    if chosen and not any(row["value"] == chosen for row in rows):
        rows = [{"value": chosen, "label": chosen, "count": found.count}]
    links = []
    for row in rows:
        toggled = query.copy()
        toggled.pop("page", None)
        toggled.setlist(name, [] if row["value"] == chosen else [row["value"]])
        links.append(row | {"chosen": row["value"] == chosen, "href": f"?{toggled.urlencode()}"})
    return {"title": _FACET_TITLES[name], "links": links}
