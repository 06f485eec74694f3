"""Opens a discovered table in DuckDB, with the columns and types that discovery gave it."""

import contextlib
import csv
import itertools
import re
import tempfile
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from catalog_app.discovery import readings, table_formats
from catalog_app.discovery.csv_rows import data_rows
from catalog_app.discovery.findings import (
    AVRO,
    CSV,
    JSON,
    ORC,
    TABLE_FORMATS,
    Contents,
    File,
    Table,
    Unreadable,
)
from catalog_app.discovery.groups import HIVE_NULL
from catalog_app.discovery.json_arrays import lines_of_array
from catalog_app.discovery.json_files import mended
from catalog_app.discovery.schema import REPEATED, STRUCT, Field, Schema
from catalog_app.discovery.text_files import BZIP2, LONGEST_FIRST_ROWS, open_text
from catalog_app.discovery.workbooks import lines_of_sheet
from portal.errors import PortalError
from portal.files.quotations import BACKSLASH

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

FILE_COLUMN = "_portal_file"
_TYPES = {
    "STRING": "VARCHAR",
    "INT64": "BIGINT",
    "FLOAT64": "DOUBLE",
    "NUMERIC": "DECIMAL(38, 9)",
    # DuckDB's decimals stop at 38 digits.
    "BIGNUMERIC": "DOUBLE",
    "BOOL": "BOOLEAN",
    "DATETIME": "TIMESTAMP",
    "TIMESTAMP": "TIMESTAMPTZ",
    "BYTES": "BLOB",
}


def quoted_name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _duck_type(field: Field) -> str:
    members = ", ".join(f"{quoted_name(each.name)} {_duck_type(each)}" for each in field.fields)
    inner = f"STRUCT({members})" if field.type == STRUCT else _TYPES.get(field.type, field.type)
    return f"{inner}[]" if field.mode == REPEATED else inner


class TableFiles(NamedTuple):
    """`schema` is one that a person has set, and `renames` has the files' names of the CSV columns that it
    calls otherwise."""

    root: Path
    table: Table
    schema: Schema | None = None
    renames: Mapping[str, str] | None = None

    @property
    def columns(self) -> Schema:
        return (*(self.schema or self.table.schema), *self.table.partitions)


class Source(NamedTuple):
    """The files of a table that are read alike, each with its own path or that of its copy."""

    contents: Contents
    paths: dict[File, Path]
    # The rows that are no data, by their kind and their file.
    left_out: dict[File, Counter[str]]
    # Every line is known to be a row whose values a plain cast reads.
    is_usual: bool = False


class Reading(NamedTuple):
    query: str
    paths: list[Path]
    has_copies: bool
    columns: Schema
    notes: list[str]


def files_by_kind(table: Table) -> Iterator[tuple[Contents, list[File]]]:
    alike: dict[int, list[File]] = defaultdict(list)
    for file, contents in zip(table.files, table.contents, strict=True):
        alike[id(contents)].append(file)
    return ((contents, alike[id(contents)]) for contents in table.kinds)


def source_of(
    root: Path, contents: Contents, files: list[File], scratch: str, most_rows: int | None = None
) -> Source:
    """A file that DuckDB cannot read as it is gets a copy in `scratch`. Of text, `most_rows` are copied."""
    source = Source(contents, {file: _inside(root, file) for file in files}, {})
    for file, path in source.paths.items() if _needs_copy(contents) else ():
        source.paths[file] = target = Path(scratch, uuid.uuid4().hex)
        try:
            source.left_out[file] = _copy(path, file.sheet, target, contents, most_rows)
        except Unreadable as error:
            raise PortalError(f"{file.label} {error}.", remedy=error.remedy) from None
    return source


def reading_of(files: TableFiles, sources: list[Source], notes: Iterable[str] = ()) -> Reading:
    schema, renames = files.schema or files.table.schema, files.renames or {}
    selects = (_select(files.table, schema, renames, each) for each in sources)
    paths = [path for each in sources for path in each.paths.values()]
    has_copies = any(_needs_copy(each.contents) for each in sources)
    return Reading(" UNION ALL BY NAME ".join(selects), paths, has_copies, files.columns, list(notes))


@contextlib.contextmanager
def opened(
    connection: "DuckDBPyConnection",
    root: Path,
    table: Table,
    schema: Schema | None = None,
    renames: Mapping[str, str] | None = None,
    *,
    most_rows: int | None = None,
) -> Iterator["DuckDBPyRelation"]:
    """Opens the table with the types of its sample. A value that does not fit is an error, never a NULL."""
    with tempfile.TemporaryDirectory(prefix="portal-table-") as scratch:
        sources = [
            source_of(root, contents, own, scratch, most_rows) for contents, own in files_by_kind(table)
        ]
        yield connection.sql(reading_of(TableFiles(root, table, schema, renames), sources).query)


def as_pattern(path: Path) -> str:
    """DuckDB takes a path for a glob."""
    return re.sub(r"([*?\[])", r"[\1]", str(path))


