"""Inserting many rows with COPY, which is several times faster than bulk_create."""

from collections.abc import Sequence
from typing import Any

import orjson
from django.db import connection, models


def reserve_ids(model: type[models.Model], count: int) -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT nextval(pg_get_serial_sequence(%s, 'id')) FROM generate_series(1, %s)",
            [model._meta.db_table, count],
        )
        return [row[0] for row in cursor.fetchall()]


def copy_rows(rows: Sequence[models.Model]) -> None:
    """Rows of one model, all with their ids or all without."""
    if not rows:
        return
    meta, quote = rows[0]._meta, connection.ops.quote_name
    fields = [field for field in meta.concrete_fields if not (field.primary_key and rows[0].pk is None)]
    columns = ", ".join(quote(str(field.column)) for field in fields)
    plan = [(field.attname, isinstance(field, models.JSONField)) for field in fields]
    statement = f"COPY {quote(meta.db_table)} ({columns}) FROM STDIN"
    with connection.wrap_database_errors, connection.cursor() as cursor, cursor.copy(statement) as copy:
        for row in rows:
            values = row.__dict__
            copy.write_row([_json(values[name]) if is_json else values[name] for name, is_json in plan])
            row._state.adding = False


def _json(value: Any) -> str | None:
    return None if value is None else orjson.dumps(value).decode()
