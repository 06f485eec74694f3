"""postScanActions.bigqueryExport for the portal's runs, in the tables that Dataplex writes."""

import json
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.db.models.expressions import RawSQL

from portal.errors import PassingError, PortalError
from portal.google.clients import bigquery_client
from portal.google.errors import explain
from portal.google.unverified import EXPORTED_RULE_TYPES, EXPORTED_TRIGGERS
from portal.sources.models import Source
from quality_app.scans.models import ScanRun
from quality_app.scans.row_data import without_copied_values
from quality_app.specs.shapes import PROFILE, QUALITY, Json

MOST_TRIES = 6
_ROLE = "roles/bigquery.dataEditor"
_ROWS_AT_ONCE = 200
_NEWEST = ("rule_assertion_row_count",)
_SCAN = dict.fromkeys(["resource_name", "project_id", "location", "data_scan_id", "display_name"], "STRING")


def _typed(kind: str, names: str) -> Json:
    return dict.fromkeys(names.split(), kind)


# The portal leaves some columns empty. They are there so that a Dataplex scan can write to the same table.
_JOB = {
    "data_source": {
        **_typed("STRING", "resource_name table_project_id dataset_id table_id catalog_id namespace_id"),
        **_typed("STRING", "dataplex_entity_project_id dataplex_lake_id dataplex_zone_id dataplex_entity_id"),
        **_typed("INTEGER", "dataplex_entity_project_number table_project_number"),
    },
    "job_labels": "JSON",
    **_typed("TIMESTAMP", "job_start_time job_end_time created_on last_updated"),
    "job_rows_scanned": "INTEGER",
}
_RULE_PATH = {
    "entry_source": _typed("STRING", "entry_type entry display_name"),
    "entry_link_source": _typed("STRING", "entry_link_type entry_link"),
}
_QUALITY_COLUMNS: Json = {
    "data_quality_scan": _SCAN,
    "data_quality_job_id": "STRING",
    **_JOB,
    "job_quality_result": {"passed": "BOOLEAN", "score": "FLOAT"}
    | _typed("STRING", "incremental_start incremental_end"),
    **_typed("JSON", "data_quality_job_configuration job_dimension_result rule_parameters rule_attributes"),
    **_typed(
        "STRING", "rule_name rule_description rule_type rule_evaluation_type rule_column rule_dimension"
    ),
    **_typed("FLOAT", "rule_threshold_percent rule_rows_passed_percent"),
    **_typed("INTEGER", "rule_rows_evaluated rule_rows_passed rule_rows_null rule_assertion_row_count"),
    **_typed("BOOLEAN", "rule_passed rule_suspended"),
    "rule_failed_records_query": "STRING",
    "debug_queries": [
        _typed("STRING", "description sql_statement")
        | {"debug_query_results": [_typed("STRING", "name type value")]}
    ],
    "rule_source": {"rule_path_elements": [_RULE_PATH]},
}
_PROFILE_COLUMNS: Json = {
    "data_profile_scan": _SCAN,
    "data_profile_job_id": "STRING",
    "data_profile_job_configuration": "JSON",
    **_JOB,
    **_typed("STRING", "column_name column_type column_mode"),
    **_typed("FLOAT", "percent_null percent_unique average_string_length"),
    **_typed("FLOAT", "min_value max_value average_value standard_deviation"),
    **_typed("INTEGER", "min_string_length max_string_length quartile_lower quartile_median quartile_upper"),
    "top_n": [{"value": "STRING", "count": "INTEGER", "percent": "FLOAT"}],
}


def export(run: ScanRun, *, is_last_try: bool) -> None:
    """Exports the run. As in Dataplex, the outcome is noted and does not change the verdict."""
    definition = run.spec.definition
    actions = (definition.get(QUALITY) or definition.get(PROFILE) or {}).get("postScanActions", {})
    table = actions.get("bigqueryExport", {}).get("resultsTable")
    if not table or "postScanActionsResult" in run.result:
        return
    outcome = {"state": "SUCCEEDED"}
    try:
        if Source.objects.filter(kind=Source.Kind.GOOGLE).exists():
            _insert(run, table)
        else:
            outcome = {"state": "SKIPPED", "message": "The portal has no Google source."}
    except PortalError as error:
        if isinstance(error, PassingError) and not is_last_try:
            raise
        outcome = {"state": "FAILED", "message": str(error)}
    added = json.dumps({"postScanActionsResult": {"bigqueryExportResult": outcome}})
    # Not the whole result, which may have been purged meanwhile.
    ScanRun.objects.filter(pk=run.pk).update(result=RawSQL("result || %s::jsonb", [added]))


def _fields(columns: Json) -> list[Any]:
    from google.cloud.bigquery import SchemaField

    return [
        SchemaField(name, kind)
        if isinstance(kind, str)
        else SchemaField(name, "RECORD", "REPEATED", fields=_fields(kind[0]))
        if isinstance(kind, list)
        else SchemaField(name, "RECORD", fields=_fields(kind))
        for name, kind in columns.items()
    ]


