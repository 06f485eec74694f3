"""Holds the types that a sample gave to every row of a text table, before a scan or a profile reads it.

DuckDB passes over the cells that surely fit. The rest go through the same inference as the sample.
"""

import contextlib
import dataclasses
import itertools
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import duckdb

from catalog_app.discovery import readings, tables
from catalog_app.discovery.csv_rows import TOTAL_LABEL
from catalog_app.discovery.findings import CSV, JSON, Contents, File, Unreadable
from catalog_app.discovery.json_files import read_json, unmended
from catalog_app.discovery.schema import STRUCT, Field, Schema, every_field, widened
from catalog_app.discovery.settings import Settings
from catalog_app.discovery.tables import FILE_COLUMN, Reading, Source, TableFiles, literal
from catalog_app.discovery.text_files import Sample
from portal.errors import PortalError
from portal.files.quotations import MOST_LINES_LIKE_ROWS

_ROWS_AT_ONCE = 50_000
_MOST_NOTES = 20
_WHOLE = r"-?(0|[1-9]\d{0,13})"
# Every day that all years have. The 29th of February gets a closer look.
_ISO_DAY = r"[1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
_OTHER_DAY = r"\d\d?[-/.]\d\d?[-/.]\d{4}"
_DAY = f"({_ISO_DAY}|{_OTHER_DAY})"
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?"
# By a column's type, the spellings that need no closer look.
_USUAL = {
    "INT64": _WHOLE,
    "FLOAT64": rf"{_WHOLE}(\.\d+)?",
    "NUMERIC": rf"{_WHOLE}(\.\d{{1,9}})?",
    "BOOL": "(?i)true|false",
    "TIME": _CLOCK,
    "DATE": _DAY,
    "TIMESTAMP": rf"{_DAY}([ T]{_CLOCK}(Z|[+-]\d\d(:?\d\d)?)?)?",
}
_LONG_NUMBERS = r"""regexp_extract_all(json, '[:,\[]\s*"?(-?\d[\d.]{15,})', 1)"""
_IS_RESPELT = (
    "n NOT IN (coalesce(TRY_CAST(n AS BIGINT)::VARCHAR, ''), coalesce(TRY_CAST(n AS DOUBLE)::VARCHAR, ''))"
)
_DIGITS_OF = r"""
    SELECT bool_or(length(trim(translate(text, '-.', ''), '0')) > 15),
        bool_and(regexp_full_match(text, '-?\d{{0,29}}(\.\d{{0,9}}0*)?'))
    FROM ({})
"""


class _NeedsCopy(Exception):
    """The file has rows that DuckDB cannot read as they are."""


@contextlib.contextmanager
def checked_reading(files: TableFiles, connection: duckdb.DuckDBPyConnection) -> Iterator[Reading]:
    """Types widen as the rows need, unless a person has set them. The notes say why, and what is left out."""
    with tempfile.TemporaryDirectory(prefix="portal-table-") as scratch:
        check, sources = _Check(connection, files), []
        for contents, own in tables.files_by_kind(files.table):
            source = tables.source_of(files.root, contents, own, scratch)
            try:
                source = check.passed(source)
            except _NeedsCopy:
                dialect = dataclasses.replace(contents.dialect, is_plain=False, may_have_total=True)
                mended = dataclasses.replace(contents, dialect=dialect)
                source = check.passed(tables.source_of(files.root, mended, own, scratch))
            sources.append(source)
        # A wider type must hold the rows that fitted the narrower one, and NUMERIC does not hold every float.
        for source in sources if any(each.type == "NUMERIC" for each in check.schema) else ():
            check.keep_digits(source)
        check.keep_wide_decimals(sources)
        checked = files._replace(table=dataclasses.replace(files.table, schema=check.schema))
        notes = [*_left_out(sources), *list(check.notes.values())[:_MOST_NOTES]]
        yield tables.reading_of(checked, sources, notes)