def _inside(root: Path, file: File) -> Path:
    if not (root / file.path).resolve().is_relative_to(root.resolve()):
        raise PortalError(f"{file.path} is a link that leads out of the folder, and is not followed.")
    return root.absolute() / file.path


def _needs_copy(contents: Contents) -> bool:
    if contents.format in (CSV, JSON):
        return (
            not contents.dialect.is_plain
            or contents.dialect.encoding != "utf-8"
            or contents.compression == BZIP2
        )
    return contents.format in (AVRO, ORC, *TABLE_FORMATS) or contents.compression.startswith(("lz4 ", "lzo"))


@contextlib.contextmanager
def lines_of(path: Path, sheet: str, contents: Contents) -> Iterator[Iterator[str]]:
    if contents.dialect.is_sheet:
        yield lines_of_sheet(path, sheet)
    else:
        with open_text(path, contents.compression, contents.dialect.encoding) as text:
            yield lines_of_array(text) if contents.dialect.is_array else text


def _copy_csv(
    path: Path, sheet: str, target: Path, contents: Contents, most_rows: int | None
) -> Counter[str]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_FIRST_ROWS))
    left_out = Counter[str]()
    try:
        with lines_of(path, sheet, contents) as lines, target.open("w", encoding="utf-8") as copy:
            rows = data_rows(lines, contents.dialect, len(contents.schema), left_out)
            csv.writer(copy, lineterminator="\n").writerows(itertools.islice(rows, most_rows))
    except Unreadable:
        # The first mark that a backslash escapes may lie beyond the sample.
        if not contents.dialect.quoting:
            escaped = replace(contents, dialect=replace(contents.dialect, quoting=BACKSLASH))
            with contextlib.suppress(Unreadable), lines_of(path, sheet, contents) as lines:
                if any('\\"' in line for line in lines):
                    return _copy_csv(path, sheet, target, escaped, most_rows)
        raise
    return left_out


def _copy(path: Path, sheet: str, target: Path, contents: Contents, most_rows: int | None) -> Counter[str]:
    """Returns how many rows of each kind were left out."""
    if contents.format == CSV:
        return _copy_csv(path, sheet, target, contents, most_rows)
    if contents.format == JSON:
        with lines_of(path, sheet, contents) as lines, target.open("w", encoding="utf-8") as copy:
            copy.writelines(map(mended, itertools.islice(lines, most_rows)))
    elif contents.format in TABLE_FORMATS:
        table_formats.copy_as_parquet(path, target, contents.format)
    elif contents.format == AVRO:
        from catalog_app.discovery.avro_files import copy_as_parquet

        copy_as_parquet(path, target)
    else:
        from catalog_app.discovery.arrow_files import copy_as_parquet as copy_columnar

        copy_columnar(path, target, contents.format)
    return Counter()


def _select(table: Table, schema: Schema, renames: Mapping[str, str], source: Source) -> str:
    contents, paths, styles = source.contents, source.paths, dict(source.contents.dialect.number_styles)
    own = {field.name.casefold(): (place, field) for place, field in enumerate(contents.schema)}
    discovered = {field.name.casefold(): field for field in table.schema}
    # A table format's reader gives the partition keys as columns.
    keys = () if table.format in TABLE_FORMATS else table.partitions
    columns = []
    for field in schema if keys else (*schema, *table.partitions):
        in_files = renames.get(field.name, field.name).casefold()
        place, seen = own.get(in_files, (0, None))
        if seen is None:
            value = f"CAST(NULL AS {_duck_type(field)})" if not field.fields else "NULL"
        elif contents.format == CSV or (
            contents.format == JSON and _is_read_from_text(field, source.is_usual)
        ):
            cell = f"rows.c{place}" if contents.format == CSV else f"rows.{quoted_name(seen.name)}"
            if source.is_usual and place not in styles:
                # DuckDB would hand the cast of a bare column to its reader, which fails at a word for NULL.
                value = f"TRY_CAST(nullif({cell}, '') AS {_duck_type(field)})"
            else:
                value = from_text(cell, field, discovered.get(in_files, seen).readings, styles.get(place, ""))
        else:
            is_kept = contents.format == JSON or field.fields or field.mode == REPEATED
            value = (
                f"rows.{quoted_name(seen.name)}"
                if is_kept
                else f"CAST(rows.{quoted_name(seen.name)} AS {_duck_type(field)})"
            )
        columns.append(f"{value} AS {quoted_name(field.name)}")
    rows = f"{reader_of(schema, contents, list(paths.values()), is_usual=source.is_usual)} AS rows"
    if keys:
        columns += [
            f"CAST(folders.p{place} AS {_duck_type(key)}) AS {quoted_name(key.name)}"
            for place, key in enumerate(table.partitions)
        ]
        values = ", ".join(
            f"({', '.join([literal(str(path)), *map(_key_value, file.partitions)])})"
            for file, path in paths.items()
        )
        names = ", ".join(f"p{place}" for place in range(len(table.partitions)))
        rows += f" JOIN (VALUES {values}) folders(path, {names}) ON folders.path = rows.{FILE_COLUMN}"
    cells = ", ".join(f"rows.c{place}" for place in range(len(contents.schema)))
    # A spreadsheet writes an empty row as delimiters alone. A copy has none.
    return f"SELECT {', '.join(columns)} FROM {rows}" + (
        f" WHERE coalesce({cells}) IS NOT NULL"
        if contents.format == CSV and not (source.is_usual or _needs_copy(contents))
        else ""
    )


