"""Discovery from end to end: of one unit, and of a whole folder."""

import dataclasses
import functools
import os
from pathlib import Path
from typing import Any

from catalog_app.discovery import tables
from catalog_app.discovery.connections import connect
from catalog_app.discovery.context import Context
from catalog_app.discovery.families import EVERY_FAMILY
from catalog_app.discovery.findings import CSV, INVALID_FORMAT, JSON, XLSX, Action, File, Findings, Table
from catalog_app.discovery.groups import discover_unit
from catalog_app.discovery.names import identifier
from catalog_app.discovery.settings import Settings
from catalog_app.discovery.walk import Unit, Walk, shown
from portal.errors import PortalError
from portal.typos import nearest

_ROWS_TRIED = 200


@functools.cache
def _connection(process_id: int) -> Any:
    return connect()


def discover(unit: Unit, context: Context) -> Findings:
    """A text table is also opened as a scan would open it, so that one which is listed can be read."""
    found = discover_unit(unit, context)
    for table in (each for each in found.tables if each.format in (CSV, JSON, XLSX)):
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


def table_at(path: Path, settings: Settings, sheet: str = "") -> tuple[tables.TableFiles, list[str]]:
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
    units = (
        [Unit(whole.name, True, [File(whole.name, stat.st_size, stat.st_mtime_ns)])]
        if path.is_file()
        else list(walk.units())
    )
    for action in walk.actions:
        raise PortalError(action.message, remedy=action.remedy)
    logged = [each for each in units if each.table_format]
    if logged and len(units) > 1:
        raise PortalError(
            f"{path} holds several tables.", remedy=f"Name one, such as {path / logged[0].path}."
        )
    unit = (
        logged[0] if logged else Unit(root.name, files=sorted(file for each in units for file in each.files))
    )
    # Whoever names a folder says that its files are one table.
    found = discover_unit(unit, Context(root, "", "data", settings, joins={unit.path: [[EVERY_FAMILY]]}))
    table = _only_table(found, path, sheet)
    own = {file.path for file in table.files}
    others = [] if logged else sorted({file.path for file in unit.files} - own)
    notes = [f"{len(others):,} files, such as {others[0]}, are no part of the table."] if others else []
    return tables.TableFiles(root, table), walk.notes + notes + table.notes


def _only_table(found: Findings, path: Path, sheet: str) -> Table:
    titles = sorted({each.files[0].sheet for each in found.tables} - {""})
    if sheet:
        # A workbook's only table goes by any title.
        wanted = [each for each in found.tables if each.format == XLSX and each.files[0].sheet in (sheet, "")]
    else:
        wanted = [each for each in found.tables if each.format != XLSX] or found.tables
    if len(wanted) > 1 and not found.unread_files:
        raise PortalError(
            f"{path} holds {len(wanted):,} tables.",
            detail=found.actions[0].message if found.actions else "",
            remedy=f"Name one with --sheet: {', '.join(titles)}."
            if titles and not sheet
            else "Name one file, or a folder whose files are alike.",
        )
    is_plain_choice = len(wanted) == 1 and (sheet or wanted[0].format != XLSX)
    for action in wanted[0].omissions if is_plain_choice else found.actions:
        raise PortalError(action.message, remedy=action.remedy)
    if sheet and not wanted:
        raise PortalError(f"{path} has no sheet {sheet[:100]!r} with a table.", remedy=nearest(sheet, titles))
    if not wanted:
        raise PortalError(
            f"{path} holds no table.",
            remedy="A table's files end in .csv, .tsv, .json, .jsonl, .xlsx, .parquet, .avro or .orc. "
            "JSON must be an array of objects, or have an object on each line.",
        )
    return wanted[0]
