"""Tells a CSV file's data from its other rows: a title, a repeated header, units and a total."""

import contextlib
import csv
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from catalog_app.discovery import readings
from catalog_app.discovery.findings import Dialect, Unreadable
from portal.files.quotations import StrayQuotation, checked_rows

Row = list[str]
# The kinds of rows that are no data.
TITLE, REPEATED_HEADER, UNITS, TOTAL = "of a title", "with the header again", "of units", "with a total"
WITHOUT_VALUES = "without any value"
TOTAL_LABEL = "(?i)((grand )?totals?|totaal|totale|sum|summe|gesamt|gesamtsumme|合计|итого) ?:?"
_UNIT = re.compile(
    r"[(\[][^\d()\[\]]{1,20}\d?[)\]]|[%€$£¥]|°[CF]|[mk]?[gm]|cm|ms|s|min|h|kWh|pcs|EUR|USD|GBP"
)
# A total may be rounded to cents.
_ROUNDING = 0.011


def rows_in(lines: Iterable[str], delimiter: str, quoting: str, *, is_whole: bool = True) -> Iterator[Row]:
    """A sample may end inside a quotation, and that row is then left out."""
    try:
        yield from checked_rows(lines, delimiter, quoting)
    except StrayQuotation as stray:
        if is_whole or not stray.is_open_at_the_end:
            raise Unreadable(
                f"has a quotation mark in row {stray.row}, column {stray.column + 1}, that is never closed",
                "Put the cell into quotation marks, and double those inside it. "
                "Or set the quoting: none if all marks are text, and double if the cell has several lines.",
            ) from None
    except csv.Error:
        raise Unreadable("has a cell that is too long, or a quotation mark that is never closed") from None


def is_blank(row: Row) -> bool:
    """The end of a Markdown block counts as nothing too."""
    return "".join(row).strip() in ("", "```")


def filled_cells(row: Row) -> list[str]:
    return list(filter(None, map(str.strip, row)))


def looks_like_units(row: Row) -> bool:
    """A dash may stand for no unit."""
    units = [each for each in filled_cells(row) if each != "-"]
    return bool(units) and all(map(_UNIT.fullmatch, units))


def is_labelled_as_total(row: Row) -> bool:
    return any(re.fullmatch(TOTAL_LABEL, each) for each in filled_cells(row)[:1])


class Sums:
    """The sums of the columns so far. A label alone makes no total: there is a company called Total."""

    def __init__(self, number_styles: Iterable[tuple[int, str]], rows: Iterable[Row] = ()) -> None:
        self._styles, self._sums = dict(number_styles), defaultdict[int, float](float)
        for row in rows:
            self.add(row)

    def _numbers_in(self, row: Row) -> Iterator[tuple[int, float]]:
        for place, cell in enumerate(row):
            with contextlib.suppress(ValueError):
                if math.isfinite(
                    number := float(readings.as_plain_number(cell, self._styles.get(place, "")))
                ):
                    yield place, number

    def add(self, row: Row) -> None:
        for place, number in self._numbers_in(row):
            self._sums[place] += number

    def are_in(self, row: Row) -> bool:
        return is_labelled_as_total(row) and any(
            number and math.isclose(number, self._sums[place], abs_tol=_ROUNDING)
            for place, number in self._numbers_in(row)
        )


def data_rows(lines: Iterable[str], dialect: Dialect, width: int, left_out: Counter[str]) -> Iterator[Row]:
    """Counts in `left_out` each row that is no data, apart from empty lines."""
    rows = _under_the_header(lines, dialect, width, left_out)
    left_out[UNITS] += len(list(itertools.islice(rows, int(dialect.has_units))))
    if not dialect.may_have_total:
        yield from rows
        return
    sums, last = Sums(dialect.number_styles), next(rows, None)
    for row in rows:
        sums.add(last or [])
        yield last or []
        last = row
    if last and sums.are_in(last):
        left_out[TOTAL] += 1
    elif last:
        yield last


def _under_the_header(
    lines: Iterable[str], dialect: Dialect, width: int, left_out: Counter[str]
) -> Iterator[Row]:
    rows = rows_in((line.rstrip("\x1a") for line in lines), dialect.delimiter, dialect.quoting)
    title = list(itertools.islice(rows, dialect.skipped_rows))
    header = title.pop() if dialect.has_header and title else None
    left_out[TITLE] += sum(not (is_blank(row) or row[0].lower().startswith("sep=")) for row in title)
    for number, row in enumerate(rows, dialect.skipped_rows + 1):
        if not is_blank(row[width:]):
            raise too_wide(number, dialect.delimiter)
        # Files that were joined end to end each bring their byte-order mark.
        if header and row and [row[0].removeprefix("\ufeff"), *row[1:]] == header:
            left_out[REPEATED_HEADER] += 1
        # In a table of one column, "" is how a missing value is written.
        elif not is_blank(row) or (width == 1 and row == [""] and not dialect.is_sheet):
            yield [*row, *[""] * width][:width]
        elif len(row) > 1 and not dialect.is_sheet:
            left_out[WITHOUT_VALUES] += 1


def too_wide(number: int, delimiter: str) -> Unreadable:
    return Unreadable(
        f"has more cells in row {number} than its header has names",
        f"Give each column a name, or set the header rows. In a text file, put values that hold "
        f"{delimiter!r} into quotation marks, or set the delimiter.",
    )
