"""Reads a table that a person saved: finds its header, and gives each row's cells by column."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from portal.files import cells
from portal.files.cells import MOST_COLUMNS, MOST_ROWS, Line, SheetError, column_letter
from portal.files.text import UTF8, decoded

_ROWS_ABOVE_HEADER = 50
_MOST_EMPTY_ROWS = 1_000_000


@dataclass(frozen=True)
class Layout:
    """The columns that a kind of file has."""

    # Each column's other headers, best first. Case, spaces and punctuation do not count.
    headers: Mapping[str, Sequence[str]]
    required: Sequence[str]
    # Accepts a header as it is written, for columns that cannot be listed.
    is_extra: Callable[[str], bool] = lambda header: False
    most_rows: int = MOST_ROWS
    most_bytes: int = cells.LARGEST_FILE


@dataclass(frozen=True)
class Problem:
    row: int
    column: str
    cause: str

    def __str__(self) -> str:
        return f"Row {self.row}{f', column {self.column}' if self.column else ''}: {self.cause}"


@dataclass(frozen=True)
class Row:
    number: int
    cells: dict[str, str]


@dataclass
class Sheet:
    # By column: its letter and header, for messages.
    columns: dict[str, str] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def problem(self, row: Row, column: str, cause: str) -> Problem:
        return Problem(row.number, self.columns.get(column, ""), cause)


@dataclass
class _Header:
    line: Line
    places: dict[str, list[int]]
    rest: Iterator[Line]
    separator: str = ""


def read_sheet(content: bytes, layout: Layout, encoding: str = UTF8) -> Sheet:
    """Raises PortalError if the file as a whole cannot be read. A row that cannot is among the problems."""
    header = (
        _in_workbook(content, layout)
        if cells.is_workbook(content, layout.most_bytes)
        else _in_text(decoded(content, encoding), layout)
    )
    if header is None:
        wanted = " and ".join(f"“{name}”" for name in layout.required)
        raise SheetError(
            f"None of the first {_ROWS_ABOVE_HEADER} rows is a header with the column {wanted}.",
            remedy=f"The columns are {', '.join(layout.headers)}.",
        )
    return _rows_under(header, layout)


def _plain(header: str) -> str:
    return re.sub(r"[\W_]+", "", re.sub(r"\(.*\)$", "", header.casefold()))


def _places(line: Line, layout: Layout) -> dict[str, list[int]]:
    """Returns where each column is. Of several headers for one column, the best shuts out the others."""
    plain = [_plain(cell) for cell in line.cells]
    places: dict[str, list[int]] = {}
    for index, cell in enumerate(line.cells):
        if layout.is_extra(cell):
            places.setdefault(cell, []).append(index)
            plain[index] = ""
    for name, others in layout.headers.items():
        spellings = (spelling for spelling in map(_plain, [name, *others]) if spelling in plain)
        if best := next(spellings, None):
            places[name] = [index for index, cell in enumerate(plain) if cell == best]
    return places


def _find_header(lines: Iterator[Line], layout: Layout) -> _Header | None:
    """The first row that names the most columns, since a title may be one of the same words."""
    first: list[Line] = []
    failure = None
    try:
        first.extend(itertools.islice(lines, _ROWS_ABOVE_HEADER))
    except SheetError as error:
        failure = error
    found = [
        (line, places) for line in first if (places := _places(line, layout)).keys() >= {*layout.required}
    ]
    if not found:
        return None
    line, places = max(found, key=lambda each: len(each[1]))

    def rest() -> Iterator[Line]:
        yield from first[first.index(line) + 1 :]
        if failure:
            raise failure
        yield from lines

    return _Header(line, places, rest())


def _in_text(content: str, layout: Layout) -> _Header | None:
    declared, text = cells.declared_separator(content)
    if not text.strip():
        raise SheetError("The file is empty.")
    found = []
    for separator in declared or cells.SEPARATORS:
        if header := _find_header(cells.text_lines(text, separator), layout):
            header.separator = separator
            found.append(header)
    return max(found, key=lambda each: (len(each.places), len(each.line.cells)), default=None)


def _in_workbook(content: bytes, layout: Layout) -> _Header | None:
    sheets = cells.workbook_sheets(content)
    found = {title: header for title, lines in sheets.items() if (header := _find_header(lines, layout))}
    if len(found) > 1:
        raise SheetError(
            f"Several sheets have such a table: {', '.join(found)}.", remedy="Save one of them alone."
        )
    return next(iter(found.values()), None)


def _rows_under(header: _Header, layout: Layout) -> Sheet:
    titles = header.line.cells
    width = max(index for index, title in enumerate(titles) if title) + 1
    if width > MOST_COLUMNS:
        raise SheetError(f"The table has over {MOST_COLUMNS} columns.")
    for name, indexes in header.places.items():
        if len(indexes) > 1:
            letters = " and ".join(map(column_letter, indexes))
            raise SheetError(
                f"Row {header.line.number}: columns {letters} are both “{name}”.", remedy="Keep one."
            )
    places = {name: indexes[0] for name, indexes in header.places.items()}
    sheet = Sheet(
        columns={name: f"{column_letter(index)} ({titles[index]})" for name, index in places.items()},
        ignored=[title for index, title in enumerate(titles) if title and index not in places.values()],
    )
    lengths: dict[int, int] = {}
    for line in header.rest:
        if len(sheet.rows) + len(sheet.problems) >= layout.most_rows and any(line.cells):
            raise SheetError(f"The table has over {layout.most_rows:,} rows.", remedy="Split it.")
        if line.number > _MOST_EMPTY_ROWS + layout.most_rows:
            raise SheetError(f"The file has over {_MOST_EMPTY_ROWS:,} empty rows.")
        if line.cells == ["```"]:
            continue
        # A header comes again where two files were joined.
        if (any(line.cells) or line.unreadable) and line.cells[:width] != titles[:width]:
            _add_row(sheet, line, places, width, header.separator)
            # Its last cell is filled, so one before it may have been cut in two.
            is_full = len(line.cells) <= len(titles) or line.cells[width - 1]
            lengths[line.number] = len(line.cells) if is_full else 0
    if header.separator and len(titles) in lengths.values():
        too_long = {row.number for row in sheet.rows if lengths[row.number] > len(titles)}
        sheet.rows = [row for row in sheet.rows if row.number not in too_long]
        sheet.problems += [_slipped(number, len(titles), header.separator) for number in sorted(too_long)]
    return sheet


def _slipped(row: int, index: int, separator: str) -> Problem:
    cause = f"The header has no such column. A value that holds {separator!r} needs quotation marks."
    return Problem(row, column_letter(index), cause)


def _add_row(sheet: Sheet, line: Line, places: dict[str, int], width: int, separator: str) -> None:
    row = Row(line.number, dict.fromkeys(places, ""))
    problems = []
    for name, index in places.items():
        with contextlib.suppress(IndexError):
            row.cells[name] = line.cells[index]
        if index in line.unreadable:
            problems.append(sheet.problem(row, name, f"It {line.unreadable[index]}."))
    beyond = next((index for index in range(width, len(line.cells)) if line.cells[index]), None)
    # In a workbook that is a note in the margin. In text, the cells before it may have slipped.
    if beyond is not None and separator:
        problems.append(_slipped(line.number, beyond, separator))
    sheet.problems += problems
    if not problems and any(row.cells.values()):
        sheet.rows.append(row)
