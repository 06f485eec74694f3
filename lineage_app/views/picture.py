"""What the graph's page draws: cards with their columns, groups of tables, and the lines between them."""

from collections import Counter, defaultdict
from typing import Any

from lineage_app.graph import jobs
from lineage_app.graph.cards import Card
from lineage_app.graph.fans import Group
from lineage_app.graph.layout import drawing_of
from lineage_app.graph.lookup import columns_of_card
from lineage_app.graph.neighbourhood import Neighbourhood, Wanted
from lineage_app.graph.rows import Ends
from lineage_app.graph.walks import DIRECTIONS, degrees
from portal.accounts.access import PageRequest
from portal.pages import ids_in

_MOST_COLUMNS, _MOST_OPENED, _MOST_LINES = 25, 20, 1500
# A group is laid out like a node, under an id that no node has.
_FIRST_GROUP_ID = 2**62


class Picture:
    def __init__(self, request: PageRequest, graph: Neighbourhood, wanted: Wanted) -> None:
        self._request, self._graph, self._wanted = request, graph, wanted
        self._pairs = [(each.source_id, each.target_id) for each in graph.edges]
        self._opened = set(ids_in(request.GET, "open")[:_MOST_OPENED]) & graph.depths.keys()
        self._shows_all = bool(request.GET.get("columns"))
        self._columns, self._groups = self._columns_shown(), self._groups_shown()

    def _columns_shown(self) -> dict[int, list[str]]:
        """A card lists the columns on the chosen path. An opened one adds those with lines, then the rest."""
        graph, linked = self._graph, defaultdict[int, set[str]](set)
        for edge in graph.edges:
            for source, target in graph.column_pairs(edge, only_lit=False):
                linked[edge.source_id].add(source)
                linked[edge.target_id].add(target)
        shown = {}
        for node, card in graph.cards.items():
            names = sorted(graph.lit_columns.get(node, ()))
            names += sorted(linked[node]) if self._shows_all or node in self._opened else []
            names += columns_of_card(card) if node in self._opened else []
            shown[node] = list(dict.fromkeys(names))
        return shown

    def _groups_shown(self) -> dict[int, Group]:
        """A table that is drawn by itself, as one on a column's path is, leaves its group."""
        drawn, groups = set(self._pairs), []
        for group in self._wanted.fans.groups.values() if self._wanted.fans else ():
            if members := [each for each in group.members if _ends(group, each) not in drawn]:
                groups.append(group._replace(members=members))
        return dict(enumerate(groups, _FIRST_GROUP_ID))

    def context(self) -> dict[str, Any]:
        graph, depths = self._graph, dict(self._graph.depths)
        to_groups = [_ends(group, pk) for pk, group in self._groups.items()]
        for pk, group in self._groups.items():
            depths[pk] = depths[group.node] + (1 if group.direction == "downstream" else -1)
        rows = {node: min(len(names), _MOST_COLUMNS + 1) for node, names in self._columns.items()}
        self._drawing = drawing = drawing_of(depths, self._pairs + to_groups, rows)
        edges = [
            {"edge": edge, "ends": pair, "path": drawing.path(*pair), "use": graph.lit_edges.get(pair, "")}
            for edge, pair in zip(graph.edges, self._pairs, strict=True)
        ]
        edges += [{"ends": pair, "path": drawing.path(*pair), "use": ""} for pair in to_groups]
        groups = [
            {"group": group, "corner": drawing.corners[pk], "url": self._url_with("group", group.key)}
            for pk, group in self._groups.items()
        ]
        return {
            "drawing": drawing,
            "nodes": self._nodes(),
            "groups": groups,
            "edges": sorted(edges, key=lambda each: bool(each["use"])),
            "lines": self._column_lines()[:_MOST_LINES],
        }

    def _column_lines(self) -> list[dict[str, Any]]:
        rows = {
            (node, name): row
            for node, names in self._columns.items()
            for row, name in enumerate(names[:_MOST_COLUMNS])
        }
        lines = []
        for edge, pair in zip(self._graph.edges, self._pairs, strict=True):
            lit = set(self._graph.column_pairs(edge)) if pair in self._graph.lit_edges else set()
            for names in self._graph.column_pairs(edge, only_lit=False):
                start, end = zip(pair, names, strict=True)
                if start in rows and end in rows:
                    path = self._drawing.path(*pair, (rows[start], rows[end]))
                    lines.append({"path": path, "is_lit": names in lit, "start": start, "end": end})
        return sorted(lines, key=lambda each: not each["is_lit"])

    def _nodes(self) -> list[dict[str, Any]]:
        graph, wanted = self._graph, self._wanted
        drawn = {"downstream": Counter(source for source, _ in self._pairs)}
        drawn["upstream"] = Counter(target for _, target in self._pairs)
        for group in self._groups.values():
            drawn[group.direction][group.node] += len(group.members)
        viewer, states, nodes = self._request.user, jobs.last_states(graph.depths), []
        totals = {
            side: degrees(graph.depths, side, viewer, with_retired=wanted.with_retired) for side in DIRECTIONS
        }
        for node in sorted(
            graph.depths.keys() & self._drawing.corners, key=self._drawing.corners.__getitem__
        ):
            card, depth = graph.cards[node], graph.depths[node]
            more = [
                {
                    "side": side,
                    "count": left,
                    "url": self._more_url(card, side, bool(depth) and not drawn[side][node]),
                }
                for side in ([DIRECTIONS[depth > 0]] if depth else wanted.directions)
                if (left := totals[side][node] - drawn[side][node]) > 0
            ]
            nodes.append(
                {
                    "card": card,
                    "corner": self._drawing.corners[node],
                    "more": more,
                    "state": states.get(node, ""),
                    "is_written": bool(drawn["upstream"][node]),
                    "is_on_path": node in graph.lit_columns,
                    "lit": graph.lit_columns.get(node, ()),
                    "columns": self._columns[node][:_MOST_COLUMNS],
                    "columns_left_out": len(self._columns[node][_MOST_COLUMNS:]),
                    "is_open": node in self._opened,
                    "toggle_url": self._url_with("open", str(node)),
                }
            )
        return nodes

    def _url_with(self, name: str, value: str) -> str:
        """Returns this page's address with the value added, or taken away if it is there."""
        query = self._request.GET.copy()
        values = query.getlist(name)
        query.setlist(
            name, [each for each in values if each != value] if value in values else [*values, value]
        )
        return f"?{query.urlencode()}"

    def _more_url(self, card: Card, side: str, can_expand: bool) -> str:
        """One more hop if there is room for it, and otherwise the list."""
        if can_expand and card.id not in self._wanted.expanded:
            return self._url_with("expand", str(card.id))
        return f"{card.lineage_url}&view=list&depth=1&direction={side}"


def _ends(group: Group, other: int) -> Ends:
    return (group.node, other) if group.direction == "downstream" else (other, group.node)
