"""The rows that a run looks at, and the clock that it goes by."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any

from sqlglot import exp

from portal.errors import PortalError
from quality_app.engine.columns import Column, column_of
from quality_app.engine.translation.arrays import SAMPLED
from quality_app.engine.warehouse import Warehouse
from quality_app.specs import sql
from quality_app.specs.model import Spec
from quality_app.specs.shapes import Json

_SAMPLE_STEPS = 100_000_000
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
        table = self.warehouse.table.copy()
        if field := self.field:
            now = self.clock.astimezone(UTC)
            bound = {"DATE": now.date(), "DATETIME": now.replace(tzinfo=None)}.get(field.type, now)
            until = field.node() <= field.literal(self.end or moment_text(bound))
            # The first run is the only one that can see a row without a time.
            since = field.node() > field.literal(self.start) if self.start else None
            conditions.append(
                exp.and_(since, until) if since else exp.or_(until, field.node().is_(exp.null()))
            )
        if self.spec.sampling_percent < 100:
            table.set("alias", exp.TableAlias(this=exp.to_identifier(SAMPLED)))
            conditions.append(self._sample())
        select = exp.select("*").from_(table)
        return self.at_clock(select.where(exp.and_(*conditions)) if conditions else select)

    def _sample(self) -> exp.Expr:
        """Samples by a hash of the row, so that every query of a run gets the same rows."""
        hashed = exp.FarmFingerprint(expressions=[exp.JSONFormat(this=exp.var(SAMPLED))])
        hashed.meta[SAMPLED] = True
        place = exp.Abs(this=exp.Mod(this=hashed, expression=exp.Literal.number(_SAMPLE_STEPS)))
        return place < round(self.spec.sampling_percent / 100 * _SAMPLE_STEPS)

    def at_clock(self, tree: Any) -> Any:
        for node in list(tree.find_all(exp.CurrentTimestamp, *_NOW)):
            now: exp.Expr = exp.cast(
                exp.Literal.string(moment_text(self.clock)), "TIMESTAMP", dialect="bigquery"
            )
            if kind := _NOW.get(type(node)):
                now = exp.func(kind, now, *([node.this] if node.this else []), dialect="bigquery")
            node.replace(now)
        return tree

    def sql(self, query: exp.Query) -> str:
        return self.warehouse.sql(self.at_clock(query), self.data)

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
