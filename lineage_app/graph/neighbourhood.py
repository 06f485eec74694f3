"""The part of the graph around one node: what the drawing, the lists and the API all show."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from lineage_app.graph.cards import Card, cards_for
from lineage_app.graph.fans import Fans
from lineage_app.graph.rows import EdgeRow, Ends, edges_between
from lineage_app.graph.walks import DIRECTIONS, MOST_EDGES, Direction, Walk, column_levels, walk
from portal.accounts.viewer import Viewer

DEEPEST = 100
CSV_HEADER = (
    *("source", "source_column", "target", "target_column", "use"),
    *("origins", "first_seen", "last_seen", "retired_at"),
)


@dataclass
class Wanted:
    direction: str = "both"
    depth: int = 2
    column: str = ""
    with_retired: bool = False
    with_columns: bool = False
    # Nodes that show one more hop.
    expanded: list[int] = field(default_factory=list)
    most_nodes: int = 500
    most_each: int | None = None
    most_edges: int = MOST_EDGES
    fans: Fans | None = None

    @property
    def directions(self) -> tuple[Direction, ...]:
        return tuple(each for each in DIRECTIONS if self.direction in (each, "both"))


@dataclass
class Neighbourhood:
    root: Card
    cards: dict[int, Card]
    # Upstream they are negative.
    depths: dict[int, int]
    edges: list[EdgeRow]
    is_cut_short: bool
    # The chosen column's path.
    lit_columns: dict[int, set[str]]
    lit_edges: dict[Ends, str]

    def as_json(self, *, with_columns: bool) -> dict[str, Any]:
        nodes = [self.cards[node].as_json() | {"depth": depth} for node, depth in self.depths.items()]
        if self.lit_columns:
            for node, said in zip(self.depths, nodes, strict=True):
                said["path_columns"] = sorted(self.lit_columns.get(node, ()))
        edges = [
            {
                "source": self.cards[each.source_id].fqn,
                "target": self.cards[each.target_id].fqn,
                "origins": each.origins,
                "first_seen": each.first_seen,
                "last_seen": each.last_seen,
                "retired_at": each.retired_at,
                "columns_complete": each.is_complete,
            }
            | ({"columns": list(_pairs(each)), "indirect": each.indirect} if with_columns else {})
            for each in self.edges
        ]
        return {"nodes": nodes, "edges": edges, "truncated": self.is_cut_short}

    def _is_lit(self, node: int, column: str) -> bool:
        return not self.lit_columns or column in self.lit_columns.get(node, ())

    def column_pairs(self, edge: EdgeRow, *, only_lit: bool = True) -> list[tuple[str, str]]:
        return [
            (source, target)
            for source, target in _pairs(edge)
            if not only_lit or (self._is_lit(edge.source_id, source) and self._is_lit(edge.target_id, target))
        ]

    def csv_rows(self) -> Iterator[list[Any]]:
        """Yields a row for each edge, then one for each of its columns.

        A chosen column keeps only its path.
        """
        for each in self.edges:
            if self.lit_columns and (each.source_id, each.target_id) not in self.lit_edges:
                continue
            source, target = self.cards[each.source_id].label, self.cards[each.target_id].label
            uses = [("", "", "table" if each.is_complete else "table, columns not all traced")]
            uses += [(*pair, "direct") for pair in self.column_pairs(each)]
            uses += [(name, "", "indirect") for name in each.indirect if self._is_lit(each.source_id, name)]
            for old, new, use in uses:
                yield [
                    source,
                    old,
                    target,
                    new,
                    use,
                    ", ".join(each.origins),
                    each.first_seen,
                    each.last_seen,
                    each.retired_at,
                ]


def _pairs(edge: EdgeRow) -> Iterator[tuple[str, str]]:
    return ((source, target) for source, targets in sorted(edge.columns.items()) for target in targets)


def neighbourhood_of(root: Card, wanted: Wanted, viewer: Viewer) -> Neighbourhood:
    whole, columns, lit = Walk({root.id: 0}), defaultdict(set), dict[Ends, str]()

    def add(start: int, direction: Direction, depth: int, share: int) -> None:
        part = walk(
            start,
            direction,
            depth,
            viewer,
            most_nodes=(wanted.most_nodes - len(whole.depths)) // share + 1,
            most_each=wanted.most_each,
            most_edges=max(0, wanted.most_edges - len(whole.edges)) // share,
            with_retired=wanted.with_retired,
            choose=wanted.fans.choose if wanted.fans else None,
        )
        for node, hops in part.depths.items():
            whole.depths.setdefault(node, whole.depths[start] + hops)
        whole.edges |= part.edges
        whole.is_cut_short |= part.is_cut_short

    for direction in wanted.directions if wanted.column else ():
        columns[root.id].add(wanted.column)
        _follow_column(whole, (root.id, wanted.column), direction, wanted, viewer, columns, lit)
    for place, direction in enumerate(wanted.directions):
        add(root.id, direction, wanted.depth, len(wanted.directions) - place)
    for node in wanted.expanded:
        if hops := whole.depths.get(node):
            add(node, "downstream" if hops > 0 else "upstream", 1, 1)
    cards = cards_for(whole.depths) | {root.id: root}
    edges = edges_between(whole.edges, with_columns=wanted.with_columns) if whole.edges else []
    edges.sort(key=lambda each: (each.source_id, each.target_id))
    return Neighbourhood(root, cards, whole.depths, edges, whole.is_cut_short, columns, lit)


def _follow_column(
    whole: Walk,
    start: tuple[int, str],
    direction: Direction,
    wanted: Wanted,
    viewer: Viewer,
    columns: dict[int, set[str]],
    lit: dict[Ends, str],
) -> None:
    """Follows a column to its end, whatever the depth.

    It takes at most half of the room in each direction.
    """
    sign, room = 1 if direction == "downstream" else -1, len(whole.depths) + wanted.most_nodes // 2 - 1
    for depth, steps in enumerate(column_levels(start, direction, viewer), 1):
        for step in steps:
            use = (
                "direct"
                if step.columns
                else "indirect"
                if step.filters
                else ""
                if step.is_complete
                else "unknown"
            )
            if not use or step.node not in whole.depths:
                continue
            if (step.there not in whole.depths and len(whole.depths) >= room) or len(
                whole.edges
            ) >= wanted.most_edges:
                whole.is_cut_short = True
                return
            pair = (step.node, step.there) if sign > 0 else (step.there, step.node)
            whole.depths.setdefault(step.there, sign * depth)
            whole.edges.add(pair)
            columns[step.there].update(step.columns)
            lit[pair] = min(use, lit.get(pair, use))
