"""The rows that a run looks at, and the clock that it goes by."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any

from sqlglot import exp

from portal.errors import PortalError
from quality_app.engine.columns import Column, column_of
from quality_app.engine.warehouse import Warehouse
from quality_app.specs import sql
from quality_app.specs.model import Spec
from quality_app.specs.shapes import Json

_NOW = {exp.CurrentDate: "DATE", exp.CurrentDatetime: "DATETIME", exp.CurrentTime: "TIME"}


def moment_text(value: date) -> str:
    if not isinstance(value, datetime):
        return value.isoformat()
    return value.astimezone(UTC).isoformat().replace("+00:00", "Z") if value.tzinfo else value.isoformat()


def select_from_data(*values: Any) -> exp.Select:
    return exp.Select(expressions=list(values), from_=exp.From(this=exp.table_(sql.DATA)))


@dataclass(frozen=True)
class Selection:
    """An incremental window is start < field <= end. Until its end is known, the clock bounds it."""

    spec: Spec
    warehouse: Warehouse
    clock: datetime
    start: str = ""
    end: str = ""
    ignores_sampling: bool = False

    @cached_property
    def field(self) -> Column | None:
        if not self.spec.incremental_field:
            return None
        column = column_of(self.spec.incremental_field, self.warehouse.schema)
        if column.type not in ("DATE", "DATETIME", "TIMESTAMP", "NULL"):
            raise PortalError(
                f"The incremental field {column.name} is {column.type}, and not a DATE or TIMESTAMP."
            )
        return column

    @cached_property
    def data(self) -> exp.Select:
        """Returns what ${data()} stands for."""
        conditions: list[exp.Expr] = []
        if self.spec.row_filter:
            conditions.append(exp.paren(sql.row_condition(self.spec.row_filter)))
        if field := self.field:
            now = self.clock.astimezone(UTC)
            bound = {"DATE": now.date(), "DATETIME": now.replace(tzinfo=None)}.get(field.type, now)
            until = field.node() <= field.literal(self.end or moment_text(bound))
            # The first run is the only one that can see a row without a time.
            since = field.node() > field.literal(self.start) if self.start else None
            conditions.append(
                exp.and_(since, until) if since else exp.or_(until, field.node().is_(exp.null()))
            )
        select = exp.select("*").from_(self.warehouse.table.copy())
        select = self.at_clock(select.where(exp.and_(*conditions)) if conditions else select)
        return self.warehouse.sampled(select, self.spec.sampling_percent) if self.is_a_sample else select

    @property
    def is_a_sample(self) -> bool:
        return self.spec.sampling_percent < 100 and not self.ignores_sampling

    @cached_property
    def repeatable(self) -> "Selection":
        """Returns the same rows or, where their sample cannot be drawn again, all that it was drawn from."""
        return self if self.warehouse.repeats_samples else replace(self, ignores_sampling=True)

    def at_clock(self, tree: Any) -> Any:
        for node in list(tree.find_all(exp.CurrentTimestamp, *_NOW)):
            now: exp.Expr = exp.cast(
                exp.Literal.string(moment_text(self.clock)), "TIMESTAMP", dialect="bigquery"
            )
            if kind := _NOW.get(type(node)):
                now = exp.func(kind, now, *([node.this] if node.this else []), dialect="bigquery")
            node.replace(now)
        return tree

    def sql(self, query: exp.Query, only_rows: exp.Expr | None = None) -> str:
        return self.warehouse.sql(
            self.at_clock(query), self.data.where(only_rows) if only_rows else self.data
        )

    def latest(self) -> exp.Expr:
        return exp.Max(this=self.field.node()) if self.field else exp.null()

    def until(self, latest: date | None) -> "Selection":
        """Ends at the newest row that was seen, so that rows which are still on their way come next time."""
        return replace(self, end=moment_text(latest)) if latest else self

    @property
    def next_start(self) -> str:
        """A day that has not ended may get more rows, so it is checked again."""
        if self.end and self.field and self.field.type == "DATE":
            yesterday = moment_text(self.clock.astimezone(UTC).date() - timedelta(days=1))
            return max(self.start, min(self.end, yesterday))
        return self.end or self.start

    def scanned_data(self) -> Json:
        if not self.field:
            return {}
        window = {"field": self.field.name, "start": self.start, "end": self.end or self.start}
        return {"scannedData": {"incrementalField": {key: each for key, each in window.items() if each}}}
