"""Opens a discovered table in DuckDB, with the columns and types that discovery gave it."""

import contextlib
import csv
import itertools
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from catalog_app.discovery import readings
from catalog_app.discovery.csv_files import is_blank, rows_in
from catalog_app.discovery.findings import AVRO, CSV, JSON, ORC, Contents, File, Table
from catalog_app.discovery.groups import HIVE_NULL
from catalog_app.discovery.schema import REPEATED, STRUCT, Field, Schema
from catalog_app.discovery.text_files import BZIP2, LONGEST_FIRST_ROWS, open_text
from portal.errors import PortalError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_FILE = "_portal_file"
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


def connect() -> "DuckDBPyConnection":
    """Opens DuckDB in UTC, with extension downloads turned off."""
    import duckdb

    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    return connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


def _name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _duck_type(field: Field) -> str:
    members = ", ".join(f"{_name(each.name)} {_duck_type(each)}" for each in field.fields)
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


class Reading(NamedTuple):
    query: str
    paths: list[Path]
    has_copies: bool


@contextlib.contextmanager
def reading(files: TableFiles, *, most_rows: int | None = None) -> Iterator[Reading]:
    """A file that DuckDB cannot read as it is gets a temporary copy, of at most `most_rows` if it is text.

    A value that does not fit its column's type is an error when it is read, and never a NULL.
    """
    root, table, schema, renames = files
    alike: dict[int, list[File]] = defaultdict(list)
    for file, contents in zip(table.files, table.contents, strict=True):
        alike[id(contents)].append(file)
    with tempfile.TemporaryDirectory(prefix="portal-table-") as scratch:
        copies, selects = (Path(scratch, str(number)) for number in itertools.count()), []
        every_path: list[Path] = []
        for contents in table.kinds:
            paths = {file: _inside(root, file) for file in alike[id(contents)]}
            if _needs_copy(contents):
                paths = {
                    file: _copied(path, next(copies), contents, most_rows) for file, path in paths.items()
                }
            selects.append(_select(table, schema or table.schema, renames or {}, contents, paths))
            every_path += paths.values()
        yield Reading(" UNION ALL BY NAME ".join(selects), every_path, any(map(_needs_copy, table.kinds)))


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
    with reading(TableFiles(root, table, schema, renames), most_rows=most_rows) as read:
        yield connection.sql(read.query)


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
    return contents.format in (AVRO, ORC) or contents.compression.startswith(("lz4 ", "lzo"))


def _copied(path: Path, target: Path, contents: Contents, most_rows: int | None) -> Path:
    if contents.format in (CSV, JSON):
        dialect = contents.dialect
        with (
            open_text(path, contents.compression, dialect.encoding) as lines,
            target.open("w", encoding="utf-8") as copy,
        ):
            if contents.format == JSON:
                copy.writelines(itertools.islice(lines, most_rows))
            else:
                csv.writer(copy, lineterminator="\n").writerows(
                    itertools.islice(_data_rows(lines, contents), most_rows)
                )
    elif contents.format == AVRO:
        from catalog_app.discovery.avro_files import copy_as_parquet

        copy_as_parquet(path, target)
    else:
        from catalog_app.discovery.arrow_files import copy_as_parquet as copy_columnar

        copy_columnar(path, target, contents.format)
    return target


def _data_rows(lines: Iterator[str], contents: Contents) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_FIRST_ROWS))
    dialect, width = contents.dialect, len(contents.schema)
    rows = rows_in((line.rstrip("\x1a") for line in lines), dialect.delimiter)
    above = list(itertools.islice(rows, dialect.skipped_rows))
    for number, row in enumerate(rows, len(above) + 1):
        if not is_blank(row[width:]):
            raise PortalError(f"Row {number} has more cells than the header has names.")
        if not is_blank(row) and not (dialect.has_header and [row] == above[-1:]):
            yield [*row, *[""] * width][:width]


