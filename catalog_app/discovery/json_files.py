"""The schema of newline-delimited JSON, from a sample of it."""

import json
import re
from typing import Any

from catalog_app.discovery import readings
from catalog_app.discovery.findings import JSON, Contents, Dialect, Unreadable
from catalog_app.discovery.schema import DEEPEST, MOST_COLUMNS, NULLABLE, REPEATED, STRUCT, Field, Schema
from catalog_app.discovery.settings import Settings
from catalog_app.discovery.text_files import Sample

# An object with more keys than this is a map, and no record.
_MOST_MEMBERS = 500
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|NaN|-?\d[\d.]{15,}(?:[eE][+-]?\d+)?')
_DIGITS_AS_POINTS = bytes.maketrans(b"0123456789", b"." * 10)


class _Fraction(str):
    """A number that is not whole, as it was written."""

    __slots__ = ()


# Python writes a missing number as NaN.
_decoder = json.JSONDecoder(
    parse_float=_Fraction, parse_constant=lambda word: None if word == "NaN" else _Fraction(word)
)


def mended(text: str) -> str:
    """Writes NaN as null, and puts numbers into quotation marks if DuckDB would lose some of their digits."""

    def kept(token: re.Match[str]) -> str:
        if token[0] == "NaN":
            return "null"
        is_safe = token[0][0] == '"' or "." not in token[0] or readings.survives_as_float(token[0])
        return token[0] if is_safe else f'"{token[0]}"'

    # A regular expression takes ten times as long to find that there is none.
    has_long_number = b"." * 16 in text.encode(errors="replace").translate(_DIGITS_AS_POINTS)
    return _TOKEN.sub(kept, text) if has_long_number or "NaN" in text else text


def unmended(text: str) -> str:
    """Takes the long numbers out of their quotation marks again."""
    return re.sub(r'(?<=[:,\[])(\s*)"(-?(?=[\d.]{16})(?:0|[1-9]\d*)\.\d+)"(?!\s*:)', r"\1\2", text)


def read_json(sample: Sample, settings: Settings, *, must_be_lines: bool, has_mark: bool) -> Contents | None:
    """Reads JSON Lines. Returns None for a document that is no table, such as a configuration."""
    if not sample.head.strip():
        raise Unreadable("is empty")
    records: list[Any] = []
    for number, line in enumerate(sample.head.split("\n"), 1):
        if line.strip() and not isinstance(record := _parsed(line), dict):
            if records or must_be_lines or (sample.is_whole and _parsed(sample.head) is None):
                raise Unreadable(f"has no JSON object in line {number}")
            return None
        records += [record] if line.strip() else []
    records += [each for each in map(_parsed, sample.tail.split("\n")) if isinstance(each, dict)]
    if not (schema := _members(records, settings, 0, MOST_COLUMNS)):
        raise Unreadable(f"has no keys, or over {MOST_COLUMNS:,}")
    is_plain = not has_mark and sample.has_one_line_ending and mended(sample.head) == sample.head
    obstacles = tuple(
        f"The dates in {each.name} are not written as YYYY-MM-DD."
        for each in schema
        if each.type in ("DATE", "TIMESTAMP") and not each.readings[0].startswith("date")
    )
    return Contents(
        JSON, schema, sample.compression, Dialect(sample.encoding, is_plain=is_plain), obstacles[:3]
    )


def _parsed(text: str) -> Any:
    try:
        return _decoder.decode(text)
    except (ValueError, RecursionError):
        return None


def _members(records: list[dict[str, Any]], settings: Settings, depth: int, most: int) -> Schema:
    by_name: dict[str, list[Any]] = {}
    for record in records:
        for name, value in record.items():
            by_name.setdefault(name, []).append(value)
    if len(by_name) > most or depth > DEEPEST:
        return ()
    if len({name.casefold() for name in by_name}) < len(by_name) or not all(
        name and name.isprintable() for name in by_name
    ):
        if depth:
            return ()
        raise Unreadable("has keys that differ only in case, are empty or hold control characters")
    return tuple(_field(name, values, settings, depth) for name, values in by_name.items())


def _field(name: str, values: list[Any], settings: Settings, depth: int) -> Field:
    values = [each for each in values if each is not None]
    kinds = set(map(type, values))
    if kinds == {list}:
        items = [item for each in values for item in each]
        if any(isinstance(item, list) for item in items):
            return Field(name, "JSON")
        inner = _field(name, items, settings, depth + 1)
        return Field(name, inner.type, REPEATED, inner.fields, inner.readings)
    if kinds == {dict} and (members := _members(values, settings, depth + 1, _MOST_MEMBERS)):
        return Field(name, STRUCT, NULLABLE, members)
    if kinds & {dict, list}:
        return Field(name, "JSON", readings=readings.EMPTY if not any(values) else ())
    return Field.read_as(name, _ways_of(values, kinds, settings, depth))


def _ways_of(values: list[Any], kinds: set[type], settings: Settings, depth: int) -> tuple[str, ...]:
    if not values:
        return readings.EMPTY
    if not settings.infer_types:
        return readings.TEXT
    if kinds <= {int, _Fraction}:
        ways = readings.ways_of_numbers(set(map(str, values)))
        if kinds != {int}:
            return ways
        return ("int", *ways) if min(values) >= -(2**63) and max(values) < 2**63 else readings.TEXT
    if kinds == {bool}:
        return ("bool",)
    # JSON has no dates, so text that has only dates in it stays text if another file says so.
    if kinds != {str}:
        return readings.TEXT
    if depth:
        # Inside an object or an array DuckDB reads the dates, and only those with the year first.
        dates = readings.date_ways(set(values))
        return (
            *(each for each in dates if each.startswith("date") and dates[0].startswith("date")),
            *readings.TEXT,
        )
    given = set(values) - readings.NULL_WORDS - {""}
    return (*(readings.date_ways(given, settings.date_order) if given else ()), *readings.TEXT)
