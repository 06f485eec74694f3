"""Decides which files of a unit are one table: their names must say so, and their schemas must merge."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from catalog_app.discovery import findings as kinds
from catalog_app.discovery.families import EVERY_FAMILY, WRITERS_PART, family_of, may_be_one_table
from catalog_app.discovery.findings import XLSX, Action, Contents, File
from catalog_app.discovery.schema import Mismatch, Schema, merged
from catalog_app.discovery.walk import Unit, shown, stem_and_format

# Parts beyond these are not tried for a merge, which would take quadratic time.
MOST_PARTS_TRIED = 50


@dataclass
class Part:
    """Files that are one table."""

    # The family of their names, or the first of those that were joined.
    label: str
    format: str
    keys: tuple[str, ...]
    schema: Schema
    files: dict[File, Contents] = field(default_factory=dict)

    @property
    def first(self) -> File:
        return next(iter(self.files))


def stem_of(path: str) -> str:
    return stem_and_format(path)[0]


def is_workbook(file: File) -> bool:
    """One often lies beside a table's files to describe them, so it is a part only if it is named as one."""
    return file.name.lower().endswith(f".{XLSX}")


def keys_of(file: File) -> tuple[str, ...]:
    return tuple(key for key, _ in file.partitions)


def spelt(keys: tuple[str, ...]) -> str:
    return "/".join(f"{key}=" if key else "N" for key in keys) or "nothing"


class Labels:
    """Gives files that may be one table the same label."""

    def __init__(self, unit: Unit, files: Iterable[File], joins: Sequence[Sequence[str]]) -> None:
        self._folder = "" if unit.is_loose else unit.path
        self._joined = {family: min(each) for each in joins for family in each}
        first_in: dict[object, str] = {}
        # Where each dated folder has files of one name, the folders tell the parts, whatever the names.
        self._folders_tell = all(
            first_in.setdefault(file.partitions, family := self._by_name(file)) == family
            for file in files
            if file.partitions and not file.partitions[0][0]
        )

    def _by_name(self, file: File) -> str:
        return family_of(stem_of(file.name), self._folder)

    def family(self, file: File) -> str:
        is_partition = (
            file.partitions and not is_workbook(file) and (file.partitions[0][0] or self._folders_tell)
        )
        family = "" if is_partition else self._by_name(file)
        return f"{family}/{file.sheet}" if file.sheet else family

    def is_part(self, file: File) -> bool:
        """Says whether a number or a month marks it as one of several."""
        stem = stem_of(file.name)
        return family_of(stem, "") != "_".join(re.findall(r"[^\W_]+", stem.casefold()))

    def __call__(self, file: File) -> str:
        if file.name in self._joined:
            return file.name
        family = self.family(file)
        is_all_one = EVERY_FAMILY in self._joined and not is_workbook(file)
        return self._joined.get(family, "" if is_all_one else family)


def parts_of(read: dict[File, Contents], label_of: Labels) -> list[Part]:
    """Returns the parts, the largest first and among equals the oldest. Workbooks come last."""
    alike: dict[object, Part] = {}
    for file, contents in read.items():
        label, keys = label_of(file), keys_of(file)
        kind = XLSX if contents.dialect.is_sheet else contents.format
        alike.setdefault((id(contents), label, keys), Part(label, kind, keys, contents.schema)).files[
            file
        ] = contents
    by_label: dict[object, list[Part]] = {}
    for group in sorted(alike.values(), key=lambda each: -len(each.files)):
        others = by_label.setdefault((group.label, group.format, group.keys), [])
        for part in others[:MOST_PARTS_TRIED]:
            try:
                part.schema = _joint_schema(part, group)
            except Mismatch:
                continue
            part.files |= group.files
            break
        else:
            others.append(group)
    parts = (part for each in by_label.values() for part in each)
    return sorted(
        parts,
        key=lambda each: (
            each.format == XLSX,
            -len(each.files),
            min(file.modified_ns for file in each.files),
        ),
    )


def _joint_schema(part: Part, other: Part) -> Schema:
    schema = merged(part.schema, other.schema)
    shared = len(part.schema) + len(other.schema) - len(schema)
    stems = {re.sub(r"[\W\d_]+", "", stem_of(each.first.name)) for each in (part, other)}
    is_named = len(stems) == 2 and min(map(len, stems)) > 3 and not WRITERS_PART.fullmatch(part.first.name)
    # In partition folders, customers.csv and orders.csv are not one table for having an id each.
    if is_named and shared * 2 < min(len(part.schema), len(other.schema)):
        raise Mismatch("their names differ, and so do most of their columns")
    return schema


def disagreements(unit: Unit, parts: list[Part]) -> Iterator[tuple[Part, Part, Action]]:
    """Yields two parts that seem meant as one table, and why they are not."""
    split = f"Until then, {shown(unit.path)} is {len(parts):,} tables."
    for place, odd in enumerate(parts):
        rivals = [each for each in parts[: min(place, MOST_PARTS_TRIED)] if _are_rivals(each, odd)]
        if not rivals:
            continue
        other = max(rivals, key=lambda each: (each.format == odd.format, each.keys == odd.keys))
        if other.format != odd.format:
            kind, remedy = kinds.INVALID_FORMAT, "Keep one format in a folder."
            cause = f"{odd.first.label} is {odd.format}, but {other.first.label} is {other.format}."
        elif other.keys != odd.keys:
            kind, remedy = (
                kinds.INVALID_PARTITION,
                "Give every file the same partition folders, in the same order.",
            )
            theirs = f"{other.first.label} by {spelt(other.keys)}"
            cause = f"{odd.first.label} is partitioned by {spelt(odd.keys)}, but {theirs}."
        elif why_not := _why_not(odd, other):
            kind, remedy = (
                kinds.INCOMPATIBLE_SCHEMA,
                "Rewrite the odd files, or give each table a folder of its own.",
            )
            cause = f"{odd.first.label} and {other.first.label} cannot be one table: {why_not}."
        else:
            continue
        yield odd, other, Action(kind, shown(unit.path), cause, f"{remedy} {split}")


def _are_rivals(part: Part, other: Part) -> bool:
    if XLSX in (part.format, other.format):
        return part.label == other.label
    return may_be_one_table(part.label, other.label)


def _why_not(part: Part, other: Part) -> str:
    try:
        _joint_schema(part, other)
    except Mismatch as error:
        return str(error)
    return "their schemas differ" if part.label == other.label else ""
