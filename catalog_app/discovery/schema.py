"""Schemas in BigQuery's types, and when two of them are one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from catalog_app.discovery import readings
from portal.errors import PortalError

NULLABLE, REQUIRED, REPEATED = "NULLABLE", "REQUIRED", "REPEATED"
STRUCT = "STRUCT"
SCALARS = "STRING INT64 FLOAT64 NUMERIC BIGNUMERIC BOOL DATE TIME DATETIME TIMESTAMP BYTES JSON".split()  # noqa: SIM905
MOST_COLUMNS = 10_000
DEEPEST = 40
# Each widens to those after it.
_NUMBERS = ("INT64", "NUMERIC", "BIGNUMERIC", "FLOAT64")
_OTHER_NAMES = {
    "INTEGER": "INT64",
    "INT": "INT64",
    "FLOAT": "FLOAT64",
    "BOOLEAN": "BOOL",
    "DECIMAL": "NUMERIC",
}
_TOKENS = re.compile(r"`(?:[^`\\]|\\.)*`|[<>,]|[^\s<>,`]+|\S")


class Mismatch(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    type: str
    mode: str = NULLABLE
    fields: tuple["Field", ...] = ()
    # In a text format: the ways in which all its values can be read, best first.
    readings: tuple[str, ...] = ()

    @classmethod
    def read_as(cls, name: str, ways: tuple[str, ...], mode: str = NULLABLE) -> "Field":
        return cls(name, readings.type_of(ways), mode, (), ways)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Field":
        members = tuple(map(cls.from_json, stored.get("fields", ())))
        return cls(stored["name"], stored["type"], stored["mode"], members, tuple(stored.get("readings", ())))

    def as_json(self) -> dict[str, Any]:
        more = {"fields": [each.as_json() for each in self.fields], "readings": list(self.readings)}
        return {"name": self.name, "type": self.type, "mode": self.mode} | {
            key: more[key] for key in more if more[key]
        }

    @property
    def sql_type(self) -> str:
        members = ", ".join(f"{quoted(each.name)} {each.sql_type}" for each in self.fields)
        inner = f"STRUCT<{members}>" if self.type == STRUCT else self.type
        return f"ARRAY<{inner}>" if self.mode == REPEATED else inner

    def repeated(self) -> "Field":
        """BigQuery has no array of arrays, so a struct goes between."""
        if self.mode != REPEATED:
            return replace(self, mode=REPEATED)
        return Field(self.name, STRUCT, REPEATED, (replace(self, name="element"),))


Schema = tuple[Field, ...]


def quoted(name: str) -> str:
    if re.fullmatch(r"[A-Za-z_]\w*", name, re.A):
        return name
    return "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def every_field(schema: Sequence[Field], prefix: str = "") -> Iterator[tuple[str, Field]]:
    for field in schema:
        yield prefix + field.name, field
        yield from every_field(field.fields, f"{prefix}{field.name}.")


def decimal_type(precision: int, scale: int) -> str:
    if scale <= 9 and precision - scale <= 29:
        return "NUMERIC"
    return "BIGNUMERIC" if scale <= 38 and precision - scale <= 38 else "STRING"


def merged(one: Schema, other: Schema, prefix: str = "") -> Schema:
    """Raises Mismatch with the cause."""
    if one == other:
        return one
    theirs = {field.name.casefold(): field for field in other}
    if not prefix and theirs.keys().isdisjoint(field.name.casefold() for field in one):
        raise Mismatch("they have no column in common")
    pairs = [(field, theirs.pop(field.name.casefold(), None)) for field in one]
    pairs += [(field, None) for field in theirs.values()]
    for field, twin in pairs:
        if twin is None and field.mode == REQUIRED:
            raise Mismatch(f"only one has the required column {prefix}{field.name}")
    return tuple(_merged_field(field, twin, prefix) if twin else field for field, twin in pairs)


def _merged_field(one: Field, other: Field, prefix: str) -> Field:
    if readings.EMPTY in (one.readings, other.readings):
        known, empty = (other, one) if one.readings == readings.EMPTY else (one, other)
        if empty.mode != REPEATED or known.mode == REPEATED:
            return replace(known, name=one.name)
    if (one.mode == REPEATED) == (other.mode == REPEATED):
        mode = one.mode if one.mode == other.mode else NULLABLE
        if ways := readings.shared_ways(one.readings, other.readings):
            return Field.read_as(one.name, ways, mode)
        if one.type == other.type == STRUCT:
            return Field(one.name, STRUCT, mode, merged(one.fields, other.fields, f"{prefix}{one.name}."))
        if one.readings and one.type == other.type:
            if one.type == "STRING":
                return Field.read_as(one.name, readings.TEXT, mode)
            raise Mismatch(
                f"the column {prefix}{one.name} has the day first in one, and the month in the other"
            )
        if widens(one.type, other.type) or widens(other.type, one.type):
            return Field(one.name, other.type if widens(one.type, other.type) else one.type, mode)
    raise Mismatch(
        f"the column {prefix}{one.name} is {one.sql_type[:200]} in one "
        f"and {other.sql_type[:200]} in the other"
    )


def widened(schema: Schema, other: Schema) -> Schema:
    """Like `merged`, for the rows of one text table: where two types disagree, a third holds both."""
    theirs = {field.name.casefold(): field for field in other}
    pairs = [(field, theirs.pop(field.name.casefold(), None)) for field in schema]
    return (*(_widened_field(field, twin) if twin else field for field, twin in pairs), *theirs.values())


def _widened_field(one: Field, other: Field) -> Field:
    if one.type == other.type == STRUCT and one.mode == other.mode:
        return replace(one, fields=widened(one.fields, other.fields))
    try:
        return _merged_field(one, other, "")
    except Mismatch:
        if one.mode != other.mode or {one.type, other.type} & {STRUCT, "JSON"}:
            return Field(one.name, "JSON")
        return Field.read_as(one.name, readings.TEXT, one.mode)


def widens(narrow: str, wide: str) -> bool:
    return narrow == wide or (narrow in _NUMBERS and wide in _NUMBERS[_NUMBERS.index(narrow) :])


def drift(managed: Schema, found: Schema, prefix: str = "") -> Iterator[str]:
    """Returns how the files differ from the schema that a person has set."""
    in_files = {field.name.casefold(): field for field in found}
    for field in managed:
        seen = in_files.pop(field.name.casefold(), None)
        if seen is None:
            yield f"the files have no column {prefix}{field.name}"
        elif seen.type == field.type == STRUCT and (seen.mode == REPEATED) == (field.mode == REPEATED):
            yield from drift(field.fields, seen.fields, f"{prefix}{field.name}.")
        elif not _holds(field, seen):
            yield (
                f"{prefix}{field.name} is {seen.sql_type[:200]} in the files, and not {field.sql_type[:200]}"
            )
    yield from (f"the files have the new column {prefix}{field.name}" for field in in_files.values())


def _holds(field: Field, seen: Field) -> bool:
    if seen.readings == readings.EMPTY:
        return True
    if (field.mode == REPEATED) != (seen.mode == REPEATED):
        return False
    if not seen.readings:
        return widens(seen.type, field.type)
    # Text says neither whether a number is exact, nor whether a time is local.
    loosely = {"NUMERIC": "FLOAT64", "BIGNUMERIC": "FLOAT64", "DATETIME": "TIMESTAMP"}.get(
        field.type, field.type
    )
    found = {readings.type_of((each,)) for each in seen.readings}
    return loosely in ("STRING", *found) or (loosely == "FLOAT64" and "NUMERIC" in found)


def schema_text(schema: Sequence[Field]) -> str:
    return "\n".join(f"{quoted(field.name)} {field.sql_type}" for field in schema)


def parse_schema(text: str) -> Schema:
    """Reads a schema with a column on each line, as schema_text writes it."""
    fields = []
    for number, line in enumerate(text.splitlines(), 1):
        if tokens := _TOKENS.findall(line.strip().rstrip(","))[::-1]:
            try:
                fields.append(_field_from(tokens, 0))
                if tokens:
                    raise PortalError(f"“{tokens[-1][:80]}” follows the type.")
            except (PortalError, IndexError) as error:
                cause = str(error) if isinstance(error, PortalError) else "It ends too soon."
                raise PortalError(
                    f"Line {number}: {cause} Write a name and a type, as in `order date` DATE."
                ) from None
    if not 0 < len(fields) <= MOST_COLUMNS:
        raise PortalError(f"Give from 1 to {MOST_COLUMNS:,} columns.")
    return _distinct(fields)


def _distinct(fields: list[Field]) -> Schema:
    seen = set()
    for field in fields:
        if field.name.casefold() in seen or not field.name.isprintable() or not field.name:
            raise PortalError(
                f"The column {field.name[:80]!r} is there twice, or has no name that can be shown."
            )
        seen.add(field.name.casefold())
    return tuple(fields)


def _field_from(tokens: list[str], depth: int) -> Field:
    name = tokens.pop()
    return _typed(re.sub(r"\\(.)", r"\1", name[1:-1]) if name.startswith("`") else name, tokens, depth)


def _typed(name: str, tokens: list[str], depth: int) -> Field:
    word = tokens.pop()
    if (kind := _OTHER_NAMES.get(word.upper(), word.upper())) in SCALARS:
        return Field(name, kind)
    if kind not in ("ARRAY", STRUCT) or tokens.pop() != "<" or depth > DEEPEST:
        raise PortalError(f"“{word[:80]}” is not one of {', '.join(SCALARS)}, ARRAY<…> and STRUCT<…>.")
    members = [_typed(name, tokens, depth + 1) if kind == "ARRAY" else _field_from(tokens, depth + 1)]
    while (mark := tokens.pop()) == "," and kind == STRUCT:
        members.append(_field_from(tokens, depth + 1))
    if mark != ">":
        raise PortalError(f"“{mark[:80]}” stands where > should.")
    return members[0].repeated() if kind == "ARRAY" else Field(name, STRUCT, NULLABLE, _distinct(members))
