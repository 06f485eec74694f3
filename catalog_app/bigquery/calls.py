"""The BigQuery calls that the catalog makes. Each returns values for BigQueryFacts."""

from collections.abc import Callable, Iterator
from datetime import date
from typing import Any

from django.utils import timezone

from catalog_app.entries.models import Entry
from catalog_app.mirror.snapshots import tidied
from portal.errors import PassingError
from portal.google.calls import call
from portal.google.clients import bigquery_client, endpoint_of
from portal.google.endpoints import plain_method
from portal.google.errors import BIGQUERY_ROLE, GoogleRefusal
from portal.google.limiter import Quota
from portal.google.shards import table_reference

_EDITOR_ROLE = "roles/bigquery.dataEditor"
_BASIC_ROLES = {"READER": "dataViewer", "WRITER": "dataEditor", "OWNER": "dataOwner"}
_MEMBER_KINDS = {
    "userByEmail": "user:",
    "groupByEmail": "group:",
    "domain": "domain:",
    "specialGroup": "",
    "iamMember": "",
}


def _call(ask: Callable[..., Any], entry: Entry, tries: int) -> Any:
    place = f"projects/{entry.project}"
    return call(ask, None, resource=place, quota=Quota.BIGQUERY_READS, role=BIGQUERY_ROLE, tries=tries)


def _ask_table(method: str, entry: Entry, tries: int, decorator: str = "") -> Any:
    def ask(request: None, **options: Any) -> Any:
        client = bigquery_client(entry.project, entry.location)
        reference = table_reference(
            client, entry.project, entry.dataset, entry.short_name + decorator, **options
        )
        return getattr(client, method)(reference, **options)

    return _call(ask, entry, tries)


def _read_dataset(entry: Entry, tries: int) -> dict[str, Any]:
    """Google's client cannot ask for the version of a policy that shows conditions."""
    path = f"bigquery/v2/projects/{entry.project}/datasets/{entry.dataset}"
    endpoint = endpoint_of("bigquery", entry.location)
    return _call(plain_method(endpoint, "bigquery", "GET", path, accessPolicyVersion=3), entry, tries)


def read_facts(entry: Entry, *, tries: int = 3) -> dict[str, Any]:
    if not entry.is_table:
        access = _read_dataset(entry, tries).get("access", [])
        return {"grants": tidied([_grant(each) for each in access]), "grants_read_at": timezone.now()}
    table = _ask_table("get_table", entry, tries)
    body = table.to_api_repr()
    view = body.get("materializedView")
    is_refreshed = view is not None and view.get("enableRefresh", True)
    return {
        "policy_tags": tidied(dict(_policy_tags(body.get("schema", {}), ""))),
        "modified_at": table.modified,
        "size": table.num_bytes,
        "refresh_minutes": int(view.get("refreshIntervalMs", 1_800_000)) // 60_000 if is_refreshed else None,
    }


def read_table(entry: Entry) -> dict[str, Any]:
    return _ask_table("get_table", entry, 3).to_api_repr()


def read_partition(entry: Entry, day: date) -> dict[str, Any] | None:
    """Returns a table's body with the times and the size of one day's partition, if there is one."""
    try:
        return _ask_table("get_table", entry, 3, f"${day:%Y%m%d}").to_api_repr()
    except GoogleRefusal as refusal:
        if refusal.status == 404:
            return None
        raise


def update_table(entry: Entry, body: dict[str, Any], parts: list[str]) -> None:
    """Writes these parts of a table's body, unless its etag shows that the table has changed since."""
    from google.cloud.bigquery import Table

    def ask(request: None, **options: Any) -> Any:
        client = bigquery_client(entry.project, entry.location)
        return client.update_table(Table.from_api_repr(body), parts, **options)

    try:
        call(
            ask,
            None,
            resource=f"projects/{entry.project}",
            quota=Quota.BIGQUERY_READS,
            role=_EDITOR_ROLE,
            tries=1,
        )
    except GoogleRefusal as refusal:
        if refusal.status == 412:
            raise PassingError("The table changed while its description was being written.") from refusal
        raise


def read_table_grants(entry: Entry) -> dict[str, Any]:
    bindings = _ask_table("get_iam_policy", entry, 1).to_api_repr().get("bindings", [])
    grants = [
        {"role": each["role"], "member": member} for each in bindings for member in sorted(each["members"])
    ]
    return {"grants": tidied(grants), "grants_read_at": timezone.now()}


def _policy_tags(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, list[str]]]:
    for field in record.get("fields", []):
        if names := (field.get("policyTags") or {}).get("names"):
            yield prefix + field["name"], list(names)
        yield from _policy_tags(field, f"{prefix}{field['name']}.")


def _grant(access: dict[str, Any]) -> dict[str, str]:
    role = access.get("role") or ""
    role = f"roles/bigquery.{_BASIC_ROLES[role]}" if role in _BASIC_ROLES else role
    role += " (under a condition)" if access.get("condition") else ""
    for field, prefix in _MEMBER_KINDS.items():
        if access.get(field):
            return {"role": role, "member": prefix + access[field]}
    kind = next((each for each in ("view", "routine", "dataset") if access.get(each)), "resource")
    named = access.get(kind, {})
    named = named.get("dataset", named)
    parts = [named[part] for part in ("projectId", "datasetId", "tableId", "routineId") if part in named]
    return {"role": f"authorised {kind}", "member": ".".join(parts)}
