"""`portal trace`. It opens the database only to save, or to ask a catalog that exists for a schema."""

import contextlib
import functools
import json
import os
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lineage_app.json_fields import typed
from lineage_app.sql_files.scripts import Script, read_schemas, scripts_at, targets_by_pattern
from portal.cli import database
from portal.errors import PortalError
from portal.files.text import add_encoding_option
from portal.home import current_home
from portal.terminal import printable

if TYPE_CHECKING:
    from lineage_app.tracing import Trace

HELP = "Trace the tables and columns that GoogleSQL files read and write."
_PROBLEMS_IN_A_SUMMARY = 20
Schemas = Callable[[str], list[str] | None]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="or a folder of .sql files")
    parser.add_argument("--project", type=typed, default="", metavar="P", help="of tables that name none")
    parser.add_argument("--dataset", type=typed, default="", metavar="D", help="of tables that name none")
    parser.add_argument(
        "--schemas", type=Path, metavar="FILE", help='{"p.d.t": ["column", …]}; by default the catalog\'s'
    )
    parser.add_argument(
        "--targets",
        action="append",
        default=[],
        metavar="PATTERN",
        help=(
            "names the table of a bare SELECT by its file's path, as in {project}/{dataset}/{table}/query.sql"
        ),
    )
    add_encoding_option(parser)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--save", action="store_true", help="store the lineage in the portal")
    parser.add_argument("--name", type=typed, default="", help="to save a folder under; by default its own")


def run(options: dict[str, Any], say: Callable[[str], None]) -> int:
    from lineage_app.tracing import trace_scripts

    # Two folders may have one name.
    scripts = {str(each.path): each for each in scripts_at(options["files"], options["encoding"])}
    if all(each.problem for each in scripts.values()):
        raise PortalError("\n".join(f"{each.title}: {each.problem}" for each in scripts.values()))
    with contextlib.ExitStack() as stack:
        traces = trace_scripts(
            {path: each.sql for path, each in scripts.items()},
            project=options["project"],
            dataset=options["dataset"],
            schemas=_schemas(options, stack),
            targets=targets_by_pattern(scripts, options["targets"], options["dataset"]),
        )
        traced = [(scripts[path], trace) for path, trace in traces.items()]
        report = _report(traced)
        if options["save"]:
            _save(traced, report, options["name"][:200])
    say(
        json.dumps(report)
        if options["json"]
        else printable((_summary if options["save"] else _as_text)(report))
    )
    return 0


def _note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def _schemas(options: dict[str, Any], stack: contextlib.ExitStack) -> Schemas:
    given = read_schemas(options["schemas"], options["encoding"]) if options["schemas"] else None
    if options["save"]:
        stack.enter_context(database())
    elif given is not None or not (os.environ.get("DATABASE_URL") or (current_home() / "postgres").is_dir()):
        return (given or {}).get

    @functools.cache
    def catalog() -> Schemas:
        try:
            stack.enter_context(database())
        except PortalError as error:
            _note(f"Warning: The catalog's schemas are not used. {error}")
            return lambda table: None
        from lineage_app.graph.lookup import catalog_schemas

        return catalog_schemas()

    return lambda table: (given or {}).get(table) or catalog()(table)


def _report(traced: list[tuple[Script, "Trace"]]) -> dict[str, list[Any]]:
    flows = [flow for _, trace in traced for flow in trace.flows]
    columns = {
        (f"{flow.source}.{old}", f"{flow.target}.{new}") for flow in flows for old, new in flow.columns
    }
    problems = {
        key: [
            {"file": script.title, "line": each.line, "message": each.message, "sql": each.sql}
            for script, trace in traced
            for each in getattr(trace, key)
        ]
        for key in ("unparsed", "untraced")
    }
    problems["unparsed"] += [
        {"file": script.title, "line": 1, "message": script.problem, "sql": ""}
        for script, _ in traced
        if script.problem
    ]
    return {
        "tables": sorted({(flow.source, flow.target) for flow in flows}),
        "columns": sorted(columns),
        "indirect": sorted(
            {(f"{flow.source}.{name}", flow.target) for flow in flows for name in flow.indirect}
        ),
        **problems,
    }


def _save(traced: list[tuple[Script, "Trace"]], report: dict[str, list[Any]], name: str) -> None:
    from lineage_app.graph.names import fqn_in_sql
    from lineage_app.sql_files.services import save_traces

    if short := sorted({table for pair in report["tables"] for table in pair if not fqn_in_sql(table)}):
        raise PortalError(
            f"Nothing was saved, because {short[0]} is not a whole table id.",
            remedy="Give --project and --dataset.",
        )
    links = save_traces(traced, name)
    _note(f"Saved {links:,} link{'s' * (links != 1)}.")


def _summary(report: dict[str, list[Any]]) -> str:
    """It lists the first problems, and `--json` all of them."""
    problems = _problems(report)
    counts = f"Table edges: {len(report['tables']):,}. Column edges: {len(report['columns']):,}."
    more = len(problems[_PROBLEMS_IN_A_SUMMARY:])
    return "\n".join(
        [
            counts,
            *problems[:_PROBLEMS_IN_A_SUMMARY],
            *([f"And {more:,} more. --json lists all."] if more else []),
        ]
    )


def _problems(report: dict[str, list[Any]]) -> list[str]:
    return [
        f"{word}: {each['file']}, line {each['line']}: {each['message']}"
        for key, word in (("unparsed", "Not read"), ("untraced", "Columns not traced"))
        for each in report[key]
    ]


def _as_text(report: dict[str, list[Any]]) -> str:
    lines = []
    feeding: dict[str, dict[str, list[str]]] = {}
    for source, target in report["columns"]:
        table, _, column = target.rpartition(".")
        feeding.setdefault(table, {}).setdefault(column, []).append(source)
    reading: dict[str, list[str]] = {}
    for source, target in report["tables"]:
        reading.setdefault(target, []).append(source)
    for target, sources in sorted(reading.items()):
        lines.append(f"{target} <- {', '.join(sources)}")
        lines += [f"  {name} <- {', '.join(each)}" for name, each in sorted(feeding.get(target, {}).items())]
    return "\n".join(lines + _problems(report)) or "No statement writes a table from another."
