"""Google's lakes, zones, assets, actions, entities and scans, as the fields of the portal's models."""

from typing import Any

from catalog_app.discovery import findings
from catalog_app.discovery.schema import NULLABLE, STRUCT
from catalog_app.lakes.models import Asset
from catalog_app.mirror.dataplex import Json
from catalog_app.mirror.snapshots import read_time, snake_case

IN_BIGQUERY = "bigquery"
_TYPES = {"BOOLEAN": "BOOL", "DECIMAL": "NUMERIC", "BINARY": "BYTES", "RECORD": STRUCT, "NULL": "STRING"}
_TYPES |= dict.fromkeys(["BYTE", "INT16", "INT32"], "INT64") | dict.fromkeys(["FLOAT", "DOUBLE"], "FLOAT64")
# By Google's name for the detail: the kind, and what to do.
_ACTIONS = {
    "invalidDataFormat": (
        findings.INVALID_FORMAT,
        "Keep one format in a table's folder, and only Parquet, Avro or ORC in a curated zone.",
    ),
    "incompatibleDataSchema": (
        findings.INCOMPATIBLE_SCHEMA,
        "Rewrite the odd files, or change the table's schema.",
    ),
    "invalidDataPartition": (
        findings.INVALID_PARTITION,
        "Give every file the same key=value folders, in the same order.",
    ),
    "invalidDataOrganization": ("invalid_data_organization", "Give each table a folder of its own."),
    "missingData": (findings.MISSING_DATA, "Bring the files back, or delete the entity in Dataplex."),
    "missingResource": (
        findings.MISSING_RESOURCE,
        "Create the bucket or dataset again, or remove the asset.",
    ),
    "unauthorizedResource": (
        findings.UNAUTHORIZED,
        "Give the lake's service account roles/dataplex.serviceAgent on the bucket or dataset.",
    ),
    "failedSecurityPolicyApply": (
        "failed_security_policy_apply",
        "Let the lake's service account set the IAM policy of the asset's bucket or dataset.",
    ),
}
_MOST_LOCATIONS = 5


def resource_id(reply: Json) -> str:
    return reply["name"].rpartition("/")[2]


def resource(reply: Json) -> dict[str, Any]:
    return {
        "display_name": reply.get("displayName", ""),
        "description": reply.get("description", ""),
        "state": str(reply.get("state", "ACTIVE")).lower(),
    }


def _settings(spec: Json) -> dict[str, Any]:
    csv, json = spec.get("csvOptions", {}), spec.get("jsonOptions", {})
    is_untyped = any(
        each.get("disableTypeInference") or each.get("typeInferenceDisabled") for each in (csv, json)
    )
    given = {
        "schedule": spec.get("schedule"),
        "include": spec.get("includePatterns"),
        "exclude": spec.get("excludePatterns"),
        "delimiter": csv.get("delimiter"),
        "header_rows": csv.get("headerRows"),
        "encoding": csv.get("encoding") or json.get("encoding"),
    }
    return {name: value for name, value in given.items() if value} | (
        {"infer_types": False} if is_untyped else {}
    )


def _discovery(spec: Json) -> dict[str, Any]:
    """A spec that does not say that it is enabled is off."""
    return {"enabled": spec.get("enabled", False), **_settings(spec)}


def zone(reply: Json) -> dict[str, Any]:
    kind = "curated" if reply.get("type") == "CURATED" else "raw"
    return resource(reply) | {"type": kind, "settings": _discovery(reply.get("discoverySpec", {}))}


