"""EXTERNAL_QUERY, which runs SQL in another database. Its connection and its tables are upstream."""

import re
from collections.abc import Iterable
from dataclasses import replace

from lineage_app.tracing.dynamic import text_of
from lineage_app.tracing.limits import Unreadable
from lineage_app.tracing.names import RUN_TIME_PART
from lineage_app.tracing.scopes import Context, Script
from lineage_app.tracing.shapes import Column, Row, Source, Unlisted, Value, doubts
from lineage_app.tracing.tables import Definitions, Relation, Tables, Uses
from lineage_app.tracing.tokens import Tokens, nested, split, statements_in

_CONNECTION = re.compile(r"projects/([^/]+)/locations/([^/]+)/connections/([^/]+)")
# PostgreSQL's quoted names and casts, which GoogleSQL writes in other ways.
_QUOTED_NAME, _CAST = re.compile(r'"(\w+)"'), re.compile(r"::\s*\w+(\[\])?")


def external_query(arguments: Tokens, context: Context) -> Relation:
    name, sql, *_ = [text_of(each, context.script.texts) for each in split(arguments)] + [RUN_TIME_PART] * 2
    if RUN_TIME_PART in name or not re.fullmatch(r"[\w.:/-]+", name):
        return _unknown("", "A connection's name is known only when the script runs.")
    name, project = _CONNECTION.sub(r"\1.\2.\3", name), context.script.tables.project
    place = f"connection://{project}.{name}" if project and name.count(".") == 1 else f"connection://{name}"
    tables = Tables("", "", Definitions(None), "")
    tables.budget = context.script.tables.budget
    context.spend(len(sql))
    inner = Context(Script(tables, context.script.read_query))
    try:
        row = inner.query(nested(next(statements_in(_CAST.sub("", _QUOTED_NAME.sub(r"`\1`", sql))), [])))
    except Unreadable:
        return _unknown(place, "The SQL of a federated query cannot be read.")

    def named(table: str) -> str:
        return f"{place}/{table}" if table else place

    def moved(sources: Iterable[Source]) -> frozenset[Source]:
        return frozenset((named(table), column) for table, column in sources)

    entries = [
        Column(each.name, Value(moved(each.value.sources)))
        if isinstance(each, Column)
        else replace(each, tables=frozenset(map(named, each.tables)), sources=moved(each.sources))
        for each in row.entries
    ]
    uses = inner.uses
    return Relation(
        Row(entries), Uses({place, *map(named, uses.tables)}, set(moved(uses.indirect | uses.ordering)))
    )


def _unknown(place: str, reason: str) -> Relation:
    sources = doubts([place], reason)
    return Relation(Row([Unlisted(sources=sources)]), Uses({place} - {""}, set(sources)))
