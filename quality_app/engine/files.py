"""Tables of files, in a DuckDB that can reach nothing else."""

import contextlib
import os
import re
import tempfile
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.optimizer.qualify import qualify
from sqlglot.schema import MappingSchema

from catalog_app.discovery import readings
from catalog_app.discovery import tables as discovery_tables
from catalog_app.discovery.connections import connect
from catalog_app.discovery.schema import REPEATED, STRUCT, Field, Schema, every_field
from catalog_app.discovery.whole_files import checked_reading
from portal.errors import PortalError
from portal.typos import nearest
from quality_app.engine.translation import ERROR_MARK, translated
from quality_app.engine.translation.python_functions import define_for
from quality_app.engine.translation.rewriter import generated
from quality_app.engine.translation.text import SAMPLED
from quality_app.engine.translation.types import Typing, expose_subqueries
from quality_app.engine.warehouse import QueryError, UnreadableFile
from quality_app.specs.sql import DATA, dotted, stored_tables

# The type of a column that has no value in any row.
UNTYPED = "NULL"
DEFAULT_MEGABYTES = 1000
_LONGEST_SOURCE_SHOWN = 6000
_SAMPLE_STEPS = 100_000_000
_CELLS_PROFILED_AT_ONCE = 20_000_000
# DuckDB calls a function where no column has such a name, even if it is quoted.
_BARE_FUNCTION = re.compile(r"(session_)?user|current_(user|role|schema|catalog)|localtime(stamp)?", re.I)


def _quoted(name: str) -> str:
    return generated(exp.to_identifier(name, quoted=True))


def _type_of(field: Field) -> exp.DataType:
    if field.type == STRUCT:
        members = [
            exp.ColumnDef(this=exp.to_identifier(each.name.lower()), kind=_type_of(each))
            for each in field.fields
        ]
        inner = exp.DataType(this=exp.DataType.Type.STRUCT, expressions=members, nested=True)
    else:
        inner = exp.DataType.build(field.type, dialect="bigquery")
    array = exp.DataType(this=exp.DataType.Type.ARRAY, expressions=[inner], nested=True)
    return array if field.mode == REPEATED else inner


