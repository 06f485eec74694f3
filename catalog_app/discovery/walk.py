"""Lists a folder's files, in units that can each be discovered on their own. It opens no file."""

import contextlib
import hashlib
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from catalog_app.discovery.families import WRITERS_PART, family_of
from catalog_app.discovery.findings import (
    AVRO,
    CSV,
    INVALID_FORMAT,
    JSON,
    MISSING_RESOURCE,
    ORC,
    PARQUET,
    UNAUTHORIZED,
    XLSX,
    Action,
    File,
)
from catalog_app.discovery.settings import Settings
from catalog_app.discovery.table_formats import LOG_FOLDERS, enclosing_table, table_format_of

_TRANSACTION_FOLDER = re.compile(r"(base|delta|delete_delta|bucket)_\d+(_v?\d+)*")
_LEFTOVER = re.compile(
    r"\..*|readme.*|_(committed|started|success|(common_)?metadata)([_.].*)?|~\$.*|.*_\$folder\$|thumbs\.db|desktop\.ini",
    re.I | re.S,
)
_HIVE_FOLDER = re.compile(r"([^=]+)=(.*)", re.S)
_BARE_FOLDER = re.compile(r"\d+([-_T]\d+)*", re.A)
_PERIOD = re.compile(r"(19|20)\d\d([-_]\d\d)+\..*")
_ENDING = re.compile(
    r"(\.(?:snappy|gz|gzip|zstd|lz4|lzo|zlib|brotli|deflate|c\d+))*\.([a-z]+)(\.(?:gz|gzip|bz2))?$", re.I
)
_FORMATS = {"parquet": PARQUET, "parq": PARQUET, "pq": PARQUET, "avro": AVRO, "orc": ORC, "xlsx": XLSX}
_FORMATS |= dict.fromkeys(["csv", "tsv", "psv"], CSV) | dict.fromkeys(["json", "jsonl", "ndjson"], JSON)
_LONGEST_PATH = 1500
_LOG_NAMES = frozenset(LOG_FOLDERS.values())
Partitions = tuple[tuple[str, str], ...]


@dataclass
class Unit:
    """A folder's files with those of its partition folders, or one file that lies loose in a zone's root."""

    path: str
    is_loose: bool = False
    files: list[File] = field(default_factory=list)
    has_other_folders: bool = False
    # Delta, Iceberg or Hudi. The files are then those of the log.
    table_format: str = ""

    def fingerprint(self, *settings: object) -> str:
        digest = hashlib.sha256(repr((settings, self.has_other_folders)).encode())
        for file in self.files:
            digest.update(f"{file.path}\0{file.size}\0{file.modified_ns}\0".encode())
        return digest.hexdigest()[:32]


def stem_and_format(name: str) -> tuple[str, str | None]:
    ending = _ENDING.search(name)
    return (name[: ending.start()], _FORMATS.get(ending[2].lower())) if ending else (name, None)


def is_data_folder(name: str) -> bool:
    """A name that starts with _ is hidden to Hadoop and all that came after it."""
    is_hidden = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return not is_hidden and not _TRANSACTION_FOLDER.fullmatch(name)


def partition_of(folder: str) -> tuple[str, str] | None:
    if hive := _HIVE_FOLDER.fullmatch(folder):
        key, value = (unquote(each).replace("\x00", "") for each in hive.groups())
        return key or "_", value
    return ("", folder) if _BARE_FOLDER.fullmatch(folder) else None


