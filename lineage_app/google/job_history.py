"""Reads INFORMATION_SCHEMA.JOBS from where it left off, a window at a time, until a budget of bytes is spent.

A dry run of that view can be far above what it reads, so no query waits for an estimate.
"""

import contextlib
from collections.abc import Iterator
from datetime import datetime, timedelta
from types import SimpleNamespace
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Max

from catalog_app.mirror.snapshots import snake_case
from lineage_app.google import common_queries, polls, usage
from lineage_app.google.job_claims import claims_in
from lineage_app.google.models import JobsMark
from lineage_app.graph import services
from portal.db.locks import Lock, hold_until_commit
from portal.errors import PortalError
from portal.google.clients import query_runner
from portal.google.errors import GoogleRefusal
from portal.google.queries import QueryRunner
from portal.google.remedies import LOCATION_FORBIDDEN
from portal.google.unverified import JOBS_DELAY_SECONDS
from portal.work.jobs import JobContext

JOB = "lineage.read_jobs"
ROLES = "roles/bigquery.resourceViewer and roles/bigquery.jobUser"
MOST_JOBS = 20_000
_LONGEST_WINDOW = timedelta(days=4)
_MOST_COPIES_LOOKED_UP = 200
# The view is partitioned by creation time, and a script runs for a day at most.
_FINISHED = """
    WHERE creation_time > TIMESTAMP '{created:%F %T}' AND creation_time <= TIMESTAMP '{until:%F %T}'
    AND end_time > TIMESTAMP '{since:%F %T}' AND end_time <= TIMESTAMP '{until:%F %T}' AND state = 'DONE'
"""
# referenced_tables lacks views, and is empty on a cache hit, so the names after FROM and JOIN count too.
# A script's statements are jobs of their own, and would count twice.
_READS = r"""
    WITH job AS (
        SELECT job_id, DATE(end_time) AS day, referenced_tables, query, user_email AS account, (
            SELECT MAX(label.value) FROM UNNEST(job.labels) AS label
            WHERE label.key = 'looker_studio_report_id'
        ) AS report
        FROM {jobs} AS job {finished}
        AND job_type = 'QUERY' AND statement_type != 'SCRIPT' AND error_result.reason IS NULL
        AND NOT EXISTS (SELECT 1 FROM UNNEST(job.labels) AS label WHERE label.key = 'governance-portal')
    ), used AS (
        SELECT job_id, day, account, report,
            CONCAT(own.project_id, '.', own.dataset_id, '.', own.table_id) AS name, TRUE AS is_sure
        FROM job CROSS JOIN UNNEST(job.referenced_tables) AS own
        UNION ALL
        SELECT job_id, day, account, report,
            IF(REGEXP_CONTAINS(said, r'\..*\.'), said, CONCAT('{project}.', said)), FALSE
        FROM job CROSS JOIN UNNEST(
            REGEXP_EXTRACT_ALL(REPLACE(query, '`', ''), r'(?i)\b(?:FROM|JOIN)\s+([\w:-]+(?:\.[\w:*-]+)+)')
        ) AS said
    )
    SELECT name, day, account, report, COUNT(DISTINCT job_id) AS jobs, LOGICAL_OR(is_sure) AS is_sure
    FROM used GROUP BY name, day, account, report
"""
# Queries that differ only in numbers and quoted text count as one.
_COMMON = r"""
    SELECT MIN(query) AS query, COUNT(*) AS jobs, MAX(DATE(end_time)) AS day FROM (
        SELECT query, end_time, REGEXP_REPLACE(query, r'\x27[^\x27]*\x27|\b\d+\b', '') AS shape
        FROM {jobs} AS job {finished} AND statement_type = 'SELECT' AND error_result.reason IS NULL
        AND LENGTH(query) < 5000
        AND NOT EXISTS (SELECT 1 FROM UNNEST(job.labels) AS label WHERE label.key = 'governance-portal')
    ) GROUP BY shape ORDER BY jobs DESC LIMIT 500
"""
_WRITES = """
    SELECT job_id, parent_job_id, job_type, statement_type, creation_time, end_time, user_email, query,
        destination_table, referenced_tables, error_result.reason AS error
    FROM {jobs} {finished} AND job_type != 'EXTRACT' AND (
        IFNULL(statement_type, '') != 'SELECT'
        OR (destination_table.table_id IS NOT NULL AND NOT STARTS_WITH(destination_table.table_id, 'anon'))
    )
    ORDER BY end_time LIMIT {most}
"""


