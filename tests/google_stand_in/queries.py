"""BigQuery's queries and inserts. DuckDB answers them, through sqlglot's translation, not the portal's."""

import base64
import json
import uuid
from datetime import UTC, date, datetime, timedelta

import duckdb
import pyarrow as pa
import sqlglot
from sqlglot import exp

from tests.google_stand_in.catalog import Route
from tests.google_stand_in.errors import Refusal
from tests.google_stand_in.estate import QUERY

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


def _invalid(message, reason="invalidQuery", code=400):
    refusal = Refusal(code, message)
    refusal.body["error"]["errors"] = [{"reason": reason, "message": message}]
    return refusal


def _answer(estate, sql, *, dry):
    """The kind of statement, the bytes that it reads, and its rows."""
    try:
        statements = [each for each in sqlglot.parse(sql, read="bigquery") if each]
    except sqlglot.errors.SqlglotError as error:
        raise _invalid(f"Syntax error: {error}") from error
    if len(statements) > 1 or not isinstance(tree := statements[0], exp.Query):
        return "SCRIPT" if len(statements) > 1 else statements[0].key.upper(), 0, None
    size = 0
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        connection.execute("CREATE MACRO farm_fingerprint(text) AS (hash(text) >> 1)::BIGINT")
        for table in [each for each in tree.find_all(exp.Table) if each.db]:
            name = ".".join(part.name for part in table.parts)
            rows = estate.jobs_view(name) if name.endswith(".JOBS") else estate.rows.get(name)
            if rows is None:
                raise _invalid(f"Not found: Table {name}", "notFound", 404)
            connection.register(name, rows)
            size += rows.nbytes
            table.replace(exp.table_(exp.to_identifier(name, quoted=True), alias=table.alias_or_name))
        try:
            relation = connection.sql(tree.sql("duckdb"))
            return "SELECT", size, (relation.limit(0) if dry else relation).to_arrow_table()
        except duckdb.Error as error:
            raise _invalid(str(error)) from error


def dry_run(estate, call):
    configuration = call.body["configuration"]
    if not configuration.get("dryRun") or configuration["query"].get("useLegacySql") is not False:
        raise Refusal(400, "The stand-in takes only dry runs of GoogleSQL here.")
    kind, size, rows = _answer(estate, configuration["query"]["query"], dry=True)
    figures = {"totalBytesProcessed": str(size), "statementType": kind}
    figures |= {"schema": {"fields": list(fields_of(rows.schema))}} if rows is not None else {}
    return call.body | {"status": {"state": "DONE"}, "statistics": {"query": figures}}


def query(estate, call):
    kind, size, rows = _answer(estate, call.body["query"], dry=False)
    if kind != "SELECT":
        raise AssertionError(f"The portal ran a {kind}.")
    if size > int(call.body.get("maximumBytesBilled", size)):
        raise _invalid("Query exceeded limit for bytes billed.", "bytesBilledLimitExceeded")
    estate.queries.append(call.body | {"project": call.project.id})
    job_id = uuid.uuid4().hex
    result = estate.rows[f"{call.project.id}._results.anon{job_id}"] = rows
    reference = {"projectId": call.project.id, "jobId": job_id, "location": "EU"}
    return _page(result, 0, call.body.get("maxResults")) | {"jobReference": reference}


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
    if (rows := estate.rows.get(f"{call.project.id}._results.anon{job_id}")) is None:
        raise _invalid(f"Not found: Job {job_id}", "notFound", 404)
    start, size = int(call.one("pageToken") or call.one("startIndex", "0")), call.one("maxResults")
    reference = {"projectId": call.project.id, "jobId": job_id, "location": "EU"}
    return _page(rows, start, int(size) if size else None) | {"jobReference": reference}


def get_job(estate, call):
    job_id = call.name.rpartition("/")[2]
    if f"{call.project.id}._results.anon{job_id}" not in estate.rows:
        raise _invalid(f"Not found: Job {job_id}", "notFound", 404)
    result = {"projectId": call.project.id, "datasetId": "_results", "tableId": f"anon{job_id}"}
    return {
        "jobReference": {"projectId": call.project.id, "jobId": job_id, "location": "EU"},
        "configuration": {"query": {"query": "", "destinationTable": result}},
        "status": {"state": "DONE"},
    }


def list_rows(estate, call):
    rows = estate.rows[".".join(call.name.split("/")[1:6:2])]
    # BigQuery ends a page where it likes.
    size = min(int(call.one("maxResults", "100")), 100)
    return _page(rows, int(call.one("pageToken") or call.one("startIndex", "0")), size)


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
