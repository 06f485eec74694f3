"""Reading and writing rows where the ORM's own work would be most of the time."""

import contextlib
import functools
import itertools
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import orjson
import psycopg
from django.db import connection, models
from django.db.models.base import ModelState

Item = TypeVar("Item")
Row = TypeVar("Row", bound=models.Model)


def rows_of(sql: str, parameters: Sequence[Any] | Mapping[str, Any]) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall()


def prepared_rows(sql: str, parameters: Sequence[Any], *, is_prepared: bool = True) -> list[Any]:
    """Keeps the plan of a statement that finds a few rows by their keys. Django's own cursor never does."""
    with _binding_cursor() as cursor:
        return cursor.execute(sql, parameters, prepare=is_prepared).fetchall()


@contextlib.contextmanager
def _binding_cursor() -> Iterator[psycopg.Cursor[Any]]:
    """Yields a cursor that sends the parameters apart from the statement."""
    with (
        connection.cursor(),
        connection.wrap_database_errors,
        psycopg.Cursor(connection.connection) as cursor,
    ):
        yield cursor


def ids_text(ids: Iterable[int]) -> str:
    """Returns an array's text. The driver takes ten times as long to send a list."""
    return "{" + orjson.dumps(list(ids)).decode()[1:-1] + "}"


def packed_ids(column: str) -> str:
    """Returns an aggregate for `unpacked_ids`. The driver takes several times as long to read an array."""
    return f"string_agg(int8send({column}), '')"


def unpacked_ids(packed: bytes | None) -> tuple[int, ...]:
    return struct.unpack(f">{len(packed) // 8}q", packed) if packed else ()


def rows_of_each(sql: str, each_parameters: Sequence[Sequence[Any]]) -> list[Any]:
    """Runs a statement once for each list of parameters, in one round trip. Each must return one row."""
    if len(each_parameters) < 2:
        return [rows_of(sql, each)[0] for each in each_parameters]
    with _binding_cursor() as cursor:
        cursor.executemany(sql, each_parameters, returning=True)
        return [cursor.fetchone() for _ in cursor.results()]


def skip_waiting_for_disk() -> None:
    """Speeds up a transaction that holds its own checkpoint. After a power cut, its work is done again."""
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL synchronous_commit = off")


def reserve_ids(model: type[models.Model], count: int) -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT nextval(pg_get_serial_sequence(%s, 'id')) FROM generate_series(1, %s)",
            [model._meta.db_table, count],
        )
        return [row[0] for row in cursor.fetchall()]


def copy_rows(rows: Iterable[models.Model]) -> None:
    """Several times faster than bulk_create. Rows of one model, all with their ids or all without."""
    rest = iter(rows)
    if (first := next(rest, None)) is None:
        return
    meta, quote = first._meta, connection.ops.quote_name
    fields = [field for field in meta.concrete_fields if not (field.primary_key and first.pk is None)]
    columns = ", ".join(quote(str(field.column)) for field in fields)
    plan = [(field.attname, isinstance(field, models.JSONField)) for field in fields]
    statement = f"COPY {quote(meta.db_table)} ({columns}) FROM STDIN"
    with connection.wrap_database_errors, connection.cursor() as cursor, cursor.copy(statement) as copy:
        for row in itertools.chain([first], rest):
            values = row.__dict__
            copy.write_row([_json(values[name]) if is_json else values[name] for name, is_json in plan])
            row._state.adding = False


def insert_rows(rows: Sequence[models.Model]) -> None:
    """Saves new rows of one model with copy_rows, and gives them their ids."""
    if rows:
        for row, pk in zip(rows, reserve_ids(type(rows[0]), len(rows)), strict=True):
            row.pk = pk
        copy_rows(rows)


def _json(value: Any) -> str | None:
    return None if value is None else orjson.dumps(value).decode()


def update_rows(rows: Sequence[models.Model], names: Sequence[str]) -> None:
    """Saves these fields of rows of one model in one statement, without bulk_update's CASE per row."""
    if not rows:
        return
    meta, quote = rows[0]._meta, connection.ops.quote_name
    fields = [
        field for field in meta.concrete_fields if field.primary_key or {field.name, field.attname} & {*names}
    ]
    table, key = quote(meta.db_table), quote(str(meta.pk.column))
    columns = [quote(str(field.column)) for field in fields if not field.primary_key]
    values = [{field.column: getattr(row, field.attname) for field in fields} for row in rows]
    with connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE {table} SET {', '.join(f'{column} = given.{column}' for column in columns)} "
            f"FROM jsonb_populate_recordset(NULL::{table}, %s::jsonb) given "
            f"WHERE {table}.{key} = given.{key}",
            [orjson.dumps(values, default=lambda binary: f"\\x{binary.hex()}").decode()],
        )


def in_batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


@functools.cache
def _defaults(model: type[models.Model]) -> tuple[dict[str, Any], dict[str, Callable[[], Any]]]:
    fields = model._meta.concrete_fields
    made_anew = {
        field.attname: field.default for field in fields if field.has_default() and callable(field.default)
    }
    return {field.attname: field.get_default() for field in fields}, made_anew


def new_row(model: type[Row], **values: Any) -> Row:
    """Does what model(**values) does in a quarter of the time. Relations are given by their ids."""
    fixed, made_anew = _defaults(model)
    row = object.__new__(model)
    row.__dict__.update(
        fixed | {name: make() for name, make in made_anew.items()} | values, _state=ModelState()
    )
    if len(row.__dict__) > len(fixed) + 1:
        raise TypeError(f"{model.__name__} has no field {min(values.keys() - fixed.keys())}")
    return row