class Files:
    """The first table is the one that is scanned."""

    repeats_samples, is_free_to_read, closed_columns = True, True, ()

    def __init__(self, connection: duckdb.DuckDBPyConnection, names: Mapping[str, str]) -> None:
        self.connection = connection
        # What a spec may call a table, and its name here.
        self._names = dict(names)
        self._readings: dict[str, discovery_tables.Reading] = {}
        self._schemas: dict[str, Schema] = {}
        self._types = MappingSchema(dialect=Typing, normalize=False)
        self._spellings: dict[str, str] = {}
        self._python_functions: set[str] = set()
        self._data: tuple[exp.Select, str] | None = None

    @property
    def paths(self) -> list[Path]:
        return [path for each in self._readings.values() if not each.has_copies for path in each.paths]

    @property
    def notes(self) -> list[str]:
        return [note for each in self._readings.values() for note in each.notes]

    def add(self, name: str, reading: discovery_tables.Reading) -> None:
        self.rows(f"CREATE TEMP VIEW {_quoted(name)} AS {reading.query}")
        schema = tuple(self._with_known_types(name, reading.columns))
        self._readings[name], self._schemas[name] = reading, schema
        self._spellings |= {each.name.lower(): each.name for _, each in every_field(schema)}
        if len(self._schemas) == 1:
            self.table, self.schema = exp.Table(this=exp.to_identifier(name, quoted=True)), schema
        for each in (name, DATA) if len(self._schemas) == 1 else (name,):
            types = {field.name.lower(): _type_of(field) for field in schema}
            self._types.add_table(
                exp.Table(this=exp.to_identifier(each, quoted=True)), types, normalize=False
            )

    def _with_known_types(self, name: str, schema: Schema) -> Iterator[Field]:
        """Discovery saw a sample, and calls a column STRING that was empty there."""
        unseen = [each for each in schema if each.readings == readings.EMPTY and each.mode != REPEATED]
        counts = ", ".join(f"count({_quoted(each.name)})" for each in unseen)
        filled = dict(
            zip(unseen, self.rows(f"SELECT {counts} FROM {_quoted(name)}")[0] if unseen else (), strict=True)
        )
        return (replace(each, type=UNTYPED) if filled.get(each) == 0 else each for each in schema)

    def _registered(self, written: str) -> str:
        fitting = [
            own
            for name, own in self._names.items()
            if f".{written}".endswith(f".{name}") or name.endswith(f".{written}")
        ]
        if written in self._names or len(set(fitting)) == 1:
            return self._names.get(written) or fitting[0]
        raise PortalError(
            f"The SQL reads {written[:200]}, which is not a registered table.",
            remedy=f"{nearest(written, ['${data()}', *self._names])} `scan --with NAME=PATH` registers one.",
        )

    def _translated(self, query: exp.Query) -> str:
        expose_subqueries(query)
        stored = stored_tables(query)
        for table in stored:
            if dotted(table) != DATA:
                name = table.alias_or_name
                table.set("this", exp.to_identifier(self._registered(dotted(table)), quoted=True))
                table.set("db", None)
                table.set("catalog", None)
                table.set("alias", table.args.get("alias") or exp.TableAlias(this=exp.to_identifier(name)))
        _rename_ctes(query, {id(each) for each in stored})
        has_inner_star = any(each.is_star and each is not query for each in query.find_all(exp.Select))
        try:
            options: Any = {"schema": self._types, "dialect": "bigquery"}
            typed = qualify(
                query,
                expand_stars=has_inner_star,
                validate_qualify_columns=False,
                quote_identifiers=False,
                **options,
            )
            annotate_types(typed, **options)
        except SqlglotError as error:
            raise PortalError(f"The SQL is not valid: {error}.") from error
        _check_no_function_in_disguise(typed, self._spellings)
        # Names were folded, which DuckDB does for ASCII alone.
        written = [each.this for each in typed.find_all(exp.JSONFormat) if each.this.type]
        for value in written:
            value.type = value.type.copy()
        trees = [typed, *(each.type for each in written)]
        for word in (each for tree in trees for each in tree.find_all(exp.Identifier)):
            if not (isinstance(word.parent, exp.Table) and word.arg_key == "this"):
                word.set("this", self._spellings.get(word.name, word.name))
        return translated(typed)

    def sampled(self, data: exp.Select, percent: float) -> exp.Select:
        """Samples by a hash of the row."""
        data.args["from_"].this.set("alias", exp.TableAlias(this=exp.to_identifier(SAMPLED)))
        hashed = exp.FarmFingerprint(expressions=[exp.var(SAMPLED)])
        hashed.meta[SAMPLED] = True
        place = exp.Abs(this=exp.Mod(this=hashed, expression=exp.Literal.number(_SAMPLE_STEPS)))
        return data.where(place < round(percent / 100 * _SAMPLE_STEPS), copy=False)

    def hidden_part(self) -> str:
        return ""

    def sql(self, query: exp.Query, data: exp.Select) -> str:
        if self._data is None or self._data[0] is not data:
            self._data = data, self._translated(data.copy())
        has_ctes, body = bool(query.ctes), self._translated(query)
        define_for(self._data[1] + body, self.connection, self._python_functions)
        return f"WITH {DATA} AS NOT MATERIALIZED ({self._data[1]}) " + (
            f"SELECT * FROM ({body})" if has_ctes else body
        )

    def standalone(self, sql: str) -> str:
        """It names the files, where they are few and DuckDB reads them as they are."""
        sources = [
            f"{_quoted(name)} AS NOT MATERIALIZED ({each.query}), "
            for name, each in self._readings.items()
            if self.shows_files and not each.has_copies and len(each.query) < _LONGEST_SOURCE_SHOWN
        ]
        return f"WITH {''.join(sources)}{sql.removeprefix('WITH ')};"

    shows_files = False

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with explained():
            try:
                return self.connection.execute(sql).fetchall()
            except duckdb.InvalidInputException:
                self._check_times_can_be_read()
                raise

    def _check_times_can_be_read(self) -> None:
        """Parquet's INT96 can hold a time that no engine has, and DuckDB does not say in which column."""
        for name, schema in self._schemas.items():
            for column in (each for each in schema if "TIMESTAMP" in each.sql_type and not each.readings):
                try:
                    self.connection.execute(f"SELECT max(hash({_quoted(column.name)})) FROM {_quoted(name)}")
                except duckdb.InvalidInputException:
                    raise UnreadableFile(
                        f"The column {column.name} has a time that is out of range."
                    ) from None

    def check(self, sql: str) -> None:
        self.rows(sql)

    def columns_at_once(self, rows: int) -> int:
        return max(1, min(50, _CELLS_PROFILED_AT_ONCE // max(rows, 1)))


def _check_no_function_in_disguise(query: exp.Expr, known: Container[str]) -> None:
    """Otherwise a rule on a column called `user` would pass once that column is gone."""
    for column in query.find_all(exp.Column):
        if not column.table and column.name not in known and _BARE_FUNCTION.fullmatch(column.name):
            given = (each.parent for each in query.find_all(exp.Identifier) if each.name == column.name)
            if not any(isinstance(each, exp.TableAlias) or _renames(each) for each in given):
                raise PortalError(f"The table has no column {column.name}.")


def _renames(node: exp.Expr | None) -> bool:
    return isinstance(node, exp.Alias) and node.alias != node.this.name


def _rename_ctes(query: exp.Query, stored: set[int]) -> None:
    """If DuckDB scoped one otherwise than sqlglot, its name could stand for a file or a system table."""
    names: dict[str, str] = {}
    for cte in query.find_all(exp.CTE):
        cte.args["alias"].set(
            "this", exp.to_identifier(names.setdefault(cte.alias.lower(), f"_with_{len(names)}"))
        )
    for table in (each for each in query.find_all(exp.Table) if id(each) not in stored):
        table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this.copy()))
        table.set("this", exp.to_identifier(names[table.name.lower()]))


