"""CAST and SAFE_CAST. DuckDB reads more spellings than BigQuery does, and rounds and prints otherwise."""

import re

from sqlglot import exp

from quality_app.engine.translation.rewriter import Call, rewrites, text_literal, type_of, with_names

NUMERIC = "DECIMAL(38, 9)"
MOMENTS = ("DATE", "DATETIME", "TIMESTAMP")
DUCK_TYPES = {
    "BOOL": "BOOLEAN",
    "INT64": "BIGINT",
    "FLOAT64": "DOUBLE",
    "NUMERIC": NUMERIC,
    "STRING": "VARCHAR",
    "BYTES": "BLOB",
    "DATE": "DATE",
    "TIME": "TIME",
    "DATETIME": "TIMESTAMP",
    "TIMESTAMP": "TIMESTAMPTZ",
}
_DECIMAL = r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*"
_HEXADECIMAL = r"\s*[+-]?0[xX][[:xdigit:]]+\s*"
_DAY, _MINUTE, _FRACTION = r"-\d\d?-\d\d?", r"([01]?\d|2[0-3]):[0-5]?\d", r"(\.\d{1,6})?"
_TIME, _TIME_OR_LEAP = rf"{_MINUTE}:[0-5]?\d{_FRACTION}", rf"{_MINUTE}:([0-5]?\d|60){_FRACTION}"
_OFFSET = r"[+-]((0?\d|1[0-3])(:?[0-5]\d)?|14(:?00)?)"
# For each type, the spellings that DuckDB reads as BigQuery does.
_USUAL = {
    "BOOL": "(?i)true|false",
    "INT64": r"\s*[+-]?\d+\s*",
    "FLOAT64": rf"(?i){_DECIMAL}|[+-]?(inf|infinity|nan)",
    "NUMERIC": _DECIMAL,
    "DATE": rf"[1-8]\d{{3}}{_DAY}",
    "TIME": _TIME,
    "DATETIME": rf"[1-8]\d{{3}}{_DAY}([ T]{_TIME})?",
    "TIMESTAMP": rf"[1-8]\d{{3}}{_DAY}([ T]{_TIME}(Z|{_OFFSET}| UTC)?)?",
}
# The further spellings that BigQuery takes.
_RARE = {
    "INT64": _HEXADECIMAL,
    "FLOAT64": _HEXADECIMAL,
    "DATE": rf"\d{{4}}{_DAY}",
    "TIME": _TIME_OR_LEAP,
    "DATETIME": rf"(?i)\d{{4,5}}{_DAY}([ T]{_TIME_OR_LEAP})?",
    "TIMESTAMP": rf"(?i)\d{{4,5}}{_DAY}([ T]{_TIME_OR_LEAP}(Z| ?{_OFFSET}| [a-z][\w/+-]*)?)?",
}
_LEAP_SECOND = text_literal(r"(:\d+):60(\.\d+)?")
_TIME_FORMATS = {
    "TIME": "%H:%M:%S.%f",
    "DATETIME": "%Y-%m-%d %H:%M:%S.%f",
    "TIMESTAMP": "%Y-%m-%d %H:%M:%S.%f",
}


def in_range(call: Call, kind: str, sql: str) -> str:
    """DuckDB also has years before 1 and after 9999."""
    if kind not in MOMENTS:
        return sql
    first, beyond = (f"{DUCK_TYPES[kind]} '{year}-01-01'" for year in ("0001", "10000"))
    is_outside = f"moment < {first} OR moment >= {beyond}"
    return with_names(call.unless(is_outside, f"a {kind} is out of range", "moment"), moment=sql)


def _cast_word(call: Call) -> str:
    return "TRY_CAST" if call.is_safe else "CAST"


