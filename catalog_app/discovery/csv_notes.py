"""Says why a column of a CSV file has another type than its writer may expect. A note never holds a cell."""

import itertools
import re
from collections.abc import Collection

from catalog_app.discovery import readings
from catalog_app.discovery.csv_rows import Row
from catalog_app.discovery.schema import Field

_NUMBER = r"[-+]?\d[\d.,\uff0e\uff0c]*"
_PLAIN = re.compile(_NUMBER, re.A)
_DRESSED = re.compile(rf"[$€£¥]\s?{_NUMBER}|{_NUMBER}(\s?[%$€£¥]|\s[^\W\d]{{1,4}}\d?)?")
_DECIMAL = re.compile(r"[-+]?[\d.,]+([.,])\d+")
_NAMES_A_DAY = re.compile(r"(?<![a-z])(date|day|datum)$|^date", re.I)
# A spreadsheet counts days from 1900. These are the years from 1982 to 2064.
_SERIAL_DAYS = range(30_000, 60_000)
_VALUES_TRIED = 40


def _has_both_marks(values: Collection[str]) -> bool:
    return {match[1] for each in values if (match := _DECIMAL.fullmatch(each))} == {".", ","}


def note_on(field: Field, values: Collection[str], rows: list[Row], place: int) -> str:
    """`values` are the column's distinct ones, and `rows` the first of the file. Most columns get no note."""
    names_a_day = field.type == "INT64" and _NAMES_A_DAY.search(field.name)
    if names_a_day and all(each.isdecimal() and int(each) in _SERIAL_DAYS for each in values):
        return f"{field.name} is read as numbers, though they look like a spreadsheet's count of days."
    if field.readings != readings.TEXT:
        return ""
    # Most text is given up on at its first values.
    if not any(map(_DRESSED.fullmatch, itertools.islice(values, _VALUES_TRIED))):
        return ""
    odd = {each for each in values if not _PLAIN.fullmatch(each)}
    if not odd and _has_both_marks(values):
        return f"{field.name} stays text, because some of its numbers have a decimal comma and some a point."
    if odd and all(map(_DRESSED.fullmatch, odd)):
        cause = "a number with a unit, or in other digits"
    elif 0 < len(odd) * 2 < len(values):
        cause = "something other than a number"
    else:
        return ""
    numbers = (number for number, row in enumerate(rows, 1) if "".join(row[place : place + 1]).strip() in odd)
    row = next((f"row {number:,}" for number in numbers), "a row near the end")
    return f"{field.name} stays text, because {row} has {cause}."
