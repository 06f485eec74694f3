"""Holds the types that a sample gave to every row of a text table, before a scan or a profile reads it.

DuckDB passes over the cells that surely fit. The rest go through the same inference as the sample.
"""

import contextlib
import dataclasses
import itertools
import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import duckdb

from catalog_app.discovery import readings, spellings, suspects, tables
from catalog_app.discovery.csv_types import TWO_SPELLINGS, may_be_versions
from catalog_app.discovery.findings import CSV, JSON, Contents, File, Unreadable
from catalog_app.discovery.json_files import read_json, unmended
from catalog_app.discovery.schema import Field, Schema, every_field, widened
from catalog_app.discovery.settings import Settings
from catalog_app.discovery.tables import FILE_COLUMN, Reading, Source, TableFiles, literal
from catalog_app.discovery.text_files import Sample
from portal.errors import PortalError
from portal.files.cells import SEPARATORS

_ROWS_AT_ONCE = 50_000
_MOST_NOTES = 20
# Up to this many columns, one regular expression for a whole line is quicker than a test of each cell.
_MOST_COLUMNS_BY_LINE = {CSV: 500, JSON: 250}
_DIGITS_OF = r"""
    SELECT bool_or(length(trim(translate(text, '-.', ''), '0')) > 15),
        bool_and(regexp_full_match(text, '-?\d{{0,29}}(\.\d{{0,9}}0*)?')),
        count(DISTINCT text::DOUBLE) < count(DISTINCT rtrim(text, '0'))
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
        check.keep_unsigned(sources)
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
            if self._has_only_usual_lines(source):
                return source._replace(is_usual=True)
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

    def _has_only_usual_lines(self, source: Source) -> bool:
        contents = source.contents
        width = len(list(every_field(contents.schema)))
        if not self._may_widen or width > _MOST_COLUMNS_BY_LINE.get(contents.format, -1):
            return False
        from catalog_app.discovery.usual_lines import UsualLines, has_only

        if contents.format == JSON:
            usual = UsualLines(f"({spellings.usual_json_object(contents.schema)})?")
        elif (delimiter := tables.delimiter_of(contents)) in SEPARATORS:
            usual = UsualLines(
                spellings.usual_csv_line(contents, self._typed_columns(contents), delimiter),
                spellings.csv_line_without_data(contents, delimiter),
                tables.has_header(contents),
            )
        else:
            return False
        [(threads,)] = self._connection.execute("SELECT current_setting('threads')").fetchall()
        return has_only(usual, source.paths.values(), tables.compression_of(contents), threads)

    def _has_row(self, rows: str) -> bool:
        return bool(self._connection.execute(f"SELECT 1 FROM {rows} LIMIT 1").fetchall())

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
                    f"json_extract_string(json, {suspects.pointer(contents.schema[place])})",
                    tables.objects_in(contents, paths),
                )
            too_fine = rf"regexp_matches({cell}, '[.,]\d{{10,}}\s*$|[eE]-')"
            if self._has_row(f"{reader} WHERE {too_fine}"):
                self._widen((Field.read_as(field.name, readings.TEXT),), "numbers that no type holds exactly")

    def keep_wide_decimals(self, sources: list[Source]) -> None:
        """A BIGNUMERIC is read as a float, unless that merges values or loses digits that NUMERIC keeps."""
        for field in (each for each in self.schema if each.sql_type == "BIGNUMERIC" and self._may_widen):
            texts = " UNION ALL ".join(
                f"SELECT {tables.quoted_name(own.name)}::VARCHAR AS text "
                f"FROM {tables.reader_of((), source.contents, list(source.paths.values()))}"
                for source in sources
                for own in source.contents.schema
                if own.name.casefold() == field.name.casefold()
            )
            [(is_long, fits, merges)] = self._connection.execute(_DIGITS_OF.format(texts)).fetchall()
            if is_long and fits:
                self._retype(field, "NUMERIC")
            elif is_long and merges:
                self._retype(field, "STRING")
                self.notes[field.name] = (
                    f"{field.name} is read as STRING, because a float would merge values."
                )
            elif is_long:
                self.notes[field.name] = f"{field.name} has more digits than the 15 that are compared."

    def keep_unsigned(self, sources: list[Source]) -> None:
        for source in (each for each in sources if each.contents.unsigned):
            reader = tables.reader_of((), source.contents, list(source.paths.values()))
            for place, field in self._fields_to_widen(source.contents).items():
                name = source.contents.schema[place].name
                is_narrow = field.type == "INT64" and name in source.contents.unsigned
                if is_narrow and self._has_row(f"{reader} WHERE {tables.quoted_name(name)} >= {2**63}"):
                    self._retype(field, "NUMERIC")

    def _retype(self, field: Field, kind: str) -> None:
        self.schema = tuple(
            dataclasses.replace(each, type=kind) if each is field else each for each in self.schema
        )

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

    def _typed_columns(self, contents: Contents) -> dict[int, Field]:
        return {
            place: each for place, each in self._fields_to_widen(contents).items() if each.type != "STRING"
        }

    def _check_csv(self, source: Source) -> None:
        contents, typed = source.contents, self._typed_columns(source.contents)
        styles, places = dict(contents.dialect.number_styles), dict(contents.dialect.decimal_places)
        columns = [
            (f"c{place}", field, styles.get(place, ""), places.get(place)) for place, field in typed.items()
        ]
        no_data, swallows = suspects.may_be_no_data(contents), suspects.may_swallow_rows(contents)
        cells = [*itertools.starmap(suspects.unless_usual, columns), f"{no_data} OR {swallows}"]
        tests = [swallows, *(f"NOT ({suspects.surely_fits(*each)})" for each in columns)]
        # A label or a name in a typed first column is unusual anyway, which spares the test of every row.
        tests.append(f"(c0 IS NULL AND {no_data})" if 0 in typed else no_data)
        reader = tables.reader_of((), contents, list(source.paths.values()))
        found = self._connection.execute(
            f"SELECT {', '.join(cells)}, {FILE_COLUMN} FROM {reader} WHERE {' OR '.join(tests)}"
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
                if paths:
                    places.pop(place, None)
                ways = readings.ways_of(paths, style=styles.get(place, ""))
                [typed[place]] = widened((field,), (Field.read_as(field.name, ways),))
                if typed[place].type != field.type:
                    cell = _first_misfit(field, list(paths), styles.get(place, ""))
                    misfits.append((typed[place], place, cell, paths[cell]))
        for field, place, cell, path in misfits:
            self._widen((field,), self._row_with(source, place, cell, path))
        # The type may be the same, and its dates now have an order.
        self._widen(tuple(typed.values()), "its later rows")
        irregular = {
            place: field
            for place, field in typed.items()
            if place not in places and may_be_versions(field, styles.get(place, ""))
        }
        if irregular:
            self._keep_spellings_apart(reader, irregular)

    def _keep_spellings_apart(self, reader: str, fields: dict[int, Field]) -> None:
        """Turns a column into STRING if one file has two spellings of a number in it."""
        cells = ", ".join(f"({place}, trim(c{place}))" for place in fields)
        found = self._connection.execute(
            f"SELECT DISTINCT cell[1] FROM (SELECT {FILE_COLUMN}, unnest([{cells}]) AS cell FROM {reader}) "
            rf"WHERE regexp_full_match(cell[2], '-?\d+\.\d+') "
            f"GROUP BY {FILE_COLUMN}, cell[1], rtrim(cell[2], '0') HAVING min(cell[2]) <> max(cell[2])"
        )
        self._widen(
            tuple(Field.read_as(fields[each].name, readings.TEXT) for (each,) in found.fetchall()),
            TWO_SPELLINGS,
        )

    def _row_with(self, source: Source, place: int, cell: str, path: str) -> str:
        reader = tables.reader_of((), source.contents, [Path(path)])
        [(number,)] = self._connection.execute(
            f"SELECT min(ordinality) FROM {reader} WITH ORDINALITY WHERE trim(c{place}) = {literal(cell)}"
        ).fetchall()
        return f"data row {number:,} of {_files_by_path(source)[path].label}"

    def _check_json(self, source: Source) -> Source:
        """One line stands for all that have the same keys and types."""
        reader = tables.objects_in(source.contents, list(source.paths.values()))
        lines = self._connection.execute(
            f"SELECT filename, string_agg(line, chr(10)) FROM (SELECT filename, any_value(json) AS line "
            f"FROM {reader} GROUP BY filename, {suspects.json_shape(self.schema)}) GROUP BY ALL ORDER BY ALL"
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


def _files_by_path(source: Source) -> dict[str, File]:
    return {str(path): file for file, path in source.paths.items()}


def _first_misfit(field: Field, cells: list[str], style: str) -> str:
    alone = ((each, Field.read_as(field.name, readings.ways_of([each], style=style))) for each in cells)
    return next((each for each, own in alone if widened((field,), (own,))[0].type != field.type), cells[0])
