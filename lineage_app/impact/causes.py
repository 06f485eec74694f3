"""Finds which of many failing tables reaches each table downstream, in one walk."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from lineage_app.graph.walks import Place, steps_from
from portal.accounts.viewer import SYSTEM
from portal.db.rows import ids_text, rows_of

# As a column's name, this says that the rows of the table are affected, and so all that reads it.
ALL_ROWS = ""
_READERS = """
    SELECT source_id, target_id FROM lineage_app_edge
    WHERE source_id = ANY(%s::bigint[]) AND retired_at IS NULL
"""
# In a ring a table reaches itself. Of two origins, one is always another table.
_ORIGINS_KEPT = 2


def causes_of(failing: Iterable[Place]) -> dict[int, int]:
    """Returns, for each node that a failure reaches, the nearest other node that fails.

    As in an impact report, a failing column reaches the columns that it feeds, and all rows of a table
    where it joins or filters, or where the columns are not traced.
    """
    origins: dict[Place, list[int]] = defaultdict(list)
    causes: dict[int, int] = {}
    level: dict[Place, list[int]] = {place: [place[0]] for place in sorted(failing)}
    origins.update({place: list(own) for place, own in level.items()})
    while level:
        reached: dict[Place, list[int]] = defaultdict(list)
        for place, there in sorted(_next_places(level)):
            for origin in level[place]:
                if origin != there[0]:
                    causes.setdefault(there[0], origin)
                if origin not in origins[there] and len(origins[there]) < _ORIGINS_KEPT:
                    origins[there].append(origin)
                    reached[there].append(origin)
        level = reached
    return causes


def _next_places(places: Iterable[Place]) -> Iterator[tuple[Place, Place]]:
    tables = [node for node, column in places if column == ALL_ROWS]
    columns = [place for place in places if place[1] != ALL_ROWS]
    for source, target in rows_of(_READERS, [ids_text(tables)]) if tables else []:
        yield (source, ALL_ROWS), (target, ALL_ROWS)
    for step in steps_from(columns, "downstream", SYSTEM) if columns else []:
        for name in [ALL_ROWS] if step.filters or not step.is_complete else step.columns:
            yield (step.node, step.column), (step.there, name)
