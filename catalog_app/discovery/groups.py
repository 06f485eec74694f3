"""Turns the files of one unit into tables, filesets and actions."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from catalog_app.discovery import findings as kinds
from catalog_app.discovery import readings
from catalog_app.discovery.context import Context
from catalog_app.discovery.families import WRITERS_PART, is_telling, may_be_one_table
from catalog_app.discovery.findings import Action, File, Fileset, Findings, Table, Unreadable
from catalog_app.discovery.inspection import check_columns, media_type_of
from catalog_app.discovery.names import names_for
from catalog_app.discovery.parts import (
    Labels,
    Part,
    disagreements,
    is_workbook,
    keys_of,
    parts_of,
    spelt,
    stem_of,
)
from catalog_app.discovery.schema import Field, Schema
from catalog_app.discovery.settings import Settings
from catalog_app.discovery.table_formats import read_table
from catalog_app.discovery.unit_contents import UnitContents, contents_of_unit
from catalog_app.discovery.walk import Unit, shown

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_MOST_ACTIONS_OF_A_KIND = 20
_CALENDAR_KEYS = ("month", "day", "hour", "minute", "week", "quarter", "mm", "dd", "hh")
# The endings of files that may well hold rows, in a form that is not read.
_UNREAD_ENDING = re.compile(
    r"(?P<surely>\.(csv|tsv|psv|jsonl?|ndjson|parquet)\.(zip|zst|xz|lz4|snappy|7z|gpg|pgp)|\.(feather|arrow))$"
    r"|\.(zip|gz|xls[bm]?|ods|txt|dat|tab|json)$",
    re.I,
)
_LONGEST_EMPTY_ARRAY = 5


def discover_unit(unit: Unit, context: Context) -> Findings:
    if unit.table_format:
        return _discover_log(unit, context)
    contents = contents_of_unit(unit, context)
    labels = Labels(unit, contents.read, context.joins.get(unit.path, ()))
    parts = parts_of(contents.read, labels)
    found = Findings(
        _tables(unit, parts, labels, context, is_alone=not (contents.others or contents.failures)),
        list(_filesets(unit, contents.others, context, has_tables=bool(parts))),
        _of_failures(unit, list(contents.failures.values())),
        {each.path for each in contents.failures},
        contents.was_refused,
    )
    is_root = unit.path == context.zone_path
    if not is_root or any(file.partitions or WRITERS_PART.fullmatch(file.name) for file in unit.files):
        first_of_kind: dict[str, Action] = {}
        tables = dict(zip(map(id, parts), found.tables, strict=True))
        for odd, other, action in disagreements(unit, parts):
            first_of_kind.setdefault(action.kind, action)
            if odd.label == other.label or min(len(odd.label), len(other.label)) < 2:
                tables[id(odd)].omissions.append(action)
                tables[id(other)].omissions.append(action)
        found.actions += first_of_kind.values()
    _note_unread(found, parts, contents, labels)
    found.actions += _curated_faults(unit, found) if context.is_curated else []
    return found


def _whole_folders_names(unit: Unit, context: Context, kind: str) -> list[str]:
    return names_for(
        unit.path, context.zone_path, kind, context.zone_name if unit.path == context.zone_path else ""
    )


def _discover_log(unit: Unit, context: Context) -> Findings:
    names = _whole_folders_names(unit, context, unit.table_format)
    try:
        table = read_table(
            context.root, unit.path, unit.table_format, names, max(each.modified_ns for each in unit.files)
        )
        check_columns(table.contents[0])
    except Unreadable as error:
        path = shown(unit.path)
        action = Action(
            kinds.INVALID_FORMAT, path, f"{unit.path or context.root.name} {error}.", error.remedy
        )
        # A file that it lacks may come back while the log stays the same, so it is read again.
        return Findings(actions=[action], unread_files={path}, was_refused=True)
    return Findings([table])


def _of_failures(unit: Unit, failures: list[Action]) -> list[Action]:
    if more := len(failures[_MOST_ACTIONS_OF_A_KIND:]):
        cause = f"{more:,} more files in {shown(unit.path)} cannot be read."
        remedy = "They are named as the others are mended."
        failures[_MOST_ACTIONS_OF_A_KIND:] = [Action(kinds.INVALID_FORMAT, shown(unit.path), cause, remedy)]
    return failures


def _note_unread(found: Findings, parts: list[Part], contents: UnitContents, label_of: Labels) -> None:
    """Tells each table of the files that are named like its own and were not read."""
    failed = {
        (label_of(file), is_workbook(file)): action for file, action in reversed(contents.failures.items())
    }
    foreign, with_data = {}, {file.partitions for file in contents.read} if contents.others else set()
    for file in contents.others if parts else ():
        ending = _UNREAD_ENDING.search(file.name)
        # A partition that has no other data is not empty, whatever its file is called.
        is_partition = bool(file.partitions) and file.partitions not in with_data
        if (ending or (is_partition and "." not in file.name)) and file.size > _LONGEST_EMPTY_ARRAY:
            plain = file._replace(path=file.path.removesuffix(ending[0] if ending else "") + ".csv")
            if is_partition or (ending and ending["surely"]) or label_of.is_part(plain):
                cause = f"{file.path} is named like a part of a table, and is in a form that is not read."
                remedy = "Unpack or convert it, or exclude it."
                foreign[label_of(plain)] = Action(kinds.INVALID_FORMAT, file.path, cause, remedy)
    for part, table in zip(parts, found.tables, strict=True):
        own = (
            action
            for (label, of_workbook), action in failed.items()
            if label == part.label or (not of_workbook and may_be_one_table(label, part.label))
        )
        table.omissions[:0] = itertools.islice(own, 1)
        if action := foreign.get(part.label):
            table.omissions.append(action)
            found.actions.append(action)


def _filesets(unit: Unit, others: list[File], context: Context, *, has_tables: bool) -> Iterator[Fileset]:
    by_type = defaultdict(list)
    for file in others:
        by_type[media_type_of(file.name)].append(file)
    is_main = len(by_type) == 1 and not has_tables and (unit.is_loose or unit.path != context.zone_path)
    for media_type, files in sorted(by_type.items()):
        word = (
            re.split(r"[./+-]", media_type)[-1]
            if media_type.startswith(("image", "application/pdf"))
            else Path(files[0].name).suffix[1:]
        )
        path = stem_of(unit.path) if unit.is_loose else unit.path
        names = names_for(path, context.zone_path, "", "" if is_main else f"{word}_files")
        yield Fileset(f"{unit.path}#{media_type}", shown(unit.path), names, media_type, files)


def _tables(
    unit: Unit, parts: list[Part], labels: Labels, context: Context, *, is_alone: bool
) -> list[Table]:
    tables, used, has_main = [], Counter[str](), _has_main(unit, parts)
    for number, part in enumerate(parts):
        files, path = sorted(part.files), unit.path
        sheet = files[0].sheet if len({each.sheet for each in files}) == 1 else ""
        if unit.is_loose:
            key = f"{unit.path}#{sheet}" if sheet else unit.path
            names = names_for(stem_of(unit.path), context.zone_path, part.format, sheet)
        elif has_main and not number:
            key, names = unit.path, _whole_folders_names(unit, context, part.format)
        else:
            family = part.label.partition("/")[0] if len(files) > 1 else ""
            stem = _shared_stem(part) or family or stem_of(files[0].name)
            key = f"{unit.path}#{part.format}/{spelt(part.keys)}/{stem}/{sheet}".removesuffix("/")
            used[key] += 1
            key += "+" * (used[key] - 1)
            names = (
                names_for(f"{unit.path}/{stem}".lstrip("/"), context.zone_path, part.format, sheet)
                if is_telling(stem) and not WRITERS_PART.fullmatch(stem)
                else names_for(unit.path, context.zone_path, part.format, f"{stem}_{sheet}")
            )
            path = files[0].path if len(files) == 1 and not part.keys else path
        partitions = _partitions(files, context.settings)
        hidden = {each.name.casefold() for each in partitions}
        schema = tuple(each for each in part.schema if each.name.casefold() not in hidden)
        is_whole = is_alone and len(parts) == 1 and path != context.zone_path and not unit.has_other_folders
        contents, families = (
            [part.files[each] for each in files],
            tuple(sorted(set(map(labels.family, files)))),
        )
        tables.append(
            Table(
                key, shown(path), names, part.format, files, contents, schema, partitions, is_whole, families
            )
        )
    return tables


def _has_main(unit: Unit, parts: list[Part]) -> bool:
    """Stray files leave the folder's name to the table that has most of them."""
    parts = [each for each in parts if each.format != kinds.XLSX] or parts
    if len(parts) < 2:
        return bool(parts)
    if stem := _shared_stem(parts[0]):
        return stem == unit.path.rpartition("/")[2] and not parts[0].first.sheet
    is_nameless = all(may_be_one_table(parts[0].label, each.label) for each in parts)
    return is_nameless and len(parts[0].files) * 2 > sum(len(part.files) for part in parts)


def _shared_stem(part: Part) -> str:
    """The name that all its files have, as in dated folders that each hold orders.csv."""
    stems = {stem_of(file.name) for file in part.files}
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
    for table in [each for each in found.tables if "" in keys_of(each.files[0])][:1]:
        cause = f"The partition folders of {table.files[0].path} have no keys, which a curated zone needs."
        yield Action(kinds.INVALID_PARTITION, path, cause, "Name them key=value, as in year=2026/month=10.")