def joined(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def lies_in(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def _starts_tables(name: str) -> bool:
    return is_data_folder(name) and not partition_of(name) and shown(name) == name


def top_folders(root: Path) -> list[str]:
    """Lists the folders that can be zones. Raises OSError."""
    if table_format_of(root):
        return []
    with os.scandir(root) as entries:
        return sorted(
            each.name for each in entries if each.is_dir(follow_symlinks=False) and _starts_tables(each.name)
        )


def is_table_folder(root: Path, path: str) -> bool:
    """Says whether a walk of `root` would come to it, and start a unit there."""
    target = root.resolve() / path
    return all(map(_starts_tables, path.split("/"))) and os.path.isdir(target) and target.resolve() == target  # noqa: PTH112


def shown(path: str) -> str:
    return path.encode(errors="replace").decode()[:_LONGEST_PATH] or "."


class Walk:
    """Walks the files below `start`, which is a folder inside `root`.

    It reads nothing outside `root` or in a `skipped` folder.
    """

    def __init__(
        self,
        root: Path,
        start: str,
        settings: Settings,
        *,
        zone: str = "",
        skipped: Collection[str] = (),
        joined_at_top: Collection[str] = (),
    ) -> None:
        """Files in the zone's own folder are a unit each, unless their family is `joined_at_top`."""
        self._root, self._start, self._settings = root.resolve(), start, settings
        self._zone, self._skipped, self._joined_at_top = zone, set(skipped), joined_at_top
        self.actions: list[Action] = []
        self.notes: list[str] = []
        # Those that could not be listed. What was in them is not known to be gone.
        self.unread_folders: list[str] = []

    def units(self, only: str | None = None) -> Iterator[Unit]:
        """Yields the units. With `only`, it yields that path's unit and lists no folder beside it."""
        return (unit for unit in self._units(only) if only in (None, unit.path))

    def _units(self, toward: str | None) -> Iterator[Unit]:
        folders = [self._start]
        if not Path(os.path.realpath(self._root / self._start)).is_relative_to(self._root):
            self._cannot_list(self._start, PermissionError(0, "it is a link that leads out of the source"))
            return
        if whole := enclosing_table(self._root / self._start):
            cause = (
                f"The folder is a part of the table {shown(whole.name)}, whose log says which files count."
            )
            self.actions.append(
                Action(INVALID_FORMAT, shown(self._start), cause, "Name that table's folder.")
            )
            return
        while folders:
            unit, inner = Unit(folders.pop()), list[str]()
            self._collect(unit, inner)
            folders += sorted(
                (each for each in inner if toward is None or lies_in(toward, each)), reverse=True
            )
            unit.files.sort()
            if unit.path == self._zone and not unit.table_format:
                yield from _taken_loose(unit, self._joined_at_top)
            if unit.files:
                yield unit

    def _collect(self, unit: Unit, inner: list[str]) -> None:
        pending: list[tuple[str, Partitions]] = [(unit.path, ())]
        targets: dict[File, str] = {}
        while pending:
            folder, partitions = pending.pop()
            entries = self._entries(folder)
            has_log = any(each.name in _LOG_NAMES for each in entries)
            if has_log and (kind := table_format_of(self._root / folder)):
                self._add_log(unit, kind) if folder == unit.path else inner.append(folder)
                continue
            for entry in entries:
                path = joined(folder, entry.name)
                try:
                    unit.has_other_folders |= entry.is_dir() and not partition_of(entry.name)
                    if not entry.is_dir():
                        self._add_file(unit, entry, path, partitions, targets)
                    elif (
                        is_data_folder(entry.name)
                        and path not in self._skipped
                        and self._may_enter(entry, path)
                    ):
                        partition = partition_of(entry.name)
                        pending.append((path, (*partitions, partition))) if partition else inner.append(path)
                except FileNotFoundError:
                    continue
                except OSError as error:
                    self._cannot_list(path, error)
        # A link such as latest.csv to a file of the same table would count its rows twice.
        own = {file.path for file in unit.files} if targets else set()
        unit.files += {target: file for file, target in targets.items() if target not in own}.values()

    def _add_log(self, unit: Unit, kind: str) -> None:
        unit.table_format, log = kind, joined(unit.path, LOG_FOLDERS[kind])
        # It is included or excluded as its files of data would be.
        if self._is_selected(joined(unit.path, "data.parquet")):
            for entry in self._entries(log):
                with contextlib.suppress(OSError):
                    stat = entry.stat()
                    unit.files.append(File(joined(log, shown(entry.name)), stat.st_size, stat.st_mtime_ns))

    def _is_selected(self, path: str) -> bool:
        return self._settings.selects(
            {path[len(folder) :].lstrip("/") for folder in (self._start, self._zone)}
        )

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self._root / folder) as entries:
                return list(entries)
        except OSError as error:
            if folder == self._start or not isinstance(error, FileNotFoundError):
                self._cannot_list(folder, error)
            return []

    def _cannot_list(self, path: str, error: OSError) -> None:
        self.unread_folders.append(path)
        if isinstance(error, FileNotFoundError | NotADirectoryError):
            remedy = "Bring it back or mount it. If it is gone for good, remove its zone or asset."
            self.actions.append(
                Action(MISSING_RESOURCE, shown(path), f"The folder {shown(path)} is gone.", remedy)
            )
        else:
            remedy = "Let the user that the portal runs as read it."
            self.actions.append(
                Action(UNAUTHORIZED, shown(path), f"{shown(path)} cannot be read: {error.strerror}.", remedy)
            )

    def _may_enter(self, entry: os.DirEntry[str], path: str) -> bool:
        """A link to a folder leads out of the source, or to files that are found where they lie."""
        if entry.is_symlink() and self._target_of(path) is None:
            return False
        return not entry.is_symlink() and self._has_usable_name(path)

    def _target_of(self, path: str) -> str | None:
        target = Path(os.path.realpath(self._root / path))
        if target.is_relative_to(self._root):
            return target.relative_to(self._root).as_posix()
        self.notes.append(f"{shown(path)} is a link that leads out of the folder, and is not followed.")
        return None

    def _has_usable_name(self, path: str) -> bool:
        if (path.isascii() and len(path) <= _LONGEST_PATH) or shown(path) == path:
            return True
        cause = f"The path {shown(path)} is not UTF-8, or has over {_LONGEST_PATH:,} characters."
        self.actions.append(Action(INVALID_FORMAT, shown(path), cause, "Rename it."))
        return False

    def _add_file(
        self, unit: Unit, entry: os.DirEntry[str], path: str, partitions: Partitions, targets: dict[File, str]
    ) -> None:
        if _LEFTOVER.fullmatch(entry.name) or not self._is_selected(path):
            return
        target = self._target_of(path) if entry.is_symlink() else path
        if target is None or not entry.is_file() or not self._has_usable_name(path):
            return
        stat = entry.stat()
        file = File(path, stat.st_size, stat.st_mtime_ns, partitions)
        if target != path:
            targets[file] = target
        # Writers leave an empty part for a task without rows.
        elif file.size or not WRITERS_PART.fullmatch(entry.name):
            unit.files.append(file)


def _taken_loose(root: Unit, joined_families: Collection[str]) -> Iterator[Unit]:
    """Takes the files out that are a table each."""
    loose = {
        file: None
        for file in root.files
        if not file.partitions
        and stem_and_format(file.name)[1]
        and not WRITERS_PART.fullmatch(file.name)
        and not _PERIOD.fullmatch(file.name)
        and not (joined_families and family_of(stem_and_format(file.name)[0], root.path) in joined_families)
    }
    root.files = [file for file in root.files if file not in loose]
    return (Unit(file.path, True, [file]) for file in loose)