def _left_out(sources: list[Source]) -> Iterator[str]:
    counts, files = Counter[str](), dict[str, list[str]]()
    for file, own in (each for source in sources for each in source.left_out.items()):
        counts += own
        for kind in +own:
            files.setdefault(kind, []).append(file.label)
    for kind, count in counts.items():
        rows = f"1 row {kind} is" if count == 1 else f"{count:,} rows {kind} are"
        others = f" and {len(files[kind]) - 1:,} more" if len(files[kind]) > 1 else ""
        yield f"{rows} left out, in {files[kind][0]}{others}."


class _Check:
    def __init__(self, connection: duckdb.DuckDBPyConnection, files: TableFiles) -> None:
        self._connection, self._root, self._may_widen = connection, files.root, files.schema is None
        self._partitions = {each.name.casefold() for each in files.table.partitions}
        self.schema = files.table.schema
        # By the column's name.
        self.notes: dict[str, str] = {}

    def passed(self, source: Source) -> Source:
        """Returns the source with the columns that its files turn out to have."""
        try:
            if source.contents.format == CSV:
                self._check_csv(source)
            return self._check_json(source) if source.contents.format == JSON else source
        except duckdb.IOException:
            # The copy says which file is cut short.
            if source.contents.compression and source.contents.dialect.is_plain:
                raise _NeedsCopy from None
            raise
        except duckdb.InvalidInputException:
            if source.contents.dialect.is_plain:
                raise _NeedsCopy from None
            if source.contents.format == JSON:
                self._blame_a_line(source)
            raise

    def keep_digits(self, source: Source) -> None:
        """Turns a NUMERIC column of text into STRING if it has a number with too many decimal places."""
        contents, paths = source.contents, list(source.paths.values())
        for place, field in self._fields_to_widen(contents).items():
            if not (field.readings and field.sql_type == "NUMERIC"):
                continue
            if contents.format == CSV:
                cell, reader = f"c{place}", tables.reader_of((), contents, paths)
            else:
                cell, reader = (
                    f"json_extract_string(json, {_pointer(contents.schema[place])})",
                    tables.objects_in(contents, paths),
                )
            too_fine = rf"regexp_matches({cell}, '[.,]\d{{10,}}\s*$|[eE]-')"
            if self._connection.execute(f"SELECT 1 FROM {reader} WHERE {too_fine} LIMIT 1").fetchall():
                self._widen((Field.read_as(field.name, readings.TEXT),), "numbers that no type holds exactly")

    def keep_wide_decimals(self, sources: list[Source]) -> None:
        """A BIGNUMERIC is read as a float. One that would then lose digits becomes NUMERIC, if it fits."""
        for field in (each for each in self.schema if each.sql_type == "BIGNUMERIC" and self._may_widen):
            texts = " UNION ALL ".join(
                f"SELECT {tables.quoted_name(own.name)}::VARCHAR AS text "
                f"FROM {tables.reader_of((), source.contents, list(source.paths.values()))}"
                for source in sources
                for own in source.contents.schema
                if own.name.casefold() == field.name.casefold()
            )
            [(is_long, fits)] = self._connection.execute(_DIGITS_OF.format(texts)).fetchall()
            if is_long and fits:
                narrowed = dataclasses.replace(field, type="NUMERIC")
                self.schema = tuple(narrowed if each is field else each for each in self.schema)
            elif is_long:
                self.notes[field.name] = f"{field.name} has more digits than the 15 that are compared."

    def _widen(self, found: Schema, cause: str) -> None:
        before = {each.name: each.sql_type for each in self.schema}
        self.schema = widened(
            self.schema, tuple(each for each in found if each.name.casefold() not in self._partitions)
        )
        for field in (each for each in self.schema if before.get(each.name) != each.sql_type):
            self.notes[field.name] = f"{field.name} is read as {field.sql_type[:200]}, because of {cause}."

    def _fields_to_widen(self, contents: Contents) -> dict[int, Field]:
        """Returns the table's columns by their places in these files, or none if a person set the types."""
        by_name = {each.name.casefold(): each for each in self.schema} if self._may_widen else {}
        names = enumerate(each.name.casefold() for each in contents.schema)
        return {place: by_name[name] for place, name in names if name in by_name}

    def _check_csv(self, source: Source) -> None:
        contents, styles = source.contents, dict(source.contents.dialect.number_styles)
        typed = {
            place: each for place, each in self._fields_to_widen(contents).items() if each.type != "STRING"
        }
        columns = [(f"c{place}", field, styles.get(place, "")) for place, field in typed.items()]
        no_data, swallows = _may_be_no_data(contents), _may_swallow_rows(contents)
        cells = [*itertools.starmap(_unless_usual, columns), f"{no_data} OR {swallows}"]
        suspects = [swallows, *(f"NOT ({_surely_fits(*each)})" for each in columns)]
        # A label or a name in a typed first column is unusual anyway, which spares the test of every row.
        suspects.append(f"(c0 IS NULL AND {no_data})" if 0 in typed else no_data)
        reader = tables.reader_of((), contents, list(source.paths.values()))
        found = self._connection.execute(
            f"SELECT {', '.join(cells)}, {FILE_COLUMN} FROM {reader} WHERE {' OR '.join(suspects)}"
        )
        misfits = []
        while rows := found.fetchmany(_ROWS_AT_ONCE):
            if any(row[-2] for row in rows):
                raise _NeedsCopy
            for number, (place, field) in enumerate(typed.items()):
                paths = {
                    row[number]: row[-1]
                    for row in rows
                    if row[number] and row[number] not in readings.NULL_WORDS
                }
                ways = readings.ways_of(paths, style=styles.get(place, ""))
                [typed[place]] = widened((field,), (Field.read_as(field.name, ways),))
                if typed[place].type != field.type:
                    cell = _first_misfit(field, list(paths), styles.get(place, ""))
                    misfits.append((typed[place], place, cell, paths[cell]))
        for field, place, cell, path in misfits:
            self._widen((field,), self._row_with(source, place, cell, path))
        # The type may be the same, and its dates now have an order.
        self._widen(tuple(typed.values()), "its later rows")

    def _row_with(self, source: Source, place: int, cell: str, path: str) -> str:
        reader = tables.reader_of((), source.contents, [Path(path)])
        [(number,)] = self._connection.execute(
            f"SELECT min(ordinality) FROM {reader} WITH ORDINALITY WHERE trim(c{place}) = {literal(cell)}"
        ).fetchall()
        return f"data row {number:,} of {_files_by_path(source)[path].label}"

    def _check_json(self, source: Source) -> Source:
        """One line stands for all that have the same keys and types."""
        # An object that is a map has other keys in every line, so there only the outer ones can be compared.
        has_maps = any(each.type == "JSON" for _, each in every_field(self.schema))
        traits = ["json_keys(json)", "json_type(json, '$.*')"] if has_maps else ["json_structure(json)"]
        for field in self.schema:
            member = _pointer(field)
            if has_maps and (field.type == STRUCT or field.sql_type.startswith("ARRAY")):
                traits.append(f"json_structure(json_extract(json, {member}))")
            elif field.sql_type in ("DATE", "TIMESTAMP"):
                unusual = _unless_usual("cell", field, "")
                traits.append(
                    f"hash(invoke(lambda cell: {unusual}, json_extract_string(json, {member}))) % 1000"
                )
        respelt = f"hash(list_filter({_LONG_NUMBERS}, lambda n: {_IS_RESPELT})) % 1000"
        traits.append(rf"CASE WHEN regexp_matches(json, '[\d.]{{16}}') THEN {respelt} END")
        reader = tables.objects_in(source.contents, list(source.paths.values()))
        lines = self._connection.execute(
            f"SELECT filename, string_agg(line, chr(10)) FROM (SELECT filename, any_value(json) AS line "
            f"FROM {reader} GROUP BY filename, hash({', '.join(traits)})) GROUP BY ALL ORDER BY ALL"
        ).fetchall()
        schema, files = source.contents.schema, _files_by_path(source)
        for path, text in lines:
            file, head = files[path], text if source.contents.dialect.is_plain else unmended(text)
            sample = Sample(
                head, "", is_whole=True, encoding="utf-8", compression="", has_one_line_ending=True
            )
            try:
                found = read_json(sample, Settings(), must_be_lines=True, has_mark=False)
            except Unreadable as error:
                self._blame_a_line(source)
                raise PortalError(f"{file.path} {error}.", remedy=error.remedy) from None
            assert found is not None
            if source.contents.dialect.is_plain and not found.dialect.is_plain:
                raise _NeedsCopy
            schema = widened(schema, found.schema)
            if self._may_widen:
                self._widen(found.schema, f"a later line of {file.path}")
        return source._replace(contents=dataclasses.replace(source.contents, schema=schema))

    def _blame_a_line(self, source: Source) -> None:
        contents = source.contents
        for file in source.paths:
            with tables.lines_of(self._root / file.path, file.sheet, contents) as lines:
                for number, line in enumerate(lines, 1):
                    with contextlib.suppress(ValueError):
                        if not line.strip() or isinstance(json.loads(line), dict):
                            continue
                    raise PortalError(f"{file.path} has no JSON object in line {number:,}.")


