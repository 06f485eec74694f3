"""A table in BigQuery. Each query has a dry run first, and all of them share one cap on bytes."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from catalog_app.discovery.schema import NULLABLE, Field, Schema
from portal.errors import PassingError, PortalError, Unreachable
from portal.google.errors import GoogleRefusal, explain
from portal.google.query_jobs import dry_run, run_capped
from quality_app.engine.warehouse import QueryError
from quality_app.specs.sql import DATA

if TYPE_CHECKING:
    from google.cloud.bigquery import Client

DEFAULT_MOST_BYTES = 100 * 10**9
QUERY_ROLES = "roles/bigquery.jobUser and roles/bigquery.dataViewer"
STANDARD_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}
_CALL_SECONDS = 60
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


class OverTheCap(QueryError):
    can_be_traced = False
    estimate = cap = 0
    sql = ""


class BigQuery:
    def __init__(
        self,
        client: "Client",
        table_id: tuple[str, str, str],
        *,
        most_bytes: int = DEFAULT_MOST_BYTES,
        seconds: float | None = None,
    ) -> None:
        from google.cloud.bigquery import DEFAULT_RETRY, DatasetReference

        self._client, self._most_bytes, self._seconds = client, most_bytes, seconds
        self._retry = DEFAULT_RETRY.with_timeout(20)
        self.bytes_processed = 0
        project, dataset, name = table_id
        with self._explained(project):
            reference = DatasetReference(project, dataset).table(name)
            found = client.get_table(reference, retry=self._retry, timeout=_CALL_SECONDS)
        self.table = exp.table_(name, dataset, project, quoted=True)
        self.schema, self._location = _schema_of(found.schema), found.location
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
        self._dry_run(sql)

    def columns_of(self, sql: str) -> list[str]:
        return [each.name for each in self._dry_run(sql).schema]

    def _dry_run(self, sql: str) -> Any:
        try:
            with self._explained(self._client.project):
                job = dry_run(self._client, sql, self._location, retry=self._retry, timeout=_CALL_SECONDS)
        except GoogleRefusal as error:
            if error.status not in (400, 404):
                raise _untraceable(str(error)) from error
            raise QueryError(f"BigQuery does not take the SQL. {error.detail}") from error
        if job.statement_type != "SELECT":
            raise QueryError("The SQL may only read: it must be a SELECT.")
        return job

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._running():
            return [tuple(each) for each in self._query(sql, "scan")]

    def start(self, sql: str, purpose: str) -> str:
        """Returns the id of the finished job."""
        with self._running():
            return self._query(sql, purpose, max_results=1).job_id

    def page(self, job_id: str, first: int, count: int) -> tuple[int, list[tuple[Any, ...]]]:
        """Returns the number of rows in a job's result, and one page of them."""
        options: Any = {"retry": self._retry, "timeout": _CALL_SECONDS}
        with self._running():
            result = self._client.get_job(job_id, location=self._location, **options).destination  # type: ignore[union-attr]
            found = self._client.list_rows(result, start_index=first, max_results=count, **options)
            rows = [tuple(each) for each in found]
        return found.total_rows or 0, rows

    def _query(self, sql: str, purpose: str, **options: Any) -> Any:
        left = self._most_bytes - self.bytes_processed
        if (estimate := self._dry_run(sql).total_bytes_processed or 0) > left:
            raise self._over_the_cap(self.bytes_processed + estimate, sql)
        self.bytes_processed += estimate
        options |= {"seconds": self._seconds, "retry": self._retry, "api_timeout": _CALL_SECONDS}
        return run_capped(self._client, sql, self._location, cap=left, purpose=purpose, **options)

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with self._explained(self._client.project):
                yield
        except QueryError:
            raise
        except PortalError as error:
            raise self._without_cells(error) from None

    def _without_cells(self, error: PortalError) -> PortalError:
        if "limit for bytes billed" in error.detail:
            return self._over_the_cap(0, "")
        if getattr(error, "status", 0) != 400:
            return _untraceable(f"{error.message} {error.remedy}".strip())
        cause = KNOWN_CAUSES.search(error.detail)
        said = f": {cause[0]}" if cause else ""
        return _untraceable(f"The query failed in BigQuery{said}. Its job history has the whole message.")

    def _over_the_cap(self, estimate: int, sql: str) -> QueryError:
        amount = f"{estimate:,} bytes, which is " if estimate else ""
        error = OverTheCap(
            f"The scan would read {amount}more than the cap of {self._most_bytes:,} bytes. Narrow it with a "
            "rowFilter on the partition column, or raise --max-bytes or PORTAL_SCAN_MAX_BYTES."
        )
        error.estimate, error.cap, error.sql = estimate, self._most_bytes, sql
        return error

    @contextlib.contextmanager
    def _explained(self, project: str) -> Iterator[None]:
        from google.api_core.exceptions import RetryError

        try:
            yield
        except TimeoutError:
            raise PortalError("BigQuery did not finish the query in time.") from None
        except Exception as error:
            cause = error.cause if isinstance(error, RetryError) else error
            if (explained := explain(cause, project=project, role=QUERY_ROLES)) is None:
                raise
            if isinstance(explained, Unreachable):
                explained = PassingError(
                    explained.message, detail=explained.detail, remedy="Try again later."
                )
            raise explained from None


def _untraceable(text: str) -> QueryError:
    error = QueryError(text)
    error.can_be_traced = False
    return error
