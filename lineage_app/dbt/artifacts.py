"""Reads dbt's manifest, catalog and run results. Only what the portal uses is kept."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from catalog_app.entries.owner_names import ADDRESS, Named, written
from lineage_app.json_fields import Fields, parsed, storable, unpacked
from portal.errors import PortalError

LARGEST_ARTIFACT = 500_000_000
# Unpacked. A web process reads it.
_LARGEST_UPLOADED = 200_000_000
OLDEST_MANIFEST = 3
_KINDS = {"manifest": "manifest.json", "catalog": "catalog.json", "run-results": "run_results.json"}
_STORED = ("model", "seed", "snapshot", "source")
_PASSED_OVER = ("analysis", "operation", "function", "rpc", "sql_operation")
_LONGEST_DESCRIPTION = 20_000


@dataclass
class Resource:
    id: str
    kind: str
    name: str
    # Database, schema and table. Empty for an exposure.
    relation: list[str]
    materialized: str
    parents: list[str]
    sql: str
    description: str
    owner: list[str]
    tags: list[str]
    path: str
    url: str
    # Each has a name, and may have a type and a description.
    columns: list[dict[str, str]] = field(default_factory=list)
    # Whether the catalog gave the columns, so that they are all there and in order.
    is_catalogued: bool = False
    deprecation_date: str = ""
    # Of its file. Empty for a source.
    checksum: str = ""


@dataclass
class Test:
    name: str
    kind: str
    column: str
    subject: str
    parents: list[str]


@dataclass
class Result:
    id: str
    status: str
    started_at: datetime
    ended_at: datetime
    failures: int | None
    rows: int | None = None


@dataclass
class Project:
    name: str
    adapter: str
    generated_at: datetime
    resources: dict[str, Resource]
    tests: dict[str, Test]
    invocation: str = ""
    results: list[Result] = field(default_factory=list)
    # Why a resource could not be read, by its id.
    problems: dict[str, str] = field(default_factory=dict)


def files_in(path: Path) -> dict[str, bytes]:
    """`path` is dbt's target folder, the project above it, or a manifest."""
    try:
        if path.is_file():
            folder, found = path.parent, {"manifest.json": path}
        else:
            has_own = any(each.name.startswith("manifest.json") for each in path.iterdir())
            folder, found = path if has_own else path / "target", {}
        for name in _KINDS.values():
            if there := [each for each in (folder / name, folder / f"{name}.gz") if each.is_file()]:
                found.setdefault(name, max(there, key=lambda each: each.stat().st_mtime))
        if "manifest.json" not in found:
            raise PortalError(
                f"{path} has no manifest.json.", remedy="`dbt docs generate` writes it to target/."
            )
        if large := [each for each in found.values() if each.stat().st_size > LARGEST_ARTIFACT]:
            raise PortalError(f"{large[0].name} is over {LARGEST_ARTIFACT // 1_000_000} MB.")
        return {each.name: each.read_bytes() for each in found.values()}
    except OSError as error:
        raise PortalError(f"{error.filename} cannot be read: {error.strerror}.") from error


def read_project(files: Mapping[str, bytes], name: str = "", *, most: int = LARGEST_ARTIFACT) -> Project:
    """Files are told apart by what they say they are."""
    artifacts: dict[str, Fields] = {}
    for file, content in files.items():
        artifact = Fields(parsed(unpacked(content, most, file), file), file)
        version = artifact.object("metadata").text("dbt_schema_version")
        said = re.search(r"/(manifest|catalog|run-results)/v(\d{1,4})\b", version)
        if not said:
            raise PortalError(f"{file} is not one of dbt's {', '.join(_KINDS.values())}.")
        if said[1] == "manifest" and int(said[2]) < OLDEST_MANIFEST:
            raise PortalError(
                f"{file} is a manifest v{said[2]}.", remedy="It needs v3, of dbt 0.21, or newer."
            )
        if artifacts.setdefault(said[1], artifact) is not artifact:
            raise PortalError(f"{file} is a second {_KINDS[said[1]]}.")
    if "manifest" not in artifacts:
        raise PortalError("None of the files is a manifest.json.")
    project = _manifest(artifacts["manifest"], name)
    if catalog := artifacts.get("catalog"):
        for key, table in (*catalog.object("nodes").members(), *catalog.object("sources").members()):
            if key in project.resources:
                _add_catalog(project.resources[key], table)
    if results := artifacts.get("run-results"):
        _add_results(project, results)
    return project


def read_upload(files: Iterable[Any], name: str) -> Project:
    contents = {f"{each.name} (file {number})": each.read() for number, each in enumerate(files, 1)}
    return read_project(contents, name, most=_LARGEST_UPLOADED)


def keep_known(project: Project, earlier: Mapping[str, Resource]) -> None:
    """`dbt run --select` compiles only some models, and writes no catalog. The unchanged keep theirs.

    A resource that could not be read stays as it was.
    """
    project.resources |= {key: earlier[key] for key in project.problems if key in earlier}
    for key, new in project.resources.items():
        old = earlier.get(key)
        if not old or (old.checksum, old.relation) != (new.checksum, new.relation):
            continue
        if new.checksum and not new.sql and _read_by(key, earlier) == _read_by(key, project.resources):
            new.sql = old.sql
        if old.is_catalogued and not new.is_catalogued and (new.checksum or new.kind == "source"):
            described = {each["name"].lower(): each["description"] for each in new.columns}
            new.is_catalogued = True
            new.columns = [
                each | {"description": described.get(each["name"].lower(), "")} for each in old.columns
            ]


