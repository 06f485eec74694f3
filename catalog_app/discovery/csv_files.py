"""The dialect and the schema of a CSV file, from a sample of it."""

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from catalog_app.discovery import readings
from catalog_app.discovery.csv_notes import note_on
from catalog_app.discovery.csv_rows import (
    Row,
    Sums,
    filled_cells,
    is_blank,
    is_labelled_as_total,
    looks_like_units,
    rows_in,
    too_wide,
)
from catalog_app.discovery.csv_types import obstacles_in, typed
from catalog_app.discovery.findings import CSV, Contents, Dialect, Unreadable
from catalog_app.discovery.readings import NULL_WORDS
from catalog_app.discovery.schema import MOST_COLUMNS
from catalog_app.discovery.settings import Settings
from catalog_app.discovery.text_files import LONGEST_FIRST_ROWS, Sample
from portal.files.cells import SEPARATORS, declared_separator, tidied
from portal.files.quotations import BACKSLASH, DOUBLE, lenient_rows

_ROWS_FOR_THE_SHAPE = 100
_LONGEST_NAME = 300
_DATED = re.compile(r"[^\W\d] (19|20)\d\d$")
_ADDRESS = re.compile(r"[^@\s]+@[\w-]+(\.[\w-]+)+")
_YEAR = re.compile(r"(19|20)\d\d([-/]\d\d){0,2}")


