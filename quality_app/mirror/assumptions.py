"""Probes for what the portal assumes of Dataplex's scans. Most read the results that it has mirrored."""

from collections.abc import Iterator

from django.conf import settings

from catalog_app.lakes.google.calls import list_scans
from catalog_app.mirror.snapshots import read_time
from portal.errors import PortalError
from portal.google import unverified
from portal.google.clients import query_runner
from portal.operations.assumptions import Trial
from quality_app.definitions.services import table_in
from quality_app.scans.models import Scan, ScanRun
from quality_app.specs.model import REGEX, Rule, Spec
from quality_app.specs.shapes import Json

_CASES = 50


def _scans(trial: Trial) -> list[Scan]:
    scans = Scan.objects.judging().filter(source=trial.source, runner=Scan.Runner.DATAPLEX)
    return list(scans.select_related("last_run")[:_CASES])


def _results(trial: Trial) -> Iterator[tuple[Rule, Json, ScanRun]]:
    for run in filter(None, (each.last_run for each in _scans(trial))):
        for each in run.result.get("rules", []) if run.job_name else []:
            yield Rule.of(each.get("rule", {}), 0), each, run


def _ignored_nulls(trial: Trial) -> Iterator[bool]:
    for rule, result, run in _results(trial):
        if rule.is_by_row and rule.ignores_null and int(result.get("nullCount", 0)):
            are_evaluated = int(result.get("evaluatedCount", 0)) == run.row_count
            yield are_evaluated == unverified.IGNORED_NULLS_ARE_EVALUATED


def _partial_match(trial: Trial) -> Iterator[bool]:
    """A whole match would show as anchors that the rule does not have."""
    for rule, result, _ in _results(trial):
        pattern, query = rule.terms.get("regex", ""), result.get("failingRowsQuery", "")
        if rule.kind == REGEX and not pattern.startswith("^") and pattern in query:
            is_bare = "REGEXP_CONTAINS" in query and query.partition(pattern)[0].endswith(("'", '"'))
            yield is_bare == unverified.REGEX_MATCHES_A_PART


def _failing_rows_query(trial: Trial) -> Iterator[bool]:
    from quality_app.specs import sql

    for query in filter(None, (result.get("failingRowsQuery") for _, result, _ in _results(trial))):
        try:
            yield bool(sql.query(query))
        except PortalError:
            yield False


def _exported(trial: Trial, value: str) -> list[str]:
    """Returns the values that the last month has of one expression, in one results table."""
    for scan in [each for each in _scans(trial) if Spec(each.definition).results_table][:1]:
        table = table_in({"data": {"resource": Spec(scan.definition).results_table}}).replace("`", "")
        sql = (
            f"SELECT DISTINCT {value} FROM `{table}` WHERE NOT STARTS_WITH(data_quality_job_id, 'portal-') "
            "AND job_start_time > TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 30 DAY)"
        )
        runner = query_runner(trial.source.name, scan.location, cap=settings.PORTAL_ROWS_MAX_BYTES)
        return [row[0] for row in runner.rows(sql, "doctor") if row[0]]
    return []


def _rule_types(trial: Trial) -> Iterator[bool]:
    return (each in unverified.EXPORTED_RULE_TYPES.values() for each in _exported(trial, "rule_type"))


def _triggers(trial: Trial) -> Iterator[bool]:
    triggers = _exported(trial, "JSON_VALUE(data_quality_job_configuration, '$.trigger')")
    return (each in unverified.EXPORTED_TRIGGERS for each in triggers)


def _execution_status(trial: Trial) -> Iterator[bool]:
    """A listed scan's status is at least as new as the last job that the portal has of it."""
    scans = {each.full_name.partition("/locations/")[2]: each for each in _scans(trial)}
    for location in {each.location for each in scans.values()}:
        for listed in list_scans(f"projects/{trial.source.name}/locations/{location}"):
            scan = scans.get(listed["name"].partition("/locations/")[2])
            if scan and (run := scan.last_run) and run.job_name and run.ended_at:
                ended_at = read_time(listed.get("executionStatus", {}), "latestJobEndTime")
                yield bool(ended_at and (run.ended_at - ended_at).total_seconds() < 60)


PROBES = {
    "IGNORED_NULLS_ARE_EVALUATED": _ignored_nulls,
    "REGEX_MATCHES_A_PART": _partial_match,
    "FAILING_ROWS_QUERY_IS_A_SELECT": _failing_rows_query,
    "EXPORTED_RULE_TYPES": _rule_types,
    "EXPORTED_TRIGGERS": _triggers,
    "STATUS_TRUSTED_SECONDS": _execution_status,
}
