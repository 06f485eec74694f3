"""What a change reaches, and how."""

from collections import defaultdict
from dataclasses import dataclass, field

from lineage_app.graph.cards import hidden_among
from lineage_app.graph.walks import column_levels
from lineage_app.impact.reports import DIRECT, INDIRECT, UNKNOWN
from portal.accounts.viewer import Viewer
from portal.db.rows import ids_text, packed_ids, rows_of, unpacked_ids

# In a subquery, the planner does not weigh each of many thousand ids.
_NEXT = f"""
    SELECT {packed_ids("target_id")} FILTER (WHERE NOT only_filters),
        {packed_ids("target_id")} FILTER (WHERE only_filters)
    FROM lineage_app_edge WHERE source_id = ANY((SELECT %s::bigint[])::bigint[]) AND retired_at IS NULL
"""
Levels = dict[int, set[int]]


@dataclass
class Reach:
    # The use and the number of hops, by node: the surest first, and of those the nearest.
    nodes: dict[int, tuple[str, int]] = field(default_factory=dict)
    # Those that take the column's value.
    columns: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))


def _spread(seeds: Levels, seen: set[int], viewer: Viewer, filtering: Levels | None = None) -> dict[int, int]:
    """Hops by node. With `filtering`, those that only filter by what they read go there instead."""
    reached: dict[int, int] = {}
    depth, level = 0, set[int]()
    while level or any(each > depth for each in seeds):
        depth += 1
        taking, filters = map(unpacked_ids, rows_of(_NEXT, [ids_text(level)])[0]) if level else ((), ())
        level = {*taking, *seeds.get(depth, ())}
        (level if filtering is None else filtering[depth]).update(filters)
        level -= seen
        seen |= level
        level -= hidden_among(level, viewer)
        reached.update(dict.fromkeys(level, depth))
    return reached


def _from_table(start: int, viewer: Viewer) -> Reach:
    filtering: Levels = defaultdict(set)
    seen, reach = set[int](), Reach()
    # The start is the first level, so every count of hops is one too many.
    for use, reached in (
        (DIRECT, _spread({1: {start}}, seen, viewer, filtering)),
        (INDIRECT, _spread(filtering, seen, viewer)),
    ):
        reach.nodes |= {node: (use, depth - 1) for node, depth in reached.items()}
    return reach


def _from_column(start: int, column: str, viewer: Viewer) -> Reach:
    reach = Reach()
    seeds: dict[str, Levels] = {INDIRECT: defaultdict(set), UNKNOWN: defaultdict(set)}
    for depth, steps in enumerate(column_levels((start, column), "downstream", viewer), 1):
        for step in steps:
            if step.columns:
                reach.nodes.setdefault(step.there, (DIRECT, depth))
                reach.columns[step.there].update(step.columns)
            if step.filters or not step.is_complete:
                seeds[INDIRECT if step.filters else UNKNOWN][depth].add(step.there)
    # Where it joins or filters, it decides which rows there are, and so touches all that follows.
    seen = {start}
    for use, levels in seeds.items():
        for node, depth in _spread(levels, seen, viewer).items():
            reach.nodes.setdefault(node, (use, depth))
    return reach


def reach_of(start: int, column: str, viewer: Viewer) -> Reach:
    reach = _from_column(start, column, viewer) if column else _from_table(start, viewer)
    reach.nodes.pop(start, None)
    return reach
