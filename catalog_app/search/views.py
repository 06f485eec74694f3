from typing import Any

from django.http import HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_POST, require_safe

from catalog_app.entries.models import Entry
from catalog_app.ownership.permissions import maintains_anything
from catalog_app.search import gaps
from catalog_app.search.export import results_as_csv
from catalog_app.search.facets import TITLES, filters_in
from catalog_app.search.finder import BadQuery
from catalog_app.search.results import Results, search, suggestions
from catalog_app.search.subject import subject_of
from catalog_app.search.syntax import QueryError
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.pages import page_of
from portal.sources.health import troubled_sources

_PAGE_SIZE = 25


@requires(Role.VIEWER)
@require_POST
def paste(request: PageRequest) -> HttpResponse:
    """Takes text that is too long for an address, and leads to a question about the tables that it names."""
    text = request.POST.get("q", "")
    try:
        subject = subject_of(request.user, text)
    except QueryError as error:
        return _bad_query(request, BadQuery(error, ""))
    asked = f"who owns {subject.text}" if subject.names else " ".join(text.split())
    if len(subject.names) == 1 and "." not in subject.text:
        # In a question, one plain word need not be a table's name.
        asked = f"SELECT * FROM `{subject.text}`"
    return redirect(f"{reverse('search')}?{urlencode({'q': asked})}")


@requires(Role.VIEWER)
@require_safe
def results(request: PageRequest) -> HttpResponse:
    text, filters = request.GET.get("q", "").strip(), filters_in(request.GET)
    asked = request.GET.get("page", "")
    number = max(1, int(asked)) if asked.isdecimal() and len(asked) < 7 else 1
    offset, correct = (number - 1) * _PAGE_SIZE, "as_typed" not in request.GET
    try:
        found = search(request.user, text, filters, offset=offset, limit=_PAGE_SIZE, correct=correct)
    except BadQuery as error:
        return _bad_query(request, error)
    if number == 1 and not filters:
        gaps.count_search(text, found, on_a_page=True)
    context = {
        "query": text,
        "filters": filters,
        # Any source in trouble may be the reason why something is not among the results.
        "troubled": troubled_sources(request.user),
        "results": found,
        # Called only where nothing was found.
        "has_entries": lambda: Entry.objects.visible_to(request.user).live().exists(),
        "facets": [_facet(name, found, request.GET) for name in TITLES],
        "may_assign": maintains_anything(request.user),
        "previous_page": number - 1,
        "next_page": number + 1 if number * _PAGE_SIZE < found.count else None,
    }
    return render(request, "catalog/search.html", context)


def _bad_query(request: PageRequest, error: BadQuery) -> HttpResponse:
    context: dict[str, Any] = {"query": request.GET.get("q", ""), "error": error}
    if (at := error.position) is not None:
        word, space, rest = error.text[at:].partition(" ")
        context["pointed"] = [error.text[:at], word, space + rest]
    return render(request, "catalog/search.html", context, status=400)


def _facet(name: str, found: Results, query: QueryDict) -> dict[str, Any]:
    chosen = query.get(name, "")
    rows = found.facets[name]
    if chosen and not any(row["value"] == chosen for row in rows):
        rows = [{"value": chosen, "label": chosen.replace(",", ", "), "count": found.count}]
    links = []
    for row in rows:
        toggled = query.copy()
        toggled.pop("page", None)
        toggled.setlist(name, [] if row["value"] == chosen else [row["value"]])
        links.append(row | {"chosen": row["value"] == chosen, "href": f"?{toggled.urlencode()}"})
    return {"title": TITLES[name], "links": links}


@requires(Role.VIEWER)
@require_safe
def export(request: PageRequest) -> HttpResponseBase:
    query = request.GET
    try:
        return results_as_csv(
            request.user, query.get("q", ""), filters_in(query), correct="as_typed" not in query
        )
    except BadQuery as error:
        return _bad_query(request, error)


@requires(Role.VIEWER)
@require_safe
def suggest(request: PageRequest) -> HttpResponse:
    return render(
        request, "catalog/_suggestions.html", {"hits": suggestions(request.user, request.GET.get("q", ""))}
    )


@requires(Role.VIEWER)
@require_safe
def syntax_help(request: PageRequest) -> HttpResponse:
    return render(request, "catalog/search_help.html")


@requires(Role.ADMIN)
@require_safe
def gaps_page(request: PageRequest) -> HttpResponse:
    return render(request, "catalog/search_gaps.html", {"page": page_of(request, gaps.gaps())})