def _select(
    table: Table, schema: Schema, renames: Mapping[str, str], contents: Contents, paths: dict[File, Path]
) -> str:
    own = {field.name.casefold(): (place, field) for place, field in enumerate(contents.schema)}
    discovered = {field.name.casefold(): field for field in table.schema}
    columns = []
    for field in schema:
        in_files = renames.get(field.name, field.name).casefold()
        place, seen = own.get(in_files, (0, None))
        if seen is None:
            value = f"CAST(NULL AS {_duck_type(field)})" if not field.fields else "NULL"
        elif contents.format == CSV:
            ways = discovered.get(in_files, seen).readings
            value = _from_text(
                f"rows.c{place}", field, ways, dict(contents.dialect.number_styles).get(place, "")
            )
        elif contents.format == JSON and field.sql_type == "INT64":
            value = _from_text(f"rows.{_name(seen.name)}", field, (), "")
        else:
            is_kept = contents.format == JSON or field.fields or field.mode == REPEATED
            value = (
                f"rows.{_name(seen.name)}"
                if is_kept
                else f"CAST(rows.{_name(seen.name)} AS {_duck_type(field)})"
            )
        columns.append(f"{value} AS {_name(field.name)}")
    source = f"{_reader(schema, contents, list(paths.values()))} AS rows"
    if table.partitions:
        columns += [
            f"CAST(folders.p{place} AS {_duck_type(key)}) AS {_name(key.name)}"
            for place, key in enumerate(table.partitions)
        ]
        values = ", ".join(
            f"({', '.join([_literal(str(path)), *map(_key_value, file.partitions)])})"
            for file, path in paths.items()
        )
        names = ", ".join(f"p{place}" for place in range(len(table.partitions)))
        source += f" JOIN (VALUES {values}) folders(path, {names}) ON folders.path = rows.{_FILE}"
    cells = ", ".join(f"rows.c{place}" for place in range(len(contents.schema)))
    # A spreadsheet writes an empty row as delimiters alone.
    return f"SELECT {', '.join(columns)} FROM {source}" + (
        f" WHERE coalesce({cells}) IS NOT NULL" if contents.format == CSV else ""
    )


def _json_type(field: Field) -> str:
    """DuckDB's reader would round a fraction."""
    return "VARCHAR" if field.sql_type == "INT64" else _duck_type(field)


def _key_value(partition: tuple[str, str]) -> str:
    return "NULL" if partition[1] in ("", HIVE_NULL) else _literal(partition[1])


def _reader(schema: Schema, contents: Contents, paths: list[Path]) -> str:
    listed = ", ".join(_literal(as_pattern(path)) for path in paths)
    shared = f"[{listed}], filename = '{_FILE}', hive_partitioning = false"
    if contents.format not in (CSV, JSON):
        # A file's statistics leave NaN out, and would let it pass for a number in range.
        return f"read_parquet({shared}, union_by_name = true, can_have_nan = true)"
    is_copy, dialect = _needs_copy(contents), contents.dialect
    shared += (
        ", compression = "
        f"'{'gzip' if contents.compression and not is_copy else 'uncompressed'}', auto_detect = false"
    )
    if contents.format == JSON:
        spelt = {field.name.casefold(): field.name for field in contents.schema}
        types = ", ".join(
            f"{_literal(spelt.get(each.name.casefold(), each.name))}: {_literal(_json_type(each))}"
            for each in schema
        )
        return f"read_json({shared}, format = 'newline_delimited', records = true, columns = {{{types}}})"
    types = ", ".join(f"'c{place}': 'VARCHAR'" for place in range(len(contents.schema)))
    layout = (
        f"delim = {_literal(',' if is_copy else dialect.delimiter)}, "
        f"header = {dialect.has_header and not is_copy}"
    )
    return f"""read_csv({shared}, {layout}, quote = '"', escape = '"', columns = {{{types}}})"""


def _from_text(cell: str, field: Field, ways: tuple[str, ...], style: str) -> str:
    if field.type == "STRING":
        return cell
    words = ", ".join(map(_literal, ["", *sorted(readings.NULL_WORDS)]))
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
    # DuckDB would round it.
    fraction = (
        f"WHEN contains({value}, '.') THEN error({_literal(f'{field.name} is INT64, and has a fraction.')}) "
    )
    return (
        f"CASE WHEN {text} IN ({words}) THEN NULL "
        f"{fraction * (field.type == 'INT64')}ELSE CAST({value} AS {_duck_type(field)}) END"
    )
