"""CAST and SAFE_CAST. DuckDB reads more spellings than BigQuery does, and rounds otherwise."""

from sqlglot import exp

from quality_app.engine.translation.operators import NUMERIC
from quality_app.engine.translation.rewriter import Call, rewrites, text_literal, type_of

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
_DECIMAL = r"\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*"
_DATE, _TIME = r"\d{4}-\d\d?-\d\d?", r"\d\d?:\d\d?:\d\d?(\.\d{1,6})?"
_SPELLINGS = {
    "BOOL": "true|false",
    "INT64": r"\s*[+-]?(\d+|0x[0-9a-f]+)\s*",
    "FLOAT64": rf"{_DECIMAL}|[+-]?(inf|infinity|nan)",
    "NUMERIC": _DECIMAL,
    "DATE": _DATE,
    "TIME": _TIME,
    "DATETIME": f"{_DATE}([ T]{_TIME})?",
    "TIMESTAMP": rf"{_DATE}([ T]\d\d?:\d\d?(:\d\d?(\.\d+)?)?(Z|\s?[+-]\d\d?(:?\d\d)?| [a-z][\w/+-]*)?)?",
}


def from_text(call: Call, text: str, target: str) -> str:
    spelt_right = f"regexp_full_match({text}, {text_literal(f'(?i){_SPELLINGS[target]}')})"
    cast = f"{'TRY_' * call.is_safe}CAST({text} AS {DUCK_TYPES[target]})"
    return f"CASE WHEN NOT {spelt_right} THEN {call.failure(f'a value is no {target}')} ELSE {cast} END"


@rewrites(exp.Cast, exp.TryCast)
def _cast(call: Call) -> str:
    source, target, value = call.type(), type_of(call.arg("to")), call["this"]
    if target not in DUCK_TYPES or call.arg("to").expressions or call.node.args.get("format"):
        raise call.refusal(" to this type or format")
    if source == "STRING" and target in _SPELLINGS:
        if call.node.this.is_string and not call.is_safe and target not in ("INT64", "BOOL"):
            return f"CAST({value} AS {DUCK_TYPES[target]})"
        return from_text(call, value, target)
    if (source, target) == ("FLOAT64", "INT64"):
        value = f"round({value})"
    by_pair = {
        ("FLOAT64", "STRING"): rf"regexp_replace(CAST({value} + 0e0 AS VARCHAR), '\.0$', '')",
        ("NUMERIC", "STRING"): f"rtrim(rtrim(CAST(CAST({value} AS {NUMERIC}) AS VARCHAR), '0'), '.')",
        ("STRING", "BYTES"): f"encode({value})",
        ("BYTES", "STRING"): f"TRY(decode({value}))" if call.is_safe else f"decode({value})",
    }
    return by_pair.get((source, target)) or f"{'TRY_' * call.is_safe}CAST({value} AS {DUCK_TYPES[target]})"
