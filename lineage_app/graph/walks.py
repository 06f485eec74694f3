"""Walks edges a level at a time, with a visited set."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import orjson

from lineage_app.graph.cards import hidden_among
from lineage_app.graph.rows import Ends
from portal.accounts.viewer import Viewer
from portal.db.rows import ids_text, rows_of

Direction = Literal["upstream", "downstream"]
DIRECTIONS: tuple[Direction, ...] = ("upstream", "downstream")
Place = tuple[int, str]
MOST_EDGES = 5000
_ENDS = {"upstream": ("target_id", "source_id"), "downstream": ("source_id", "target_id")}
_NEXT = """
    SELECT here, there FROM unnest(%s::bigint[]) here, LATERAL (
        SELECT {1} AS there FROM lineage_app_edge WHERE {0} = here {2} ORDER BY {1} LIMIT %s
    ) some_edges LIMIT %s
"""
_DEGREES = """
    SELECT {0}, count(*) FROM lineage_app_edge WHERE {0} = ANY(%s::bigint[]) {2} GROUP BY {0}
"""
_COLUMNS_DOWN = """
    SELECT source_id, name, target_id, (columns -> name)::text, name = ANY(indirect), is_complete
    FROM jsonb_to_recordset(%s::jsonb) place (id bigint, name text)
    JOIN lineage_app_edge ON source_id = place.id AND retired_at IS NULL
"""
_COLUMNS_UP = """
    SELECT target_id, name, source_id,
        (SELECT jsonb_agg(key) FROM jsonb_each(columns) WHERE value ? name)::text, false, is_complete
    FROM jsonb_to_recordset(%s::jsonb) place (id bigint, name text)
    JOIN lineage_app_edge ON target_id = place.id AND retired_at IS NULL
"""


@dataclass
class Walk:
    # Upstream they are negative.
    depths: dict[int, int]
    edges: set[Ends] = field(default_factory=set)
    is_cut_short: bool = False


def query_for(template: str, direction: Direction, with_retired: bool) -> str:
    return template.format(*_ENDS[direction], "" if with_retired else "AND retired_at IS NULL")


def walk(
    start: int,
    direction: Direction,
    depth: int,
    viewer: Viewer,
    *,
    most_nodes: int,
    most_each: int | None = None,
    most_edges: int = MOST_EDGES,
    with_retired: bool = False,
    choose: Callable[[int, Direction], list[int]] | None = None,
) -> Walk:
    """Nearer nodes come first. `most_each` bounds the edges of one node, and `choose` picks among more."""
    found, level, sign = Walk({start: 0}), [start], 1 if direction == "downstream" else -1
    most_each, query = most_each or most_nodes, query_for(_NEXT, direction, with_retired)
    for distance in range(1, depth + 1):
        # Hidden nodes must not take the places of visible ones, or make the answer look cut.
        limits = [most_each + 1, most_edges + 1] if viewer.sees_every_scope else [None, None]
        pairs = rows_of(query, [ids_text(level), *limits])
        hidden, taken, level = hidden_among({there for _, there in pairs}, viewer), Counter[int](), []
        pairs = [each for each in pairs if each[1] not in hidden] if hidden else pairs
        if choose:
            wide = [node for node, count in Counter(here for here, _ in pairs).items() if count > most_each]
            pairs = [each for each in pairs if each[0] not in wide]
            pairs += [(node, there) for node in wide for there in choose(node, direction)]
        for here, there in pairs:
            taken[here] += 1
            is_new = there not in found.depths
            is_full = len(found.edges) >= most_edges or (is_new and len(found.depths) >= most_nodes)
            if is_full or taken[here] > most_each:
                found.is_cut_short = True
                continue
            found.edges.add((here, there) if sign > 0 else (there, here))
            if is_new:
                found.depths[there] = sign * distance
                level.append(there)
        if not level or (found.is_cut_short and len(found.depths) >= most_nodes):
            break
    return found


def degrees(
    ids: Iterable[int], direction: Direction, viewer: Viewer, *, with_retired: bool = False
) -> Counter[int]:
    if viewer.sees_every_scope:
        return Counter(dict(rows_of(query_for(_DEGREES, direction, with_retired), [ids_text(ids)])))
    pairs = rows_of(query_for(_NEXT, direction, with_retired), [ids_text(ids), None, None])
    hidden = hidden_among({there for _, there in pairs}, viewer)
    return Counter(here for here, there in pairs if there not in hidden)


class Step(NamedTuple):
    """What one edge does with one column."""

    node: int
    column: str
    there: int
    columns: list[str]
    filters: bool
    is_complete: bool


def steps_from(places: Iterable[Place], direction: Direction, viewer: Viewer) -> list[Step]:
    given = orjson.dumps([{"id": node, "name": column} for node, column in places]).decode()
    found = rows_of(_COLUMNS_DOWN if direction == "downstream" else _COLUMNS_UP, [given])
    hidden = hidden_among({row[2] for row in found}, viewer)
    return [
        Step(node, column, there, orjson.loads(columns) if columns else [], filters, is_complete)
        for node, column, there, columns, filters, is_complete in found
        if there not in hidden
    ]


def column_levels(start: Place, direction: Direction, viewer: Viewer) -> Iterator[list[Step]]:
    """Follows a column's value."""
    seen, level = {start}, {start}
    while level:
        yield (steps := steps_from(level, direction, viewer))
        level = {(step.there, name) for step in steps for name in step.columns} - seen
        seen |= level
