"""What a project says of a table merges into its entry.

One without an entry gets one, which a sync adopts.
"""

from collections import Counter
from typing import Any

from django.db.models import Exists, OuterRef, Q

from catalog_app.aspects.contributed import DATAFORM, DBT
from catalog_app.derived import refresh_entries
from catalog_app.edits.contributions import Contributor
from catalog_app.entries.models import Entry
from catalog_app.entries.names import BIGQUERY_GROUP, EntryName, TableName, key_of
from catalog_app.lakes.entries import delete_entries
from catalog_app.mirror.snapshots import SCHEMA, BadEntry, Snapshot, read_snapshot
from catalog_app.mirror.store import store_snapshots
from lineage_app.dbt.claims import fqn_of, is_stored, written_fqn
from lineage_app.dbt.project import Project, Resource
from lineage_app.graph import names
from portal.accounts.viewer import Viewer
from portal.errors import PortalError
from portal.google.facts import NESTED_COLUMNS_KEY
from portal.sources.models import Source

_CONTRIBUTORS = {DBT: Contributor(DBT, "dbt"), DATAFORM: Contributor(DATAFORM, "Dataform")}
_GROUP = "dbt"


def assets_of(project: Project) -> list[Resource]:
    """Returns one asset for each table. A model outranks a source that names the same one."""
    by_fqn: dict[str, Resource] = {}
    for each in sorted(project.resources.values(), key=lambda each: each.kind == "source"):
        if is_stored(each) and (fqn := fqn_of(project, each)):
            by_fqn.setdefault(fqn, each)
    return list(by_fqn.values())


def _entries_of(project: Project, resources: list[Resource]) -> dict[str, Entry]:
    keys = {each.id: names.key_for(fqn_of(project, each)) for each in resources}
    wanted = list(keys.values())
    found = Entry.objects.filter(Q(fqn_key__any=wanted) | Q(family__any=wanted, is_older_shard=False))
    by_key = {key: each for each in found.select_related("source") for key in (each.fqn_key, each.family)}
    return {resource_id: by_key[key] for resource_id, key in keys.items() if key in by_key}


def _can_be_an_entry(project: Project, resource: Resource) -> bool:
    """Shards cannot, nor a view of `region-us.INFORMATION_SCHEMA`."""
    table = names.table_in(fqn := written_fqn(project, resource))
    return table is None or (names.is_whole(fqn) and "." not in table.dataset + table.table)


def has_hidden(project: Project, user: Viewer) -> bool:
    ids = {each.pk for each in _entries_of(project, assets_of(project)).values()}
    return Entry.objects.visible_to(user).filter(pk__any=list(ids)).count() < len(ids)


def merge_entries(source: Source, project: Project, resources: list[Resource]) -> Counter[str]:
    """The caller holds the catalog lock."""
    known = _entries_of(project, resources)
    datasets = {key_of(TableName(*each.relation[:2], "").fqn) for each in resources if each.relation}  # type: ignore[call-arg]
    parents = {
        (each.project, each.dataset): each for each in Entry.objects.filter(fqn_key__any=list(datasets))
    }
    mirrored = set(Source.objects.filter(kind=Source.Kind.GOOGLE).values_list("name", flat=True))
    snapshots = []
    for resource in resources:
        entry = known.get(resource.id)
        # If a sync has found that it does not exist, a manifest does not bring it back.
        is_ours = entry is None or (
            entry.source == source and not (entry.deleted_at and entry.project in mirrored)
        )
        if is_ours and _can_be_an_entry(project, resource):
            snapshots.append(_snapshot(source, project, resource, parents))
    # New entries are indexed once, with what the project says of them.
    counts = store_snapshots(source, snapshots, unindexed=(unindexed := list[int]()))
    entries = _entries_of(project, resources)
    tool = _CONTRIBUTORS[project.tool]
    stored = dict(
        tool.aspects().filter(entry__any=[each.pk for each in entries.values()]).values_list("entry", "data")
    )
    said = {}
    for resource in resources:
        if entry := entries.get(resource.id):
            other = stored.get(entry.pk, {})
            is_built_elsewhere = (
                other.get("project", project.name) != project.name and other["kind"] != "source"
            )
            if not (resource.kind == "source" and is_built_elsewhere):
                said[entry.pk] = _said(project, resource)
    changed = tool.contribute(said)
    refresh_entries(set(unindexed) - changed)
    updated = max(counts["updated"], len(changed) - counts["created"])
    return Counter(
        created=counts["created"], updated=updated, unchanged=len(entries) - counts["created"] - updated
    )


