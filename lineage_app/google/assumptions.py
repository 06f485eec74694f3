"""Probes for what the portal assumes of BigQuery's jobs. Each runs one small query."""

import re
from collections.abc import Iterator

from lineage_app.google.job_history import ROLES
from lineage_app.google.polls import job_locations
from portal.google.clients import query_runner
from portal.google.unverified import JOBS_DELAY_SECONDS, TEMPORARY_DATASETS
from portal.operations.assumptions import Trial


def _temporary_datasets(trial: Trial) -> Iterator[bool]:
    runner = query_runner(trial.source.name, "", cap=1)
    job = runner.job(runner.start("SELECT 1", "doctor"))
    yield bool(
        re.fullmatch(TEMPORARY_DATASETS, job["configuration"]["query"]["destinationTable"]["datasetId"])
    )


def _jobs_delay(trial: Trial) -> Iterator[bool]:
    """Every job that the view shows as running after that long must really be running."""
    project = trial.source.name
    for location in job_locations(trial.source)[:1]:
        runner = query_runner(project, location, cap=0, location=location, role=ROLES)
        sql = (
            f"SELECT job_id, state FROM `{project}`.`region-{location}`.INFORMATION_SCHEMA.JOBS "
            "WHERE creation_time > TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 1 DAY) "
            f"AND creation_time < TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL {JOBS_DELAY_SECONDS} SECOND) "
            "ORDER BY creation_time DESC LIMIT 20"
        )
        for job in runner.rows_without_estimate(sql, "doctor"):
            yield job.state == "DONE" or runner.job(job.job_id, project)["status"]["state"] != "DONE"


PROBES = {"TEMPORARY_DATASETS": _temporary_datasets, "JOBS_DELAY_SECONDS": _jobs_delay}
