"""The types of a CSV file's columns, and how its numbers are written."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from catalog_app.discovery import readings
from catalog_app.discovery.readings import COMMA, GROUPED, NULL_WORDS
from catalog_app.discovery.schema import Field, Schema
from catalog_app.discovery.settings import Settings

_AMOUNT = re.compile(r"amount|price|cost|total|revenue|balance|fee|tax|rate|weight", re.I)
_VERSION = re.compile(r"(?<!con)version$|(^|[_ ])(ver|release|revision|section|chapter)$", re.I)
_WITH_POINT = re.compile(r"-?\d+\.\d+")
_SHEETS_OWN = re.compile(r"-?\d+\.\d*[1-9]")
_IP_ADDRESS = re.compile(r"[12]?\d?\d(\.[12]\d\d){3}")
TWO_SPELLINGS = "values that differ as 1.1 and 1.10 do"


class Typed(NamedTuple):
    schema: Schema
    # These two are by the column's place, as in a Dialect.
    styles: tuple[tuple[int, str], ...] = ()
    decimal_places: tuple[tuple[int, int], ...] = ()
    # What was assumed.
    notes: tuple[str, ...] = ()


def typed(
    names: list[str], columns: list[set[str]], delimiter: str, settings: Settings, *, is_sheet: bool
) -> Typed:
    if not settings.infer_types:
        return Typed(tuple(Field.read_as(name, readings.TEXT) for name in names))
    values = [each - NULL_WORDS for each in columns]
    possible = [_possible_styles(each, is_sheet=is_sheet) for each in values]
    marks = {COMMA if COMMA in styles else readings.POINT for styles in possible if len(styles) == 1}
    fields, chosen, places, notes = [], [], list[tuple[int, int]](), []
    for place, (name, styles, own) in enumerate(zip(names, possible, values, strict=True)):
        if len(styles) > 1:
            mark, doubt = (
                (settings.decimal_mark, "") if settings.decimal_mark else _mark(own, marks, delimiter)
            )
            styles = {COMMA} if mark == COMMA else styles - {COMMA}
            if doubt:
                notes.append(
                    f"The numbers in {name} could have decimals or thousands after their separator, "
                    f"and {doubt}. Set the decimal mark."
                )
            if not mark:
                fields.append(Field.read_as(name, readings.TEXT))
                continue
        if style := "".join(styles):
            chosen.append((place, style))
        field = Field.read_as(name, readings.ways_of(own, style=style, date_order=settings.date_order))
        if may_be_versions(field, style) and _has_two_spellings(own):
            field = Field.read_as(name, readings.TEXT)
            notes.append(f"{name} stays text, because it has {TWO_SPELLINGS}.")
        elif field.type == "FLOAT64" and not style and _VERSION.search(name):
            field = Field.read_as(name, readings.TEXT)
        elif may_be_versions(field, style):
            places += ((place, each) for each in _decimal_places(own))
        fields.append(field)
    return Typed(tuple(fields), tuple(chosen), tuple(places), tuple(notes))


def _mark(values: set[str], others: set[str], delimiter: str) -> tuple[str, str]:
    """Decides between 1,234 and 1.234, mostly by the marks of the other columns. Also returns any doubt."""
    has_point = any("." in each for each in values)
    # Coordinates and codes keep their point in files with decimal commas. Counts also have small values.
    if others == {COMMA} and all(map(_WITH_POINT.fullmatch, values)):
        return "", "stay text"
    if len(others) == 1:
        return min(others), ""
    if delimiter == ";":
        mark = readings.POINT if has_point else COMMA
        return mark, f"were taken to have a decimal {mark}"
    return (readings.POINT, "") if has_point else ("", "stay text")


def _possible_styles(values: set[str], *, is_sheet: bool) -> set[str]:
    styles = readings.number_styles(values)
    # A sheet's own numbers have a decimal point, whatever was typed into its cells of text.
    if COMMA in styles and (
        any(map(_SHEETS_OWN.fullmatch, values)) if is_sheet else all(map(_IP_ADDRESS.fullmatch, values))
    ):
        return styles - {COMMA}
    return styles


def may_be_versions(field: Field, style: str) -> bool:
    """In such a column, 1.1 and 1.10 are two values."""
    return field.type == "FLOAT64" and not style and not _AMOUNT.search(field.name)


def _has_two_spellings(values: set[str]) -> bool:
    decimals = list(filter(_WITH_POINT.fullmatch, values))
    return len({each.rstrip("0") for each in decimals}) < len(decimals)


def _decimal_places(values: set[str]) -> Iterator[int]:
    """Yields the number of places, if the column keeps to one way of writing them."""
    fractions = {each.partition(".")[2] for each in values} - {""}
    if not any(len(each) > 1 and each[-1] == "0" for each in fractions):
        yield 0
    elif len(lengths := set(map(len, fractions))) == 1:
        yield from lengths


def obstacles_in(
    names: list[str], columns: list[set[str]], schema: Schema, styles: tuple[tuple[int, str], ...]
) -> tuple[str, ...]:
    told = {COMMA: "decimal commas", GROUPED: "separators between thousands"}
    found = [f"{names[place]} has {told[style]}." for place, style in styles]
    for field, values in zip(schema, columns, strict=True):
        if field.type != "STRING" and not values.isdisjoint(NULL_WORDS):
            found.append(f"{field.name} has a word such as NULL or N/A for a missing value.")
        elif field.type in ("DATE", "TIMESTAMP") and not all(
            each[4:5] == "-" and each[:4].isdigit() for each in values
        ):
            found.append(f"The dates in {field.name} are not written as YYYY-MM-DD.")
    return tuple(found[:3])