def _read_by(key: str, resources: Mapping[str, Resource]) -> dict[str, object]:
    """Returns what a model's compiled SQL holds of others: their names, and the SQL of ephemeral ones."""
    read: dict[str, object] = {}
    waiting = list(resources[key].parents)
    while waiting:
        if (parent := resources.get(waiting.pop())) and parent.id not in read:
            is_inlined = parent.materialized == "ephemeral"
            read[parent.id] = parent.checksum if is_inlined else parent.relation
            waiting += parent.parents if is_inlined else []
    return read


def _manifest(manifest: Fields, name: str) -> Project:
    about = manifest.object("metadata")
    at = about.time("generated_at", needed=True)
    assert at is not None
    project = Project(name, about.text("adapter_type", most=40).lower() or "bigquery", at, {}, {})
    groups = {
        each.text("name"): _owners(each.values.get("owner"))
        for _, each in manifest.object("groups").members()
    }
    for part in ("nodes", "sources", "exposures"):
        for key, node in manifest.object(part, needed=part == "nodes").members():
            try:
                _add_node(project, key, node, groups)
            except PortalError as error:
                project.problems[key] = str(error)
    project.name = name or about.text("project_name") or _root_package(manifest, about.text("project_id"))
    return project


def _add_node(project: Project, key: str, node: Fields, groups: dict[str, list[str]]) -> None:
    kind = node.text("resource_type")
    if node.object("config").values.get("enabled") is False or kind in _PASSED_OVER:
        return
    if kind in (*_STORED, "exposure"):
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
    if said := [name for key in ("owner", "owners", "team") for name in _owners(meta.get(key))]:
        return said
    group = node.text("group") or node.object("config").text("group")
    return _owners(node.values.get("owner")) or groups.get(group) or _texts(group)


def _resource(key: str, kind: str, node: Fields, groups: dict[str, list[str]]) -> Resource:
    config = node.object("config")
    meta = node.object("source_meta").values | config.object("meta").values | node.object("meta").values
    table = node.text("identifier") or node.text("alias") or node.text("name", needed=True)
    relation = [node.text("database", most=200), node.text("schema", most=300), table[:1000]]
    columns = [
        {
            "name": (each.text("name") or name).strip('`"'),
            "type": each.prose("data_type")[:500],
            "description": each.prose("description").strip()[:_LONGEST_DESCRIPTION],
        }
        for name, each in node.object("columns").members()
    ]
    states = [each for each in ("certified", "deprecated") if meta.get(each) is True]
    return Resource(
        id=key,
        kind=kind,
        name=node.text("label") or node.text("name", needed=True),
        relation=[] if kind == "exposure" else [each.strip('`"') for each in relation],
        materialized=node.text("type") if kind == "exposure" else config.text("materialized"),
        parents=node.object("depends_on").texts("nodes"),
        sql=""
        if node.text("language") == "python"
        else node.prose("compiled_code") or node.prose("compiled_sql"),
        description=node.prose("description").strip()[:_LONGEST_DESCRIPTION],
        owner=_owners_of(node, meta, groups),
        tags=sorted({tag[:100] for tag in node.texts("tags") + config.texts("tags") + states})[:100],
        path=node.text("original_file_path"),
        url=node.text("url"),
        columns=columns,
        deprecation_date=node.text("deprecation_date"),
        checksum=node.object("checksum").text("checksum"),
    )


def _test(node: Fields) -> Test:
    generic, parents = node.object("test_metadata"), node.object("depends_on").texts("nodes")
    # A test of a relationship names the other model first.
    subject = node.text("attached_node") or (parents[-1] if parents else "")
    kind = generic.text("name") or "singular"
    return Test(node.text("name", needed=True), kind, node.text("column_name"), subject, parents)


def _add_catalog(resource: Resource, table: Fields) -> None:
    described = {each["name"].lower(): each["description"] for each in resource.columns}
    found = [(each.values.get("index"), name, each) for name, each in table.object("columns").members()]
    if found:
        resource.is_catalogued = True
        resource.columns = [
            {
                "name": name,
                "type": each.prose("type")[:500],
                "description": described.get(name.lower()) or each.prose("comment")[:_LONGEST_DESCRIPTION],
            }
            for _, name, each in sorted(found, key=lambda each: each[0] if isinstance(each[0], int) else 0)
        ]


def _add_results(project: Project, results: Fields) -> None:
    about = results.object("metadata")
    # These commands report a success for every node, and run none.
    if results.object("args").values.get("which") in ("compile", "generate", "parse", "show"):
        return
    at = about.time("generated_at") or project.generated_at
    project.invocation = about.text("invocation_id", most=300) or at.isoformat()
    for each in results.objects("results"):
        times = [
            time
            for step in each.objects("timing")
            for key in ("started_at", "completed_at")
            if (time := step.time(key))
        ]
        said = each.values.get("adapter_response")
        project.results.append(
            Result(
                each.text("unique_id", needed=True),
                each.text("status", needed=True),
                min(times, default=at),
                max(times, default=at),
                each.count("failures"),
                Fields(said).count("rows_affected") if isinstance(said, dict) else None,
            )
        )