def _width(row: Row) -> int:
    """Counts the row's cells, without the empty ones at its end."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def read_csv(sample: Sample, settings: Settings, *, is_sheet: bool = False) -> Contents:
    try:
        return _read(sample, settings, is_sheet=is_sheet)
    except Unreadable:
        if not settings.quoting and '\\"' in sample.head:
            with contextlib.suppress(Unreadable):
                return _read(sample, replace(settings, quoting=BACKSLASH), is_sheet=is_sheet)
        raise


def _read(sample: Sample, settings: Settings, *, is_sheet: bool) -> Contents:
    # Files that were joined end to end each bring their byte-order mark.
    declared, text = declared_separator(sample.head.replace("\n\ufeff", "\n"))
    delimiter = settings.delimiter or declared or _delimiter_of(text)
    rows = _rows(text, delimiter, settings.quoting, sample.is_whole)
    if settings.header_rows is None:
        skipped, has_header = _header_place(rows)
        _check_title(rows, skipped - has_header, has_header=has_header)
    else:
        skipped, has_header = settings.header_rows, settings.header_rows > 0
    header = rows[skipped - 1] if has_header and skipped <= len(rows) else []
    body = [row for row in rows[skipped:] if row != header and not is_blank(row)]
    width = _table_width(header, body, rows, delimiter)
    is_guessable = settings.quoting in ("", DOUBLE) and '\\"' not in sample.tail
    if '"' not in sample.tail or (is_guessable and not any("\n" in cell for row in body for cell in row)):
        lengths = {len(row) for row in body}
        body += [
            row for row in _guessed_rows(sample.tail, delimiter) if len(row) in lengths and row != header
        ]
    names = _names(header, width)
    has_units = bool(header and body) and looks_like_units(body[0]) and _tells_header(body[0], body[1:])
    may_have_total = len(body) > 1 and is_labelled_as_total(body[-1])
    last = body[-1:]
    body = body[1 if has_units else 0 : -1 if may_have_total else None]
    columns = _columns_of(body, width)
    schema, styles, places, notes = typed(names, columns, delimiter, settings, is_sheet=is_sheet)
    if may_have_total and sample.is_whole and not Sums(styles, body).are_in(last[0]):
        may_have_total, columns = False, _columns_of(body + last, width)
        schema, styles, places, notes = typed(names, columns, delimiter, settings, is_sheet=is_sheet)
    for place, field in enumerate(schema if settings.infer_types else ()):
        notes += tuple(filter(None, [note_on(field, columns[place] - NULL_WORDS, rows, place)]))
    is_plain = (
        sample.has_one_line_ending
        and settings.quoting in ("", DOUBLE)
        and not (has_units or may_have_total)
        and skipped <= has_header
        and all(len(row) in (0, width) for row in rows)
        and not (header and rows.count(header) > 1)
        and f"{delimiter} " not in text.partition("\n")[0]
        and f'{delimiter} "' not in text
    )
    dialect = Dialect(
        sample.encoding,
        delimiter,
        skipped,
        has_header,
        styles,
        is_plain,
        has_units,
        may_have_total,
        quoting=settings.quoting,
        decimal_places=places,
    )
    obstacles = obstacles_in(names, columns, schema, styles) + (
        ("Its rows differ in length.",) if any(len(row) != width for row in body) else ()
    )
    if has_units or may_have_total:
        obstacles += ("It has a row of units or a total.",)
    if settings.quoting == BACKSLASH:
        obstacles += ("A backslash escapes its quotation marks, and BigQuery needs them doubled.",)
    return Contents(CSV, schema, sample.compression, dialect, obstacles, notes)


def _columns_of(body: list[Row], width: int) -> list[set[str]]:
    cells = list(itertools.zip_longest(*body, fillvalue=""))[:width] + [()] * width
    return [set(map(str.strip, set(each))) - {""} for each in cells[:width]]


def _rows(text: str, delimiter: str, quoting: str, is_whole: bool) -> list[Row]:
    with _long_cells():
        return list(rows_in(io.StringIO(text), delimiter, quoting, is_whole=is_whole))


def _guessed_rows(text: str, delimiter: str, most: int | None = None) -> list[Row]:
    """For a text that may have another delimiter, or start inside a quotation."""
    with _long_cells():
        return list(itertools.islice(lenient_rows(io.StringIO(text), delimiter), most))


@contextlib.contextmanager
def _long_cells() -> Iterator[None]:
    limit = csv.field_size_limit(2 * LONGEST_FIRST_ROWS)
    try:
        yield
    finally:
        csv.field_size_limit(limit)


def _delimiter_of(text: str) -> str:
    def merit(delimiter: str) -> tuple[float, bool, int]:
        first = _guessed_rows(text, delimiter, _ROWS_FOR_THE_SHAPE)
        rows = [row for row in first if not is_blank(row)]
        lengths = Counter(len(row) for row in rows if len(row) > 1)
        length, count = max(lengths.items(), key=lambda each: each[::-1], default=(1, 0))
        is_one_column = (count * 2 <= len(rows) and len(rows[0]) == 1 and count < 2) or (
            # A header, and decimal commas under it.
            delimiter == ","
            and len(rows[0]) == 1
            and all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row)) for row in rows[1:])
        )
        # Commas turn up in text and numbers, so another character that does as well is the delimiter.
        return 0 if is_one_column else count / len(rows), delimiter != ",", length

    if not text.strip(SEPARATORS + '\n "'):
        raise Unreadable("is empty")
    merits = {delimiter: merit(delimiter) for delimiter in SEPARATORS if delimiter in text}
    best = max(merits, key=merits.__getitem__, default=",")
    if best in merits and merits[best][0]:
        return best
    return next((each for each in SEPARATORS if each not in merits), ",")


def _header_place(rows: list[Row]) -> tuple[int, bool]:
    """Returns how many rows lie above the data, and whether the last of them is a header."""
    first = [(place, row) for place, row in enumerate(rows[:_ROWS_FOR_THE_SHAPE]) if not is_blank(row)]
    if not first:
        raise Unreadable("is empty")
    usual = max(Counter(_width(row) for _, row in first).items(), key=lambda each: each[::-1])[0]
    # A title leaves most of its row empty.
    full = [
        (place, row) for place, row in first if _width(row) >= usual and sum(map(bool, row)) * 2 >= usual
    ] or first
    place, row = full[0]
    # A title that is as wide as the table has an empty row under it, and then names.
    for (_, above), (below_place, below) in itertools.pairwise(full[:4]):
        after_gap = is_blank(rows[below_place - 1]) and above == row
        is_dated = above == row and _DATED.search(" ".join(above)) and not _DATED.search(" ".join(below))
        rest = [each for at, each in first if at > below_place]
        is_only_gap = after_gap and usual == 1 and first[-1][0] - below_place == len(rest) > 0
        # A lower-case word is rather the name of the column, and so is one above what is no name.
        is_only_gap &= not (_are_names(above) and (above[0].islower() or not _are_names(below)))
        looks_like_header = _tells_header(below, rest) or (is_dated and _are_names(below))
        if is_only_gap or ((after_gap or is_dated) and looks_like_header):
            place, row = below_place, below
    verdict = _tells_header(row, [each for at, each in first if at > place])
    is_header = verdict or _is_all_text(row) or _has_periods(row, [each for at, each in first if at > place])
    above = rows[place - 1] if place else []
    if not verdict and len(above) == usual == _width(above) + 1 > 2 and _are_names(above):
        return place, True
    if not is_header and len(above) >= usual and _width(above) > 1:
        # It is a header whose last names are missing, or else data whose last values are.
        if _is_all_text(above) or _tells_header(above, rows[place:]):
            return place, True
        if all(len(each) >= usual and not _is_all_text(each) for at, each in first if at < place):
            return first[0][0], False
    return place + is_header, is_header


def _are_names(row: Row) -> bool:
    return all(map(str.isidentifier, filled_cells(row)))


def _is_all_text(row: Row) -> bool:
    """An email address is a value, and never a column's name."""
    return all(
        readings.ways_of([cell]) == readings.TEXT
        and not (readings.number_styles([cell]) or _ADDRESS.fullmatch(cell))
        for cell in filled_cells(row)
    )


