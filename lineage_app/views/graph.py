"""The graph, its drawers, and the same facts as lists and as CSV."""

from typing import Any

from django.db.models import Q
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from catalog_app.entries.models import Entry
from lineage_app.graph import jobs, neighbourhood
from lineage_app.graph.cards import cards_for
from lineage_app.graph.fans import Fans
from lineage_app.graph.lookup import card_of_entry, columns_of_card
from lineage_app.graph.models import Origin, Process
from lineage_app.graph.neighbourhood import Neighbourhood, Wanted, neighbourhood_of
from lineage_app.graph.walks import DIRECTIONS, degrees, steps_from
from lineage_app.views.picture import Picture
from lineage_app.views.subject import Subject, subject_of, subject_or_404
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.errors import PortalError
from portal.files.sheet_writer import csv_download
from portal.pages import ids_in, page_of

DEPTHS = (1, 2, 3, 4, 6, 10)
_MOST_DRAWN, _MOST_DRAWN_EACH, _MOST_EDGES_DRAWN = 120, 15, 300
_MOST_LISTED, _MOST_EXPORTED = 5000, 100_000


def _wanted(request: PageRequest, column: str, most_nodes: int) -> Wanted:
    direction, depth = request.GET.get("direction", ""), next(iter(ids_in(request.GET, "depth")), 2)
    return Wanted(
        direction if direction in DIRECTIONS else "both",
        min(max(depth, 1), neighbourhood.DEEPEST),
        column,
        with_retired=bool(request.GET.get("retired")),
        expanded=ids_in(request.GET, "expand")[:50],
        most_nodes=most_nodes,
        most_edges=4 * most_nodes,
    )


@requires(Role.VIEWER)
@require_safe
def lineage_page(request: PageRequest) -> HttpResponseBase:
    try:
        subject = subject_of(request)
    except PortalError as error:
        return _start_page(request, str(error) if request.GET.get("node", "").strip() else "")
    view = request.GET.get("view", "")
    if view == "csv":
        wanted = _wanted(request, subject.column, _MOST_EXPORTED)
        wanted.with_columns = True
        graph = neighbourhood_of(subject.card, wanted, subject.viewer)
        name = f"lineage{'-cut-short' * graph.is_cut_short}.csv"
        return csv_download(name, neighbourhood.CSV_HEADER, graph.csv_rows())
    view = "list" if view == "list" else "graph"
    wanted = _wanted(request, subject.column, _MOST_LISTED if view == "list" else _MOST_DRAWN)
    if view == "graph":
        wanted.most_each, wanted.most_edges = _MOST_DRAWN_EACH, _MOST_EDGES_DRAWN
        wanted.with_columns = bool(subject.column or request.GET.get("columns") or request.GET.get("open"))
        wanted.fans = Fans(subject.viewer, request.GET.getlist("group"), wanted.with_retired)
    graph = neighbourhood_of(subject.card, wanted, subject.viewer)
    context = subject.context(view) | {
        "wanted": wanted,
        "graph": graph,
        "depths": sorted({*DEPTHS, wanted.depth}),
    }
    context["lacking"] = [each for each in wanted.directions if not _has_side(graph, wanted, each)]
    if view == "list":
        return render(request, "lineage/list.html", context | {"page": page_of(request, _lines(graph), 100)})
    return render(request, "lineage/graph.html", context | Picture(request, graph, wanted).context())


def _has_side(graph: Neighbourhood, wanted: Wanted, direction: str) -> bool:
    groups = wanted.fans.groups.values() if wanted.fans else ()
    return any(each[:2] == (graph.root.id, direction) for each in groups) or any(
        (each.target_id if direction == "upstream" else each.source_id) == graph.root.id
        for each in graph.edges
    )


def _start_page(request: PageRequest, problem: str) -> HttpResponse:
    text, found = request.GET.get("job", "").strip(), jobs.visible_jobs(request.user)
    found = found.filter(Q(name__icontains=text) | Q(namespace__icontains=text)) if text else found
    context: dict[str, Any] = {
        "problem": problem,
        "page": page_of(request, jobs.with_status(found).defer("sql")),
        "text": text,
    }
    context["has_any"] = Process.objects.exists()
    return render(request, "lineage/start.html", context, status=404 if problem else 200)


def _lines(graph: Neighbourhood) -> list[dict[str, Any]]:
    """An edge is listed under its end that is further away. Upstream comes first."""
    lines = []
    for edge in graph.edges:
        ends = sorted((edge.source_id, edge.target_id), key=lambda each: abs(graph.depths[each]))
        near, far = ends
        if not graph.lit_columns or (edge.source_id, edge.target_id) in graph.lit_edges:
            lines.append(
                {
                    "card": graph.cards[far],
                    "via": graph.cards[near] if graph.depths[near] else None,
                    "side": "Upstream" if far == edge.source_id else "Downstream",
                    "hops": abs(graph.depths[near]) + 1,
                    "edge": edge,
                    "origins": [Origin(each).label for each in edge.origins],
                    "columns": sorted(graph.lit_columns.get(far, ())),
                    "use": graph.lit_edges.get((edge.source_id, edge.target_id)),
                }
            )
    return sorted(lines, key=lambda each: (each["side"] != "Upstream", each["hops"], each["card"].label))


@requires(Role.VIEWER)
@require_safe
def drawer(request: PageRequest) -> HttpResponse:
    subject = subject_or_404(request)
    if "jobs" in request.GET:
        writers = jobs.writers_of(subject.card, subject.viewer, with_retired=bool(request.GET.get("retired")))
        return render(request, "lineage/_jobs_drawer.html", {"card": subject.card, "writers": writers})
    if subject.column:
        return render(request, "lineage/_column_drawer.html", _about_column(subject))
    entry = Entry.objects.filter(pk__in=[subject.card.entry_id]).first()
    context = {"card": subject.card, "entry": entry, "columns": columns_of_card(subject.card)[:500]}
    return render(request, "lineage/_table_drawer.html", context)


def _about_column(subject: Subject) -> dict[str, Any]:
    from lineage_app.comparison.formulas import formulas_of

    card, column = subject.card, subject.column
    steps = [each for each in steps_from([(card.id, column)], "upstream", subject.viewer) if each.columns]
    cards, writers = cards_for(each.there for each in steps), jobs.writers_of(card, subject.viewer)[:3]
    formulas = [(each.process, formulas_of(each.process.sql, card.name, column)) for each in writers]
    return {
        "card": card,
        "column": column,
        "sources": [(cards[each.there], name) for each in steps for name in each.columns][:50],
        "formulas": [each for each in formulas if each[1]],
    }


def entry_tab(request: PageRequest, entry: Entry) -> dict[str, Any]:
    card, viewer = card_of_entry(entry), request.user
    graph = neighbourhood_of(card, Wanted(depth=1, most_nodes=60), viewer)
    lines = _lines(graph)
    sides = [
        {
            "name": side,
            "count": degrees([card.id], side, viewer)[card.id],
            "lines": [each for each in lines if each["side"].lower() == side],
        }
        for side in DIRECTIONS
    ]
    return {"card": card, "sides": sides, "jobs": jobs.writers_of(card, viewer)[:3]}
