"""For the few queries on the hottest paths, where building the SQL takes longer than running it."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Any, Generic, TypeVar

import orjson
from django.db import DEFAULT_DB_ALIAS, models

from portal.db.rows import prepared_rows

Row = TypeVar("Row", bound=models.Model)


class _Table:
    """The columns that a query reads of one model."""

    def __init__(self, model: type[models.Model], alias: str, wanted: Collection[str]) -> None:
        self.model = model
        every = model._meta.concrete_fields
        fields = [each for each in every if each.primary_key or each.name in wanted or not wanted]
        self.columns = [f'"{alias}"."{each.column}"' for each in fields]
        self._names = [each.attname for each in fields]
        self._json = [place for place, each in enumerate(fields) if isinstance(each, models.JSONField)]

    def instance(self, row: Iterator[Any]) -> Any:
        """Takes this table's values from the row. Returns None if an outer join found nothing."""
        values = list(itertools.islice(row, len(self._names)))
        for place in self._json:
            values[place] = values[place] and orjson.loads(values[place])
        return None if values[0] is None else self.model.from_db(DEFAULT_DB_ALIAS, self._names, values)


class CompiledQuery(Generic[Row]):
    """Selects rows of a model by a condition in SQL, whose parameters come with each use.

    `related` and `only` mean what select_related and only do, one level deep. The condition calls the
    model's table `own`. A query for many rows should not be prepared, since its tables may grow.
    """

    def __init__(
        self,
        model: type[Row],
        condition: str,
        *,
        related: Sequence[str] = (),
        only: Collection[str] = (),
        is_prepared: bool = True,
    ) -> None:
        self._is_prepared = is_prepared
        self._own = _Table(model, "own", only and [*only, *related])
        self._related, tables = {}, f"{model._meta.db_table} own"
        for name in related:
            key: Any = model._meta.get_field(name)
            wanted = [each.removeprefix(f"{name}__") for each in only if each.startswith(f"{name}__")]
            self._related[key] = _Table(key.related_model, name, wanted)
            joined = f'{key.related_model._meta.db_table} "{name}"'
            tables += f' LEFT JOIN {joined} ON "{name}".id = own.{key.column}'
        columns = [column for table in (self._own, *self._related.values()) for column in table.columns]
        self._sql = f"SELECT {', '.join(columns)} FROM {tables} WHERE {condition}"

    def rows(self, *parameters: Any) -> list[Row]:
        found = prepared_rows(self._sql, parameters, is_prepared=self._is_prepared)
        return [self._instance(iter(values)) for values in found]

    def _instance(self, values: Iterator[Any]) -> Row:
        own = self._own.instance(values)
        for key, table in self._related.items():
            key.set_cached_value(own, table.instance(values))
        return own