def _check_title(rows: list[Row], length: int, *, has_header: bool) -> None:
    """Rows above the header are left out only if they cannot be a narrower part of the table."""
    title = list(filter(None, map(filled_cells, rows[:length])))
    if not title:
        return
    first, body = rows[length], [row for row in rows[length + 1 :] if not is_blank(row)]
    has_gap, several = is_blank(rows[length - 1]), [row for row in title if len(row) > 1]
    is_surely_header = has_header and _tells_header(first, body)
    if not several:
        # One word may be the header of a single column whose values hold the delimiter.
        is_title = has_gap or is_surely_header or (len(title) == 1 and not title[0][0].isidentifier())
    elif not has_header or len({*several[0]} & {*filled_cells(first)}) > 1:
        is_title = False
    elif len(several) == 1:
        is_title = has_gap or is_surely_header or bool(_DATED.search(" ".join(several[0])))
    else:
        # Such as "Report, Sales" and "Made on, 2026-03-01".
        labels = {row[0] for row in several}
        is_title = has_gap and all(len(row) == 2 for row in several) and not re.search(r"\d", "".join(labels))
    if not is_title:
        raise Unreadable(
            f"has more cells in row {length + 1} than in the rows above it",
            "Give all rows the same columns, and put values that hold the delimiter into quotation marks. "
            f"If the rows above are a title, set the header rows to {length + 1}.",
        )


def _tells_header(row: Row, body: list[Row]) -> bool:
    """A cell of the row is text above a column that is not."""

    def is_text(values: set[str]) -> bool:
        return readings.ways_of(values) == readings.TEXT and not readings.number_styles(values)

    for place, cell in enumerate(row):
        values = (
            {each[place].strip() for each in body if place < len(each) and each != row} - NULL_WORDS - {""}
        )
        if (
            values
            and cell.strip()
            and cell.strip() not in NULL_WORDS
            and is_text({cell.strip()})
            and not is_text(values)
        ):
            return True
    return False


def _has_periods(row: Row, body: list[Row]) -> bool:
    """Tells a header such as country,2024,2025, whose years or months stand above other values."""
    periods = [place for place, cell in enumerate(row) if _YEAR.fullmatch(cell.strip())]
    names = {cell.strip() for place, cell in enumerate(row) if place not in periods} - {""}
    below = [each[place].strip() for each in body for place in periods if place < len(each)]
    return (
        all(readings.ways_of([name]) == readings.TEXT for name in names)
        and sum(bool(_YEAR.fullmatch(each)) for each in below) * 4 < len(below)
        and (bool(names) or len(periods) > 1)
    )


def _table_width(header: Row, body: list[Row], rows: list[Row], delimiter: str) -> int:
    widest = max(body, key=_width, default=[])
    width = max(_width(header), min(_width(widest), len(header))) if header else _width(widest)
    if _width(widest) > width:
        raise too_wide(rows.index(widest) + 1, delimiter)
    if not 0 < width <= MOST_COLUMNS:
        raise Unreadable(
            f"has over {MOST_COLUMNS:,} columns" if width else "has no row under its header rows"
        )
    return width


def _names(header: Row, width: int) -> list[str]:
    names, taken = [], set[str]()
    for number, cell in enumerate([*header, *[""] * width][:width], 1):
        name = stem = (
            "".join(filter(str.isprintable, " ".join(tidied(cell).split())))[:_LONGEST_NAME]
            or f"column_{number}"
        )
        for count in itertools.count(2):
            if name.casefold() not in taken:
                break
            name = f"{stem}_{count}"
        names.append(name)
        taken.add(name.casefold())
    return names
