"""`portal monitors backtest`, which needs neither Django nor a database."""

import json
import math
import re
from argparse import ArgumentParser
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from portal.errors import PortalError
from portal.files.cells import content_of
from portal.files.sheet_reader import Layout, read_sheet
from portal.files.text import add_encoding_option
from portal.terminal import printable
from quality_app.engine.columns import read_moment
from quality_app.learning.watcher import replay

HELP = "Replay a history of loads through the monitors, and show the alerts that they would have raised."
_LAYOUT = Layout(
    {
        "table": ["table name", "table id"],
        "time": ["timestamp", "loaded at"],
        "rows": ["row count", "rows added"],
    },
    required=["table", "time", "rows"],
    most_rows=2_000_000,
    most_bytes=150_000_000,
)
_MOST_PROBLEMS = 10
# 12.000 may be twelve, or twelve thousand.
_AMBIGUOUS = re.compile(r"-?[1-9]\d{0,2}\.000")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([,.\s])\d{3}(\1\d{3})*")
Loads = dict[str, list[tuple[float, float | None]]]


def add_arguments(parser: ArgumentParser) -> None:
    backtest = parser.add_subparsers(dest="action", required=True).add_parser(
        "backtest", help=HELP, description=HELP
    )
    backtest.add_argument(
        "file", type=Path, metavar="FILE", help="a sheet of table, time and the rows that a load added"
    )
    backtest.add_argument("--until", metavar="TIME", help="by default the time of the last load")
    backtest.add_argument("--json", action="store_true")
    add_encoding_option(backtest)


def _seconds(text: str) -> float:
    """A time without an offset is in UTC."""
    try:
        if 1971 <= (moment := read_moment(text)).year <= 2200:
            return moment.timestamp()
    except (ValueError, OverflowError):
        pass
    raise PortalError(f"{text[:80]!r} is not a time such as 2026-03-02T05:20:00Z.")


def _count(text: str) -> float | None:
    """An empty cell stands for a load whose size is not known."""
    if not text:
        return None
    try:
        count = float(text.replace(grouped[1], "") if (grouped := _GROUPED.fullmatch(text)) else text)
        if count.is_integer() and not _AMBIGUOUS.fullmatch(text):
            return count
    except ValueError:
        pass
    raise PortalError(f"{text[:80]!r} is not a whole number such as 1200.")


def _name(text: str) -> str:
    if not text:
        raise PortalError("Give the table's name.")
    return text


def _loads_in(path: Path, encoding: str) -> Loads:
    sheet, loads = read_sheet(content_of(path, _LAYOUT.most_bytes), _LAYOUT, encoding), Loads()
    readers: dict[str, Callable[[str], Any]] = {"table": _name, "time": _seconds, "rows": _count}
    for row in sheet.rows:
        values = []
        for column, read in readers.items():
            try:
                values.append(read(row.cells[column]))
            except PortalError as error:
                sheet.problems.append(sheet.problem(row, column, str(error)))
        if len(values) == len(readers):
            loads.setdefault(values[0], []).append((values[1], values[2]))
    if sheet.problems:
        more = len(sheet.problems[_MOST_PROBLEMS:])
        listed = "\n".join(map(str, sheet.problems[:_MOST_PROBLEMS])) + (
            f"\nAnd {more:,} more." if more else ""
        )
        raise PortalError(f"{path} cannot be read.\n{listed}")
    if not loads:
        raise PortalError(f"{path} has a header, and no loads.")
    return loads


def run(options: dict[str, Any], say: Callable[[str], None]) -> int:
    until = _seconds(options["until"]) if options["until"] else None
    loads = _loads_in(options["file"], options["encoding"])
    until = until or max(time for own in loads.values() for time, _ in own)
    found = sorted((each, table) for table, own in loads.items() for each in replay(own, until))
    alerts = [
        {
            "table": table,
            "time": datetime.fromtimestamp(math.ceil(each.time), UTC).isoformat(),
            "kind": each.kind,
            "message": each.message,
        }
        for each, table in found
    ]
    lines = [f"{each['time']} {each['table']}, {each['kind']}: {each['message']}" for each in alerts]
    summary = f"Tables: {len(loads):,}. Alerts: {len(alerts):,}."
    say(json.dumps({"alerts": alerts}) if options["json"] else printable("\n".join([*lines, summary])))
    return 0
