"""What people can tell discovery. What they leave unset is inferred."""

import dataclasses
import functools
import re
from argparse import ArgumentParser, BooleanOptionalAction
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from catalog_app.discovery.readings import COMMA, DAY_FIRST, MONTH_FIRST, POINT
from portal.cron import checked_schedule, next_time
from portal.errors import InvalidFields, PortalError
from portal.files.quotations import QUOTINGS
from portal.files.text import checked_encoding

DEFAULT_SCHEDULE = "*/15 * * * *"
_MOST_GLOBS, _LONGEST_GLOB, _MOST_STARS = 50, 300, 6
_MOST_HEADER_ROWS = 1000
_GLOB_PARTS = re.compile(r"\*\*/|/\*\*$|\*+|\?|\[[!^]?[\w.-]+\]|\{[^{}*]*\}|.", re.S)
_WILDCARDS = {"**/": "(?:.*/)?", "/**": "/.*", "*": "[^/]*", "?": "[^/]"}
_DELIMITERS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}
_CHOICES = {"date_order": (DAY_FIRST, MONTH_FIRST), "decimal_mark": (POINT, COMMA), "quoting": QUOTINGS}


@dataclass(frozen=True)
class Settings:
    enabled: bool = True
    schedule: str = DEFAULT_SCHEDULE
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    delimiter: str = ""
    # The rows above the data, of which the last has the names.
    header_rows: int | None = None
    encoding: str = ""
    infer_types: bool = True
    date_order: str = ""
    decimal_mark: str = ""
    quoting: str = ""

    @classmethod
    def of(cls, *layers: Mapping[str, Any]) -> "Settings":
        """A later layer overrides an earlier one."""
        given = {name: value for layer in layers for name, value in layer.items()}
        given.update((name, tuple(given.get(name, ()))) for name in ("include", "exclude"))
        return cls(**given)

    def selects(self, paths: set[str]) -> bool:
        """`paths` are those of one file, from its zone's folder and from its asset's. Exclusion wins."""
        if self.exclude and any(map(_matcher(self.exclude).match, paths)):
            return False
        return not self.include or any(map(_matcher(self.include).match, paths))

    def next_run(self, after: datetime) -> datetime:
        return next_time(self.schedule, after)


NAMES = [each.name for each in dataclasses.fields(Settings)]


@functools.lru_cache(maxsize=64)
def _matcher(globs: tuple[str, ...]) -> re.Pattern[str]:
    """A glob fits a file, or a folder above it. One without a slash fits at any depth."""
    patterns = [
        ("" if "/" in glob.rstrip("/") else "(?:.*/)?")
        + "".join(map(_translated, _GLOB_PARTS.findall(glob.removeprefix("./").strip("/"))))
        for glob in globs
    ]
    return re.compile(f"(?:{'|'.join(patterns)})(?:/|$)", re.S)


def _translated(part: str) -> str:
    if len(part) > 1 and part[0] == "[":
        return part.replace("[!", "[^")
    if len(part) > 1 and part[0] == "{":
        return f"(?:{'|'.join(map(re.escape, part[1:-1].split(',')))})"
    return _WILDCARDS.get(part) or (".*" if part.startswith("**") else re.escape(part))


def checked_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings as they are stored. None and empty values mean unset, and are dropped."""
    kept, problems = {}, {}
    for name, value in given.items():
        try:
            if value is not None and value not in ("", [], ()):
                kept[name] = _checked(name, value)
        except ValueError as error:
            problems[name] = str(error)
    if problems:
        raise InvalidFields(problems)
    return kept


def _checked(name: str, value: Any) -> Any:
    if name in ("include", "exclude"):
        return _checked_globs([each.strip() for each in value if each.strip()])
    if name == "schedule":
        return checked_schedule(value)
    if name == "encoding":
        try:
            return checked_encoding(value)
        except PortalError as error:
            raise ValueError(error.message) from None
    if name == "delimiter" and (
        len(value := _DELIMITERS.get(value.lower(), value)) != 1 or value in '"\r\n\x00'
    ):
        raise ValueError("Give one character other than a quotation mark, or the word tab.")
    if name == "header_rows" and not 0 <= value <= _MOST_HEADER_ROWS:
        raise ValueError(f"Give a number from 0 to {_MOST_HEADER_ROWS:,}.")
    if name in _CHOICES and value not in _CHOICES[name]:
        raise ValueError(f"Give {' or '.join(_CHOICES[name])}.")
    return value


def _checked_globs(globs: list[str]) -> list[str]:
    # Each star multiplies the time that a path which does not fit can take.
    if len(globs) > _MOST_GLOBS or any(
        len(each) > _LONGEST_GLOB or len(re.findall(r"\*+", each)) > _MOST_STARS for each in globs
    ):
        raise ValueError(
            f"Give at most {_MOST_GLOBS} globs, each of at most {_LONGEST_GLOB} "
            f"characters and {_MOST_STARS} wildcards."
        )
    try:
        _matcher(tuple(globs))
    except re.error as error:
        raise ValueError(f"A glob cannot be read: {error.msg}.") from None
    return globs


def add_reading_options(parser: ArgumentParser) -> None:
    """Each option has the name of its setting."""
    parser.add_argument("--include", action="append", metavar="GLOB", help="only files that fit one of these")
    parser.add_argument("--exclude", action="append", metavar="GLOB", help="it wins over --include")
    parser.add_argument("--delimiter", help="of CSV files: one character, or tab")
    parser.add_argument(
        "--header-rows", type=int, metavar="N", help="rows above the data; the last has the names"
    )
    parser.add_argument("--encoding", help="of CSV and JSON files without a byte-order mark (utf-8)")
    parser.add_argument("--infer-types", action=BooleanOptionalAction, help="if not, all text is STRING")
    parser.add_argument("--date-order", help=f"{DAY_FIRST} or {MONTH_FIRST}, for dates such as 01/02/2026")
    parser.add_argument("--decimal-mark", help=f"{POINT} or {COMMA}, for numbers such as 1.234 and 1,234")
    parser.add_argument("--quoting", help=f"how CSV writes a quotation mark in a cell: {', '.join(QUOTINGS)}")
