"""Runs all of the portal's SQL in BigQuery. It needs no Django, so that `scan --table` can use it."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from portal.errors import PassingError, PortalError
from portal.google.errors import GoogleRefusal, explain

if TYPE_CHECKING:
    from google.cloud.bigquery import Client, Table

QUERY_ROLES = "roles/bigquery.jobUser and roles/bigquery.dataViewer"
_CALL_SECONDS = 60


class OverTheCap(PortalError):
    def __init__(self, estimate: int, cap: int, sql: str = "") -> None:
        """The estimate is 0 if BigQuery stopped the query without giving one."""
        amount = f"{estimate:,} bytes, which is " if estimate else ""
        super().__init__(f"The query would read {amount}more than the cap of {cap:,} bytes.")
        self.estimate, self.cap, self.sql = estimate, cap, sql


class InvalidSql(PortalError):
    """A dry run has refused the SQL. No row was read, so the message quotes no cell."""


class QueryRunner:
    """Each query has a dry run first, and all of them share one cap on bytes."""

    def __init__(
        self,
        client: "Client",
        *,
        cap: int,
        location: str | None = None,
        role: str = QUERY_ROLES,
        seconds: float | None = None,
        retry_seconds: float = 1,
    ) -> None:
        """The client's project pays. `role` is what the account lacks if BigQuery refuses."""
        from google.cloud.bigquery import DEFAULT_RETRY

        self._client, self._cap, self._role, self._seconds = client, cap, role, seconds
        # The client repeats a request under the same id, so a query is never run twice.
        self._retry = DEFAULT_RETRY.with_delay(initial=retry_seconds).with_timeout(20 * retry_seconds)
        self._options: dict[str, Any] = {"retry": self._retry, "timeout": _CALL_SECONDS}
        self.location = location
        self.bytes_read = 0

    def table(self, project: str, dataset: str, name: str) -> "Table":
        from google.cloud.bigquery import DatasetReference

        with self._explained(project):
            return self._client.get_table(DatasetReference(project, dataset).table(name), **self._options)

    def dry_run(self, sql: str) -> Any:
        """Returns a job that has the result's schema and the bytes that the query would read."""
        from google.cloud.bigquery import QueryJobConfig

        config = QueryJobConfig(dry_run=True, use_query_cache=False)
        try:
            with self._explained():
                job = self._client.query(sql, config, location=self.location, job_retry=None, **self._options)
        except GoogleRefusal as error:
            if error.status not in (400, 404):
                raise
            raise InvalidSql("BigQuery does not take the SQL.", detail=error.detail) from error
        if job.statement_type != "SELECT":
            raise InvalidSql("The SQL may only read: it must be a SELECT.")
        return job

    def rows(self, sql: str, purpose: str) -> list[Any]:
        """`purpose` becomes the job's label."""
        with self._explained():
            return list(self._run(sql, purpose))

    def start(self, sql: str, purpose: str) -> str:
        """Runs a query whose result is to be read by `page`. Returns the id of the finished job."""
        with self._explained():
            return self._run(sql, purpose, max_results=1).job_id

    def page(self, job_id: str, first: int, count: int) -> tuple[int, list[tuple[Any, ...]]]:
        """Returns the number of rows in a job's result, and one page of them."""
        with self._explained():
            job: Any = self._client.get_job(job_id, location=self.location, **self._options)
            found = self._client.list_rows(
                job.destination, start_index=first, max_results=count, **self._options
            )
            rows = [tuple(each) for each in found]
        return found.total_rows or 0, rows

    def _run(self, sql: str, purpose: str, **options: Any) -> Any:
        from google.cloud.bigquery import QueryJobConfig

        left = self._cap - self.bytes_read
        if (estimate := self.dry_run(sql).total_bytes_processed or 0) > left:
            raise OverTheCap(self.bytes_read + estimate, self._cap, sql)
        self.bytes_read += estimate
        config = QueryJobConfig(maximum_bytes_billed=max(left, 1), labels={"governance-portal": purpose})
        if self._seconds:
            config.job_timeout_ms = int(self._seconds * 1000)
        options |= {"retry": self._retry, "job_retry": None, "api_timeout": _CALL_SECONDS}
        return self._client.query_and_wait(
            sql, job_config=config, location=self.location, wait_timeout=self._seconds, **options
        )

    @contextlib.contextmanager
    def _explained(self, project: str = "") -> Iterator[None]:
        from google.api_core.exceptions import RetryError

        try:
            yield
        except TimeoutError:
            raise PassingError("BigQuery did not finish the query in time.") from None
        except Exception as error:
            cause = error.cause if isinstance(error, RetryError) else error
            if any(each.get("reason") == "bytesBilledLimitExceeded" for each in getattr(cause, "errors", [])):
                raise OverTheCap(0, self._cap) from None
            if explained := explain(cause, project=project or self._client.project, role=self._role):
                raise explained from None
            raise