def _pointer(field: Field) -> str:
    return literal("/" + field.name.replace("~", "~0").replace("/", "~1"))


def _files_by_path(source: Source) -> dict[str, File]:
    return {str(path): file for file, path in source.paths.items()}


def _surely_fits(cell: str, field: Field, style: str) -> str:
    """Returns a condition that holds where the cell is spelt as the field's type usually is."""
    spelling = _USUAL[field.type].replace(r"\.", ",") if style == readings.COMMA else _USUAL[field.type]
    further = ""
    if field.type == "FLOAT64":
        further = f" AND (strlen({cell}) < 16 OR TRY_CAST({cell} AS DOUBLE)::VARCHAR = {cell})"
    elif field.type in ("DATE", "TIMESTAMP") and field.readings[0].startswith("date"):
        spelling = spelling.replace(_DAY, _ISO_DAY)
    elif field.type in ("DATE", "TIMESTAMP"):
        further = f" AND TRY({tables.from_text(cell, field, field.readings, '')}) IS NOT NULL"
    return f"regexp_full_match({cell}, {literal(spelling)}){further}"


def _unless_usual(cell: str, field: Field, style: str) -> str:
    return f"CASE WHEN {_surely_fits(cell, field, style)} THEN NULL ELSE trim({cell}) END"