def asset(reply: Json) -> dict[str, Any]:
    spec, status = reply.get("resourceSpec", {}), reply.get("discoveryStatus", {})
    statuses = {
        "The resource": reply.get("resourceStatus", {}),
        "Its security policy": reply.get("securityStatus", {}),
    }
    problems = [
        f"{what} is in error. {each.get('message', '')}".strip()
        for what, each in statuses.items()
        if each.get("state") == "ERROR"
    ]
    return resource(reply) | {
        "kind": Asset.Kind.DATASET if spec.get("type") == "BIGQUERY_DATASET" else Asset.Kind.BUCKET,
        "path": spec.get("name", "").rpartition("/buckets/")[2],
        "settings": _discovery(reply["discoverySpec"]) if "discoverySpec" in reply else {},
        "discovery_state": str(status.get("state", "")).lower(),
        "problems": [*problems, *filter(None, [status.get("message")])],
        "last_run_at": read_time(status, "lastRunTime"),
    }


def action(reply: Json) -> dict[str, Any]:
    name = next((each for each in _ACTIONS if each in reply), "")
    kind, remedy = _ACTIONS.get(name) or (
        str(reply.get("category", "other")).lower(),
        "See the lake in Dataplex.",
    )
    detail = reply.get(name, {})
    told = [
        f"{snake_case(key).replace('_', ' ').capitalize()}: {detail[key]}."
        for key in ("table", "expectedFormat", "newFormat")
        if detail.get(key)
    ]
    issue = reply.get("issue", "")
    locations = reply.get("dataLocations") or detail.get("sampledDataLocations", [])
    fields = {
        "kind": kind,
        "path": ", ".join(locations[:_MOST_LOCATIONS]),
        "message": " ".join([issue + ("." if told and issue[-1:].isalnum() else ""), *told]).strip()
        or "Dataplex gives no details.",
        "remedy": remedy,
    }
    return fields | ({"detected_at": at} if (at := read_time(reply, "detectTime")) else {})


def version_of(entity: Json) -> str:
    return f"{entity.get('etag', '')} {entity.get('updateTime', '')}"


def _field(field: Json) -> Json:
    kind = str(field.get("type", "STRING"))
    more = {"fields": list(map(_field, field.get("fields", []))), "description": field.get("description")}
    usual = {
        "name": field.get("name", ""),
        "type": _TYPES.get(kind, kind),
        "mode": field.get("mode", NULLABLE),
    }
    return usual | {name: value for name, value in more.items() if value}


def entity(reply: Json) -> dict[str, Any]:
    stored, schema = reply.get("format", {}), reply.get("schema", {})
    bigquery, is_fileset = reply.get("compatibility", {}).get("bigquery"), reply.get("type") == "FILESET"
    kind = (is_fileset and stored.get("mimeType")) or str(stored.get("format", "")).lower()
    return {
        "path": reply.get("dataPath", ""),
        "is_fileset": is_fileset,
        "format": IN_BIGQUERY if reply.get("system") == "BIGQUERY" else kind,
        "modified_at": read_time(reply, "updateTime"),
        "found_schema": list(map(_field, schema.get("fields", []))),
        "partitions": list(map(_field, schema.get("partitionFields", []))),
        "notes": ["A person manages its schema in Dataplex."] if schema.get("userManaged", False) else [],
        "is_compatible": None if bigquery is None else bigquery.get("compatible", False),
        "obstacles": [bigquery["reason"]] if bigquery and bigquery.get("reason") else [],
    }


def scan(reply: Json) -> dict[str, Any]:
    result, trigger = reply.get("dataDiscoveryResult", {}), reply.get("executionSpec", {}).get("trigger", {})
    spec = reply.get("dataDiscoverySpec", {}).get("storageConfig", {})
    return resource(reply) | {
        "bucket": reply.get("data", {}).get("resource", "").rpartition("/buckets/")[2],
        "settings": _settings(spec | {"schedule": trigger.get("schedule", {}).get("cron")}),
        "dataset": result.get("bigqueryPublishing", {}).get("dataset", ""),
        "statistics": {
            snake_case(name): int(count) for name, count in result.get("scanStatistics", {}).items()
        },
        "last_run_at": read_time(reply.get("executionStatus", {}), "latestJobEndTime"),
    }
