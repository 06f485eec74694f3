"""Reading and writing JSON."""

import json

from sqlglot import exp

from quality_app.engine.translation.casts import as_text
from quality_app.engine.translation.rewriter import (
    Call,
    generated,
    rewrites,
    text_literal,
    type_of,
    unchanged,
    with_names,
)

_OUTSIDE_STRINGS = r'^(?:[^"]|"(?:[^"\\]|\\.)*")*'
# DuckDB takes these for JSON, and BigQuery does not.
_NOT_JSON = r"(?i:nan|inf)|,\s*[\]}]"
# DuckDB would spell these numbers otherwise than the text does.
_RESPELT = r"\.\d*0\b|\d[eE]|[\d.]{16}|0\.0000|-0\b"
# A JSON reader in JavaScript would lose digits of a larger number, so BigQuery writes it as a string.
_LARGEST_BARE_NUMBER = 2**53

unchanged("JSONPath JSONPathRoot JSONPathKey JSONPathSubscript")


def _is_plain_json(text: str, unwanted: str) -> str:
    pattern = text_literal(f"{_OUTSIDE_STRINGS}(?:{unwanted})")
    return f"(json_valid({text}) AND NOT regexp_matches({text}, {pattern}))"


@rewrites(exp.ParseJSON)
def _parsed(call: Call) -> str:
    is_faulty = f"NOT {_is_plain_json(call['this'], _NOT_JSON)}"
    return call.unless(is_faulty, "a value is no JSON", call.sql("CAST($this AS JSON)"))


def _member(call: Call, *, as_list: bool) -> str:
    """Returns the JSON text of the member at the path, or a list with that of each of its elements."""
    if not isinstance(path := call.arg("expression"), exp.JSONPath):
        raise call.refusal(" with a path that is not a constant")
    document = call["this"]
    member = f"json_extract({document}, {generated(path)})"
    sql = f"CAST({member} AS VARCHAR)"
    if as_list:
        elements = f"CAST(json_extract({member}, '$[*]') AS VARCHAR[])"
        sql = f"CASE WHEN json_type({member}) = 'ARRAY' THEN {elements} END"
    if call.type() == "JSON":
        return sql
    steps = text_literal(json.dumps([each.this for each in path.expressions[1:]]))
    in_python = f"googlesql_json_{'elements' if as_list else 'member'}({document}, {steps})"
    return f"CASE WHEN {_is_plain_json(document, f'{_NOT_JSON}|{_RESPELT}')} THEN {sql} ELSE {in_python} END"


_IS_CONTAINER = "member[1] IN ('[', '{')"
_SCALAR = (
    f"CASE WHEN {_IS_CONTAINER} THEN NULL WHEN member[1] = '\"' THEN json_extract_string(member, '$') "
    "ELSE nullif(member, 'null') END"
)


@rewrites(exp.JSONExtract, exp.JSONExtractScalar)
def _single(call: Call) -> str:
    member, is_scalar = _member(call, as_list=False), isinstance(call.node, exp.JSONExtractScalar)
    if call.type() == "JSON" and not is_scalar:
        return f"CAST({member} AS JSON)"
    call.gives("STRING")
    return with_names(_SCALAR, member=member) if is_scalar else f"nullif({member}, 'null')"


@rewrites(exp.JSONExtractArray, exp.JSONValueArray)
def _listed(call: Call) -> str:
    members, are_scalars = _member(call, as_list=True), isinstance(call.node, exp.JSONValueArray)
    if call.type() == "JSON" and not are_scalars:
        call.gives("ARRAY<JSON>")
        return f"CAST({members} AS JSON[])"
    call.gives("ARRAY<STRING>")
    if not are_scalars:
        return members
    has_no_container = f"len(list_filter(members, lambda member: {_IS_CONTAINER})) = 0"
    scalars = f"list_transform(members, lambda member: {_SCALAR})"
    return with_names(f"CASE WHEN {has_no_container} THEN {scalars} END", members=members)


def _json_text(call: Call, value: str, kind: exp.DataType | None, depth: int = 0) -> str:
    name, text = type_of(kind), as_text(value, type_of(kind))
    quoted = "('\"' || {} || '\"')".format
    if kind and name == "ARRAY":
        element = f"_element_{depth}"
        each = _json_text(call, element, kind.expressions[0] if kind.expressions else None, depth + 1)
        sql = f"('[' || array_to_string(list_transform({value}, lambda {element}: {each}), ',') || ']')"
    elif kind and name == "STRUCT":
        members = [
            f"{text_literal(json.dumps(each.name, ensure_ascii=False) + ':')} || "
            + _json_text(call, f"struct_extract_at({value}, {place})", each.args.get("kind", each), depth)
            for place, each in enumerate(kind.expressions, 1)
        ]
        sql = f"CASE WHEN {value} IS NOT NULL THEN '{{' || concat_ws(',', {', '.join(members)}) || '}}' END"
    elif name in ("INT64", "NUMERIC"):
        is_bare = f"{value} BETWEEN -{_LARGEST_BARE_NUMBER} AND {_LARGEST_BARE_NUMBER} AND {value} % 1 = 0"
        sql = f"CASE WHEN {is_bare} THEN {text} ELSE {quoted(text)} END"
    elif name == "FLOAT64":
        word = f"CASE WHEN isnan({value}) THEN 'NaN' WHEN {value} > 0 THEN 'Infinity' ELSE '-Infinity' END"
        sql = f"CASE WHEN isfinite({value}) THEN {text} WHEN {value} IS NOT NULL THEN {quoted(word)} END"
    elif name in ("DATE", "TIME", "DATETIME", "TIMESTAMP"):
        sql = quoted(f"replace(replace({text}, ' ', 'T'), '+00', 'Z')")
    elif name == "BYTES":
        sql = quoted(f"to_base64({value})")
    elif name or (kind and kind.is_type("null")):
        sql = f"CAST(to_json({value}) AS VARCHAR)"
    else:
        raise call.refusal(" of a value whose type is not known")
    return f"coalesce({sql}, 'null')"


@rewrites(exp.JSONFormat)
def _written(call: Call) -> str:
    call.gives("STRING")
    return with_names(_json_text(call, "_value", call.arg("this").type), _value=call["this"])
