"""`portal discover`, which needs neither Django nor a database."""

import json
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from catalog_app.discovery import external_table
from catalog_app.discovery.findings import Found, Table
from catalog_app.discovery.names import identifier, name_all
from catalog_app.discovery.settings import NAMES, Settings, add_reading_options, checked_settings
from catalog_app.discovery.units import discover_path
from portal.errors import PortalError
from portal.terminal import printable

HELP = "Show the tables, filesets and actions that a folder would give as one zone. It stores nothing."


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a folder, or one file")
    parser.add_argument(
        "--dry-run", action="store_true", help="needed; `source add-files` keeps what it finds"
    )
    parser.add_argument("--zone-type", choices=["raw", "curated"], default="raw")
    parser.add_argument("--json", action="store_true")
    add_reading_options(parser)


def run(options: dict[str, Any], say: Callable[[str], None]) -> int:
    say(report(options))
    return 0


def report(options: dict[str, Any]) -> str:
    path = Path(options["path"]).expanduser()
    if not options["dry_run"]:
        raise PortalError(
            "`discover` only looks, and needs --dry-run.",
            remedy="To catalogue a folder, run `portal source add-files NAME PATH`.",
        )
    try:
        path.stat()
    except (OSError, ValueError) as error:
        raise PortalError(
            f"{printable(str(path))} cannot be read: {getattr(error, 'strerror', error)}."
        ) from error
    settings = Settings.of(checked_settings({name: options.get(name) for name in NAMES}))
    found, notes = discover_path(path, settings, is_curated=options["zone_type"] == "curated")
    names = iter(name_all([*found.tables, *found.filesets], set()))
    document = {
        "tables": [_table(each, next(names), identifier(path.resolve().stem)) for each in found.tables],
        "filesets": [_common(each, next(names)) for each in found.filesets],
        "actions": [
            {"kind": each.kind, "path": each.path, "message": f"{each.message} {each.remedy}"}
            for each in found.actions
        ],
    }
    for note in notes:
        print(printable(note), file=sys.stderr)
    return json.dumps(document) if options["json"] else printable(_as_text(document))


def _common(found: Found, name: str) -> dict[str, Any]:
    modified = f"{datetime.fromtimestamp(found.modified_ns / 1e9, UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {
        "name": name,
        "path": found.path,
        "format": found.format,
        "files": found.file_count,
        "bytes": found.size,
        "modified_at": modified,
    }


def _table(table: Table, name: str, zone: str) -> dict[str, Any]:
    obstacles = external_table.obstacles_of(table)
    options = "" if obstacles else external_table.options_of(table)
    ddl = external_table.statement(zone, name, table.format, table.schema, options) if options else None
    return _common(table, name) | {
        "columns": [{"name": each.name, "type": each.sql_type, "mode": each.mode} for each in table.schema],
        "partitions": [each.name for each in table.partitions],
        "notes": table.notes,
        "bigquery": {"compatible": not obstacles, "reasons": obstacles, "ddl": ddl},
    }


def _as_text(document: dict[str, Any]) -> str:
    lines = []
    for each in [*document["tables"], *document["filesets"]]:
        lines.append(
            f"{each['name']}: {each['format']} in {each['path']}, {each['files']:,} "
            f"file{'s' * (each['files'] > 1)}, {each['bytes']:,} bytes"
        )
        lines += [f"  {column['name']} {column['type']}" for column in each.get("columns", [])]
        lines += [f"  Partitioned by {', '.join(each['partitions'])}"] if each.get("partitions") else []
        lines += [f"  Note: {note}" for note in each.get("notes", [])]
        lines += [f"  Not for BigQuery: {reason}" for reason in each.get("bigquery", {}).get("reasons", [])]
    lines += [f"Action, {each['kind']}: {each['message']}" for each in document["actions"]]
    return "\n".join(
        [*lines, ", ".join(f"{name}: {len(rows):,}" for name, rows in document.items()).capitalize() + "."]
    )
