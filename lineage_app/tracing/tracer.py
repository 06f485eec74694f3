"""Tracing one script, or several that build on each other."""

from collections.abc import Iterator, Mapping

from lineage_app.tracing.limits import MAX_SCRIPT_CHARACTERS, Unreadable
from lineage_app.tracing.names import Path, path_of
from lineage_app.tracing.problems import Problems
from lineage_app.tracing.queries import read_query
from lineage_app.tracing.results import Problem, Schemas, Trace
from lineage_app.tracing.schemas import emptied
from lineage_app.tracing.scopes import Script
from lineage_app.tracing.scripts import Run
from lineage_app.tracing.tables import Definitions, Tables

# One pass in order of dependence is enough, unless scripts need each other's tables.
_MAX_PASSES = 4


def trace_sql(
    sql: str, *, project: str = "", dataset: str = "", schemas: Schemas | None = None, target: str = ""
) -> Trace:
    """With `target`, the last bare query is taken as the definition of that table."""
    return _traced(sql, Tables(project, dataset, Definitions(schemas), ""), target)


def trace_scripts(
    scripts: Mapping[str, str], *, project: str = "", dataset: str = "", schemas: Schemas | None = None
) -> dict[str, Trace]:
    """A table created in one script gives its columns to the others, whatever their order."""
    definitions = Definitions(schemas)
    traces: dict[str, Trace] = {}
    # For each script, the shapes that it was given for the tables it asked about.
    given: dict[str, dict[str, object]] = {}

    def trace(name: str) -> None:
        tables = Tables(project, dataset, definitions, name)
        traces[name] = _traced(scripts[name], tables, "")
        given[name] = {table: definitions.shape_of(table, name) for table in tables.sought}
        for table, row in tables.created.items():
            definitions.created.setdefault(table, {})[name] = emptied(row)

    for name in sorted(scripts):
        trace(name)
    needs = {
        name: sorted({script for table in tables for script in definitions.created.get(table, ())})
        for name, tables in given.items()
    }
    for name in list(_needed_first(needs)) * _MAX_PASSES:
        if any(definitions.shape_of(table, name) != shape for table, shape in given[name].items()):
            trace(name)
    return {name: traces[name] for name in scripts}


def _traced(sql: str, tables: Tables, target: str) -> Trace:
    try:
        if len(sql) > MAX_SCRIPT_CHARACTERS:
            raise Unreadable(f"The script is longer than {MAX_SCRIPT_CHARACTERS:,} characters.")
        path: Path = path_of(target) if target else ()
        Run(sql, Script(tables, read_query), Problems(sql, tables.trace)).run(path)
        tables.store_unread()
    except Unreadable as error:
        tables.trace.unparsed.append(Problem(1, str(error), ""))
    return tables.finish()


def _needed_first(needs: Mapping[str, list[str]]) -> Iterator[str]:
    """Depth first, which unlike graphlib accepts cycles."""
    seen: set[str] = set()
    pending = [(name, False) for name in reversed(list(needs))]
    while pending:
        name, is_ready = pending.pop()
        if is_ready:
            yield name
        elif name not in seen:
            seen.add(name)
            pending += [(name, True), *((other, False) for other in needs[name])]
