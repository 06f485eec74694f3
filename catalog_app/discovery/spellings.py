"""Regular expressions for the usual spellings of a type, and for a line that has only those.

What they match surely fits its type. What they do not match may fit too, and gets a closer look.
"""

import json
import re

from catalog_app.discovery import readings
from catalog_app.discovery.csv_rows import TOTAL_LABEL
from catalog_app.discovery.csv_types import may_be_versions
from catalog_app.discovery.findings import Contents
from catalog_app.discovery.schema import REPEATED, STRUCT, Field, Schema

_LEAP_DAY = r"(\d\d(0[48]|[2468][048]|[13579][26])|2000)-02-29"
_MONTH_AND_DAY = r"(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_ISO_DAY = rf"([1-9]\d{{3}}-({_MONTH_AND_DAY})|{_LEAP_DAY})"
_ANY_DAY = rf"({_ISO_DAY}|\d\d?[-/.]\d\d?[-/.]\d{{4}})"
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?"
_MOMENT = r"([ T]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?(Z|[+-](0\d|1[0-4])(:?[0-5]\d)?)?)?)?"
# The most digits before and after the point. A float keeps any 15.
_SHORT_FLOATS = ((2, 13), (7, 8), (12, 3))
# A cast would take NaN for a number.
_NO_VALUE = "|".join(re.escape(each) for each in sorted(readings.NULL_WORDS) if each.lower() != "nan")
# Half of a surrogate pair is no character.
_CODE_POINT = r"u(?i:[0-9a-cef][0-9a-f]{3}|d[0-7][0-9a-f]{2}|d[89ab][0-9a-f]{2}\\(?-i:u)d[c-f][0-9a-f]{2})"
_JSON_TEXT = rf'"([^"\\\x00-\x1f]|\\(["\\/bfnrt]|{_CODE_POINT}))*"'
# The pattern of an object has each member twice, so it grows quickly with their depth.
_DEEPEST_OBJECT = 3
# It matches nothing.
_NEVER = r"[^\s\S]"


def _whole(digits: int = 14) -> str:
    return rf"-?(0|[1-9]\d{{0,{digits - 1}}})"


def _fraction(places: int | None, most: int) -> str:
    if places is None:
        return rf"(\.\d{{1,{most}}})?"
    if not places:
        return rf"(\.(0|\d{{0,{most - 1}}}[1-9]))?"
    return rf"(\.\d{{{places}}})?" if places <= most else ""


def has_iso_dates(field: Field) -> bool:
    return field.readings[0].startswith("date")


def usual_spelling(field: Field, style: str = "", places: int | None = None, *, is_sure: bool = False) -> str:
    """Unless it `is_sure`, it also matches long floats and other orders of a date, which need a test."""
    day = _ISO_DAY if is_sure or has_iso_dates(field) else _ANY_DAY
    floats = _SHORT_FLOATS if is_sure else ((14, 20),)
    numbers = {
        "INT64": _whole(),
        "FLOAT64": "|".join(_whole(digits) + _fraction(places, most) for digits, most in floats),
        "NUMERIC": _whole() + _fraction(None, 9),
    }
    if field.type in numbers:
        return numbers[field.type].replace(r"\.", ",") if style == readings.COMMA else numbers[field.type]
    return {"BOOL": "(?i:true|false)", "TIME": _CLOCK, "DATE": day, "TIMESTAMP": day + _MOMENT}[field.type]


def usual_csv_line(contents: Contents, typed: dict[int, Field], delimiter: str) -> str:
    """`typed` has the columns that are no text, by their places."""
    styles, places = dict(contents.dialect.number_styles), dict(contents.dialect.decimal_places)
    end = re.escape(delimiter)

    def cell(place: int) -> str:
        if place not in typed:
            return rf'([^"{end}\r\n]*|"([^"\r\n]|"")*")'
        field, style = typed[place], styles.get(place, "")
        if (style == readings.COMMA and delimiter == ",") or (
            may_be_versions(field, style) and place not in places
        ):
            return _NEVER
        value = f"({usual_spelling(field, style, places.get(place), is_sure=True)}|{_NO_VALUE})?"
        return f'({value}|"{value}")'

    row = end.join(map(cell, range(len(contents.schema))))
    # DuckDB passes over a blank line.
    return f"({row})?"


def csv_line_without_data(contents: Contents, delimiter: str) -> str:
    """Matches what may be a total, an empty row or a repeated header."""
    end, names = re.escape(delimiter), (re.escape(each.name) for each in contents.schema[:3])
    filler, label = rf'["{end}\pZ\x{{feff}}]', "|".join([TOTAL_LABEL, *names])
    # With one column, DuckDB takes a blank line for a row.
    empty = filler + ("*" if len(contents.schema) == 1 else "+")
    return rf'(?i){empty}|{filler}*({label})["\pZ]*({end}.*)?'


def usual_json_object(schema: Schema, depth: int = 0) -> str:
    """Matches only valid JSON. Keys may be missing, but they keep their order."""
    some = _NEVER
    for field in schema if depth < _DEEPEST_OBJECT else ():
        keys = {re.escape(json.dumps(field.name, ensure_ascii=each)) for each in (True, False)}
        member = f"({'|'.join(sorted(keys))}): ?({_json_value(field, depth)}|null)"
        # Some of the members so far, of which this one is the last, the only one or none.
        some = f"({some})(, ?{member})?|{member}"
    return rf"\{{({some})?\}}"


def _json_value(field: Field, depth: int) -> str:
    if field.type == STRUCT:
        value = usual_json_object(field.fields, depth + 1)
    elif field.type in ("JSON", "NUMERIC") or field.readings == readings.EMPTY:
        value = _NEVER
    elif field.type == "STRING":
        value = _JSON_TEXT
    elif field.type == "BOOL":
        value = "true|false"
    else:
        value = usual_spelling(field, is_sure=True)
        value = f'"{value}"' if field.type in ("DATE", "TIMESTAMP") else value
    return rf"\[(({value}|null)(, ?({value}|null))*)?\]" if field.mode == REPEATED else value
