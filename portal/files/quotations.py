"""Splits CSV text into rows, without letting a stray quotation mark swallow the rows after it."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator

# How a quotation mark inside a cell is written. With NONE, no cell is quoted and every mark is text.
DOUBLE, BACKSLASH, NONE = QUOTINGS = ("double", "backslash", "none")
MOST_LINES_OF_PROSE_LIKE_ROWS = 5
_NUMBER = re.compile(r"-?\d")
_QUOTED = r' *"(?P<quoted>(?:[^"]|"")*+)"'


class StrayQuotation(Exception):
    def __init__(self, row: int, column: int, *, is_open_at_the_end: bool) -> None:
        self.row, self.column, self.is_open_at_the_end = row, column, is_open_at_the_end


def lenient_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """For trying a separator. It takes any quotation mark as best it can."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def checked_rows(lines: Iterable[str], separator: str, quoting: str = "") -> Iterator[list[str]]:
    """Raises StrayQuotation. Rows count from 1, and columns from 0.

    Unless a quoting is stated, marks are doubled, and a cell that looks like several rows is refused.
    """
    if quoting == NONE:
        yield from csv.reader(lines, delimiter=separator, quoting=csv.QUOTE_NONE)
        return
    if quoting == BACKSLASH:
        lines = _with_doubled_marks(lines)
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
        if len(of_the_row) > 1 and len(row) > 1 and not quoting:
            _check_swallows_nothing(row, of_the_row, separator, number)
        yield row
        of_the_row.clear()


def _with_doubled_marks(lines: Iterable[str]) -> Iterator[str]:
    """A backslash escapes a mark or another backslash, but only inside a quotation."""
    is_inside = False

    def respelt(found: re.Match[str]) -> str:
        nonlocal is_inside
        if found[0] == '"':
            is_inside = not is_inside
        elif is_inside:
            return found[0][1].replace('"', '""')
        return found[0]

    return (re.sub(r'\\[\\"]|"', respelt, line) for line in lines)


def _check_swallows_nothing(row: list[str], lines: list[str], separator: str, number: int) -> None:
    """Two stray marks make a valid cell. It gives itself away if each of its lines is as wide as a row.

    A few lines of prose can be so by chance. There a space follows the separator, or no numbers line up.
    """
    if any(line.count(separator) != len(row) - 1 for line in lines):
        return
    column = next((place for place, cell in enumerate(row) if "\n" in cell), 0)
    columns = zip(*(line.split(separator) for line in lines), strict=True)
    numeric = [cells for cells in columns if _NUMBER.match(cells[0])]
    lines_up = not numeric or any(all(map(_NUMBER.match, cells)) for cells in numeric)
    if len(lines) > MOST_LINES_OF_PROSE_LIKE_ROWS or (lines_up and f"{separator} " not in row[column]):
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
