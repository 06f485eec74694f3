"""A query in BigQuery, after a dry run and under a cap on bytes."""

from typing import Any, NamedTuple

from django.conf import settings

from portal.errors import PassingError, PortalError
from portal.google.calls import call
from portal.google.clients import bigquery_client
from portal.google.limiter import Quota

_LONGEST_QUERY_SECONDS = 300


class OverTheCap(PortalError):
    def __init__(self, estimate: int, cap: int) -> None:
        super().__init__(f"The query would read {estimate:,} bytes, which is over the cap of {cap:,}.")
        self.estimate = estimate


class Query(NamedTuple):
    sql: str
    billing_project: str
    location: str | None
    # What the account lacks, if BigQuery refuses.
    role: str

    def _call(self, ask: Any, tries: int) -> Any:
        place = f"projects/{self.billing_project}"
        client = bigquery_client(self.billing_project)
        return call(ask, client, resource=place, quota=Quota.BIGQUERY_READS, role=self.role, tries=tries)

    def estimate(self, *, tries: int = 3) -> int:
        from google.cloud.bigquery import QueryJobConfig

        def ask(request: Any, **options: Any) -> Any:
            config = QueryJobConfig(dry_run=True, use_query_cache=False)
            return request.query(self.sql, config, location=self.location, job_retry=None, **options)

        job = self._call(ask, tries)
        if job.statement_type != "SELECT":
            raise PortalError("The SQL must be a single SELECT.")
        return int(job.total_bytes_processed or 0)

    def rows(self, cap: int, purpose: str) -> tuple[list[Any], int]:
        """Also returns the bytes that it read, as estimated."""
        from google.cloud.bigquery import QueryJobConfig

        if (estimate := self.estimate()) > cap:
            raise OverTheCap(estimate, cap)

        def ask(request: Any, **options: Any) -> list[Any]:
            config = QueryJobConfig(maximum_bytes_billed=max(cap, 1), labels={"governance-portal": purpose})
            try:
                return list(
                    request.query_and_wait(
                        self.sql,
                        job_config=config,
                        location=self.location,
                        retry=None,
                        job_retry=None,
                        api_timeout=settings.PORTAL_GOOGLE_TIMEOUT,
                        wait_timeout=_LONGEST_QUERY_SECONDS,
                    )
                )
            except TimeoutError:
                raise PassingError("BigQuery did not finish the query in time.") from None

        return self._call(ask, 2), estimate
