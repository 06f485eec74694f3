"""The graph, its drawers, and the same facts as lists and as CSV."""

from collections import Counter
from typing import Any

from django.db.models import Q
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from catalog_app.entries.models import Entry
from lineage_app.graph import jobs, neighbourhood
from lineage_app.graph.cards import Card
from lineage_app.graph.layout import drawing_of
from lineage_app.graph.lookup import card_of_entry, columns_of_card
from lineage_app.graph.models import Origin, Process
from lineage_app.graph.neighbourhood import Neighbourhood, Wanted, neighbourhood_of
from lineage_app.graph.walks import DIRECTIONS, degrees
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
    graph = neighbourhood_of(subject.card, wanted, subject.viewer)
    context = subject.context(view) | {
        "wanted": wanted,
        "graph": graph,
        "depths": sorted({*DEPTHS, wanted.depth}),
    }
    context["lacking"] = [each for each in wanted.directions if not _has_side(graph, each)]
    if view == "list":
        return render(request, "lineage/list.html", context | {"page": page_of(request, _lines(graph), 100)})
    return render(request, "lineage/graph.html", context | _drawn(request, subject, graph, wanted))


def _has_side(graph: Neighbourhood, direction: str) -> bool:
    return any(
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


def _drawn(request: PageRequest, subject: Subject, graph: Neighbourhood, wanted: Wanted) -> dict[str, Any]:
    drawing, states = drawing_of(graph), jobs.last_states(graph.depths)
    drawn = {"downstream": Counter(each.source_id for each in graph.edges)}
    drawn["upstream"] = Counter(each.target_id for each in graph.edges)
    totals = {
        each: degrees(graph.depths, each, subject.viewer, with_retired=wanted.with_retired)
        for each in DIRECTIONS
    }
    nodes = []
    for node, (x, y) in sorted(drawing.corners.items(), key=lambda each: each[1]):
        card, depth = graph.cards[node], graph.depths[node]
        sides = wanted.directions if not depth else [DIRECTIONS[depth > 0]]
        more = [
            {
                "side": side,
                "count": left,
                "url": _more_url(request, card, side, can_expand=bool(depth) and not drawn[side][node]),
            }
            for side in sides
            if (left := totals[side][node] - drawn[side][node]) > 0
        ]
        nodes.append(
            {"card": card, "x": x, "y": y, "more": more, "state": states.get(node, "")}
            | {"columns": sorted(graph.lit_columns.get(node, ())), "is_on_path": node in graph.lit_columns}
            | {"is_written": bool(drawn["upstream"][node])}
        )
    edges = [
        {"edge": each, "path": drawing.paths[pair], "use": graph.lit_edges.get(pair, "")}
        for each in graph.edges
        for pair in [(each.source_id, each.target_id)]
    ]
    return {"drawing": drawing, "nodes": nodes, "edges": sorted(edges, key=lambda each: bool(each["use"]))}


def _more_url(request: PageRequest, card: Card, side: str, *, can_expand: bool) -> str:
    """One more hop if there is room for it, and otherwise the list."""
    query = request.GET.copy()
    if can_expand and str(card.id) not in query.getlist("expand"):
        query.appendlist("expand", str(card.id))
        return f"?{query.urlencode()}"
    return f"{card.lineage_url}&view=list&depth=1&direction={side}"


@requires(Role.VIEWER)
@require_safe
def drawer(request: PageRequest) -> HttpResponse:
    subject = subject_or_404(request)
    if "jobs" in request.GET:
        writers = jobs.writers_of(subject.card, subject.viewer, with_retired=bool(request.GET.get("retired")))
        return render(request, "lineage/_jobs_drawer.html", {"card": subject.card, "writers": writers})
    entry = Entry.objects.filter(pk__in=[subject.card.entry_id]).first()
    context = {"card": subject.card, "entry": entry, "columns": columns_of_card(subject.card)[:500]}
    return render(request, "lineage/_table_drawer.html", context)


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
