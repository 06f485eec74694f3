"""Reads INFORMATION_SCHEMA.JOBS from where it left off, a window at a time and under a cap on bytes."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings

from lineage_app.google import polls, usage
from lineage_app.google.job_claims import claims_in
from lineage_app.google.models import JobsMark
from lineage_app.graph import services
from portal.errors import PortalError
from portal.google.clients import query_runner
from portal.google.queries import OverTheCap
from portal.google.unverified import JOBS_DELAY_SECONDS
from portal.sources.models import Source
from portal.work.jobs import JobContext

JOB = "lineage.read_jobs"
ROLES = "roles/bigquery.resourceViewer and roles/bigquery.jobUser"
MOST_JOBS = 20_000
_LONGEST_WINDOW, _SHORTEST_WINDOW = timedelta(days=4), timedelta(hours=12)
# The view is partitioned by creation time, and a script runs for a day at most.
_FINISHED = """
    WHERE creation_time > TIMESTAMP '{created:%F %T}' AND creation_time <= TIMESTAMP '{until:%F %T}'
    AND end_time > TIMESTAMP '{since:%F %T}' AND end_time <= TIMESTAMP '{until:%F %T}' AND state = 'DONE'
"""
# A script's statements are jobs of their own, and would count twice.
_READS = """
    SELECT used.project_id, used.dataset_id, used.table_id, DATE(end_time) AS day, COUNT(*) AS jobs
    FROM {jobs} AS job CROSS JOIN UNNEST(job.referenced_tables) AS used {finished}
    AND job_type = 'QUERY' AND statement_type != 'SCRIPT' AND error_result.reason IS NULL
    AND NOT EXISTS (SELECT 1 FROM UNNEST(job.labels) AS label WHERE label.key = 'governance-portal')
    GROUP BY 1, 2, 3, 4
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


def read_jobs(context: JobContext) -> Iterator[None]:
    source, state = context.run.source, context.checkpoint
    if "bytes" not in state:
        state["bytes"] = settings.PORTAL_JOBS_MAX_BYTES
        state["locations"] = polls.locations_of(source) if state["bytes"] else []
        state["has_read"] = False
    newest = (context.run.started_at - timedelta(seconds=JOBS_DELAY_SECONDS)).replace(microsecond=0)
    while state["locations"]:
        marks = dict(JobsMark.objects.filter(source=source).values_list("location", "until"))
        first = newest - timedelta(days=usage.DAYS_COUNTED)
        # The one that is furthest behind, so that all get a share of the cap.
        since, location = min((max(marks.get(each, first), first), each) for each in state["locations"])
        if since >= newest:
            break
        try:
            _read_window(context, source, location, since, min(since + _LONGEST_WINDOW, newest))
        except PortalError as error:
            state["locations"].remove(location)
            if isinstance(error, OverTheCap):
                error.remedy = (
                    "The next sync goes on." if state["has_read"] else "Raise PORTAL_JOBS_MAX_BYTES."
                )
            polls.warn(
                context, f"BigQuery's jobs in {location} were read only up to {since:%F %H:%M} UTC.", error
            )
            with context.commit():
                pass
        yield
    if settings.PORTAL_JOBS_MAX_BYTES:
        usage.publish(source)


def _read_window(
    context: JobContext, source: Source, location: str, since: datetime, until: datetime
) -> None:
    def rows(template: str) -> list[Any]:
        finished = _FINISHED.format(created=since - timedelta(days=1), since=since, until=until)
        jobs = f"`{source.name}`.`region-{location}`.INFORMATION_SCHEMA.JOBS"
        sql = template.format(jobs=jobs, finished=finished, most=MOST_JOBS)
        runner = query_runner(source.name, cap=context.checkpoint["bytes"], location=location, role=ROLES)
        found = runner.rows(sql, "lineage")
        context.checkpoint["bytes"] -= runner.bytes_read
        return found

    while True:
        try:
            writes = rows(_WRITES)
            if len(writes) == MOST_JOBS:
                # The window ends before the second in which the list was cut.
                until = max(
                    writes[-1].end_time.replace(microsecond=0) - timedelta(seconds=1),
                    since + timedelta(seconds=1),
                )
            reads = rows(_READS)
            break
        except OverTheCap:
            if until - since <= _SHORTEST_WINDOW:
                raise
            until = (since + (until - since) / 2).replace(microsecond=0)
    claims, dropped = claims_in([each for each in writes if each.end_time <= until], source.name)
    context.checkpoint["has_read"] = True
    with context.commit():
        services.record(claims)
        services.note_dropped(dropped)
        usage.add_use(reads, claims)
        JobsMark.objects.update_or_create(source=source, location=location, defaults={"until": until})
