"""Reads each sheet of an XLSX workbook as the CSV file that it would be saved as."""

import contextlib
import csv
import io
import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from catalog_app.discovery.csv_files import read_csv
from catalog_app.discovery.findings import Contents, Unreadable
from catalog_app.discovery.schema import MOST_COLUMNS
from catalog_app.discovery.settings import Settings
from catalog_app.discovery.text_files import sample_of_lines
from portal.files import cells
from portal.files.quotations import DOUBLE


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except cells.SheetError as error:
        raise Unreadable(
            f"cannot be read: {error.message.rstrip('.')}", error.remedy or "Split it."
        ) from None


def _rows(lines: Iterator[cells.Line]) -> Iterator[list[str]]:
    for line in lines:
        # A cell with an error has its text, such as #DIV/0!, and so is not lost.
        for place in (each for each in line.unreadable if not line.cells[each]):
            cell = f"{cells.column_letter(place)}{line.number}"
            raise Unreadable(f"{line.unreadable[place]}: see cell {cell}", "")
        yield line.cells


def _without_margin(rows: Iterator[list[str]]) -> Iterator[list[str]]:
    """Leaves out the empty columns to the left of the table."""
    seen, margin = [], MOST_COLUMNS
    for row in rows:
        seen.append(row)
        if not (margin := next((place for place, cell in enumerate(row[:margin]) if cell), margin)):
            break
    return (row[margin:] for row in itertools.chain(seen, rows))


def _as_csv(lines: Iterator[cells.Line]) -> Iterator[str]:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    with _explained():
        for row in _without_margin(_rows(lines)):
            writer.writerow(row)
            yield text.getvalue()
            text.seek(0)
            text.truncate()


def _sheets(path: Path) -> dict[str, Iterator[str]]:
    """Returns the lines of the visible sheets that have something in them."""
    with _explained(), path.open("rb") as file:
        cells.is_workbook(content := file.read(cells.LARGEST_FILE + 1))
        sheets = cells.workbook_sheets(content, most_columns=MOST_COLUMNS, with_empty=False)
    return {title: _as_csv(lines) for title, lines in sheets.items()}


def lines_of_sheet(path: Path, title: str) -> Iterator[str]:
    """The title is empty where the workbook had only one table."""
    sheets = _sheets(path)
    if not (title in sheets if title else len(sheets) == 1):
        raise Unreadable("has other sheets than a moment ago", "Try again.")
    return sheets[title or next(iter(sheets))]


def read_workbook(path: Path, settings: Settings, sample_size: int) -> dict[str, Contents | Unreadable]:
    """Returns what each sheet holds, by its title. That of an only sheet is left empty."""
    sheets, found = _sheets(path), dict[str, Contents | Unreadable]()
    if not sheets:
        raise Unreadable("is empty")
    for title, lines in sheets.items():
        key = title if len(sheets) > 1 else ""
        try:
            sample = sample_of_lines(lines, sample_size)
            contents = read_csv(sample, replace(settings, delimiter=",", quoting=DOUBLE), is_sheet=True)
        except Unreadable as error:
            found[key] = error
        else:
            dialect = replace(contents.dialect, is_plain=False, is_sheet=True)
            found[key] = replace(contents, dialect=dialect, obstacles=("BigQuery does not read XLSX.",))
    return found
