"""The dialect and the schema of a CSV file, from a sample of it."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from catalog_app.discovery import readings
from catalog_app.discovery.findings import CSV, Contents, Dialect, Unreadable
from catalog_app.discovery.readings import COMMA, GROUPED, NULL_WORDS
from catalog_app.discovery.schema import MOST_COLUMNS, Field
from catalog_app.discovery.settings import Settings
from catalog_app.discovery.text_files import LONGEST_FIRST_ROWS, Sample
from portal.files.cells import SEPARATORS, declared_separator, tidied

Row = list[str]
_ROWS_FOR_THE_SHAPE = 100
_LONGEST_NAME = 300
_DATED = re.compile(r"[^\W\d] (19|20)\d\d$")
_YEAR = re.compile(r"(19|20)\d\d([-/]\d\d){0,2}")


def rows_in(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def _width(row: Row) -> int:
    """Counts the row's cells, without the empty ones at its end."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def read_csv(sample: Sample, settings: Settings) -> Contents:
    declared, text = declared_separator(sample.head)
    delimiter = settings.delimiter or declared or _delimiter_of(text)
    rows = _rows(text, delimiter, sample.is_whole)
    if settings.header_rows is None:
        skipped, has_header = _header_place(rows)
    else:
        skipped, has_header = settings.header_rows, settings.header_rows > 0
    header = rows[skipped - 1] if has_header and skipped <= len(rows) else []
    body = [row for row in rows[skipped:] if row != header and not is_blank(row)]
    width = _table_width(header, body, rows, delimiter)
    if '"' not in sample.tail or not any("\n" in cell for row in body for cell in row):
        lengths = {len(row) for row in body}
        body += [row for row in _rows(sample.tail, delimiter, False) if len(row) in lengths and row != header]
    names = _names(header, width)
    cells = list(itertools.zip_longest(*body, fillvalue=""))[:width] + [()] * width
    columns = [set(map(str.strip, set(each))) - {""} for each in cells[:width]]
    schema, styles, notes = _typed(names, columns, delimiter, settings)
    is_plain = (
        sample.has_one_line_ending
        and skipped <= has_header
        and all(len(row) in (0, width) for row in rows)
        and not (header and rows.count(header) > 1)
        and f"{delimiter} " not in text.partition("\n")[0]
        and f'{delimiter} "' not in text
    )
    dialect = Dialect(sample.encoding, delimiter, skipped, has_header, styles, is_plain)
    obstacles = _obstacles(names, columns, schema, styles) + (
        ("Its rows differ in length.",) if any(len(row) != width for row in body) else ()
    )
    return Contents(CSV, schema, sample.compression, dialect, obstacles, notes)


def _rows(text: str, delimiter: str, is_whole: bool) -> list[Row]:
    # A line after the last shows whether a quotation is still open there.
    rows = list(_lenient(io.StringIO(text.removesuffix("\n") + "\n\x01"), delimiter))
    if rows[-1:] != [["\x01"]] and is_whole:
        raise Unreadable(f"has a quotation mark in row {len(rows) or 1} that is never closed")
    return rows[:-1]


def _lenient(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    limit = csv.field_size_limit(2 * LONGEST_FIRST_ROWS)
    try:
        yield from rows_in(lines, delimiter)
    finally:
        csv.field_size_limit(limit)


def _delimiter_of(text: str) -> str:
    def merit(delimiter: str) -> tuple[float, bool, int]:
        first = list(itertools.islice(_lenient(io.StringIO(text), delimiter), _ROWS_FOR_THE_SHAPE))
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
        if is_only_gap or ((after_gap or is_dated) and _tells_header(below, rest)):
            place, row = below_place, below
    verdict = _tells_header(row, [each for at, each in first if at > place])
    cells = [cell.strip() for cell in row if cell.strip()]
    is_header = (
        verdict
        or all(
            readings.ways_of([cell]) == readings.TEXT and not readings.number_styles([cell]) for cell in cells
        )
        or _has_periods(row, [each for at, each in first if at > place])
    )
    # A header whose last names are missing is no title.
    above = rows[place - 1] if place else []
    if not is_header and len(above) >= usual and _width(above) > 1:
        return place, True
    return place + is_header, is_header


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
        raise Unreadable(
            f"has more cells in row {rows.index(widest) + 1} than its header has names",
            f"Put values that hold {delimiter!r} into quotation marks, or "
            "set the delimiter or the header rows.",
        )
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


def _typed(
    names: list[str], columns: list[set[str]], delimiter: str, settings: Settings
) -> tuple[tuple[Field, ...], tuple[tuple[int, str], ...], tuple[str, ...]]:
    """The schema, the styles of its numbers, and notes on what was assumed."""
    if not settings.infer_types:
        return tuple(Field.read_as(name, readings.TEXT) for name in names), (), ()
    values = [each - NULL_WORDS for each in columns]
    possible = [readings.number_styles(each) for each in values]
    # 1,234 and 1.234 can be read in two ways, so the file's other numbers decide.
    signs = {COMMA in styles for styles in possible if len(styles) == 1}
    fields, chosen, notes = [], [], []
    for place, (name, styles) in enumerate(zip(names, possible, strict=True)):
        if len(styles) > 1 and len(signs) == 1:
            styles = {COMMA} if True in signs else styles - {COMMA}
        elif len(styles) > 1:
            styles = styles & {""} or ({COMMA} if delimiter == ";" else set())
            if delimiter == ";" or not styles:
                taken = (
                    "stay text"
                    if not styles
                    else f"were taken to have a decimal {'comma' if COMMA in styles else 'point'}"
                )
                notes.append(
                    f"The numbers in {name} could have decimals or thousands "
                    f"after their separator, and {taken}."
                )
        if style := "".join(styles):
            chosen.append((place, style))
        fields.append(
            Field.read_as(name, readings.ways_of(values[place], style=style, date_order=settings.date_order))
        )
    return tuple(fields), tuple(chosen), tuple(notes)


def _obstacles(
    names: list[str], columns: list[set[str]], schema: tuple[Field, ...], styles: tuple[tuple[int, str], ...]
) -> tuple[str, ...]:
    told = {COMMA: "decimal commas", GROUPED: "separators between thousands"}
    found = [f"{names[place]} has {told[style]}." for place, style in styles]
    for field, values in zip(schema, columns, strict=True):
        if field.type != "STRING" and not values.isdisjoint(NULL_WORDS):
            found.append(f"{field.name} has a word such as NULL or N/A for a missing value.")
        elif field.type in ("DATE", "TIMESTAMP") and not all(
            each[4:5] == "-" and each[:4].isdigit() for each in values
        ):
            found.append(f"The dates in {field.name} are not written as YYYY-MM-DD.")
    return tuple(found[:3])