def _is_read_from_text(field: Field, is_usual: bool) -> bool:
    """DuckDB's reader of JSON knows one way to write a date, and would round a fraction."""
    return field.sql_type in ("DATE", "TIMESTAMP") or (field.sql_type == "INT64" and not is_usual)


def _json_type(field: Field, is_usual: bool) -> str:
    return "VARCHAR" if _is_read_from_text(field, is_usual) else _duck_type(field)


def _key_value(partition: tuple[str, str]) -> str:
    return "NULL" if partition[1] in ("", HIVE_NULL) else literal(partition[1])


def _listed(paths: list[Path]) -> str:
    return f"[{', '.join(literal(as_pattern(path)) for path in paths)}]"


def reader_of(schema: Schema, contents: Contents, paths: list[Path], *, is_usual: bool = False) -> str:
    shared = f"{_listed(paths)}, filename = '{FILE_COLUMN}', hive_partitioning = false"
    if contents.format not in (CSV, JSON):
        # A file's statistics leave NaN out, and would let it pass for a number in range.
        return f"read_parquet({shared}, union_by_name = true, can_have_nan = true)"
    shared += f", {_compression_option(contents)}, auto_detect = false"
    if contents.format == JSON:
        spelt = {field.name.casefold(): field.name for field in contents.schema}
        types = ", ".join(
            f"{literal(spelt.get(each.name.casefold(), each.name))}: {literal(_json_type(each, is_usual))}"
            for each in schema
        )
        return f"read_json({shared}, format = 'newline_delimited', records = true, columns = {{{types}}})"
    types = ", ".join(f"'c{place}': 'VARCHAR'" for place in range(len(contents.schema)))
    layout = f"delim = {literal(delimiter_of(contents))}, header = {has_header(contents)}"
    return f"""read_csv({shared}, {layout}, quote = '"', escape = '"', columns = {{{types}}})"""


def delimiter_of(contents: Contents) -> str:
    """Returns that of the CSV file which DuckDB reads."""
    return "," if _needs_copy(contents) else contents.dialect.delimiter


def has_header(contents: Contents) -> bool:
    return contents.dialect.has_header and not _needs_copy(contents)


def objects_in(contents: Contents, paths: list[Path]) -> str:
    """Returns a reader of the lines of JSON files, with the columns `json` and `filename`."""
    options = f"filename = true, hive_partitioning = false, {_compression_option(contents)}"
    return f"read_ndjson_objects({_listed(paths)}, {options})"


def compression_of(contents: Contents) -> str:
    """Returns that of the file which DuckDB reads."""
    return "" if _needs_copy(contents) else contents.compression


def _compression_option(contents: Contents) -> str:
    return f"compression = '{compression_of(contents) or 'uncompressed'}'"


def from_text(cell: str, field: Field, ways: tuple[str, ...], style: str) -> str:
    if field.type == "STRING":
        return cell
    words = ", ".join(map(literal, ["", *sorted(readings.NULL_WORDS)]))
    text = f"trim({cell})"
    value = text
    if style == readings.COMMA:
        value = f"replace(regexp_replace({text}, '[. \xa0\u202f]', '', 'g'), ',', '.')"
    elif style:
        value = f"replace({text}, ',', '')"
    order = ways[0].partition(" ")[0] if ways and not readings.is_ambiguous(ways) else ""
    if order in (readings.DAY_FIRST, readings.MONTH_FIRST):
        swapped = r"\3-\2-\1" if order == readings.DAY_FIRST else r"\3-\1-\2"
        value = rf"regexp_replace({text}, '^(\d\d?)[-/.](\d\d?)[-/.](\d{{4}})', '{swapped}')"
    elif order == readings.NAMED:
        value = f"strptime({text}, {list(readings.NAMED_FORMATS)})"
    cases = f"WHEN {text} IN ({words}) THEN NULL"
    if field.type == "INT64":
        # DuckDB would round it.
        cause = literal(f"{field.name} is INT64, and has a fraction.")
        cases += f" WHEN contains({value}, '.') THEN error({cause})"
    careful = f"CASE {cases} ELSE CAST({value} AS {_duck_type(field)}) END"
    if value != text:
        return careful
    # Most cells need no trimming. A cast would round a fraction, and take NaN for a number.
    quick = f"TRY_CAST({cell} AS {_duck_type(field)})"
    if mark := {"INT64": "'.'", "FLOAT64": "'a'", "BIGNUMERIC": "'a'"}.get(field.type):
        quick = f"CASE WHEN NOT contains({cell}, {mark}) THEN {quick} END"
    return f"coalesce({quick}, {careful})"
