"""Reads dbt's manifest, from v3 up to those of dbt 2.0 and Fusion."""

import hashlib
from typing import Any

import orjson

from catalog_app.entries.owner_names import ADDRESS, Named, written
from lineage_app.dbt.project import LONGEST_DESCRIPTION, Project, Resource, Test
from lineage_app.json_fields import Fields, storable
from portal.errors import PortalError

_STORED = ("model", "seed", "snapshot", "source")
_WITHOUT_A_TABLE = ("exposure", "metric", "semantic_model")
_PASSED_OVER = ("analysis", "operation", "function", "rpc", "sql_operation")
_OWNER_KEYS = ("owner", "owners", "team")
_MOST_META = 20


def read_manifest(manifest: Fields, name: str) -> Project:
    about = manifest.object("metadata")
    at = about.time("generated_at", needed=True)
    assert at is not None
    project = Project(name, about.text("adapter_type", most=40).lower() or "bigquery", at, {}, {})
    groups = {
        each.text("name"): _owners(each.values.get("owner"))
        for _, each in manifest.object("groups").members()
    }
    for part in ("nodes", "sources", "exposures", "semantic_models", "metrics"):
        for key, node in manifest.object(part, needed=part == "nodes").members():
            try:
                _add_node(project, key, node, groups)
            except PortalError as error:
                project.problems[key] = str(error)
    project.name = name or about.text("project_name") or _root_package(manifest, about.text("project_id"))
    project.declare_tests()
    return project


def _add_node(project: Project, key: str, node: Fields, groups: dict[str, list[str]]) -> None:
    kind = node.text("resource_type")
    if node.object("config").values.get("enabled") is False or kind in _PASSED_OVER:
        return
    if kind in (*_STORED, *_WITHOUT_A_TABLE):
        project.resources[key] = _resource(key, kind, node, groups)
    elif kind == "test":
        project.tests[key] = _test(node)
    else:
        raise PortalError(f"Its resource_type is {kind[:80]!r}, which the portal does not know.")


def _root_package(manifest: Fields, project_id: str) -> str:
    """Before dbt 1.6 a manifest has only a digest of its project's name."""
    packages = [node.text("package_name") for _, node in manifest.object("nodes").members()]
    named = (
        each
        for each in packages
        if hashlib.md5(each.encode(), usedforsecurity=False).hexdigest() == project_id
    )
    return next(named, max(sorted(set(packages)), key=packages.count, default="project"))


def _owners(owner: Any) -> list[str]:
    """dbt takes a name, a mapping with a name and an address, or a list of either."""
    if isinstance(owner, list):
        return [name for each in owner[:50] if not isinstance(each, list) for name in _owners(each)]
    if isinstance(owner, dict):
        team, names, addresses = (_texts(owner.get(key)) for key in ("team", "name", "email"))
        if len(names) == len(addresses) == 1 and ADDRESS.fullmatch(addresses[0]):
            return [*team, written(Named(name=names[0], address=addresses[0]))]
        return [*(team or names), *addresses]
    return _texts(owner)


def _texts(value: Any) -> list[str]:
    listed = value[:50] if isinstance(value, list) else [value]
    texts = (storable(each).strip().removeprefix("@")[:1000] for each in listed if isinstance(each, str))
    return list(filter(None, texts))


def _owners_of(node: Fields, meta: dict[str, Any], groups: dict[str, list[str]]) -> list[str]:
    """`meta` comes first, and then an exposure's owner. The group comes last."""
    if said := [name for key in _OWNER_KEYS for name in _owners(meta.get(key))]:
        return said
    group = node.text("group") or node.object("config").text("group")
    return _owners(node.values.get("owner")) or groups.get(group) or _texts(group)


def _meta_of(node: Fields) -> dict[str, Any]:
    """Fusion has meta and tags only under `config`."""
    return node.object("config").object("meta").values | node.object("meta").values


def _tags_of(node: Fields) -> list[str]:
    return sorted({tag[:100] for tag in node.texts("tags") + node.object("config").texts("tags")})[:100]


def _as_texts(meta: dict[str, Any]) -> dict[str, str]:
    texts = {
        storable(name)[:100]: storable(value if isinstance(value, str) else orjson.dumps(value).decode())[
            :200
        ]
        for name, value in meta.items()
        if value is not None
    }
    return dict(sorted(texts.items())[:_MOST_META])


def _resource(key: str, kind: str, node: Fields, groups: dict[str, list[str]]) -> Resource:
    config = node.object("config")
    meta = node.object("source_meta").values | _meta_of(node)
    table = node.text("identifier") or node.text("alias") or node.text("name", needed=True)
    relation = [node.text("database", most=200), node.text("schema", most=300), table[:1000]]
    columns = [
        {
            "name": (each.text("name") or name).strip('`"'),
            "type": each.prose("data_type")[:500],
            "description": each.prose("description").strip()[:LONGEST_DESCRIPTION],
            "tags": _tags_of(each),
            "meta": _as_texts(_meta_of(each)),
        }
        for name, each in node.object("columns").members()
    ]
    states = [each for each in ("certified", "deprecated") if meta.get(each) is True]
    has_contract = any(each.object("contract").values.get("enforced") is True for each in (node, config))
    # A semantic model is no table, so a metric reads the models behind it.
    materialized = "ephemeral" if kind == "semantic_model" else config.text("materialized")
    return Resource(
        id=key,
        kind=kind,
        name=node.text("label") or node.text("name", needed=True),
        relation=[] if kind in _WITHOUT_A_TABLE else [each.strip('`"') for each in relation],
        materialized=node.text("type") if kind == "exposure" else materialized,
        parents=node.object("depends_on").texts("nodes"),
        sql=""
        if node.text("language") == "python"
        else node.prose("compiled_code") or node.prose("compiled_sql"),
        description=node.prose("description").strip()[:LONGEST_DESCRIPTION],
        owner=_owners_of(node, meta, groups),
        tags=sorted({*_tags_of(node), *states}),
        path=node.text("original_file_path"),
        url=node.text("url"),
        columns=columns,
        deprecation_date=node.text("deprecation_date"),
        checksum=node.object("checksum").text("checksum"),
        is_catalogued=has_contract and bool(columns),
        has_contract=has_contract,
        meta=_as_texts({name: value for name, value in meta.items() if name not in _OWNER_KEYS}),
        model=node.text("name"),
        key_columns=_key_columns(config.values),
    )


def _key_columns(config: dict[str, Any]) -> list[str]:
    partition = config.get("partition_by")
    named = (
        config.get("unique_key"),
        config.get("cluster_by"),
        isinstance(partition, dict) and partition.get("field"),
    )
    return [column for each in named for column in _texts(each)]


def _test(node: Fields) -> Test:
    generic, parents = node.object("test_metadata"), node.object("depends_on").texts("nodes")
    # A test of a relationship names the other model first.
    subject = node.text("attached_node") or (parents[-1] if parents else "")
    kind = generic.text("name") or "singular"
    return Test(node.text("name", needed=True), kind, node.text("column_name"), subject, parents)