@contextlib.contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        in_a_file = _problem_of_a_file(error)
        explanation = UnreadableFile(in_a_file) if in_a_file else QueryError(_cause(error))
        explanation.can_be_traced = not isinstance(error, duckdb.OutOfMemoryException | duckdb.IOException)
        raise explanation from None


def _problem_of_a_file(error: duckdb.Error) -> str:
    if isinstance(error, duckdb.IOException | duckdb.PermissionException):
        return "A file cannot be read, or the disk is full."
    row = re.search(
        r"(?:CSV Error on Line:|(?:Malformed JSON|JSON transform error).*? in line) (\d+)", str(error)
    )
    return f"Line {row[1]} of a file does not fit the table's columns." if row else ""


def _cause(error: duckdb.Error) -> str:
    """DuckDB quotes the cell that it could not take, so only what cannot hold one is passed on."""
    first = str(error).partition("\n")[0].partition(" Error: ")[2]
    if own := re.fullmatch(f"{ERROR_MARK}(.*)", first):
        return f"It fails as it would in BigQuery: {own[1]}."
    if isinstance(error, duckdb.BinderException | duckdb.CatalogException | duckdb.ParserException):
        return f"The SQL is not valid here: {first.partition('. You might')[0].rstrip('.!')}."
    if isinstance(error, duckdb.OutOfMemoryException):
        return "It needs more memory than the limit allows."
    if first.endswith("is INT64, and has a fraction."):
        return first
    if isinstance(error, duckdb.ConversionException):
        wanted = re.search(r" to ([A-Z]{3,}[0-9]*)\b", first)
        kind = f" {wanted[1]}" if wanted and wanted[1] in _DUCK_WORDS else ""
        return f"A value does not fit the type{kind} that it is read as."
    if isinstance(error, duckdb.OutOfRangeException):
        return "A number is out of range."
    if first.startswith("More than one row returned"):
        return "A subquery that must give one value gives several."
    if regex := re.match(r"(invalid|missing|bad|unexpected|no argument|trailing)[\w \]\)\\]*", first):
        return f"A regular expression is not valid RE2: {regex[0]}."
    return f"A value or a file could not be taken ({type(error).__name__})."


_DUCK_WORDS = ("INT64", "DOUBLE", "DECIMAL", "BOOL", "DATE", "TIMESTAMP")


@contextlib.contextmanager
def files_warehouse(
    tables: Mapping[str, discovery_tables.TableFiles],
    *,
    other_names: Mapping[str, str] | None = None,
    megabytes: int = DEFAULT_MEGABYTES,
) -> Iterator[Files]:
    """What does not fit into `megabytes` goes to the disk."""
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="portal-scan-"))
        connection = stack.enter_context(connect())
        limits = {
            "temp_directory": exp.Literal.string(scratch),
            "memory_limit": exp.Literal.string(f"{megabytes}MB"),
            # Each thread needs memory of its own.
            "threads": exp.Literal.number(max(1, min(os.cpu_count() or 1, megabytes // 125))),
        }
        _set(connection, limits)
        read = {
            name: stack.enter_context(_reading(name, files, connection)) for name, files in tables.items()
        }
        paths = {
            spelt
            for each in read.values()
            for path in each.paths
            for spelt in (str(path), discovery_tables.as_pattern(path))
        }
        settings = {
            "allowed_paths": exp.array(*map(exp.Literal.string, sorted(paths))),
            "python_enable_replacements": exp.false(),
            "enable_external_access": exp.false(),
            "lock_configuration": exp.true(),
        }
        _set(connection, settings)
        warehouse = Files(connection, {name: name for name in tables} | dict(other_names or {}))
        for name in tables:
            warehouse.add(name, read[name])
        yield warehouse


def _set(connection: duckdb.DuckDBPyConnection, settings: Mapping[str, exp.Expr]) -> None:
    connection.execute(";".join(f"SET {name} = {generated(value)}" for name, value in settings.items()))


@contextlib.contextmanager
def _reading(
    name: str, files: discovery_tables.TableFiles, connection: duckdb.DuckDBPyConnection
) -> Iterator[discovery_tables.Reading]:
    with contextlib.ExitStack() as stack:
        try:
            with explained():
                reading = stack.enter_context(checked_reading(files, connection))
        except PortalError:
            raise
        except Exception as error:  # each format's reader has errors of its own, which may quote a cell
            raise PortalError(
                f"A file of {name} is damaged or cannot be read ({type(error).__name__})."
            ) from None
        yield reading
