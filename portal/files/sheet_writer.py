"""Files that a spreadsheet opens as they are meant: in UTF-8, and with no cell run as a formula."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from django.http import HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_ROWS_PER_CHUNK = 500
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_WIDEST_COLUMN = 60
LONGEST_XLSX_CELL = 32_767
CONTENT_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "tsv": "text/tab-separated-values; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def cell_text(value: Any) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%M:%SZ}"
    if isinstance(value, str):
        # The reader takes one apostrophe off again.
        return f"'{value}" if _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value) else value
    return "" if value is None else str(value)


def csv_chunks(header: Sequence[str], rows: Iterable[Sequence[Any]], separator: str = ",") -> Iterator[str]:
    # Without a byte-order mark, Excel reads it as Windows-1252.
    yield "\ufeff"
    remaining = itertools.chain([header], rows)
    while chunk := list(itertools.islice(remaining, _ROWS_PER_CHUNK)):
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows([cell_text(value) for value in row] for row in chunk)
        yield text.getvalue()


def csv_download(name: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        csv_chunks(header, rows),
        content_type=CONTENT_TYPES["csv"],
        headers={"Content-Disposition": str(content_disposition_header(True, name))},
    )


def sheet_bytes(kind: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> bytes:
    """`kind` is one of CONTENT_TYPES."""
    if kind == "xlsx":
        return _workbook(header, rows)
    return "".join(csv_chunks(header, rows, "\t" if kind == "tsv" else ",")).encode()


def _workbook(header: Sequence[str], rows: Sequence[Sequence[str]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    book, content = Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"
    for number, column in enumerate(zip(header, *rows[:_ROWS_PER_CHUNK], strict=True), 1):
        sheet.column_dimensions[get_column_letter(number)].width = min(
            max(map(len, column)) + 2, _WIDEST_COLUMN
        )

    def cell(text: str) -> Any:
        text = _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", text)
        if not _FORMULA.match(text) and not text.startswith("#"):
            return text or None
        # Its type keeps it from being a formula or an error, and the prefix does so when it is edited.
        typed = WriteOnlyCell(sheet, cell_text(text) if text.startswith("'") else text)
        typed.data_type, typed.quotePrefix = "s", True
        return typed

    for row in (header, *rows):
        sheet.append(list(map(cell, row)))
    book.save(content)
    return content.getvalue()


def sheet_download(name: str, kind: str, content: bytes) -> HttpResponse:
    disposition = str(content_disposition_header(True, f"{name}.{kind}"))
    return HttpResponse(
        content, content_type=CONTENT_TYPES[kind], headers={"Content-Disposition": disposition}
    )
