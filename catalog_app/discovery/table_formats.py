"""Folders that are one table with a log: Delta Lake, Iceberg and Hudi. Only the current version counts."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from catalog_app.discovery.findings import DELTA, HUDI, ICEBERG, Contents, File, Table, Unreadable

LOG_FOLDERS = {DELTA: "_delta_log", ICEBERG: "metadata", HUDI: ".hoodie"}
ICEBERG_METADATA = (".metadata.json", ".metadata.json.gz")
TITLES = {DELTA: "a Delta table", ICEBERG: "an Iceberg table", HUDI: "a Hudi table"}
_REMEDY = "Mend it with the engine that wrote it, write its rows out as plain Parquet, or exclude it."


class Version(NamedTuple):
    """A table as its log has it now."""

    number: int
    arrow_schema: Any
    partition_keys: list[str]
    file_count: int
    size: int
    row_count: int | None
    # Returns its rows, as a reader of Arrow batches.
    rows: Callable[[], Any]


def table_format_of(folder: Path) -> str:
    """Returns nothing for an ordinary folder."""
    for kind, name in LOG_FOLDERS.items():
        with contextlib.suppress(OSError), os.scandir(folder / name) as entries:
            if kind != ICEBERG or any(each.name.endswith(ICEBERG_METADATA) for each in entries):
                return kind
    return ""


def enclosing_table(folder: Path) -> Path | None:
    """Returns the table that this folder is only a part of, if there is one."""
    return next((each for each in folder.parents if table_format_of(each)), None)


def inside(folder: Path, path: Path) -> Path:
    """A log may name any file, also one that the person who wrote it may not read."""
    if not path.resolve().is_relative_to(folder.resolve()):
        raise Unreadable("has files outside its folder, which are not followed", _REMEDY)
    return path


@contextlib.contextmanager
def _current_version(folder: Path, kind: str) -> Iterator[Version]:
    try:
        inside(folder, folder / LOG_FOLDERS[kind])
        if kind == DELTA:
            from catalog_app.discovery.delta_tables import current_version
        elif kind == ICEBERG:
            from catalog_app.discovery.iceberg_tables import current_version
        else:
            raise Unreadable(f"is {TITLES[kind]}, whose log the portal cannot read", _REMEDY)
        yield current_version(folder)
    except Unreadable:
        raise
    except Exception as error:  # each library has errors of its own, which may quote a cell
        cause = "is damaged, lacks a file, or uses a feature that its reader does not have"
        raise Unreadable(f"is {TITLES[kind]} that {cause} ({type(error).__name__})", _REMEDY) from error


def read_table(root: Path, path: str, kind: str, names: list[str], modified_ns: int) -> Table:
    from catalog_app.discovery.arrow_files import field_of

    with _current_version(root / path, kind) as version:
        fields = tuple(field_of(each.name, each.type, each.nullable) for each in version.arrow_schema)
    contents = Contents(
        kind,
        fields,
        obstacles=(f"It is {TITLES[kind]}, which BigQuery reads only through a connection.",),
        notes=(f"It is read at version {version.number} of its log.",),
    )
    return Table(
        key=path,
        path=path or ".",
        names=names,
        format=kind,
        files=[File(path or ".", version.size, modified_ns, row_count=version.row_count)],
        contents=[contents],
        schema=tuple(each for each in fields if each.name not in version.partition_keys),
        partitions=tuple(each for each in fields if each.name in version.partition_keys),
        current_files=version.file_count,
    )


def copy_as_parquet(folder: Path, target: Path, kind: str) -> None:
    from pyarrow import parquet

    with _current_version(folder, kind) as version:
        batches = version.rows()
        with parquet.ParquetWriter(target, batches.schema, use_dictionary=False) as writer:
            for batch in batches:
                writer.write_batch(batch)
