"""The two requests by which the portal runs any SQL in BigQuery. It needs no Django."""

from typing import Any


def dry_run(client: Any, sql: str, location: str | None, **options: Any) -> Any:
    """Returns a job that has the statement's type, its schema and the bytes that it would read."""
    from google.cloud.bigquery import QueryJobConfig

    config = QueryJobConfig(dry_run=True, use_query_cache=False)
    return client.query(sql, config, location=location, job_retry=None, **options)


def run_capped(
    client: Any,
    sql: str,
    location: str | None,
    *,
    cap: int,
    purpose: str,
    seconds: float | None,
    **options: Any,
) -> Any:
    """Runs a query and returns its rows. BigQuery itself stops it at `cap` bytes, or after `seconds`."""
    from google.cloud.bigquery import QueryJobConfig

    config = QueryJobConfig(maximum_bytes_billed=max(cap, 1), labels={"governance-portal": purpose})
    if seconds:
        config.job_timeout_ms = int(seconds * 1000)
    return client.query_and_wait(
        sql, job_config=config, location=location, job_retry=None, wait_timeout=seconds, **options
    )
