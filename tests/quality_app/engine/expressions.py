"""Generates GoogleSQL expressions on edge values, and holds their translation to ZetaSQL's answer."""

import contextlib
import math
import random
import re
from collections import defaultdict
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from sqlglot import exp

from portal.errors import PortalError
from quality_app.engine.selection import select_from_data
from quality_app.engine.warehouse import QueryError
from quality_app.specs import sql
from tests import google_sql
from tests.quality_app.helpers import files

_MOMENTS = [
    *("0001-01-01 00:00:00", "1582-10-10 12:00:00", "1969-12-31 23:59:59.999999", "1970-01-01 00:00:00"),
    *("2021-01-03 08:05:09.5", "2024-02-29 23:59:59", "2024-12-30 00:00:00.123456", "2026-01-31 12:30:00"),
    *("2026-03-08 02:30:00", "2026-11-01 01:30:00", "9999-12-31 23:59:59.999999"),
]
_LOCAL = [datetime.fromisoformat(each) for each in _MOMENTS]
_NUMBER_TEXTS = (
    "0 7 -7 +7 007 1.5 2.5 .5 5. 1e3 1E-2 1e400 0x1F -0x1f 1_000 1,5 9223372036854775808 inf -Infinity NaN"
)
_MOMENT_TEXTS = """
    2026-03-15|2026-3-5|2026-02-30|0000-01-01|0001-01-01|10000-01-01|26-03-15|20260315|202635|15/03/2026|
    3/5/26|3/5/69|5 Mar 2026|05 MAR 2026|5 March 2026|March 5, 2026|2026-03|02-29|infinity|epoch||
    2026-03-15 10:00|2026-03-15 10:00 PM|2026-03-15 12:30 am|2026-03-15 10:00:00|2026-03-15T10:00:00|
    2026-03-15t10:00:00z|2026-03-15 1:2:3|2026-03-15 24:00:00|2026-03-15 23:59:60|2026-03-15T10:00:00Z|
    2026-03-15T10:00:00.5Z|2026-03-15T10:00:00.123Z|2026-03-15T10:00:00.123456|
    2026-03-15T10:00:00.123456789Z|2026-03-15T10:00:00+01:00|2026-03-15T10:00:00-0530|2026-03-15 10:00:00+01|
    2026-03-15 10:00:00 +01:00|2026-03-15T10:00:00+25:00|2026-03-15 10:00:00 UTC|2026-03-15 UTC|
    2026-03-15 10:00:00 Europe/Oslo|2026-03-15 10:00:00 Mars/Base|2026-03-08 02:30:00|2026-11-01 01:30:00|
    9999-12-31T23:59:59-01:00|10:00:00|1:2:3.5|10:00|24:00:00|23:59:60|10:00:00.1234567
"""
_JSON_TEXTS = [
    *(
        '{"a": 1, "t": [1, "x", null]}',
        '{"a": {"b": [1.50, 1e3]}, "t": []}',
        '{"a": "é\\n\\"", "t": ["a", true]}',
    ),
    *('{"a": null, "t": null}', '{"a": 12345678901234567890, "t": [{"b": 1}, [2]]}', '{"a": 1, "a": 2}'),
    *("[1, 2]", '"text"', "1.0", "null", "", "nonsense", '{"a": NaN}', '{"a": 0.1000}'),
]
_URLS = [
    *("https://www.Example.co.uk/a?b#c", "example.com", "//user:pw@host.example.org:80/", "a@b.example.com"),
    *(
        "http://[::1]:80/",
        "http://10.0.0.1",
        " ftp://a.b.c.kobe.jp. ",
        "mailto:ada@example.com",
        "localhost",
        "",
    ),
    *(
        "http://x.blogspot.com",
        "http://www..example.com",
        "co.uk",
        "http://a.notatld",
    ),
]
# By the name of a hole: its type in Arrow and in GoogleSQL, and its values.
COLUMNS = {
    "INT64": (
        pa.int64(),
        "INT64",
        [0, 1, -1, 2, 7, -7, 65, 1000, 55_296, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)],
    ),
    "SMALL": (pa.int64(), "INT64", [0, 1, 2, 3, 5, 12, 13, -1, -2, -9]),
    "FLOAT64": (
        pa.float64(),
        "FLOAT64",
        [
            0.0,
            -0.0,
            1.0,
            0.5,
            -0.5,
            2.5,
            -1.5,
            0.1,
            1.005,
            1.45,
            -0.3,
            0.1 + 0.2,
            123456.789,
            1e-7,
            1e15,
            1e19,
            1.7e308,
            math.inf,
            -math.inf,
            math.nan,
        ],
    ),
    "NUMERIC": (
        pa.decimal128(38, 9),
        "NUMERIC",
        [
            *map(
                Decimal,
                [
                    "0",
                    "1",
                    "-1.5",
                    "2.5",
                    "3",
                    "0.000000001",
                    "19.99",
                    "123456789012.345678905",
                    "7" * 24,
                    "9" * 29,
                ],
            )
        ],
    ),
    "BOOL": (pa.bool_(), "BOOL", [True, False]),
    "STRING": (
        pa.string(),
        "STRING",
        [
            "",
            " ",
            "a",
            "ab",
            "abcabc",
            "A,b,,C",
            " two  Words\t",
            "o'neil-x_y",
            "straße",
            "Ünï",
            "e\u0301",
            "İıΣς",
            "ﬁ½",
            "日本😀",
            "1\n2",
            "a\\%",
        ],
    ),
    "BYTES": (pa.binary(), "BYTES", [b"", b"ab", b"\x00\xff", "é".encode()]),
    "DATE": (pa.date32(), "DATE", [each.date() for each in _LOCAL]),
    "TIMESTAMP": (pa.timestamp("us", "UTC"), "TIMESTAMP", [each.replace(tzinfo=UTC) for each in _LOCAL]),
    "TIME": (pa.time64("us"), "TIME", sorted({each.time() for each in _LOCAL})),
    "NUMBER_TEXT": (
        pa.string(),
        "STRING",
        [*_NUMBER_TEXTS.split(), "", " 7 ", "7\n", "true", "FALSE", "t", "1.0000000005"],
    ),
    "MOMENT_TEXT": (
        pa.string(),
        "STRING",
        [*map(str.strip, _MOMENT_TEXTS.split("|")), " 2026-03-15", "2026-03-15 "],
    ),
    "JSON_TEXT": (pa.string(), "STRING", _JSON_TEXTS),
    "URL": (pa.string(), "STRING", _URLS),
    "INT64S": (pa.list_(pa.int64()), "ARRAY<INT64>", [[], [3], [2, 1, 2, 5], [1, None, 4], [2**63 - 1, 1]]),
    "FLOAT64S": (
        pa.list_(pa.float64()),
        "ARRAY<FLOAT64>",
        [[], [0.5], [2.5, -1.0, 2.5], [1.0, None, math.nan], [math.inf, 1.0]],
    ),
    "STRINGS": (pa.list_(pa.string()), "ARRAY<STRING>", [[], ["a"], ["b", "", "é", "B"], ["a", None]]),
}
# These must be constants, or no file has their type.
_CONSTANTS = {
    "ZONE": ["'UTC'", "'America/New_York'", "'Asia/Kolkata'", "'+05:30'", "'-08'"],
    "REGEX": [
        "r''",
        "r'a'",
        "r'^a*$'",
        r"r'(\w+)'",
        r"r'\d|\s'",
        "r'.$'",
        "r'(?i)(b)?c'",
        r"r'\pL+'",
        "r'b*'",
        "r'(a)(b)'",
    ],
    "LIKE_PATTERN": [
        "''",
        "'%'",
        "'a%'",
        "'_'",
        "'%b_'",
        r"r'a\\\%'",
        "'_本_'",
        "'1_2'",
        "CAST(NULL AS STRING)",
    ],
    "JSON_PATH": [
        "'$'",
        "'$.a'",
        "'$.t'",
        "'$.t[0]'",
        "'$.t[1]'",
        "'$.a.b'",
        "'$.a.b[0]'",
        "'$[1]'",
        "'$.none'",
    ],
    "DATETIME": [*(f"DATETIME '{each}'" for each in _MOMENTS), "CAST(NULL AS DATETIME)"],
}
_SCALARS = ("INT64", "FLOAT64", "NUMERIC", "BOOL", "STRING", "DATE", "TIMESTAMP", "DATETIME", "TIME", "BYTES")
_NOT_IN_ZETASQL = {
    "APPROX_COUNT_DISTINCT(": "COUNT(DISTINCT ",
    "MAX_BY(x, place)": "ANY_VALUE(x HAVING MAX place)",
    "MIN_BY(x, place)": "ANY_VALUE(x HAVING MIN place)",
}
ERROR = "an error"


