"""Links and edges as plain records. The ORM would take most of the time that an event may have."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

import orjson
from django.db import connection

from portal.db.rows import ids_text, rows_of

Ends = tuple[int, int]


@dataclass(slots=True)
class LinkRow:
    source_id: int
    target_id: int
    process_id: int
    origin: str
    first_seen: datetime
    last_seen: datetime
    recorded_at: datetime
    retired_at: datetime | None = None
    whole_at: datetime | None = None
    columns_at: datetime | None = None
    columns: dict[str, list[str]] = field(default_factory=dict)
    indirect: list[str] = field(default_factory=list)
    is_complete: bool = False


@dataclass(slots=True)
class EdgeRow:
    source_id: int
    target_id: int
    origins: list[str]
    first_seen: datetime
    last_seen: datetime
    retired_at: datetime | None
    columns: dict[str, list[str]]
    indirect: list[str]
    is_complete: bool
    only_filters: bool


_LINK_COLUMNS, _EDGE_COLUMNS = ([each.name for each in fields(row)] for row in (LinkRow, EdgeRow))
_BETWEEN = "JOIN unnest(%s::bigint[], %s::bigint[]) ends (source_id, target_id) USING (source_id, target_id)"


def _ends(pairs: Iterable[Ends]) -> list[str]:
    listed = list(pairs)
    return [ids_text(each[0] for each in listed), ids_text(each[1] for each in listed)]


def links_where(condition: str, parameters: Sequence[Any]) -> list[LinkRow]:
    found = rows_of(f"SELECT {', '.join(_LINK_COLUMNS)} FROM lineage_app_link {condition}", parameters)
    links = [LinkRow(*row) for row in found]
    for link in links:
        link.columns = orjson.loads(str(link.columns))
    return links


def links_between(pairs: Iterable[Ends]) -> list[LinkRow]:
    return links_where(_BETWEEN, _ends(pairs))


def edges_between(pairs: Iterable[Ends], *, with_columns: bool = True) -> list[EdgeRow]:
    light = {} if with_columns else {"columns": "'{}'", "indirect": "'{}'::text[]"}
    listed = ", ".join(light.get(name, name) for name in _EDGE_COLUMNS)
    edges = [
        EdgeRow(*row) for row in rows_of(f"SELECT {listed} FROM lineage_app_edge {_BETWEEN}", _ends(pairs))
    ]
    for edge in edges:
        edge.columns = orjson.loads(str(edge.columns))
    return edges


def _upsert(table: str, columns: list[str], key_length: int, parameter: str) -> str:
    return (
        f"INSERT INTO {table} ({', '.join(columns)}) "
        f"SELECT {', '.join(columns)} FROM jsonb_populate_recordset(NULL::{table}, {parameter}::jsonb) "
        f"ON CONFLICT ({', '.join(columns[:key_length])}) DO UPDATE SET "
        + ", ".join(f"{name} = EXCLUDED.{name}" for name in columns[key_length:])
    )


_SAVE = (
    f"WITH saved AS ({_upsert('lineage_app_link', _LINK_COLUMNS, 3, '%s')}) "
    f"{_upsert('lineage_app_edge', _EDGE_COLUMNS, 2, '%s')}"
)


def save_rows(links: list[LinkRow], edges: list[EdgeRow]) -> None:
    with connection.cursor() as cursor:
        cursor.execute(_SAVE, [orjson.dumps(links).decode(), orjson.dumps(edges).decode()])


def delete_edges(pairs: list[Ends]) -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            "DELETE FROM lineage_app_edge WHERE (source_id, target_id) IN "
            "(SELECT * FROM unnest(%s::bigint[], %s::bigint[]))",
            _ends(pairs),
        )
