"""BigQuery's calls for queries and inserts."""

import base64
import json
import uuid
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa

from tests.google_stand_in.catalog import Route
from tests.google_stand_in.errors import Refusal, invalid
from tests.google_stand_in.estate import QUERY
from tests.google_stand_in.evaluation import evaluate

LEAST_BILLED = 10 * 2**20
_RESULTS = f"_{'0f' * 20}"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TYPES = [
    (pa.types.is_boolean, "BOOLEAN"),
    (pa.types.is_integer, "INTEGER"),
    (pa.types.is_floating, "FLOAT"),
    (lambda kind: pa.types.is_decimal(kind) and kind.scale == 0, "INTEGER"),
    (pa.types.is_decimal, "NUMERIC"),
    (lambda kind: pa.types.is_timestamp(kind) and kind.tz, "TIMESTAMP"),
    (pa.types.is_timestamp, "DATETIME"),
    (pa.types.is_date, "DATE"),
    (pa.types.is_binary, "BYTES"),
    (pa.types.is_struct, "RECORD"),
]


def fields_of(schema):
    for field in schema:
        is_repeated = pa.types.is_list(field.type)
        kind = field.type.value_type if is_repeated else field.type
        name = next((name for fits, name in _TYPES if fits(kind)), "STRING")
        members = {"fields": list(fields_of(kind))} if name == "RECORD" else {}
        yield {"name": field.name, "type": name, "mode": "REPEATED" if is_repeated else "NULLABLE", **members}


