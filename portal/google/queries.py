"""Runs all of the portal's SQL in BigQuery. It needs no Django, so that `scan --table` can use it."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from portal.errors import PassingError, PortalError
from portal.google.endpoints import bigquery_at, plain_method
from portal.google.errors import GoogleRefusal, explain
from portal.google.facts import LEAST_BYTES_BILLED
from portal.google.shards import table_reference

if TYPE_CHECKING:
    from google.cloud.bigquery import Table

QUERY_ROLES = "roles/bigquery.jobUser and roles/bigquery.dataViewer"
ROW_POLICY, MASKING = "row-level security", "data masking"
_POLICIES = {
    ROW_POLICY: ("rowLevelSecurityStatistics", "rowLevelSecurityApplied"),
    MASKING: ("dataMaskingStatistics", "dataMaskingApplied"),
}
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
        endpoint: str,
        project: str,
        *,
        cap: int,
        location: str | None = None,
        role: str = QUERY_ROLES,
        seconds: float | None = None,
        retry_seconds: float = 1,
    ) -> None:
        """`project` pays. `role` is what the account lacks if BigQuery refuses."""
        from google.cloud.bigquery import DEFAULT_RETRY

        self._endpoint, self._client = endpoint, bigquery_at(endpoint, project)
        self._cap, self._role, self._seconds = cap, role, seconds
        # The client repeats a request under the same id, so a query is never run twice.
        self._retry = DEFAULT_RETRY.with_delay(initial=retry_seconds).with_timeout(20 * retry_seconds)
        self._options: dict[str, Any] = {"retry": self._retry, "timeout": _CALL_SECONDS}
        self.location = location
        self.bytes_read = 0
        # The kinds of policy that BigQuery has applied to the queries so far.
        self.policies: set[str] = set()

    def table(self, project: str, dataset: str, name: str) -> "Table":
        with self._explained(project):
            reference = table_reference(self._client, project, dataset, name, **self._options)
            return self._client.get_table(reference, **self._options)

    def job(self, job_id: str, project: str = "") -> dict[str, Any]:
        """Returns the job as JSON, since Google's client does not show all of its statistics."""
        path = f"bigquery/v2/projects/{project or self._client.project}/jobs/{job_id}"
        method = plain_method(self._endpoint, "bigquery", "GET", path, location=self.location)
        with self._explained(project):
            return self._retry(method)(None, None, _CALL_SECONDS)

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

    def rows_without_estimate(self, sql: str, purpose: str) -> list[Any]:
        """For the portal's own queries whose estimates mean nothing. What they read is counted afterwards."""
        with self._explained():
            found = self._send(sql, purpose, None)
            self.bytes_read += max(found.total_bytes_processed or 0, LEAST_BYTES_BILLED)
            return list(found)

    def start(self, sql: str, purpose: str) -> str:
        """Runs a query whose result is to be read by `page`. Returns the id of the finished job."""
        with self._explained():
            return self._run(sql, purpose, max_results=1).job_id

    def page(self, job_id: str, first: int, count: int) -> tuple[int, list[tuple[Any, ...]]]:
        """Returns the number of rows in a job's result, and one page of them."""
        with self._explained():
            result = self.job(job_id)["configuration"]["query"]["destinationTable"]
            found = self._client.list_rows(
                "{projectId}.{datasetId}.{tableId}".format(**result),
                start_index=first,
                max_results=count,
                **self._options,
            )
            rows = [tuple(each) for each in found]
        return found.total_rows or 0, rows

    def _run(self, sql: str, purpose: str, **options: Any) -> Any:
        left, planned = self._cap - self.bytes_read, self.dry_run(sql)
        if (estimate := planned.total_bytes_processed or 0) > left:
            raise OverTheCap(self.bytes_read + estimate, self._cap, sql)
        # BigQuery rounds up, which must not stop a query that fits.
        rounded = estimate + LEAST_BYTES_BILLED * max(1, len(planned.referenced_tables))
        found = self._send(sql, purpose, max(left, rounded), **options)
        # With a row policy or an external table there is no estimate, and only the job tells what it did.
        statistics = self.job(found.job_id).get("statistics", {}) if found.job_id else {}
        self.bytes_read += estimate or int(statistics.get("totalBytesProcessed", 0))
        self.policies |= {
            name for name, (part, flag) in _POLICIES.items() if statistics.get(part, {}).get(flag)
        }
        self.policies |= {ROW_POLICY} if planned.total_bytes_processed is None else set()
        return found

    def _send(self, sql: str, purpose: str, most_bytes: int | None, **options: Any) -> Any:
        from google.cloud.bigquery import QueryJobConfig

        config = QueryJobConfig(labels={"governance-portal": purpose})
        if most_bytes:
            config.maximum_bytes_billed = most_bytes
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
