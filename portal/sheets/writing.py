"""CSV that a spreadsheet opens as it is meant: in UTF-8, and with no cell run as a formula."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

_FORMULA = re.compile(r"'*\s*[=+\-@]")
_ROWS_PER_CHUNK = 500


def cell_text(value: Any) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%M:%SZ}"
    if isinstance(value, str):
        # The reader takes one apostrophe off again.
        return f"'{value}" if _FORMULA.match(value) else value
    return "" if value is None else str(value)


def csv_chunks(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    # Without a byte-order mark, Excel reads it as Windows-1252.
    yield "\ufeff"
    remaining = itertools.chain([header], rows)
    while chunk := list(itertools.islice(remaining, _ROWS_PER_CHUNK)):
        text = io.StringIO()
        csv.writer(text).writerows([cell_text(value) for value in row] for row in chunk)
        yield text.getvalue()


def csv_download(name: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        csv_chunks(header, rows),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": str(content_disposition_header(True, name))},
    )
