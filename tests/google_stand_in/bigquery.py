"""The part of BigQuery's API that tells of access and policy tags. Its tables are the catalog's."""

from tests.google_stand_in.catalog import Route
from tests.google_stand_in.errors import Refusal
from tests.google_stand_in.estate import READ_BIGQUERY, SYSTEM
from tests.google_stand_in.queries import fields_of

_USUAL_ACCESS = [
    {"role": "OWNER", "specialGroup": "projectOwners"},
    {"role": "WRITER", "specialGroup": "projectWriters"},
    {"role": "READER", "specialGroup": "projectReaders"},
]


def _find(estate, call):
    path = call.name.removesuffix(":getIamPolicy").split("/")[1::2]
    for location in ("eu", "us", *estate.regions):
        if entry := estate.find(estate.bigquery_name(path, location)):
            reference = dict(zip(("projectId", "datasetId", "tableId"), path, strict=False))
            return entry, reference, estate.in_bigquery.get(".".join(path), {})
    raise Refusal(404, f"Not found: {'.'.join(path)}")


def get_dataset(estate, call):
    _, reference, extra = _find(estate, call)
    return {"datasetReference": reference, "access": extra.get("access", _USUAL_ACCESS)}


def _fields(record, tags, prefix=""):
    for each in record.get("fields", []):
        path = prefix + each["name"]
        field = {"name": each["name"], "type": each.get("dataType", "STRING")}
        field |= {"fields": list(_fields(each, tags, f"{path}."))} if each.get("fields") else {}
        yield field | ({"policyTags": {"names": tags[path]}} if path in tags else {})


def get_table(estate, call):
    path = call.name.split("/")[1::2]
    if made := estate.made_tables.get(name := ".".join(path)):
        return made
    if name in estate.rows:
        reference = dict(zip(("projectId", "datasetId", "tableId"), path, strict=True))
        schema = {"fields": list(fields_of(estate.rows[name].schema))}
        return {"tableReference": reference, "schema": schema, "location": "EU"} | estate.in_bigquery.get(
            name, {}
        ).get("table", {})
    entry, reference, extra = _find(estate, call)
    schema = entry["aspects"].get(f"{SYSTEM}.global.schema", {}).get("data", {})
    fields = list(_fields(schema, extra.get("policy_tags", {})))
    return {"tableReference": reference, "schema": {"fields": fields}, **extra.get("table", {})}


def get_iam_policy(estate, call):
    return {"version": 1, "etag": "ACAB", "bindings": _find(estate, call)[2].get("bindings", [])}


_DATASET = "projects/[^/]+/datasets/[^/]+"
ROUTES = [
    Route(name, method, pattern, handler, None, ("prettyPrint", "datasetView"), READ_BIGQUERY, "bigquery")
    for name, method, pattern, handler in (
        ("GetDataset", "GET", _DATASET, get_dataset),
        ("GetTable", "GET", f"{_DATASET}/tables/[^/:]+", get_table),
        ("GetIamPolicy", "POST", f"{_DATASET}/tables/[^/:]+:getIamPolicy", get_iam_policy),
    )
]
