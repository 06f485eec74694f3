"""Tracing one script, or several that build on each other."""

import re
from collections.abc import Iterator, Mapping

from lineage_app.tracing.limits import MAX_SCRIPT_CHARACTERS, Unreadable
from lineage_app.tracing.names import Path, path_of
from lineage_app.tracing.parsing import function_key
from lineage_app.tracing.problems import Problems
from lineage_app.tracing.queries import read_query
from lineage_app.tracing.results import Problem, Schemas, Trace
from lineage_app.tracing.schemas import emptied
from lineage_app.tracing.scopes import Script
from lineage_app.tracing.scripts import Run
from lineage_app.tracing.tables import Definitions, Relation, Tables
from lineage_app.tracing.templates import Expansion, expand, is_template

# One pass in order of dependence is enough, unless scripts need each other's tables.
_MAX_PASSES = 4
_CALLED = re.compile(r"\b(\w++)`?\s*+\(")


def trace_sql(
    sql: str, *, project: str = "", dataset: str = "", schemas: Schemas | None = None, target: str = ""
) -> Trace:
    """With `target`, the last bare query is taken as the definition of that table."""
    return _traced(Expansion([sql], 0), Tables(project, dataset, Definitions(schemas), ""), target, {})


def trace_scripts(
    scripts: Mapping[str, str],
    *,
    project: str = "",
    dataset: str = "",
    schemas: Schemas | None = None,
    targets: Mapping[str, str] = {},
) -> dict[str, Trace]:
    """A table or a function that one script creates is known to the others, whatever their order.

    `targets` has, by script, the table that its last bare query defines. A script may be a Jinja template.
    """
    definitions = Definitions(schemas)
    traces: dict[str, Trace] = {}
    # For each script, the shapes that it was given for the tables it asked about.
    given: dict[str, dict[str, object]] = {}

    def trace(name: str) -> None:
        # What a script does not qualify lies beside its target.
        *_, own_project, own_dataset, _ = ["", "", *(target := targets.get(name, "")).split(".")]
        tables, sql = Tables(own_project or project, own_dataset or dataset, definitions, name), scripts[name]
        functions = {function_key(list(path)): body for path, body in definitions.functions.items()}
        expansion = expand(sql, tables.project) if is_template(sql) else Expansion([sql], 0)
        traces[name] = _traced(expansion, tables, target, functions)
        given[name] = {table: definitions.shape_of(table, name) for table in tables.sought}
        for table, row in tables.created.items():
            definitions.created.setdefault(table, {})[name] = emptied(row)

    for name in sorted(scripts):
        trace(name)
    known: dict[Path, Relation] = {}
    for _ in range(_MAX_PASSES):
        changed = {
            path[-1].lower() for path, body in definitions.functions.items() if known.get(path) != body
        }
        known = dict(definitions.functions)
        for name in sorted(scripts) if changed else ():
            if not changed.isdisjoint(_CALLED.findall(scripts[name].lower())):
                trace(name)
    needs = {
        name: sorted({script for table in tables for script in definitions.created.get(table, ())})
        for name, tables in given.items()
    }
    for name in list(_needed_first(needs)) * _MAX_PASSES:
        if any(definitions.shape_of(table, name) != shape for table, shape in given[name].items()):
            trace(name)
    return {name: traces[name] for name in scripts}


def _traced(expansion: Expansion, tables: Tables, target: str, functions: dict[str, Relation]) -> Trace:
    try:
        for sql in expansion.texts:
            if len(sql) > MAX_SCRIPT_CHARACTERS:
                raise Unreadable(f"The script is longer than {MAX_SCRIPT_CHARACTERS:,} characters.")
            path: Path = path_of(target) if target else ()
            Run(sql, Script(tables, read_query, functions=dict(functions)), Problems(sql, tables.trace)).run(
                path
            )
        tables.store_unread()
    except Unreadable as error:
        tables.trace.unparsed.append(Problem(1, str(error), ""))
    trace = tables.finish()
    if expansion.hidden_at:
        trace.is_partly_hidden = True
        trace.untraced.append(Problem(expansion.hidden_at, "Jinja hides a part of the SQL.", ""))
        for flow in trace.flows:
            flow.is_complete = False
    if len(expansion.texts) > 1:
        trace.unparsed, trace.untraced = (
            list(dict.fromkeys(each)) for each in (trace.unparsed, trace.untraced)
        )
    return trace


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
