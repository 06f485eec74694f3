"""A query in BigQuery, after a dry run and under a cap on bytes."""

from typing import Any, NamedTuple

from django.conf import settings

from portal.errors import PassingError, PortalError
from portal.google.calls import call
from portal.google.clients import bigquery_client
from portal.google.limiter import Quota
from portal.google.query_jobs import dry_run, run_capped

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
        def ask(request: Any, **options: Any) -> Any:
            return dry_run(request, self.sql, self.location, **options)

        job = self._call(ask, tries)
        if job.statement_type != "SELECT":
            raise PortalError("The SQL must be a single SELECT.")
        return int(job.total_bytes_processed or 0)

    def rows(self, cap: int, purpose: str) -> tuple[list[Any], int]:
        """Returns the rows, and the bytes that the dry run said it would read."""
        if (estimate := self.estimate()) > cap:
            raise OverTheCap(estimate, cap)

        def ask(request: Any, **options: Any) -> list[Any]:
            limits: Any = {
                "cap": cap,
                "seconds": _LONGEST_QUERY_SECONDS,
                "api_timeout": settings.PORTAL_GOOGLE_TIMEOUT,
            }
            try:
                return list(
                    run_capped(request, self.sql, self.location, purpose=purpose, retry=None, **limits)
                )
            except TimeoutError:
                raise PassingError("BigQuery did not finish the query in time.") from None

        return self._call(ask, 2), estimate
