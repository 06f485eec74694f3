"""Finds and reads SQL files, and a file of schemas."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from catalog_app.entries.names import shard_prefix
from lineage_app.json_fields import Fields, parsed, typed, unpacked
from portal.errors import PortalError
from portal.files.cells import LARGEST_FILE, content_of
from portal.files.text import decoded

_ENDINGS = (".sql", ".bq", ".bqsql", ".ddl")
_PARTS = ("project", "dataset", "table")


class Script(NamedTuple):
    # The name of the folder that was given. Empty for a file that was given alone.
    folder: str
    name: str
    path: Path
    sql: str
    # Why it could not be read.
    problem: str = ""

    @property
    def title(self) -> str:
        return f"{self.folder}/{self.name}" if self.folder else str(self.path)


def _read(folder: str, name: str, path: Path, encoding: str) -> Script:
    folder, name = typed(folder), typed(name)
    try:
        if len(content := content_of(path)) > LARGEST_FILE:
            raise PortalError(f"It is over {LARGEST_FILE // 1_000_000} MB.")
        return Script(folder, name, path, decoded(content, encoding))
    except PortalError as error:
        return Script(folder, name, path, "", str(error))


def scripts_at(paths: list[Path], encoding: str) -> Iterator[Script]:
    for path in paths:
        if not path.exists():
            raise PortalError(f"{path} does not exist.")
        if not path.is_dir():
            yield _read("", path.name, path, encoding)
            continue
        found = [
            each.relative_to(path) for each in sorted(path.rglob("*")) if each.suffix.lower() in _ENDINGS
        ]
        found = [
            each
            for each in found
            if (path / each).is_file() and not any(part[0] == "." for part in each.parts)
        ]
        if not found:
            raise PortalError(f"{path} holds no .sql file.")
        yield from (_read(path.resolve().name, each.as_posix(), path / each, encoding) for each in found)


def targets_by_pattern(paths: Collection[str], patterns: list[str], dataset: str) -> dict[str, str]:
    """A pattern fits the end of a path. In it, `*` stands for any part of a name."""
    targets = {}
    for pattern in reversed(patterns):
        parts = re.findall(r"\{(.*?)\}", pattern)
        if (
            "table" not in parts
            or len(set(parts) & set(_PARTS)) < len(parts)
            or ("project" in parts and "dataset" not in parts and not dataset)
        ):
            raise PortalError(
                f"{pattern[:200]!r} is no pattern of paths.",
                remedy="Give {table}, and optionally {dataset} and {project}, each once.",
            )
        fitting = re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/.]+)", re.escape(pattern)).replace(r"\*", "[^/]*")
        for path in paths:
            if found := re.search(f"/{fitting}$", Path(path).absolute().as_posix()):
                named = {"dataset": dataset} | found.groupdict()
                targets[path] = ".".join(filter(None, map(named.get, _PARTS)))
    return targets


def read_schemas(path: Path, encoding: str) -> dict[str, list[str]]:
    """Columns are names, or the fields that `bq show --schema` prints."""

    def paths(columns: list[object], place: str, prefix: str = "") -> Iterator[str]:
        for number, each in enumerate(columns):
            column = Fields({"name": each} if isinstance(each, str) else each, f"{place}[{number}]")
            yield (name := prefix + column.text("name", needed=True))
            if prefix.count(".") < 20:
                yield from paths(column.get("fields", list), column.path, f"{name}.")

    tables = Fields(
        parsed(unpacked(content_of(path), LARGEST_FILE, path.name, encoding), path.name), path.name
    )
    schemas = {
        table.replace("`", "").strip(): list(paths(tables.get(table, list), f"{path.name}: {table}"))
        for table in tables.values
    }
    shards = {f"{prefix}*": schemas[table] for table in sorted(schemas) if (prefix := shard_prefix(table))}
    return shards | schemas