def withdraw_the_rest(source: Source, project: Project) -> int:
    """Withdraws what dbt said of things that the project no longer has.

    Returns how many entries went with it.
    """
    kept = [each.pk for each in _entries_of(project, assets_of(project)).values()]
    tool = _CONTRIBUTORS[project.tool]
    ours = tool.aspects().filter(data__project=project.name).exclude(entry__any=kept)
    tool.contribute({pk: {} for pk in ours.values_list("entry", flat=True)})
    # Another project may still speak of it.
    gone = source.entries.live().exclude(pk__any=kept)
    for each in _CONTRIBUTORS.values():
        gone = gone.exclude(Exists(each.aspects().filter(entry=OuterRef("pk"))))
    return delete_entries(gone.values_list("pk", flat=True), Source.Kind.DBT)


def _said(project: Project, resource: Resource) -> dict[str, Any]:
    said = {
        "project": project.name,
        "kind": resource.kind,
        "id": resource.id,
        "name": resource.model,
        "materialized": resource.materialized,
        "file": resource.path,
        "url": resource.url,
        "description": resource.description,
        "owner": resource.owner,
        "tags": resource.tags,
        "deprecation_date": resource.deprecation_date,
        "contract": "enforced" if resource.has_contract else "",
        "meta": resource.meta,
        "tests": resource.tests,
        "columns": _by_column(resource, "description"),
        "column_tags": _by_column(resource, "tags"),
        "column_meta": _by_column(resource, "meta"),
        "documented": []
        if resource.is_catalogued
        else [{"name": each["name"], "dataType": each["type"]} for each in resource.columns],
    }
    return {name: value for name, value in said.items() if value}


def _by_column(resource: Resource, key: str) -> dict[str, Any]:
    return {each["name"].lower(): each[key] for each in resource.columns if each.get(key)}


def _fields(resource: Resource) -> list[dict[str, Any]]:
    """Columns that are only documented may be a few of many, and are not a schema."""
    top: list[dict[str, Any]] = []
    by_path: dict[str, dict[str, Any]] = {}
    for column in resource.columns if resource.is_catalogued else ():
        record, _, name = column["name"].rpartition(".")
        members = by_path[record].setdefault(NESTED_COLUMNS_KEY, []) if record in by_path else top
        by_path[column["name"]] = {
            "name": column["name"] if members is top else name,
            "dataType": column["type"],
        }
        members.append(by_path[column["name"]])
    return top


def _snapshot(source: Source, project: Project, resource: Resource, parents: dict[Any, Entry]) -> Snapshot:
    body: dict[str, Any] = {"fullyQualifiedName": written_fqn(project, resource)}
    if names.table_in(body["fullyQualifiedName"]):
        owner, dataset, table = resource.relation
        # Its location is not known, unless its dataset's is.
        parent = parents.get((owner, dataset))
        path = f"bigquery.googleapis.com/projects/{owner}/datasets/{dataset}/tables/{table}"
        body["name"] = str(EntryName(owner, parent.location if parent else "unknown", BIGQUERY_GROUP, path))
    else:
        body["name"] = str(EntryName(source.name, "global", _GROUP, resource.id))
        body["entrySource"] = {
            "displayName": resource.name,
            "system": project.adapter if resource.relation else "dbt",
        }
    fields = _fields(resource)
    body["aspects"] = {str(SCHEMA): {"data": {"fields": fields}}} if fields else {}
    try:
        snapshot = read_snapshot(body)
    except BadEntry as error:
        raise PortalError(f"{resource.id} cannot be an entry: {error}.") from error
    exposed = "dashboard" if resource.materialized == "dashboard" else "entry"
    snapshot.details["kind"] = (
        ("view" if resource.materialized == "view" else "table") if resource.relation else exposed
    )
    return snapshot