def _may_be_no_data(contents: Contents) -> str:
    """Returns a condition that holds for a total, an empty row or a repeated header that is still there."""
    dialect, width, tests = contents.dialect, len(contents.schema), ["false"]
    if not dialect.may_have_total:
        first = f"coalesce({', '.join(f'c{place}' for place in range(min(3, width)))})"
        label = rf"\pZ*({TOTAL_LABEL})\pZ*"
        tests.append(f"regexp_full_match({first}, {literal(label)})")
    if dialect.is_plain:
        tests.append(f"(c0 IS NULL AND coalesce({', '.join(f'c{place}' for place in range(width))}) IS NULL)")
    if dialect.is_plain and dialect.has_header:
        name = rf"(?i)\pZ*{re.escape(contents.schema[-1].name)}\pZ*"
        tests.append(f"regexp_full_match(c{width - 1}, {literal(name)})")
    return f"({' OR '.join(tests)})"


def _may_swallow_rows(contents: Contents) -> str:
    """Returns a condition that holds for a cell which two stray quotation marks may have made of rows."""
    width, dialect = len(contents.schema), contents.dialect
    cells = [f"c{place}" for place in range(width)] if dialect.is_plain and width > 1 else []
    line = rf"([^\n]*?{re.escape(dialect.delimiter)}){{{min(width - 1, 10)}}}[^\n]*\n"
    rows = literal(rf"\n({line}){{{MOST_LINES_LIKE_ROWS - 1}}}")
    tests = (f"CASE WHEN contains({each}, chr(10)) THEN regexp_matches({each}, {rows}) END" for each in cells)
    return f"({' OR '.join(['false', *tests])})"


def _first_misfit(field: Field, cells: list[str], style: str) -> str:
    alone = ((each, Field.read_as(field.name, readings.ways_of([each], style=style))) for each in cells)
    return next((each for each, own in alone if widened((field,), (own,))[0].type != field.type), cells[0])
