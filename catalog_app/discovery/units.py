"""Discovery from end to end: of one unit, and of a whole folder."""

import dataclasses
import functools
import os
from pathlib import Path
from typing import Any

from catalog_app.discovery import tables
from catalog_app.discovery.findings import CSV, INVALID_FORMAT, JSON, Action, File, Findings
from catalog_app.discovery.groups import Context, discover_unit
from catalog_app.discovery.names import identifier
from catalog_app.discovery.settings import Settings
from catalog_app.discovery.walk import Unit, Walk, shown
from portal.errors import PortalError

_ROWS_TRIED = 200


@functools.cache
def _connection(process_id: int) -> Any:
    return tables.connect()


def discover(unit: Unit, context: Context) -> Findings:
    """A text table is also opened as a scan would open it, so that one which is listed can be read."""
    found = discover_unit(unit, context)
    for table in (each for each in found.tables if each.format in (CSV, JSON)):
        first = dataclasses.replace(table, files=table.files[:1], contents=table.contents[:1])
        try:
            with tables.opened(_connection(os.getpid()), context.root, first, most_rows=_ROWS_TRIED) as rows:
                rows.limit(_ROWS_TRIED).to_arrow_table()
        except Exception as error:  # its text may quote a cell, so only its kind is told
            path = table.files[0].path
            cause = f"{path} has rows that do not fit the columns found in it ({type(error).__name__})."
            found.actions.append(
                Action(INVALID_FORMAT, path, cause, "Look for stray quotation marks, or set how it is read.")
            )
    return found


def discover_path(path: Path, settings: Settings, *, is_curated: bool = False) -> tuple[Findings, list[str]]:
    """Discovers a file, or a folder as one zone. Also returns notes on what was passed over."""
    is_file = path.is_file()
    path = path.resolve()
    root = path.parent if is_file else path
    context = Context(root, "", identifier(root.name), settings, is_curated)
    walk, found = Walk(root, "", settings), Findings()
    for unit in (
        [Unit(path.name, True, [File(path.name, path.stat().st_size, path.stat().st_mtime_ns)])]
        if is_file
        else walk.units()
    ):
        own = discover(unit, context)
        found.tables += own.tables
        found.filesets += own.filesets
        found.actions += own.actions
    found.actions[:0] = walk.actions
    return found, walk.notes


def table_at(path: Path, settings: Settings) -> tuple[tables.TableFiles, list[str]]:
    """A file, or all that is in a folder, as one table. Also returns notes on what was passed over."""
    try:
        stat, whole = path.stat(), path.resolve()
    except (OSError, ValueError) as error:
        raise PortalError(
            f"{shown(str(path))} cannot be read: {getattr(error, 'strerror', error)}."
        ) from error
    if not (path.is_file() or path.is_dir()):
        raise PortalError(f"{path} is no file or folder.", remedy="Save what comes through a pipe first.")
    root = whole.parent if path.is_file() else whole
    walk = Walk(root, "", settings)
    files = (
        [File(whole.name, stat.st_size, stat.st_mtime_ns)]
        if path.is_file()
        else sorted(file for unit in walk.units() for file in unit.files)
    )
    found = discover_unit(Unit(root.name, files=files), Context(root, "", "data", settings))
    if len(found.tables) > 1 and not (found.unread_files or walk.actions):
        raise PortalError(
            f"{path} holds {len(found.tables):,} tables.",
            detail=found.actions[0].message,
            remedy="Name one file, or a folder whose files are alike.",
        )
    for action in walk.actions + found.actions:
        raise PortalError(action.message, remedy=action.remedy)
    if not found.tables:
        raise PortalError(
            f"{path} holds no table.",
            remedy="A table's files end in .csv, .tsv, .jsonl, .parquet, .avro or .orc.",
        )
    others = [file.path for each in found.filesets for file in each.files]
    notes = [f"{len(others):,} files, such as {others[0]}, are no part of the table."] if others else []
    return tables.TableFiles(root, found.tables[0]), walk.notes + notes + found.tables[0].notes
