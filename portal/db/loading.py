"""Turns rows into objects faster than Django does, for the tables that are read by the thousand."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import Any, Self

import orjson
from django.db import models
from django.db.backends.signals import connection_created
from django.db.models.base import ModelState
from psycopg.abc import Buffer
from psycopg.types.datetime import TimestamptzLoader


class QuickModel(models.Model):
    """Its rows skip Model.__init__ when they are loaded, as they do when they are unpickled."""

    class Meta:
        abstract = True

    @classmethod
    def from_db(cls, db: str | None, field_names: Iterable[str], values: Iterable[Any], **more: Any) -> Self:
        row, state = object.__new__(cls), ModelState()
        state.adding, state.db = False, db
        row.__dict__.update(zip(field_names, values, strict=True), _state=state)
        return row


class QuickJSONField(models.JSONField):
    """It is read with orjson, so its whole numbers must fit in 64 bits."""

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        return None if value is None else orjson.loads(value)

    def deconstruct(self) -> Any:
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.JSONField", arguments, options


def attach_related(rows: Collection[models.Model], *names: str) -> None:
    """Does what select_related does, but loads a row that many of them refer to only once."""
    for name in names if rows else ():
        key: Any = next(iter(rows))._meta.get_field(name)
        ids = {getattr(row, key.attname) for row in rows} - {None}
        found = {each.pk: each for each in key.related_model._base_manager.filter(pk__any=ids)}
        for row in rows:
            key.set_cached_value(row, found.get(getattr(row, key.attname)))


class _TimeLoader(TimestamptzLoader):
    # Django sets each connection to UTC, and keeps a loader that says so.
    timezone = UTC

    def load(self, data: Buffer) -> datetime:
        return datetime.fromisoformat(str(data, "ascii"))


def _use_time_loader(connection: Any, **signalled: Any) -> None:
    connection.connection.adapters.register_loader("timestamptz", _TimeLoader)


def register() -> None:
    connection_created.connect(_use_time_loader)
