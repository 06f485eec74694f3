"""A table in BigQuery, as the engine reads it."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from catalog_app.discovery.schema import NULLABLE, Field, Schema
from portal.errors import PassingError, PortalError, Unreachable
from portal.google.errors import GoogleRefusal
from portal.google.queries import InvalidSql, OverTheCap, QueryRunner
from quality_app.engine.warehouse import QueryError
from quality_app.specs.sql import DATA

if TYPE_CHECKING:
    from google.cloud.bigquery import Client

DEFAULT_MOST_BYTES = 100 * 10**9
STANDARD_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}
_TRY_LATER = "Try again later."
_NARROW_IT = (
    "Narrow it with a rowFilter on the partition column, or raise --max-bytes or PORTAL_SCAN_MAX_BYTES."
)
# What BigQuery says of a query that fails on the data. The rest of its message may quote a cell.
KNOWN_CAUSES = re.compile(
    r"division by zero|Bad \w+ value|Invalid (timestamp|date|time|datetime|NUMERIC)|\w+ overflow|"
    r"Scalar subquery produced more than one element|Array index|Resources exceeded|"
    r"Failed to parse input string|Cannot parse regular expression"
)


def table_id_of(written: str) -> tuple[str, str, str]:
    plain = written.strip().replace("`", "").removeprefix("bigquery:")
    named = re.fullmatch(
        r"(?://bigquery\.googleapis\.com/)?projects/([\w.:-]+)/datasets/(\w+)/tables/([\w $-]+)", plain
    ) or re.fullmatch(r"((?:[\w.-]+:)?[\w-]+)[.:](\w+)\.([\w $-]+)", plain)
    if not named:
        raise PortalError(
            f"{written[:200]} is not a table's id.", remedy="Write it as project.dataset.table."
        )
    return named[1], named[2], named[3]


def _schema_of(fields: Sequence[Any]) -> Schema:
    return tuple(
        Field(
            each.name,
            STANDARD_TYPES.get(each.field_type, each.field_type),
            each.mode or NULLABLE,
            _schema_of(each.fields),
        )
        for each in fields
    )


class BigQuery:
    def __init__(
        self,
        client: "Client",
        table_id: tuple[str, str, str],
        *,
        most_bytes: int = DEFAULT_MOST_BYTES,
        seconds: float | None = None,
    ) -> None:
        self.runner = QueryRunner(client, cap=most_bytes, seconds=seconds)
        project, dataset, name = table_id
        try:
            found = self.runner.table(project, dataset, name)
        except Unreachable as error:
            raise PassingError(error.message, detail=error.detail, remedy=_TRY_LATER) from None
        self.table = exp.table_(name, dataset, project, quoted=True)
        self.schema, self.runner.location = _schema_of(found.schema), found.location
        self.modified_at = found.modified

    def sql(self, query: exp.Query, data: exp.Select) -> str:
        body = query.sql("bigquery", comments=False)
        body = f"SELECT * FROM ({body})" if query.ctes else body
        return f"WITH {DATA} AS ({data.sql('bigquery', comments=False)}) {body}"

    def standalone(self, sql: str) -> str:
        return f"{sql};"

    def columns_at_once(self, rows: int) -> int:
        return 100

    def check(self, sql: str) -> None:
        self.columns_of(sql)

    def columns_of(self, sql: str) -> list[str]:
        with without_cells():
            return [each.name for each in self.runner.dry_run(sql).schema]

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with without_cells():
            return [tuple(each) for each in self.runner.rows(sql, "scan")]


@contextlib.contextmanager
def without_cells() -> Iterator[None]:
    """Rewords the errors of the block's queries, since BigQuery's own words may quote a cell."""
    try:
        yield
    except InvalidSql as error:
        raise QueryError(str(error)) from None
    except OverTheCap as error:
        error.remedy = _NARROW_IT
        raise
    except PortalError as error:
        status = error.status if isinstance(error, GoogleRefusal) else 0
        if status != 400:
            remedy = _TRY_LATER if isinstance(error, Unreachable) else error.remedy
            raise _untraceable(
                f"{error.cause if status == 403 else error.message} {remedy}".strip()
            ) from None
        cause = KNOWN_CAUSES.search(error.detail)
        said = f": {cause[0]}" if cause else ""
        raise _untraceable(
            f"The query failed in BigQuery{said}. Its job history has the whole message."
        ) from None


def _untraceable(text: str) -> QueryError:
    error = QueryError(text)
    error.can_be_traced = False
    return error
