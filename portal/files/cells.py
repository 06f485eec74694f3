"""The cells of a CSV, TSV or XLSX file, whatever its name says and however it was saved."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from portal.errors import PortalError
from portal.files.quotations import StrayQuotation, checked_rows

LARGEST_FILE = 20_000_000
LARGEST_UNPACKED = 200_000_000
MOST_ROWS = 100_000
MOST_COLUMNS = 200
LONGEST_CELL = 120_000
SEPARATORS = ",;\t|"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Excel file (XLS), or one with a password",
    b"%PDF": "a PDF",
    b"\x1f\x8b": "compressed with gzip",
}
_SAVE_AS = "Save it as CSV or XLSX."
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u2060\x1a")) | dict.fromkeys(map(ord, "\xa0\u202f"), " ")
_GUARDED = re.compile(r"'+\s*[=+\-@]")
_A_VALUE = re.compile(rb"<(?:\w+:)?(?:v|is|f)[ >]")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[^\S\n]*\n', re.I)


class SheetError(PortalError):
    pass


@dataclass
class Line:
    number: int
    cells: list[str]
    # By column: why a cell's value cannot be known.
    unreadable: dict[int, str] = field(default_factory=dict)


def column_letter(index: int) -> str:
    return (column_letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def content_of(path: Path, most: int = LARGEST_FILE) -> bytes:
    """Never much more than a file may have."""
    try:
        with path.open("rb") as file:
            return file.read(most + 1)
    except OSError as error:
        raise PortalError(f"{path} cannot be read: {error.strerror}.") from error


def is_workbook(content: bytes, most: int = LARGEST_FILE) -> bool:
    if len(content) > most:
        raise SheetError(f"The file is over {most // 1_000_000} MB.", remedy="Split it.")
    for start, kind in _OTHER_FORMATS.items():
        if content.startswith(start):
            raise SheetError(f"The file is {kind}.", remedy=_SAVE_AS)
    return content.startswith(b"PK\x03\x04")


def tidied(cell: str) -> str:
    cell = (
        cell.strip() if cell.isascii() else unicodedata.normalize("NFC", cell).translate(_INVISIBLE).strip()
    )
    # The apostrophe that an export puts before what a spreadsheet would run as a formula.
    return cell[1:] if _GUARDED.match(cell) else cell.rstrip("\x1a")


def declared_separator(text: str) -> tuple[str, str]:
    """Excel's `sep=;` line, and the text with that line left empty."""
    match = _SEPARATOR_LINE.match(text)
    return (match[1], text[match.end() - 1 :]) if match else ("", text)


def text_lines(text: str, separator: str) -> Iterator[Line]:
    """Numbered as a spreadsheet numbers them, so a cell of several lines counts once."""
    number = 0
    try:
        for number, cells in enumerate(checked_rows(io.StringIO(text), separator), 1):
            yield Line(number, [tidied(cell) for cell in cells])
    except StrayQuotation as stray:
        where = f"Row {stray.row}, column {column_letter(stray.column)}"
        raise SheetError(f"{where}: a quotation mark is opened and never closed.") from None
    except csv.Error:
        raise SheetError(
            f"Row {number + 1}: a cell is over {LONGEST_CELL:,} characters, or a quotation is never closed."
        ) from None


def workbook_sheets(
    content: bytes, *, most_columns: int = MOST_COLUMNS, with_empty: bool = True
) -> dict[str, Iterator[Line]]:
    """Returns the visible sheets, by title."""
    from openpyxl.reader.excel import ExcelReader

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(each.file_size for each in archive.infolist()) > LARGEST_UNPACKED:
                raise SheetError(f"The workbook unpacks to over {LARGEST_UNPACKED // 1_000_000} MB.")
            with warnings.catch_warnings(action="ignore"):
                reader: Any = ExcelReader(io.BytesIO(content), read_only=True, data_only=True)
                reader.read()
                paths = {sheet.name: part.target for sheet, part in reader.parser.find_sheets()}
            shown = [sheet for sheet in reader.wb.worksheets if sheet.sheet_state == "visible"]
            return {
                each.title: _sheet_lines(each, markup, most_columns)
                for each in shown
                if _A_VALUE.search(markup := archive.read(paths[each.title])) or with_empty
            }
    except SheetError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged file causes
        raise SheetError(
            "The file is an archive, but no XLSX workbook that can be read.", remedy=_SAVE_AS
        ) from error


def _sheet_lines(sheet: Any, markup: bytes, most_columns: int) -> Iterator[Line]:
    from openpyxl.cell.read_only import EMPTY_CELL
    from openpyxl.utils import range_boundaries

    # Read-only mode tells neither of merged cells, nor of formulas that were saved without a result.
    merged_to = {}
    for area in re.findall(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', markup):
        left, top, right, bottom = range_boundaries(area.decode())
        if left and left == right:
            merged_to[top, left - 1] = bottom or 0
    uncomputed = set(
        re.findall(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f\b[^<]*</f>(?:<v ?/>|<v></v>)?</c>', markup)
    )
    carried: dict[int, tuple[int, str]] = {}
    merged_width = max((index + 1 for _, index in merged_to), default=0)
    sheet.reset_dimensions()
    try:
        for number, stored in enumerate(sheet.iter_rows(), 1):
            # A row ends at its last value, and a merged cell may lie beyond that.
            row = [*stored, *[EMPTY_CELL] * (merged_width - len(stored))][: most_columns + 1]
            line = Line(number, [_as_typed(cell) for cell in row])
            for index, cell in enumerate(row):
                if cell.data_type == "e":
                    line.unreadable[index] = f"holds the error {cell.value}"
                elif uncomputed and f"{column_letter(index)}{number}".encode() in uncomputed:
                    line.unreadable[index] = (
                        "holds a formula without its result; open the file and save it again"
                    )
                if (number, index) in merged_to:
                    carried[index] = (merged_to[number, index], line.cells[index])
                elif index in carried and number <= carried[index][0]:
                    line.cells[index] = carried[index][1]
            yield line
    except Exception as error:
        raise SheetError(f"The sheet {sheet.title!r} is damaged.", remedy=_SAVE_AS) from error


def _as_typed(cell: Any) -> str:
    if isinstance(value := cell.value, bool):
        return str(value).lower()
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        # A format such as 00000 shows a postcode with its leading zero.
        shown = cell.number_format
        return str(int(value)).zfill(0 if shown.strip("0") else len(shown))
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat()
    return "" if value is None else tidied(str(value).replace("_x000D_", "").replace("\r\n", "\n"))
