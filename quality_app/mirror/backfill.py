"""Reads the history that Dataplex exported to BigQuery. It pages no one."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models.fields.json import KT
from django.utils import timezone

from catalog_app.mirror.snapshots import tidied
from portal.errors import PortalError
from portal.google.clients import query_runner
from portal.google.unverified import EXPORTED_RULE_TYPES
from portal.work import jobs
from portal.work.jobs import JobContext
from portal.work.models import Job
from quality_app.definitions.services import table_in
from quality_app.mirror.scan_jobs import store_job
from quality_app.scans.models import Scan, ScanRun
from quality_app.scans.watches import Mirrored, Watch
from quality_app.specs.shapes import QUALITY, Json

JOB = "quality.backfill"
DAYS = 400
_WINDOW = timedelta(days=40)
_SCANS_AT_ONCE = 50
_BOUNDS = {"min": "minValue", "max": "maxValue"}
_KINDS = {name: kind for kind, name in EXPORTED_RULE_TYPES.items()}
_RESULTS_TABLE = KT(f"definition__{QUALITY}__postScanActions__bigqueryExport__resultsTable")
_COLUMNS = """
    data_quality_scan.data_scan_id, data_quality_job_id, job_start_time, job_end_time, job_rows_scanned,
    job_quality_result, rule_name, rule_type, rule_evaluation_type, rule_column, rule_dimension,
    rule_parameters, rule_threshold_percent, rule_passed, rule_rows_evaluated, rule_rows_passed,
    rule_rows_null, rule_failed_records_query
