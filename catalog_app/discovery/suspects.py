"""SQL that picks out the cells and lines of a text table which may not be what its sample says."""

import re
from collections import defaultdict

from catalog_app.discovery import spellings, tables
from catalog_app.discovery.csv_rows import TOTAL_LABEL
from catalog_app.discovery.findings import Contents
from catalog_app.discovery.schema import STRUCT, Field, Schema, every_field
from catalog_app.discovery.tables import literal
from portal.files.quotations import MOST_LINES_OF_PROSE_LIKE_ROWS

_LONG_NUMBERS = r"""regexp_extract_all(json, '[:,\[]\s*"?(-?\d[\d.]{15,})', 1)"""
_IS_RESPELT = (
    "n NOT IN (coalesce(TRY_CAST(n AS BIGINT)::VARCHAR, ''), coalesce(TRY_CAST(n AS DOUBLE)::VARCHAR, ''))"
)


def json_shape(schema: Schema) -> str:
    """Returns a hash that two lines share if they have the same keys and types.

    Each call of a JSON function parses the line again, so one call takes all the members that it needs.
    """
    traits = ["json_structure(json)"]
    # An object that is a map has other keys in every line, so there only the outer ones can be compared.
    if any(each.type == "JSON" for _, each in every_field(schema)):
        traits = ["json_keys(json)", "json_type(json, '$.*')"]
        if nested := [each for each in schema if each.type == STRUCT or each.sql_type.startswith("ARRAY")]:
            members = f"json_extract(json, [{', '.join(map(pointer, nested))}])"
            traits.append(f"list_transform({members}, lambda member: json_structure(member))")
    dated = defaultdict(list)
    for field in (each for each in schema if each.sql_type in ("DATE", "TIMESTAMP")):
        dated[unless_usual("cell", field)].append(pointer(field))
    for unusual, pointers in dated.items():
        cells = f"json_extract_string(json, [{', '.join(pointers)}])"
        traits.append(f"list_transform({cells}, lambda cell: hash({unusual}) % 1000)")
    respelt = f"hash(list_filter({_LONG_NUMBERS}, lambda n: {_IS_RESPELT})) % 1000"
    traits.append(rf"CASE WHEN regexp_matches(json, '[\d.]{{16}}') THEN {respelt} END")
    traits.append(r"CASE WHEN contains(json, 'NaN') THEN regexp_matches(json, '[:,\[]\s*NaN') END")
    return f"hash({', '.join(traits)})"


def pointer(field: Field) -> str:
    return literal("/" + field.name.replace("~", "~0").replace("/", "~1"))


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def surely_fits(cell: str, field: Field, style: str, places: int | None) -> str:
    """Returns a condition that holds where the cell is spelt as the field's type usually is."""
    further = ""
    if field.type == "FLOAT64":
        further = f" AND (strlen({cell}) < 16 OR TRY_CAST({cell} AS DOUBLE)::VARCHAR = {cell})"
    elif field.type in ("DATE", "TIMESTAMP") and not spellings.has_iso_dates(field):
        further = f" AND TRY({tables.from_text(cell, field, field.readings, '')}) IS NOT NULL"
    return matches(cell, spellings.usual_spelling(field, style, places)) + further


def unless_usual(cell: str, field: Field, style: str = "", places: int | None = None) -> str:
    return f"CASE WHEN {surely_fits(cell, field, style, places)} THEN NULL ELSE trim({cell}) END"


def may_be_no_data(contents: Contents) -> str:
    """Returns a condition that holds for a total, an empty row or a repeated header that is still there."""
    dialect, width, tests = contents.dialect, len(contents.schema), ["false"]
    if not dialect.may_have_total:
        first = f"coalesce({', '.join(f'c{place}' for place in range(min(3, width)))})"
        label = rf"\pZ*({TOTAL_LABEL})\pZ*"
        tests.append(f"regexp_full_match({first}, {literal(label)})")
    if dialect.is_plain:
        tests.append(f"(c0 IS NULL AND coalesce({', '.join(f'c{place}' for place in range(width))}) IS NULL)")
    if dialect.is_plain and dialect.has_header:
        name = rf"(?i)\pZ*{re.escape(contents.schema[-1].name)}\pZ*"
        tests.append(f"regexp_full_match(c{width - 1}, {literal(name)})")
    return f"({' OR '.join(tests)})"


def may_swallow_rows(contents: Contents) -> str:
    """Returns a condition that holds for a cell which two stray quotation marks may have made of rows."""
    width, dialect = len(contents.schema), contents.dialect
    is_open_to_it = dialect.is_plain and width > 1 and not dialect.quoting
    delimiter, spaced = literal(dialect.delimiter), literal(f"{dialect.delimiter} ")
    tests = []
    for cell in (f"c{place}" for place in range(width if is_open_to_it else 0)):
        breaks, delimiters = (f"(len(split({cell}, {each})) - 1)" for each in ("chr(10)", delimiter))
        is_no_prose = f"({breaks} >= {MOST_LINES_OF_PROSE_LIKE_ROWS} OR NOT contains({cell}, {spaced}))"
        is_like_rows = f"{delimiters} = {breaks} * {width - 1} AND {is_no_prose}"
        tests.append(f"CASE WHEN contains({cell}, chr(10)) THEN {is_like_rows} END")
    return f"({' OR '.join(['false', *tests])})"