class Place(NamedTuple):
    project: str
    location: str


def read_jobs(context: JobContext) -> Iterator[None]:
    source, state = context.run.source, context.checkpoint
    if "places" not in state:
        state["bytes"] = settings.PORTAL_JOBS_MAX_BYTES
        projects = [source.name, *source.job_projects] if state["bytes"] else []
        state["places"] = [[each, location] for each in projects for location in polls.job_locations(source)]
    newest = (context.run.started_at - timedelta(seconds=JOBS_DELAY_SECONDS)).replace(microsecond=0)
    first = newest - timedelta(days=usage.DAYS_COUNTED)
    while state["places"] and state["bytes"] > 0:
        # The one that is furthest behind, so that all get a share of the budget.
        since, place = min(
            (max(_mark(each) or first, first), each) for each in map(Place._make, state["places"])
        )
        if since >= newest:
            break
        try:
            _read_window(context, place, since, min(since + _LONGEST_WINDOW, newest))
        except PortalError as error:
            state["places"].remove(list(place))
            if getattr(error, "reason", "") != LOCATION_FORBIDDEN:
                read = f"The jobs of {place.project} in {place.location} were read up to {since:%F %R} UTC."
                polls.warn(context, read, error)
            with context.commit():
                pass
        yield
    if state["bytes"] <= 0 and any((_mark(Place(*each)) or first) < newest for each in state["places"]):
        spent = PortalError("PORTAL_JOBS_MAX_BYTES is spent.", remedy="The next sync goes on.")
        polls.warn(context, "BigQuery's job history is not read to its end yet.", spent)
    if settings.PORTAL_JOBS_MAX_BYTES:
        usage.publish(source)


def _mark(place: Place) -> datetime | None:
    """Several sources may name one project, whose jobs must count once."""
    return JobsMark.objects.filter(**place._asdict()).aggregate(until=Max("until"))["until"]


def _read_window(context: JobContext, place: Place, since: datetime, until: datetime) -> None:
    source, mark = context.run.source, _mark(place)
    runner = query_runner(source.name, place.location, cap=0, location=place.location, role=ROLES)

    def rows(template: str) -> list[Any]:
        finished = _FINISHED.format(created=since - timedelta(days=1), since=since, until=until)
        jobs = f"`{place.project}`.`region-{place.location}`.INFORMATION_SCHEMA.JOBS"
        sql = template.format(jobs=jobs, finished=finished, most=MOST_JOBS, project=place.project)
        return runner.rows_without_estimate(sql, "lineage")

    writes = [SimpleNamespace(**dict(each.items())) for each in rows(_WRITES)]
    if len(writes) == MOST_JOBS:
        # The window ends before the second in which the list was cut.
        last = writes[-1].end_time.replace(microsecond=0)
        until = max(last - timedelta(seconds=1), since + timedelta(seconds=1))
    reads, writes = rows(_READS), [each for each in writes if each.end_time <= until]
    common = common_queries.read_all(rows(_COMMON), place.project) if reads else []
    context.checkpoint["bytes"] -= runner.bytes_read
    _add_sources_of_copies(writes, runner, place.project)
    claims, dropped = claims_in(writes, place.project)
    with context.commit():
        hold_until_commit(Lock.LINEAGE)
        if _mark(place) == mark:
            services.record(claims)
            services.note_dropped(dropped)
            usage.add_use(reads, claims)
            common_queries.add_all(common)
            JobsMark.objects.update_or_create(
                source=source,
                **place._asdict(),
                defaults={"until": until},
                create_defaults={"since": since, "until": until},
            )


def _add_sources_of_copies(jobs: list[Any], runner: QueryRunner, project: str) -> None:
    """JOBS may list the tables that a job read only for queries."""
    copies = [each for each in jobs if each.job_type == "COPY" and not (each.referenced_tables or each.error)]
    for job in copies[-_MOST_COPIES_LOOKED_UP:]:
        with contextlib.suppress(GoogleRefusal):
            copy = runner.job(job.job_id, project)["configuration"].get("copy", {})
            job.referenced_tables = [
                {snake_case(key): value for key, value in each.items()}
                for each in copy.get("sourceTables") or filter(None, [copy.get("sourceTable")])
            ]
