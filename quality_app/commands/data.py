"""The options that say which rows `scan` and `profile` read."""

import contextlib
import os
import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from catalog_app.discovery.settings import NAMES, Settings, add_reading_options, checked_settings
from catalog_app.discovery.tables import TableFiles
from catalog_app.discovery.units import table_at
from portal.errors import PortalError
from portal.files.yaml_files import Located
from portal.terminal import printable
from quality_app.engine.bigquery import DEFAULT_MOST_BYTES, BigQuery, table_id_of
from quality_app.engine.columns import read_moment
from quality_app.engine.files import DEFAULT_MEGABYTES, files_warehouse
from quality_app.engine.warehouse import Warehouse

Options = dict[str, Any]
_SCANNED = "data"


def moment(text: str) -> datetime:
    try:
        return read_moment(text)
    except (ValueError, OverflowError):
        raise ArgumentTypeError(f"{text[:80]!r} is not a time such as 2026-03-02T05:20:00Z") from None


def positive(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < len(text.lstrip("0")) < 19):
        raise ArgumentTypeError(f"{text[:80]!r} is not a whole number above 0")
    return int(text)


def add_data_options(parser: ArgumentParser, *, of_a_spec: bool = True) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--data", metavar="PATH", help="a file, or a folder that holds one table")
    where.add_argument("--table", metavar="P.D.T", help="a table in BigQuery")
    parser.add_argument("--sheet", default="", metavar="TITLE", help="of a workbook with several tables")
    parser.add_argument("--json", action="store_true")
    if of_a_spec:
        parser.add_argument(
            "--document", type=positive, metavar="N", help="only this document of the spec's file"
        )
        parser.add_argument(
            "--as-of", type=moment, metavar="TIME", help="the clock; UTC unless it has an offset"
        )
        parser.add_argument(
            "--since", default="", metavar="VALUE", help="an incremental window starts after it"
        )
        parser.add_argument(
            "--with", action="append", metavar="NAME=PATH", help="another table of files, for the spec's SQL"
        )
    parser.add_argument(
        "--memory", type=positive, default=DEFAULT_MEGABYTES, metavar="MB", help="beyond it, the disk is used"
    )
    parser.add_argument("--billing-project", metavar="P", help="pays for BigQuery; by default the table's")
    parser.add_argument(
        "--max-bytes",
        type=positive,
        default=os.environ.get("PORTAL_SCAN_MAX_BYTES") or DEFAULT_MOST_BYTES,
        metavar="N",
        help="the most that BigQuery may read",
    )
    add_reading_options(parser)


def warn(text: str) -> None:
    print(printable(f"Warning: {text}"), file=sys.stderr)


def clock_of(options: Options) -> datetime:
    return options["as_of"] or datetime.now(UTC)


def table_named_in(scan: Located) -> str:
    written = scan.get("table") or scan.get("data", {}).get("resource", "")
    with contextlib.suppress(PortalError):
        return ".".join(table_id_of(written))
    return written


def chosen(scans: list[Located], options: Options) -> list[Located]:
    if (number := options["document"]) is None:
        return scans
    if number > len(scans):
        raise PortalError(f"There is no document {number}: the file has {len(scans):,}.")
    return [scans[number - 1]]


def _files_at(path: str, options: Options, sheet: str = "") -> TableFiles:
    if not path:
        raise PortalError("The path of the data is empty.")
    settings = Settings.of(checked_settings({name: options.get(name) for name in NAMES}))
    files, notes = table_at(Path(path).expanduser(), settings, sheet)
    for note in notes:
        warn(note)
    return files


@contextlib.contextmanager
def warehouse_for(options: Options, own_name: str = "") -> Iterator[Warehouse]:
    """A spec's SQL may call the scanned files `own_name`."""
    if options["table"]:
        from portal.google.queries import QueryRunner

        table = table_id_of(options["table"])
        endpoint = os.environ.get("PORTAL_GOOGLE_ENDPOINT", "").strip().rstrip("/")
        yield BigQuery(
            QueryRunner(endpoint, options["billing_project"] or table[0], cap=options["max_bytes"]), table
        )
        return
    if options["data"] is None:
        raise PortalError("Say where the rows are: --data PATH, or --table PROJECT.DATASET.TABLE.")
    tables, names = (
        {_SCANNED: _files_at(options["data"], options, options["sheet"])},
        {own_name: _SCANNED} if own_name else {},
    )
    for pair in options.get("with") or []:
        name, _, path = pair.partition("=")
        if not path or not name.strip("`"):
            raise PortalError(f"--with takes NAME=PATH, and got {pair[:200]!r}.")
        names[name.strip("`")] = own = _SCANNED if path == options["data"] else f"table_{len(tables)}"
        if own not in tables:
            tables[own] = _files_at(path, options)
    with files_warehouse(tables, other_names=names, megabytes=options["memory"]) as files:
        files.shows_files = True
        yield files
