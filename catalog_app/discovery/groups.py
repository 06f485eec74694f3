"""Turns the files of one unit into tables, filesets and actions."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from catalog_app.discovery import findings as kinds
from catalog_app.discovery import readings
from catalog_app.discovery.findings import Action, Contents, File, Fileset, Findings, Table, Unreadable
from catalog_app.discovery.inspection import (
    LARGE_SAMPLE,
    SMALL_SAMPLE,
    check_columns,
    contents_of,
    media_type_of,
)
from catalog_app.discovery.names import names_for
from catalog_app.discovery.schema import Field, Mismatch, Schema, merged
from catalog_app.discovery.settings import Settings
from catalog_app.discovery.text_files import NotInEncoding
from catalog_app.discovery.walk import WRITERS_PART, Unit, shown, stem_and_format

logger = logging.getLogger(__name__)
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_SAMPLED_AT_LENGTH = 3
_MOST_ACTIONS_OF_A_KIND = 20
# Parts beyond these are not tried for a merge, which would take quadratic time.
_MOST_PARTS_TRIED = 50
_CALENDAR_KEYS = ("month", "day", "hour", "minute", "week", "quarter", "mm", "dd", "hh")


@dataclass
class _Part:
    """Files that are one table."""

    format: str
    keys: tuple[str, ...]
    schema: Schema
    files: dict[File, Contents] = field(default_factory=dict)

    @property
    def first(self) -> File:
        return next(iter(self.files))


@dataclass(frozen=True)
class Context:
    root: Path
    # The folder of the zone, which names start below, and what a table of the whole folder is called.
    zone_path: str
    zone_name: str
    settings: Settings = field(default_factory=Settings)
    is_curated: bool = False
    # By a unit's path: the encoding of those of its files that are not UTF-8, if none is set.
    known_encodings: Mapping[str, str] = field(default_factory=dict)


def discover_unit(unit: Unit, context: Context) -> Findings:
    found, others = Findings(), defaultdict(list)
    read = dict(_inspected(unit, context, found))
    for file in [file for file, contents in read.items() if contents is None]:
        others[media_type_of(file.name)].append(file)
    parts = _parts_of({file: contents for file, contents in read.items() if contents})
    is_root = unit.path == context.zone_path
    if not is_root or any(file.partitions or WRITERS_PART.fullmatch(file.name) for file in unit.files):
        found.actions += _disagreements(unit, parts)
    found.tables = _tables(unit, parts, context, is_alone=not others and len(read) == len(unit.files))
    for media_type, files in sorted(others.items()):
        word = (
            re.split(r"[./+-]", media_type)[-1]
            if media_type.startswith(("image", "application/pdf"))
            else Path(files[0].name).suffix[1:]
        )
        is_main = len(others) == 1 and not parts and (unit.is_loose or unit.path != context.zone_path)
        names = names_for(
            _stem(unit.path) if unit.is_loose else unit.path,
            context.zone_path,
            "",
            "" if is_main else f"{word}_files",
        )
        found.filesets.append(
            Fileset(f"{unit.path}#{media_type}", shown(unit.path), names, media_type, files)
        )
    found.actions += _curated_faults(unit, found) if context.is_curated else []
    return found


def _inspected(unit: Unit, context: Context, found: Findings) -> Iterator[tuple[File, Contents | None]]:
    distinct: dict[Contents, Contents] = {}
    last: Contents | None = None
    failures = []
    for number, file in enumerate(unit.files):
        size = LARGE_SAMPLE if number < _SAMPLED_AT_LENGTH else SMALL_SAMPLE
        try:
            contents = _contents_of(file, unit, context, size)
            if contents and contents != last:
                if contents not in distinct:
                    check_columns(contents)
                last = distinct.setdefault(contents, contents)
            yield file, last if contents else None
        except FileNotFoundError:
            continue
        except Unreadable as error:
            failures.append(Action(kinds.INVALID_FORMAT, file.path, f"{file.path} {error}.", error.remedy))
        except OSError as error:
            remedy, found.was_refused = "Let the user that the portal runs as read it.", True
            failures.append(
                Action(
                    kinds.INVALID_FORMAT, file.path, f"{file.path} cannot be read: {error.strerror}.", remedy
                )
            )
        except Exception as error:  # one bad file must not stop the rest, whatever it makes a reader do
            logger.exception("Could not inspect %s", file.path)
            cause = f"{file.path} could not be read ({type(error).__name__})."
            failures.append(
                Action(kinds.INVALID_FORMAT, file.path, cause, "Write it again, remove it, or exclude it.")
            )
    found.unread_files = {each.path for each in failures}
    found.actions += failures[:_MOST_ACTIONS_OF_A_KIND]
    if more := len(failures[_MOST_ACTIONS_OF_A_KIND:]):
        cause = f"{more:,} more files in {shown(unit.path)} cannot be read."
        found.actions.append(
            Action(kinds.INVALID_FORMAT, shown(unit.path), cause, "They are named as the others are mended.")
        )


def _contents_of(file: File, unit: Unit, context: Context, size: int) -> Contents | None:
    try:
        return contents_of(context.root / file.path, context.settings, size)
    except NotInEncoding:
        if context.settings.encoding or unit.path not in context.known_encodings:
            raise
        return contents_of(
            context.root / file.path,
            replace(context.settings, encoding=context.known_encodings[unit.path]),
            size,
        )


def _keys_of(file: File) -> tuple[str, ...]:
    return tuple(key for key, _ in file.partitions)


def _parts_of(read: dict[File, Contents]) -> list[_Part]:
    """Returns the parts, the largest first and among equals the oldest."""
    alike: dict[tuple[int, tuple[str, ...]], _Part] = {}
    for file, contents in read.items():
        keys = _keys_of(file)
        alike.setdefault((id(contents), keys), _Part(contents.format, keys, contents.schema)).files[file] = (
            contents
        )
    parts: list[_Part] = []
    for group in sorted(alike.values(), key=lambda each: -len(each.files)):
        for part in (
            each
            for each in parts[:_MOST_PARTS_TRIED]
            if (each.format, each.keys) == (group.format, group.keys)
        ):
            try:
                part.schema = _joint_schema(part, group)
            except Mismatch:
                continue
            part.files |= group.files
            break
        else:
            parts.append(group)
    return sorted(parts, key=lambda each: (-len(each.files), min(file.modified_ns for file in each.files)))


def _joint_schema(part: _Part, other: _Part) -> Schema:
    schema = merged(part.schema, other.schema)
    shared = len(part.schema) + len(other.schema) - len(schema)
    stems = {re.sub(r"[\W\d_]+", "", _stem(each.first.name)) for each in (part, other)}
    is_named = len(stems) == 2 and min(map(len, stems)) > 3 and not WRITERS_PART.fullmatch(part.first.name)
    # customers.csv and orders.csv are not one table for having an id each.
    if is_named and shared * 2 < min(len(part.schema), len(other.schema)):
        raise Mismatch("their names differ, and so do most of their columns")
    return schema


def _stem(path: str) -> str:
    return stem_and_format(path)[0]


def _disagreements(unit: Unit, parts: list[_Part]) -> list[Action]:
    actions: dict[str, Action] = {}
    split = f"Until then, {shown(unit.path)} is {len(parts):,} tables."
    for odd in parts[1:]:
        main = next(each for each in parts if each.format == odd.format)
        twin = next(each for each in parts if (each.format, each.keys) == (odd.format, odd.keys))
        if main is odd:
            kind, remedy = kinds.INVALID_FORMAT, "Keep one format in a folder."
            cause = f"{odd.first.path} is {odd.format}, but {parts[0].first.path} is {parts[0].format}."
        elif twin is odd:
            kind, remedy = (
                kinds.INVALID_PARTITION,
                "Give every file the same partition folders, in the same order.",
            )
            cause = (
                f"{odd.first.path} is partitioned by {_spelt(odd.keys)}, but "
                f"{main.first.path} by {_spelt(main.keys)}."
            )
        else:
            kind, remedy = (
                kinds.INCOMPATIBLE_SCHEMA,
                "Rewrite the odd files, or give each table a folder of its own.",
            )
            cause = f"{odd.first.path} and {twin.first.path} cannot be one table: {_why_not(odd, twin)}."
        actions.setdefault(kind, Action(kind, shown(unit.path), cause, f"{remedy} {split}"))
    return list(actions.values())


def _why_not(part: _Part, other: _Part) -> str:
    try:
        _joint_schema(part, other)
    except Mismatch as error:
        return str(error)
    return "their schemas differ"


def _spelt(keys: tuple[str, ...]) -> str:
    return "/".join(f"{key}=" if key else "N" for key in keys) or "nothing"


def _tables(unit: Unit, parts: list[_Part], context: Context, *, is_alone: bool) -> list[Table]:
    count = sum(len(part.files) for part in parts)
    # Stray files leave the folder's name to the table that has most of them.
    has_main = bool(parts) and (
        len(parts) == 1
        or (not (stem := _shared_stem(parts[0])) and len(parts[0].files) * 2 > count)
        or (bool(stem) and stem == unit.path.rpartition("/")[2])
    )
    if len(parts) > 2 and not has_main and not any(part.keys for part in parts):
        parts = [
            _Part(part.format, (), each.schema, {file: each})
            for part in parts
            for file, each in part.files.items()
        ]
    tables: list[Table] = []
    for number, part in enumerate(parts):
        files, path = sorted(part.files), unit.path
        if unit.is_loose:
            key, names = unit.path, names_for(_stem(unit.path), context.zone_path, part.format)
        elif has_main and not number:
            key, names = (
                unit.path,
                names_for(
                    unit.path,
                    context.zone_path,
                    part.format,
                    "" if unit.path != context.zone_path else context.zone_name,
                ),
            )
        else:
            stem = _shared_stem(part) or _stem(files[0].name)
            key = f"{unit.path}#{part.format}/{_spelt(part.keys)}/{stem}"
            key += "+" * sum(each.key.rstrip("+") == key for each in tables[-_MOST_PARTS_TRIED:])
            is_telling = len(stem) > 3 and not WRITERS_PART.fullmatch(stem)
            names = (
                names_for(f"{unit.path}/{stem}".lstrip("/"), context.zone_path, part.format)
                if is_telling
                else names_for(unit.path, context.zone_path, part.format, stem)
            )
            path = files[0].path if len(files) == 1 and not part.keys else path
        partitions = _partitions(files, context.settings)
        hidden = {each.name.casefold() for each in partitions}
        schema = tuple(each for each in part.schema if each.name.casefold() not in hidden)
        is_whole = is_alone and len(parts) == 1 and path != context.zone_path and not unit.has_other_folders
        tables.append(
            Table(
                key,
                shown(path),
                names,
                part.format,
                files,
                [part.files[each] for each in files],
                schema,
                partitions,
                is_whole,
            )
        )
    return tables


def _shared_stem(part: _Part) -> str:
    """The name that all its files have, as in dated folders that each hold orders.csv."""
    stems = {_stem(file.name) for file in part.files}
    return (
        stem
        if len(stems) == 1
        and len(stem := stems.pop()) > 3
        and not WRITERS_PART.fullmatch(stem)
        and stem != "data"
        else ""
    )


def _partitions(files: list[File], settings: Settings) -> Schema:
    fields: dict[str, Field] = {}
    for place, (key, _) in enumerate(files[0].partitions):
        values = {file.partitions[place][1] for file in files} - {"", HIVE_NULL}
        ways = readings.ways_of(values) if settings.infer_types else readings.TEXT
        if ways == ("digits",) and key.lower() in ("", *_CALENDAR_KEYS) and max(map(len, values)) <= 4:
            ways = ("int",)
        name = key if key and key.casefold() not in fields else f"p{place}"
        fields[name.casefold()] = Field.read_as(name, ways if ways[0] in ("int", "date") else readings.TEXT)
    return tuple(fields.values())


def _curated_faults(unit: Unit, found: Findings) -> Iterator[Action]:
    path, strays = (
        shown(unit.path),
        [each for each in [*found.tables, *found.filesets] if each.format not in kinds.CURATED_FORMATS],
    )
    if strays:
        cause = (
            f"{strays[0].files[0].path} is {strays[0].format}, and a curated "
            "zone holds only Parquet, Avro and ORC."
        )
        yield Action(kinds.INVALID_FORMAT, path, cause, "Convert it, or move it to a raw zone.")
    for table in [each for each in found.tables if "" in _keys_of(each.files[0])][:1]:
        cause = f"The partition folders of {table.files[0].path} have no keys, which a curated zone needs."
        yield Action(kinds.INVALID_PARTITION, path, cause, "Name them key=value, as in year=2026/month=10.")