def _from_rare_spelling(call: Call, text: str, target: str, *, checks_range: bool) -> str:
    cast = _cast_word(call)
    if target in ("INT64", "FLOAT64"):
        size = f"{cast}(lower(regexp_extract({text}, '0[xX][[:xdigit:]]+')) AS UBIGINT)"
        return f"{cast}(if(contains({text}, '-'), -1, 1)::HUGEINT * {size} AS {DUCK_TYPES[target]})"
    # A leap second is read as the first second of the next minute.
    moment = rf"{cast}(regexp_replace(upper({text}), {_LEAP_SECOND}, '\1:59') AS {DUCK_TYPES[target]})"
    if target != "DATE":
        moment = f"({moment} + to_seconds(if(regexp_matches({text}, {_LEAP_SECOND}), 1, 0)))"
    return in_range(call, target, moment) if checks_range else moment


def from_text(call: Call, text: str, target: str, *, checks_range: bool = True) -> str:
    cases = {_USUAL[target]: f"{_cast_word(call)}({text} AS {DUCK_TYPES[target]})"}
    if target in _RARE:
        cases[_RARE[target]] = _from_rare_spelling(call, text, target, checks_range=checks_range)
    tests = " ".join(
        f"WHEN regexp_full_match({text}, {text_literal(spelling)}) THEN {sql}"
        for spelling, sql in cases.items()
    )
    return f"CASE {tests} WHEN {text} IS NOT NULL THEN {call.failure(f'a value is no {target}')} END"


def as_text(value: str, kind: str) -> str:
    """Prints a value as CAST(value AS STRING) does in BigQuery."""
    if kind == "FLOAT64":
        short, long = (f"printf('%.{digits}g', x + 0e0)" for digits in (15, 17))
        sql = (
            f"CASE WHEN isnan(x) THEN 'nan' WHEN TRY_CAST({short} AS DOUBLE) = x THEN {short} ELSE {long} END"
        )
        return with_names(sql, x=f"CAST({value} AS DOUBLE)")
    if kind == "NUMERIC":
        return f"rtrim(rtrim(CAST(CAST({value} AS {NUMERIC}) AS VARCHAR), '0'), '.')"
    if kind in _TIME_FORMATS:
        moment = f"DATE '1970-01-01' + {value}" if kind == "TIME" else f"CAST({value} AS TIMESTAMP)"
        # The fraction of a second has no, three or six digits.
        text = rf"regexp_replace(strftime({moment}, '{_TIME_FORMATS[kind]}'), '\.000000$|000$', '')"
        return f"({text} || '+00')" if kind == "TIMESTAMP" else text
    return value if kind == "STRING" else f"CAST({value} AS VARCHAR)"


@rewrites(exp.Cast, exp.TryCast)
def _cast(call: Call) -> str:
    to, value = call.arg("to"), call["this"]
    source, target = call.type(), type_of(to)
    if (
        target == "ARRAY"
        and isinstance(call.node.this, exp.Array)
        and type_of(to.expressions[0]) in DUCK_TYPES
    ):
        return f"CAST({value} AS {DUCK_TYPES[type_of(to.expressions[0])]}[])"
    if target not in DUCK_TYPES or to.expressions or call.node.args.get("format"):
        raise call.refusal(" to this type or format")
    if source == "STRING" and target in _USUAL:
        # DuckDB can skip the parts of a file that a plain constant rules out.
        is_plain = call.node.this.is_string and re.fullmatch(_USUAL[target], call.node.this.name, re.ASCII)
        if not is_plain:
            return from_text(call, value, target)
    by_pair = {
        ("STRING", "BYTES"): f"encode({value})",
        ("BYTES", "STRING"): f"decode({value})",
    }
    if sql := by_pair.get((source, target)):
        return with_names("TRY(decode(bytes))", bytes=value) if call.is_safe and source == "BYTES" else sql
    if target == "STRING":
        return as_text(value, source)
    if source == "FLOAT64":
        digits = "if(abs(x) < 1e18, printf('%.30f', x), CAST(TRY_CAST(x AS HUGEINT) AS VARCHAR))"
        digits = f"coalesce({digits}, CAST(x AS VARCHAR))"
        exact = {"INT64": f"round({value})", "NUMERIC": with_names(digits, x=f"CAST({value} AS DOUBLE)")}
        value = exact.get(target, value)
    return f"{_cast_word(call)}({value} AS {DUCK_TYPES[target]})"