def _read_forms():
    forms, gives = [], None
    for line in Path(__file__).with_name("expression_forms.txt").read_text().splitlines():
        if heading := re.fullmatch(r"\[(\w+)\]", line):
            gives = heading[1]
        elif line and not line.startswith("#"):
            forms.append((gives, line))
    return forms


FORMS = _read_forms()
_FORMS_BY_TYPE = defaultdict(list)
for _gives, _form in FORMS:
    _FORMS_BY_TYPE[_gives].append(_form)


def _literal(value, kind):
    if value is None:
        return f"CAST(NULL AS {kind})"
    if isinstance(value, list):
        return f"{kind}[{', '.join(_literal(each, kind[6:-1]) for each in value)}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f"CAST('{value}' AS FLOAT64)"
    if isinstance(value, Decimal | date | time):
        return f"{kind} '{value:f}'" if isinstance(value, Decimal) else f"{kind} '{value}'"
    if isinstance(value, bytes):
        return "b'" + "".join(f"\\x{each:02x}" for each in value) + "'"
    return exp.Literal.string(value).sql("bigquery") if isinstance(value, str) else f"({value!r})"


class Case(NamedTuple):
    expression: str
    # The GoogleSQL of the value of each column that it reads.
    columns: dict
    # The expressions inside it that fill a hole.
    parts: tuple = ()

    def __str__(self):
        return re.sub(
            r"\b[a-z0-9_]+_\d+\b", lambda name: f"«{self.columns.get(name[0], name[0])}»", self.expression
        )