def _cell(value):
    if isinstance(value, dict):
        return {"v": {"f": [_cell(each) for each in value.values()]}}
    if isinstance(value, list):
        return {"v": [_cell(each) for each in value]}
    if isinstance(value, datetime) and value.tzinfo:
        return {"v": str((value - _EPOCH) // timedelta(microseconds=1))}
    if isinstance(value, date):
        return {"v": value.isoformat()}
    if isinstance(value, bytes):
        return {"v": base64.b64encode(value).decode()}
    return {"v": value if value is None else str(value).lower() if isinstance(value, bool) else str(value)}


def _statistics(answer):
    flags = {
        "rowLevelSecurityStatistics": {"rowLevelSecurityApplied": answer.has_row_policy},
        "dataMaskingStatistics": {"dataMaskingApplied": answer.is_masked},
    }
    return {name: flag for name, flag in flags.items() if any(flag.values())}


def dry_run(estate, call):
    configuration = call.body["configuration"]
    if not configuration.get("dryRun") or configuration["query"].get("useLegacySql") is not False:
        raise Refusal(400, "The stand-in takes only dry runs of GoogleSQL here.")
    answer = evaluate(estate, configuration["query"]["query"], dry=True)
    figures = {"statementType": answer.kind}
    # The size would give away what a row policy hides.
    figures |= {} if answer.has_row_policy else {"totalBytesProcessed": str(answer.estimate)}
    figures |= {"schema": {"fields": list(fields_of(answer.rows.schema))}} if answer.rows is not None else {}
    return call.body | {"status": {"state": "DONE"}, "statistics": {"query": figures}}


def query(estate, call):
    answer = evaluate(estate, call.body["query"], dry=False)
    if answer.kind != "SELECT":
        raise AssertionError(f"The portal ran a {answer.kind}.")
    if max(answer.estimate, LEAST_BILLED) > int(call.body.get("maximumBytesBilled", 2**63)):
        raise invalid("Query exceeded limit for bytes billed.", "bytesBilledLimitExceeded", 500)
    estate.queries.append(call.body | {"project": call.project.id, "bytes": answer.size})
    job_id = uuid.uuid4().hex
    result = {"projectId": call.project.id, "datasetId": _RESULTS, "tableId": f"anon{job_id}"}
    estate.rows[".".join(result.values())] = answer.rows
    estate.bigquery_jobs[job_id] = {
        "configuration": {"query": {"query": "", "destinationTable": result}},
        "statistics": {"totalBytesProcessed": str(answer.size), **_statistics(answer)},
    }
    reference = {"projectId": call.project.id, "jobId": job_id, "location": "EU"}
    about = {"jobReference": reference, "totalBytesProcessed": str(answer.size)}
    return _page(answer.rows, 0, call.body.get("maxResults")) | about


def _page(rows, start, size):
    some = rows.slice(start, size).to_pylist()
    more = {"pageToken": str(start + len(some))} if start + len(some) < rows.num_rows else {}
    return more | {
        "jobComplete": True,
        "schema": {"fields": list(fields_of(rows.schema))},
        "totalRows": str(rows.num_rows),
        "rows": [_cell(row)["v"] for row in some],
    }


def query_results(estate, call):
    job_id = call.name.rpartition("/")[2]
    if (rows := estate.rows.get(f"{call.project.id}.{_RESULTS}.anon{job_id}")) is None:
        raise invalid(f"Not found: Job {job_id}", "notFound", 404)
    start, size = int(call.one("pageToken") or call.one("startIndex", "0")), call.one("maxResults")
    reference = {"projectId": call.project.id, "jobId": job_id, "location": "EU"}
    return _page(rows, start, int(size) if size else None) | {"jobReference": reference}


def get_job(estate, call):
    if (job_id := call.name.rpartition("/")[2]) not in estate.bigquery_jobs:
        raise invalid(f"Not found: Job {job_id}", "notFound", 404)
    reference = {"projectId": call.project.id, "jobId": job_id, "location": "EU"}
    return estate.bigquery_jobs[job_id] | {"jobReference": reference, "status": {"state": "DONE"}}


def list_rows(estate, call):
    rows = estate.rows[".".join(call.name.split("/")[1:6:2])]
    # BigQuery ends a page where it likes.
    size = min(int(call.one("maxResults", "100")), 100)
    page = _page(rows, int(call.one("pageToken") or call.one("startIndex", "0")), size)
    return {key: each for key, each in page.items() if key not in ("jobComplete", "schema")}


def create_table(estate, call):
    name = "{projectId}.{datasetId}.{tableId}".format(**call.body["tableReference"])
    if name in estate.made_tables:
        raise Refusal(409, f"Already Exists: Table {name}")
    estate.made_tables[name], estate.inserted[name] = call.body, {}
    return call.body


def _misfits(row, fields, prefix=""):
    known = {each["name"]: each for each in fields}
    for name, value in row.items():
        if name not in known:
            yield prefix + name
        elif known[name]["type"] == "JSON":
            json.loads(value)
        elif known[name]["type"] == "INTEGER" and value is not None:
            int(str(value))
        elif known[name]["type"] == "RECORD":
            for record in value if known[name]["mode"] == "REPEATED" else [value]:
                yield from _misfits(record, known[name]["fields"], f"{name}.")


def insert_rows(estate, call):
    name = ".".join(call.name.split("/")[1::2])
    if name not in estate.made_tables:
        raise Refusal(404, f"Not found: Table {name}")
    errors = [
        {"index": place, "errors": [{"reason": "invalid", "location": column}]}
        for place, row in enumerate(call.body["rows"])
        for column in _misfits(row["json"], estate.made_tables[name]["schema"]["fields"])
    ]
    if not errors:
        estate.inserted[name] |= {row["insertId"]: row["json"] for row in call.body["rows"]}
    return {"insertErrors": errors}


_PARAMETERS = (
    *("prettyPrint", "location", "maxResults", "pageToken", "startIndex", "timeoutMs", "fields"),
    *("formatOptions.useInt64Timestamp", "projection", "selectedFields"),
)
ROUTES = [
    Route(name, method, f"projects/[^/]+/{path}", handler, None, _PARAMETERS, QUERY, "bigquery")
    for name, method, path, handler in (
        ("DryRun", "POST", "jobs", dry_run),
        ("Query", "POST", "queries", query),
        ("GetQueryResults", "GET", "queries/[^/]+", query_results),
        ("GetJob", "GET", "jobs/[^/]+", get_job),
        ("ListRows", "GET", "datasets/[^/]+/tables/[^/]+/data", list_rows),
        ("CreateTable", "POST", "datasets/[^/]+/tables", create_table),
        ("InsertAll", "POST", "datasets/[^/]+/tables/[^/]+/insertAll", insert_rows),
    )
]
