"""Traces stored SQL again, for links from before a column could be both selected and used to filter.

A migration marks those links incomplete, so their tables count as unknown until this job or their origin
has traced them. A link stays unknown if its stored SQL does not give the very columns that it has.
"""

import re
from collections.abc import Iterator

from lineage_app.graph import rows, services
from lineage_app.graph.facts import Flows, flows_in
from lineage_app.graph.lookup import catalog_schemas
from lineage_app.graph.models import Link, Node, Origin, Process
from lineage_app.graph.names import table_in
from portal.db.locks import Lock, hold_until_commit
from portal.work.jobs import JobContext

JOB = "lineage.trace_again"
TRACED_ORIGINS = (Origin.JOBS, Origin.VIEW, Origin.SQL, Origin.DBT)
_PROCESSES_AT_ONCE = 20
_DOUBTFUL = "WHERE process_id = %s AND NOT is_complete AND columns <> '{}' AND retired_at IS NULL"
_KEYS = re.compile(r"\b(?:GROUP|ORDER)\s+(?=BY\b)", re.IGNORECASE)
_ORDINAL = re.compile(r"(?:\bBY|,)\s*+\?", re.IGNORECASE)


def trace_again(context: JobContext) -> Iterator[None]:
    doubtful = Link.objects.filter(origin__in=TRACED_ORIGINS, is_complete=False, retired_at=None)
    processes = Process.objects.filter(pk__in=doubtful.values("process")).exclude(sql="").order_by("pk")
    while batch := list(processes.filter(pk__gt=context.checkpoint.get("after", 0))[:_PROCESSES_AT_ONCE]):
        context.checkpoint["after"] = batch[-1].pk
        with context.commit():
            hold_until_commit(Lock.LINEAGE)
            for process in batch:
                _repair(process)
        yield


def _repair(process: Process) -> None:
    links = rows.links_where(_DOUBTFUL, [process.pk])
    ends = {end for link in links for end in (link.source_id, link.target_id)}
    names = dict(Node.objects.filter(pk__any=list(ends)).values_list("pk", "fqn"))
    targets = {names[link.target_id] for link in links}
    flows, repaired = trace_stored_sql(process.sql, targets), []
    for link in links:
        traced = flows.get((names[link.source_id], names[link.target_id]))
        stored = {(source, target) for source, fed in link.columns.items() for target in fed}
        if traced and traced.is_complete and traced.flows == stored:
            link.indirect, link.is_complete = sorted({*link.indirect, *traced.indirect}), True
            repaired.append(link)
    rows.save_rows(repaired, [])
    services.refresh_edges((link.source_id, link.target_id) for link in repaired)


def trace_stored_sql(sql: str, targets: set[str]) -> Flows:
    """Stored SQL has `?` for each literal, so `GROUP BY 1` no longer says which column it means."""
    from lineage_app.tracing import trace_sql

    tables = [table for fqn in sorted(targets) if (table := table_in(fqn))]
    if not tables or ((keys := _KEYS.search(sql)) and _ORDINAL.search(sql, keys.end())):
        return {}
    trace = trace_sql(
        sql.replace("?", "'1'"),
        project=tables[0].project,
        schemas=catalog_schemas(),
        target=tables[0].dotted if len(tables) == 1 else "",
    )
    return {} if trace.unparsed else flows_in(trace)
