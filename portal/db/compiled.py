"""For the few queries on the hottest paths, where building the SQL takes longer than running it."""

from typing import Any, Generic, TypeVar

import orjson
import psycopg
from django.db import connection, models
from django.db.models.base import ModelState

Row = TypeVar("Row", bound=models.Model)


class CompiledQuery(Generic[Row]):
    """A queryset with select_related one level deep, and a condition whose parameters come with each use."""

    def __init__(self, rows: models.QuerySet[Row], condition: str, *, is_prepared: bool = True) -> None:
        """A query for many rows is better planned each time, since its tables may have grown."""
        self._is_prepared = is_prepared
        compiler: Any = rows.extra(where=[condition.replace("%s", "%%s")]).query.get_compiler(
            connection=connection
        )
        sql, self._parameters = compiler.as_sql()
        self._sql = sql.replace("%%s", "%s")
        self._json = {
            at
            for at, (column, *_) in enumerate(compiler.select)
            if isinstance(column.target, models.JSONField)
        }
        self._parts = [
            (
                part.get("field"),
                part["model"],
                [(at, compiler.select[at][0].target.attname) for at in part["select_fields"]],
            )
            for part in (compiler.klass_info, *compiler.klass_info.get("related_klass_infos", []))
        ]

    def rows(self, *parameters: Any) -> list[Row]:
        # Django's own cursor never prepares a statement, so PostgreSQL would plan it every time.
        with (
            connection.cursor(),
            connection.wrap_database_errors,
            psycopg.Cursor(connection.connection) as cursor,
        ):
            found = cursor.execute(
                self._sql, [*self._parameters, *parameters], prepare=self._is_prepared
            ).fetchall()
        return [self._row(list(values)) for values in found]

    def _row(self, values: list[Any]) -> Any:
        row = None
        for at in self._json:
            values[at] = values[at] and orjson.loads(values[at])
        for relation, model, columns in self._parts:
            instance = model.__new__(model)
            instance.__dict__.update({name: values[at] for at, name in columns}, _state=ModelState())
            instance._state.adding, instance._state.db = False, connection.alias
            if relation is None:
                row = instance
            else:
                relation.set_cached_value(row, None if instance.pk is None else instance)
        return row
