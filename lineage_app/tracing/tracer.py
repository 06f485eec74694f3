"""Tracing one script, or several that build on each other."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lineage_app.tracing.limits import MAX_SCRIPT_CHARACTERS, Unreadable
from lineage_app.tracing.names import Path, path_of
from lineage_app.tracing.parsing import function_key
from lineage_app.tracing.problems import Problems
from lineage_app.tracing.queries import read_query
from lineage_app.tracing.results import Problem, Schemas, Trace
from lineage_app.tracing.schemas import emptied
from lineage_app.tracing.scopes import Script
from lineage_app.tracing.scripts import Run
from lineage_app.tracing.shapes import Row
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


class _Traced(NamedTuple):
    trace: Trace
    # What the script was given: the shapes of the tables that it asked about, and the functions it calls.
    shapes: dict[str, Row | None]
    functions: dict[Path, Relation]
    created: dict[str, Row]


# By a script's name, text and target.
Memory = dict[tuple[str, str, str], list[_Traced]]


def trace_scripts(
    scripts: Mapping[str, str],
    *,
    project: str = "",
    dataset: str = "",
    schemas: Schemas | None = None,
    targets: Mapping[str, str] = {},
    likely_needs: Mapping[str, list[str]] = {},
    memory: Memory | None = None,
) -> dict[str, Trace]:
    """A table or a function that one script creates is known to the others, whatever their order.

    `targets` has, by script, the table that its last bare query defines. A script may be a Jinja template.
    `likely_needs` has the scripts that each seems to build on, which only saves passes. Calls with the same
    project and schemas may share a `memory`, so that what has not changed is not traced again.
    """
    definitions = Definitions(schemas)
    results: dict[str, _Traced] = {}

    def is_current(name: str, result: _Traced) -> bool:
        return all(definitions.shape_of(table, name) == shape for table, shape in result.shapes.items())

    def traced_anew(name: str, called: dict[Path, Relation]) -> _Traced:
        # What a script does not qualify lies beside its target.
        *_, own_project, own_dataset, _ = ["", "", *(target := targets.get(name, "")).split(".")]
        tables, sql = Tables(own_project or project, own_dataset or dataset, definitions, name), scripts[name]
        functions = {function_key(list(path)): body for path, body in definitions.functions.items()}
        expansion = expand(sql, tables.project) if is_template(sql) else Expansion([sql], 0)
        trace = _traced(expansion, tables, target, functions)
        shapes = {table: definitions.shape_of(table, name) for table in tables.sought}
        return _Traced(trace, shapes, called, {table: emptied(row) for table, row in tables.created.items()})

    def trace(name: str) -> None:
        text, earlier = scripts[name].lower(), []
        # A script that defines a function changes what the others are given, so it always runs.
        if memory is not None and "function" not in text:
            earlier = memory.setdefault((name, scripts[name], targets.get(name, "")), [])
        called = {path: body for path, body in definitions.functions.items() if path[-1].lower() in text}
        fitting = (each for each in earlier if each.functions == called and is_current(name, each))
        if not (result := next(fitting, None)):
            earlier.append(result := traced_anew(name, called))
        results[name] = result
        for table, row in result.created.items():
            definitions.created.setdefault(table, {})[name] = row
        for table, _ in result.trace.altered:
            if table in result.created:
                definitions.altering.setdefault(table, set()).add(name)

    for name in _needed_first({name: likely_needs.get(name, []) for name in sorted(scripts)}):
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
        name: sorted(
            {script for table in results[name].shapes for script in definitions.scripts_for(table, name)}
        )
        for name in sorted(scripts)
    }
    for name in list(_needed_first(needs)) * _MAX_PASSES:
        if not is_current(name, results[name]):
            trace(name)
    return {name: results[name].trace for name in scripts}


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
