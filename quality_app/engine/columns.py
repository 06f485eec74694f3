"""A table's columns, and a spec's values as literals of their types."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal

from sqlglot import exp

from catalog_app.discovery.schema import REPEATED, Field, Schema
from portal.errors import PortalError
from quality_app.specs.lint import no_such_column
from quality_app.specs.shapes import is_number

NUMBERS = ("INT64", "FLOAT64", "NUMERIC", "BIGNUMERIC")
MOMENTS = ("DATE", "DATETIME", "TIMESTAMP")
# Before the decimal point.
_NUMERIC_DIGITS = 29


def read_moment(text: str) -> datetime:
    """Reads a time, which is in UTC unless it names an offset. Raises ValueError."""
    moment = datetime.fromisoformat(text.strip().removesuffix("UTC").strip())
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _date(text: str) -> date:
    if (moment := read_moment(text)).time() != time():
        raise ValueError
    return moment.date()


_READERS: dict[str, Callable[[str], date | time]] = {
    "DATE": _date,
    "DATETIME": lambda text: read_moment(text).replace(tzinfo=None),
    "TIMESTAMP": read_moment,
    "TIME": time.fromisoformat,
}


@dataclass(frozen=True)
class Column:
    path: tuple[str, ...]
    field: Field

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def type(self) -> str:
        return "ARRAY" if self.field.mode == REPEATED else self.field.type

    @property
    def is_scalar(self) -> bool:
        return self.type in (*NUMBERS, *_READERS, "STRING", "BOOL", "BYTES", "NULL")

    def node(self) -> exp.Expr:
        first, *members = (exp.to_identifier(each, quoted=True) for each in self.path)
        return exp.Dot.build([exp.Column(this=first), *members]) if members else exp.Column(this=first)

    def as_text(self) -> exp.Expr:
        return self.node() if self.type == "STRING" else exp.cast(self.node(), "STRING", dialect="bigquery")

    def key(self) -> exp.Expr:
        """Returns what it is grouped by. NaN is not equal to itself, and its text is."""
        return self.as_text() if self.type == "FLOAT64" else self.node()

    def literal(self, text: str) -> exp.Expr:
        try:
            if self.type in _READERS:
                value = _READERS[self.type](text).isoformat()
                return exp.cast(exp.Literal.string(value), self.type, dialect="bigquery")
            if self.type in NUMBERS:
                return self._number(text.strip())
            if self.type == "BOOL":
                return exp.Boolean(this={"true": True, "false": False}[text.strip().lower()])
        except (ValueError, KeyError, OverflowError):
            raise PortalError(f"{self.name} is {self.type}, and {text[:80]!r} is not.") from None
        if self.type not in ("STRING", "NULL"):
            raise PortalError(f"{self.name} is {self.type}, which cannot be compared with a value.")
        return exp.Literal.string(text)

    def _number(self, text: str) -> exp.Expr:
        if not is_number(text):
            raise ValueError
        if re.fullmatch(r"[+-]?\d{1,18}", text) or (
            re.fullmatch(r"[+-]?\d+", text) and abs(int(text)) < 2**63
        ):
            return exp.Literal.number(int(text))
        is_exact = self.type.endswith("NUMERIC") and Decimal(text).adjusted() < _NUMERIC_DIGITS
        kind = self.type if is_exact else "FLOAT64"
        return exp.cast(exp.Literal.string(text), kind, dialect="bigquery")


def every_column(schema: Schema, above: tuple[str, ...] = ()) -> Iterator[Column]:
    """Yields every column and every member of a struct, but nothing inside an array."""
    for field in schema:
        yield Column((*above, field.name), field)
        if field.mode != REPEATED:
            yield from every_column(field.fields, (*above, field.name))


def column_of(name: str, schema: Schema) -> Column:
    wanted = name.strip("`").casefold()
    for field in schema:
        if field.name.casefold() == wanted:
            return Column((field.name,), field)
    for column in every_column(schema):
        # A spec's names lose the spaces around them.
        if column.name.strip().casefold() == wanted:
            return column
    raise PortalError(no_such_column(name, schema))
