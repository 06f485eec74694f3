"""The part of BigQuery's API that tells of access and policy tags. Its tables are the catalog's."""

import dataclasses

from tests.google_stand_in.catalog import Route, page_of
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
    access = extra.get("access", _USUAL_ACCESS)
    if call.one("accessPolicyVersion") != "3":
        access = [_without_condition(each) if "condition" in each else each for each in access]
    return {"datasetReference": reference, "access": access}


def _without_condition(grant):
    plain = {key: each for key, each in grant.items() if key != "condition"}
    return plain | {"role": f"{grant['role']}_with_conditionalbinding_5d2f"}


def list_tables(estate, call):
    project, dataset = call.name.split("/")[1:4:2]
    prefix = f"{project}.{dataset}."
    names, more = page_of(
        call, [each for each in estate.rows if each.startswith(prefix)], 1000, 1000, "maxResults"
    )
    holder = {"projectId": project, "datasetId": dataset}
    return {
        "tables": [{"tableReference": holder | {"tableId": each.removeprefix(prefix)}} for each in names],
        **more,
    }


def _fields(record):
    for each in record.get("fields", []):
        members = {"fields": list(_fields(each))} if each.get("fields") else {}
        yield {"name": each["name"], "type": each.get("dataType", "STRING")} | members


def _tagged(fields, tags, prefix=""):
    for each in fields:
        path = prefix + each["name"]
        members = {"fields": list(_tagged(each["fields"], tags, f"{path}."))} if each.get("fields") else {}
        yield each | members | ({"policyTags": {"names": tags[path]}} if path in tags else {})


def get_table(estate, call):
    path = call.name.split("/")[1::2]
    if "$" in call.name:
        table, _, partition = call.name.partition("$")
        partitions = estate.in_bigquery.get(".".join(table.split("/")[1::2]), {}).get("partitions", {})
        if partition not in partitions:
            raise Refusal(404, f"Not found: {'.'.join(path)}")
        return get_table(estate, dataclasses.replace(call, name=table)) | partitions[partition]
    if made := estate.made_tables.get(name := ".".join(path)):
        return made
    if name in estate.rows:
        reference = dict(zip(("projectId", "datasetId", "tableId"), path, strict=True))
        rows, extra = estate.rows[name], estate.in_bigquery.get(name, {})
        schema = {"fields": list(_tagged(fields_of(rows.schema), extra.get("policy_tags", {})))}
        usual = {"schema": schema, "location": "EU", "type": "TABLE", "numRows": str(len(rows))}
        return {"tableReference": reference, **usual, **extra.get("table", {})}
    entry, reference, extra = _find(estate, call)
    schema = entry["aspects"].get(f"{SYSTEM}.global.schema", {}).get("data", {})
    fields = list(_tagged(_fields(schema), extra.get("policy_tags", {})))
    return {"tableReference": reference, "schema": {"fields": fields}, **extra.get("table", {})}


def patch_table(estate, call):
    table = get_table(estate, call)
    if call.etag != table.get("etag"):
        raise Refusal(412, "Precondition check failed.")
    extra = estate.in_bigquery.setdefault(".".join(call.name.split("/")[1::2]), {})
    extra["table"] = table | call.body | {"etag": f"{call.etag}+"}
    return extra["table"]


def get_iam_policy(estate, call):
    return {"version": 1, "etag": "ACAB", "bindings": _find(estate, call)[2].get("bindings", [])}


_PARAMETERS = (
    "prettyPrint",
    "datasetView",
    "accessPolicyVersion",
    "maxResults",
    "pageToken",
    "autodetect_schema",
)
_DATASET = "projects/[^/]+/datasets/[^/]+"
ROUTES = [
    Route(name, method, pattern, handler, None, _PARAMETERS, READ_BIGQUERY, "bigquery")
    for name, method, pattern, handler in (
        ("GetDataset", "GET", _DATASET, get_dataset),
        ("ListTables", "GET", f"{_DATASET}/tables", list_tables),
        ("GetTable", "GET", f"{_DATASET}/tables/[^/:]+", get_table),
        ("PatchTable", "PATCH", f"{_DATASET}/tables/[^/:]+", patch_table),
        ("GetIamPolicy", "POST", f"{_DATASET}/tables/[^/:]+:getIamPolicy", get_iam_policy),
    )
]
