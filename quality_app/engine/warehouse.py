"""What the engine needs of a place that holds rows."""

from collections.abc import Sequence
from typing import Any, Protocol

from sqlglot import exp

from catalog_app.discovery.schema import Schema
from portal.errors import PortalError


class QueryError(PortalError):
    """A query has failed. The message quotes no cell."""

    # Whether it is worth running parts of the query again, to find the rule that causes it.
    can_be_traced = True


class UnreadableFile(QueryError):
    """The fault is in a file, and in no part of the spec."""


class Warehouse(Protocol):
    # The table that is scanned.
    table: exp.Table
    schema: Schema
    # Whether every query of a sample gets the same rows.
    repeats_samples: bool
    # Whether a further pass over the rows costs only time.
    is_free_to_read: bool

    @property
    def closed_columns(self) -> Sequence[str]:
        """Lists the columns that the account may not read."""

    @property
    def notes(self) -> Sequence[str]:
        """Says which rows of files are no data, and which types were widened. It quotes no cell."""

    def sampled(self, data: exp.Select, percent: float) -> exp.Select:
        """Returns what `sql` takes for a sample of these rows."""

    def hidden_part(self) -> str:
        """Names the kind of policy that may have kept rows or values from the queries so far, if any."""

    def sql(self, query: exp.Query, data: exp.Select) -> str:
        """`query` in its own dialect, with `data` for ${data()}. Both are GoogleSQL; it uses `query` up."""

    def rows(self, sql: str) -> Sequence[Sequence[Any]]:
        """Raises QueryError."""

    def check(self, sql: str) -> None:
        """Raises the QueryError that `rows` would, as far as that costs nothing."""

    def standalone(self, sql: str) -> str:
        """Returns the SQL in a form that a person can run."""

    def columns_at_once(self, rows: int) -> int:
        """Returns how many columns can be profiled in one query."""