def cases(seed, count):
    """Each form comes in turn. A hole is filled with a column, a constant or, once, another form."""
    dice = random.Random(seed)
    for number in range(count):
        columns, parts = {}, []
        yield Case(_filled(FORMS[number % len(FORMS)][1], dice, columns, parts), columns, tuple(parts))


def _filled(form, dice, columns, parts):
    """Without a list of `parts`, no hole is filled with another form."""
    own_type = dice.choice(_SCALARS)

    def chosen(words):
        return re.sub(r"\\([<>|])", r"\1", dice.choice(re.split(r"(?<!\\)\|", words[1])))

    def value(hole):
        name = own_type if hole[1] == "any" else hole[1]
        if parts is not None and name in _FORMS_BY_TYPE and dice.random() < 0.15:
            inner = dice.choice(_FORMS_BY_TYPE[name])
            parts.append(_filled(inner, dice, columns, None))
            return f"({parts[-1]})"
        if name in _CONSTANTS:
            return dice.choice(_CONSTANTS[name])
        _, kind, values = COLUMNS[name]
        place = dice.randrange(len(values) + 1)
        literal = _literal([*values, None][place], kind)
        # A table's array is never NULL in BigQuery.
        if place == len(values) and kind.startswith("ARRAY"):
            return "SPLIT(CAST(NULL AS STRING))" if name == "STRINGS" else _literal([], kind)
        if dice.random() < 0.25:
            return literal
        columns[column := f"{name.lower()}_{place}"] = literal
        return column

    return re.sub(r"\{(\w+)\}", value, re.sub(r"<((?:\\.|[^<>\\])*\|(?:\\.|[^<>\\])*)>", chosen, form))


@contextlib.contextmanager
def edge_values():
    """Opens a table of one row, which has a column for every value."""
    row = {
        f"{name.lower()}_{place}": pa.array([value], kind)
        for name, (kind, _, values) in COLUMNS.items()
        for place, value in enumerate([*values, None])
    }
    with files(row) as warehouse:
        yield warehouse


def googles_answer(case):
    """Raises NotGoogleSql if the types of the generated expression do not fit."""
    row = ", ".join(f"{value} AS {name}" for name, value in case.columns.items())
    # This build of ZetaSQL cannot parse with %F, which Google documents as %Y-%m-%d.
    expression = re.sub(r"(PARSE_\w+\(')%F", r"\1%Y-%m-%d", case.expression)
    for lacking, equal in _NOT_IN_ZETASQL.items():
        expression = expression.replace(lacking, equal)
    try:
        return google_sql.engine().value_of(f"SELECT {expression} FROM (SELECT {row or 1})")
    except google_sql.FailsOnTheValues:
        return ERROR


def our_answer(case, warehouse):
    """Raises PortalError if the translation is refused."""
    query = select_from_data(sql.query(f"SELECT {case.expression} AS answer").selects[0])
    text = warehouse.sql(query, exp.select(*case.columns or ["1 AS one"]).from_(warehouse.table.copy()))
    try:
        return warehouse.rows(text)[0][0]
    except QueryError:
        return ERROR


def _are_equal(ours, theirs):
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(_are_equal, ours, theirs))
    if isinstance(theirs, float) and isinstance(ours, float | int | Decimal):
        # The last digits of a logarithm or a sum depend on the library and on the order of adding.
        return math.isclose(ours, theirs, rel_tol=1e-13, abs_tol=1e-16) or (
            math.isnan(ours) and math.isnan(theirs)
        )
    return ours == theirs


def verdict_on(case, warehouse):
    """Returns one of these words, with our answer and Google's.

    - same, or different;
    - refused, or failed here: there is an error where Google has an answer;
    - skipped: an operand fails in both engines, but DuckDB did not need its value;
    - invalid: the generator wrote something that is not GoogleSQL.
    """
    try:
        theirs = googles_answer(case)
    except google_sql.NotGoogleSql as error:
        return "invalid", None, str(error)
    try:
        ours = our_answer(case, warehouse)
    except PortalError as error:
        return "refused", str(error), theirs
    if _are_equal(ours, theirs):
        return "same", ours, theirs
    if ours is ERROR:
        return "failed here", ours, theirs
    inner = (verdict_on(Case(part, case.columns), warehouse) for part in case.parts)
    return "skipped" if theirs is ERROR and ("same", ERROR, ERROR) in inner else "different", ours, theirs
