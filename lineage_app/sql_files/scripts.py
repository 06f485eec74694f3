"""Finds and reads SQL files, and a file of schemas."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from catalog_app.entries.names import shard_prefix
from lineage_app.json_fields import Fields, parsed, typed, unpacked
from portal.errors import PortalError
from portal.files.cells import LARGEST_FILE, content_of
from portal.files.text import decoded

_ENDINGS = (".sql", ".bq", ".bqsql", ".ddl")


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
