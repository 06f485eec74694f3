"""The queries that read a table most often: their text without literals, their columns and their joins."""

import re
from collections.abc import Collection, Iterator
from datetime import date
from typing import Any, NamedTuple

from catalog_app.entries.names import key_of
from catalog_app.mirror.snapshots import tidied
from lineage_app.google.models import CommonQuery
from lineage_app.graph.lookup import catalog_schemas
from lineage_app.graph.names import fqn_in_sql
from lineage_app.graph.nodes import node_ids

_RESULT = "result.of.query"
_TABLE = re.compile(
    r"\b(?:from|join)\s+([\w:*-]+(?:\.[\w*-]+)+)(?:\s+(?:as\s+)?(?!(?:using|on|join|left|right|full|inner|cross)\b)(\w+))?"
    r"(?:\s+using\s*\(([\w\s,]+)\))?",
    re.I,
)
_EQUAL = re.compile(r"\b(\w+)\.(\w+)\s*=\s*(\w+)\.(\w+)\b")


class Query(NamedTuple):
    sql: str
    jobs: int
    day: date
    # By table id.
    columns: dict[str, set[str]]
    # A table and its column, and another table and its column.
    joins: list[tuple[str, str, str, str]]


def _joins(sql: str, columns: dict[str, set[str]]) -> Iterator[tuple[str, str, str, str]]:
    """It finds those between stored tables, and none through a subquery."""
    aliases, earlier = dict[str, str](), list[str]()
    for name, alias, keys in _TABLE.findall(sql := sql.replace("`", "")):
        if table := next((each for each in columns if f".{each}".endswith(f".{name}")), ""):
            aliases[(alias or name.rpartition(".")[2]).lower()] = table
            for key in re.findall(r"\w+", keys.lower()):
                yield from [(each, key, table, key) for each in earlier if key in columns[each]][:1]
            earlier.append(table)
    for left, own, right, other in _EQUAL.findall(sql.lower()):
        if left in aliases and right in aliases and left != right:
            yield aliases[left], own, aliases[right], other


def read_all(rows: Collection[Any], project: str) -> list[Query]:
    from lineage_app.tracing import redact, trace_sql

    schemas, queries = catalog_schemas(), []
    for row in rows:
        traced = trace_sql(sql := tidied(row.query), project=project, schemas=schemas, target=_RESULT)
        columns = {each: set[str]() for each in traced.reads}
        for flow in traced.flows:
            columns.setdefault(flow.source, set()).update(flow.indirect, (name for name, _ in flow.columns))
        # A table that cannot be named might be a hidden one.
        if columns and not traced.unparsed and all(map(fqn_in_sql, columns)):
            queries.append(
                Query(text := redact(sql).strip(), row.jobs, row.day, columns, list(_joins(text, columns)))
            )
    return queries


def add_all(queries: list[Query]) -> None:
    """The caller has Lock.LINEAGE alone."""
    ids = node_ids(fqn_in_sql(table) for query in queries for table in query.columns)
    digests = {query.sql: key_of(" ".join(query.sql.lower().split())) for query in queries}
    stored = CommonQuery.objects.filter(node__any=list(ids.values()), digest__any=list(digests.values()))
    rows = {each.pk: each for each in stored}
    for query in queries:
        nodes, digest = {table: ids[fqn_in_sql(table)] for table in query.columns}, digests[query.sql]
        for table, node in nodes.items():
            row = rows.setdefault(
                (node, digest), CommonQuery(node_id=node, digest=digest, sql=query.sql, last_day=query.day)
            )
            row.jobs, row.last_day = row.jobs + query.jobs, max(row.last_day, query.day)
            row.nodes, row.columns = list(nodes.values()), sorted(query.columns[table])
            both_ways = [*query.joins, *(each[2:] + each[:2] for each in query.joins)]
            row.joins = sorted({each[1:] for each in both_ways if each[0] == table})
    fields = ["jobs", "last_day", "nodes", "columns", "joins"]
    CommonQuery.objects.bulk_create(
        rows.values(), 1000, update_conflicts=True, unique_fields=["node", "digest"], update_fields=fields
    )