def _insert(run: ScanRun, resource: str) -> None:
    from google.api_core.exceptions import NotFound
    from google.cloud import bigquery

    project, dataset, name = resource.split("/")[4::2]
    columns = _PROFILE_COLUMNS if run.scan.is_profile else _QUALITY_COLUMNS
    table = bigquery.Table(bigquery.DatasetReference(project, dataset).table(name), _fields(columns))
    table.time_partitioning = bigquery.TimePartitioning(field="job_start_time")
    of_the_job = _job_cells(run)
    rows = [of_the_job | each for each in (_profile_rows if run.scan.is_profile else _rule_rows)(run)]
    options: Any = {"retry": None, "timeout": settings.PORTAL_GOOGLE_TIMEOUT}
    try:
        client = bigquery_client(project, run.scan.entry.location if run.scan.entry else "")
        try:
            known = {each.name for each in client.get_table(table, **options).schema}
            # A table that Dataplex made long ago lacks the newest columns.
            rows = [
                {name: cell for name, cell in row.items() if name in known or name not in _NEWEST}
                for row in rows
            ]
        except NotFound:
            client.create_table(table, exists_ok=True, **options)
            if rows:
                raise PassingError("The results table is new, and takes no rows yet.") from None
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[first : first + _ROWS_AT_ONCE]
            # With the same ids, BigQuery drops the rows of a try whose answer was lost.
            ids = [f"{_job_id(run)}-{first + place}" for place in range(len(some))]
            if errors := client.insert_rows_json(table, some, row_ids=ids, **options):
                places = sorted({each.get("location", "") for row in errors for each in row["errors"]} - {""})
                raise PortalError(
                    f"The columns of {project}.{dataset}.{name} do not fit: {', '.join(places)}."
                )
    except Exception as error:
        raise explain(error, project=project, role=_ROLE) or error from None


def _job_id(run: ScanRun) -> str:
    return f"portal-{run.pk}-{run.created_at:%Y%m%dT%H%M%S}"


def _job_cells(run: ScanRun) -> Json:
    scan, definition = run.scan, run.spec.definition
    spec, prefix = definition.get(QUALITY) or definition[PROFILE], f"data_{scan.kind}"
    project, dataset, table = scan.table_id.rsplit(".", 2)
    configuration = {
        "trigger": EXPORTED_TRIGGERS[run.trigger == run.Trigger.SCHEDULE],
        "incremental": "field" in definition.get("executionSpec", {}),
        "sampling_percent": spec.get("samplingPercent", 100),
        "row_filter": spec.get("rowFilter"),
    }
    return {
        f"{prefix}_scan": {
            "resource_name": f"portal/scans/{scan.name}",
            "data_scan_id": scan.name,
            "display_name": definition.get("displayName"),
        },
        f"{prefix}_job_id": _job_id(run),
        f"{prefix}_job_configuration": json.dumps(configuration),
        "data_source": {
            "resource_name": scan.entry.resource if scan.entry and scan.source.is_google else scan.table_id,
            "table_project_id": project,
            "dataset_id": dataset,
            "table_id": table,
        },
        "job_labels": json.dumps(definition.get("labels", {})),
        "job_start_time": (run.started_at or run.created_at).isoformat(),
        "job_end_time": run.ended_at and run.ended_at.isoformat(),
        "job_rows_scanned": run.row_count,
    }


def _percent(ratio: float | None) -> float | None:
    return None if ratio is None else 100 * ratio


def _rule_rows(run: ScanRun) -> Iterator[Json]:
    from quality_app.engine.results import counted
    from quality_app.specs.model import Rule

    window = {"incremental_start": run.window_start or None, "incremental_end": run.window_end or None}
    dimensions = {
        each["dimension"]["name"]: {"passed": each["passed"], "score": each.get("score")}
        for each in run.result["dimensions"]
    }
    for each in counted(run.result["rules"]):
        rule = Rule(each["rule"], "")
        yield {
            "job_quality_result": {"passed": run.passed, "score": run.score} | window,
            "job_dimension_result": json.dumps(dimensions),
            "rule_name": rule.body.get("name"),
            "rule_description": rule.body.get("description"),
            "rule_type": EXPORTED_RULE_TYPES[rule.kind],
            "rule_evaluation_type": "Per row" if rule.is_by_row else "Aggregate",
            "rule_column": rule.column or None,
            "rule_dimension": rule.dimension,
            "rule_parameters": json.dumps(rule.terms | ({"ignoreNull": True} if rule.ignores_null else {})),
            "rule_threshold_percent": _percent(rule.threshold) if rule.is_by_row else None,
            "rule_passed": each["passed"],
            "rule_rows_evaluated": each.get("evaluatedCount"),
            "rule_rows_passed": each.get("passedCount"),
            "rule_rows_passed_percent": _percent(each.get("passRatio")),
            "rule_rows_null": each.get("nullCount"),
            "rule_assertion_row_count": each.get("assertionRowCount"),
            "rule_failed_records_query": each.get("failingRowsQuery"),
        }


def _profile_rows(run: ScanRun) -> Iterator[Json]:
    for field in without_copied_values(run.result, run.scan)["profile"]["fields"]:
        profile = field["profile"]
        text = profile.get("stringProfile", {})
        numbers = profile.get("integerProfile") or profile.get("doubleProfile") or {}
        # The table has quartiles as INTEGER.
        quartiles = [
            round(each) if isinstance(each, float) else each for each in numbers.get("quartiles", [])
        ]
        fitting = [each if abs(int(each)) < 2**63 else None for each in quartiles]
        yield {
            "column_name": field["name"],
            "column_type": field["type"],
            "column_mode": field["mode"],
            "percent_null": _percent(profile.get("nullRatio")),
            "percent_unique": _percent(profile.get("distinctRatio")),
            "min_string_length": text.get("minLength"),
            "max_string_length": text.get("maxLength"),
            "average_string_length": text.get("averageLength"),
            "min_value": numbers.get("min"),
            "max_value": numbers.get("max"),
            "average_value": numbers.get("average"),
            "standard_deviation": numbers.get("standardDeviation"),
            **dict(zip(("quartile_lower", "quartile_median", "quartile_upper"), fitting, strict=False)),
            "top_n": [
                {"value": each["value"], "count": each["count"], "percent": _percent(each["ratio"])}
                for each in profile.get("topNValues", [])
            ],
        }