"""
# An older table lacks it.
_NEWEST_COLUMN = "rule_assertion_row_count"


def start_backfill(watch: Watch) -> None:
    """Queues jobs that each read the history of some scans that export to one table."""
    here = Scan.objects.live().filter(full_name__startswith=f"{watch.parent}/", mirrored__isnull=False)
    exports = here.values_list(_RESULTS_TABLE, "pk", "mirrored__backfilled_from")
    waiting = sorted((table, pk) for table, pk, done in exports if table and table != done)
    if waiting and not Job.objects.filter(kind=JOB, payload__watch=watch.pk).exists():
        for table, pairs in itertools.groupby(waiting, lambda each: each[0]):
            scans = [pk for _, pk in pairs]
            for first in range(0, len(scans), _SCANS_AT_ONCE):
                jobs.enqueue(
                    JOB, {"watch": watch.pk, "table": table, "scans": scans[first : first + _SCANS_AT_ONCE]}
                )


def backfill(context: JobContext) -> Iterator[None]:
    scans = {
        each.name: each
        for each in Scan.objects.filter(pk__in=context.payload["scans"]).select_related("source")
    }
    state, problem = context.checkpoint, ""
    state.setdefault("bytes", settings.PORTAL_SCAN_MAX_BYTES)
    # Jobs of the last hour may be news, which the poll brings.
    newest = datetime.fromisoformat(
        state.setdefault("newest", (timezone.now() - timedelta(hours=1)).isoformat())
    )
    while scans and (done := state.get("windows", 0)) * _WINDOW < timedelta(days=DAYS):
        try:
            until = newest - done * _WINDOW
            rows, read = _exported(context.payload["table"], list(scans.values()), until, cap=state["bytes"])
        except PortalError as error:
            problem = str(error)
            break
        by_job = defaultdict(list)
        for row in rows:
            by_job[row.data_scan_id, row.data_quality_job_id].append(row)
        names = {key: f"{scans[key[0]].full_name}/jobs/{key[1]}"[:500] for key in by_job}
        known = set(ScanRun.objects.filter(job_name__in=names.values()).values_list("job_name", flat=True))
        for key, its in by_job.items():
            if names[key] not in known:
                store_job(scans[key[0]], _job_of(its, scans[key[0]]) | {"name": names[key]}, quietly=True)
        state.update(windows=done + 1, bytes=state["bytes"] - read)
        with context.commit():
            pass
        yield
    with context.commit(last=True):
        ours = Mirrored.objects.filter(pk__in=context.payload["scans"])
        ours.update(backfilled_from=context.payload["table"], backfill_problem=problem)
    yield


def _exported(resource: str, scans: list[Scan], until: datetime, cap: int) -> tuple[list[Any], int]:
    """Returns the rows of one window, and the bytes that were read."""
    from sqlglot import exp

    from quality_app.engine.bigquery import table_id_of

    project, dataset, name = table_id_of(table_in({"data": {"resource": resource}}))
    table = exp.table_(name, dataset, project, quoted=True).sql("bigquery")
    ids, own_project, location = (
        ", ".join(exp.Literal.string(each).sql("bigquery") for each in texts)
        for texts in ([scan.name for scan in scans], [scans[0].source.name], [scans[0].location])
    )
    runner = query_runner(project, scans[0].location, cap=cap)
    has_newest = any(each.name == _NEWEST_COLUMN for each in runner.table(project, dataset, name).schema)
    sql = (
        f"SELECT {_COLUMNS}, {'' if has_newest else 'NULL AS '}{_NEWEST_COLUMN} FROM {table} "
        f"WHERE job_start_time > TIMESTAMP '{until - _WINDOW:%F %T}' "
        f"AND job_start_time <= TIMESTAMP '{until:%F %T}' AND data_quality_scan.data_scan_id IN ({ids}) "
        f"AND data_quality_scan.project_id = {own_project} AND data_quality_scan.location = {location} "
        "ORDER BY job_start_time DESC"
    )
    return runner.rows(sql, "backfill"), runner.bytes_read


def _rule_of(row: Any, current: list[Json]) -> Json:
    """The export has less of a rule than its scan has, so one that is still there lends its terms."""
    by_row = (
        "rowConditionExpectation" if row.rule_evaluation_type == "Per row" else "tableConditionExpectation"
    )
    kind = _KINDS.get(row.rule_type, by_row)
    said = {"name": row.rule_name, "column": row.rule_column, "dimension": row.rule_dimension}
    said = {key: each for key, each in said.items() if each}
    alike = [
        each
        for each in current
        if {key: each[key] for key in ("name", "column", "dimension") if key in each} == said
    ]
    alike = [each for each in alike if kind in each] or (alike if row.rule_type not in _KINDS else [])
    terms = json.loads(row.rule_parameters) if isinstance(row.rule_parameters, str) else row.rule_parameters
    written = terms.items() if isinstance(terms, dict) else ()
    terms = {_BOUNDS.get(key, key): str(each) for key, each in written if type(each) in (str, int, float)}
    rule = alike[0] if len(alike) == 1 else said | {kind: terms}
    return rule | ({"threshold": row.rule_threshold_percent / 100} if row.rule_threshold_percent else {})


def _job_of(rows: list[Any], scan: Scan) -> Json:
    from quality_app.engine.results import quality_result

    first, current = rows[0], scan.definition.get(QUALITY, {}).get("rules", [])
    counts = {
        "evaluatedCount": "rule_rows_evaluated",
        "passedCount": "rule_rows_passed",
        "nullCount": "rule_rows_null",
        "assertionRowCount": "rule_assertion_row_count",
        "failingRowsQuery": "rule_failed_records_query",
    }
    rules = [
        {"rule": _rule_of(row, current), "passed": bool(row.rule_passed)}
        | {key: str(row[name]) for key, name in counts.items() if row[name] is not None}
        for row in rows
    ]
    result, said = quality_result(rules, first.job_rows_scanned or 0), first.job_quality_result or {}
    if said.get("incremental_end"):
        window = {"start": said.get("incremental_start") or "", "end": said["incremental_end"]}
        result["scannedData"] = {
            "incrementalField": window | {"field": scan.definition.get("executionSpec", {}).get("field", "")}
        }
    times = {"startTime": first.job_start_time, "endTime": first.job_end_time or first.job_start_time}
    return tidied(
        {"state": "SUCCEEDED", "dataQualityResult": result}
        | {key: at.isoformat() for key, at in times.items()}
    )
