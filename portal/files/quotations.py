"""Splits CSV text into rows, without letting a stray quotation mark swallow the rows after it."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator

MOST_LINES_LIKE_ROWS = 5
_QUOTED = r' *"(?P<quoted>(?:[^"]|"")*+)"'


class StrayQuotation(Exception):
    def __init__(self, row: int, column: int, *, is_open_at_the_end: bool) -> None:
        self.row, self.column, self.is_open_at_the_end = row, column, is_open_at_the_end


def lenient_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """For trying a separator. It takes any quotation mark as best it can."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def checked_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Raises StrayQuotation. Rows count from 1, and columns from 0."""
    of_the_row: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            of_the_row.append(line)
            yield line

    rest = noted()
    strict = csv.reader(rest, delimiter=separator, skipinitialspace=separator != " ", strict=True)
    for number in itertools.count(1):
        try:
            row = next(strict, None)
        except csv.Error:
            next(lenient_rows(itertools.chain(list(of_the_row), rest), separator))
            row = _cells_of("".join(of_the_row).rstrip("\r\n"), separator, number)
        if row is None:
            return
        if len(of_the_row) > MOST_LINES_LIKE_ROWS and len(row) > 1:
            _check_swallows_nothing(row, of_the_row, separator, number)
        yield row
        of_the_row.clear()


def _check_swallows_nothing(row: list[str], lines: list[str], separator: str, number: int) -> None:
    """Two stray marks make a valid cell. It gives itself away if each of its lines is as wide as a row."""
    if all(line.count(separator) == len(row) - 1 for line in lines):
        column = next((place for place, cell in enumerate(row) if "\n" in cell), 0)
        raise StrayQuotation(number, column, is_open_at_the_end=False)


def _cells_of(text: str, separator: str, row: int) -> list[str]:
    """Spaces may follow a closing mark. A cell such as `"Active" means paid` keeps its marks.

    It does not if a backslash stands before the second, which some writers mean as an escape.
    """
    end = re.escape(separator)
    cell = re.compile(
        rf'(?:{_QUOTED} *|(?P<plain>(?: *"[^"\n\r{end}]*(?<!\\)"|(?! *"))[^\n\r{end}]*))(?P<end>{end}|\Z)'
    )
    cells, place = list[str](), 0
    while found := cell.match(text, place):
        cells.append(
            found["plain"].lstrip(" ") if found["quoted"] is None else found["quoted"].replace('""', '"')
        )
        if not found["end"]:
            return cells
        place = found.end()
    raise StrayQuotation(row, len(cells), is_open_at_the_end=not re.compile(_QUOTED).match(text, place))
