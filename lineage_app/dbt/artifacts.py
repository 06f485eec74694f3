"""Finds and tells apart a project's files, and reads dbt's catalog and run results."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from lineage_app.dbt.dataform import is_graph, read_graph
from lineage_app.dbt.manifest import read_manifest
from lineage_app.dbt.project import LONGEST_DESCRIPTION, Project, Resource, Result
from lineage_app.json_fields import Fields, parsed_lazily, unpacked
from portal.errors import PortalError

LARGEST_ARTIFACT = 500_000_000
OLDEST_MANIFEST = 3
_KINDS = {"manifest": "manifest.json", "catalog": "catalog.json", "run-results": "run_results.json"}
# It gives a file's bytes, so that only one file is in memory unparsed.
Reader = Callable[[], bytes]


def files_in(path: Path) -> dict[str, Reader]:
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
        return {each.name: each.read_bytes for each in found.values()}
    except OSError as error:
        raise _unreadable(error) from error


def _unreadable(error: OSError) -> PortalError:
    return PortalError(f"{error.filename} cannot be read: {error.strerror}.")


def read_project(files: Mapping[str, Reader], name: str = "") -> Project:
    """Files are told apart by what they say they are."""
    artifacts: dict[str, Fields] = {}
    for file, read in files.items():
        try:
            artifact = parsed_lazily(unpacked(read(), LARGEST_ARTIFACT, file), file, ("nodes", "sources"))
        except OSError as error:
            raise _unreadable(error) from error
        if is_graph(artifact):
            return read_graph(artifact, name)
        version = artifact.object("metadata").text("dbt_schema_version")
        said = re.search(r"/(manifest|catalog|run-results)/v(\d{1,4})\b", version)
        if not said:
            raise PortalError(
                f"{file} is not one of dbt's {', '.join(_KINDS.values())}, nor Dataform's graph."
            )
        if said[1] == "manifest" and int(said[2]) < OLDEST_MANIFEST:
            raise PortalError(
                f"{file} is a manifest v{said[2]}.", remedy="It needs v3, of dbt 0.21, or newer."
            )
        if artifacts.setdefault(said[1], artifact) is not artifact:
            raise PortalError(f"{file} is a second {_KINDS[said[1]]}.")
    if "manifest" not in artifacts:
        raise PortalError("None of the files is a manifest.json.")
    project = read_manifest(artifacts["manifest"], name)
    if catalog := artifacts.get("catalog"):
        for key, table in (*catalog.object("nodes").members(), *catalog.object("sources").members()):
            if key in project.resources:
                _add_catalog(project.resources[key], table)
    if results := artifacts.get("run-results"):
        _add_results(project, results)
    return project


def read_upload(files: Iterable[Any], name: str) -> Project:
    return read_project(
        {f"{each.name} (file {number})": each.read for number, each in enumerate(files, 1)}, name
    )


def _add_catalog(resource: Resource, table: Fields) -> None:
    documented = {each["name"].lower(): each for each in resource.columns}
    found = [(each.values.get("index"), name, each) for name, each in table.object("columns").members()]
    if found:
        resource.is_catalogued = True
        resource.columns = [
            documented.get(name.lower(), {})
            | {
                "name": name,
                "type": each.prose("type")[:500],
                "description": documented.get(name.lower(), {}).get("description")
                or each.prose("comment")[:LONGEST_DESCRIPTION],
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
