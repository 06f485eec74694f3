"""Strings, regular expressions and JSON."""

from sqlglot import exp

from quality_app.engine.translation.rewriter import (
    Call,
    generated,
    operand,
    rewrites,
    templates,
    text_literal,
    unchanged,
)

# DuckDB's trim() leaves tabs and line ends.
_WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)

unchanged(
    "Length ByteLength Upper Lower StartsWith EndsWith StrPosition Replace Reverse Repeat Pad Initcap "
    "Translate Ascii Chr Unicode Split MD5 MD5Digest SHA2Digest LowerHex ByteString Any All "
    "JSONPath JSONPathRoot JSONPathKey JSONPathSubscript"
)
templates(
    {
        exp.DPipe: "($this || $expression)",
        exp.RegexpLike: "regexp_matches($this, $expression)",
        exp.RegexpReplace: "regexp_replace($this, $expression, $replacement, 'g')",
        exp.JSONFormat: "coalesce(CAST(to_json($this) AS VARCHAR), 'null')",
    }
)


@rewrites(exp.Concat)
def _concatenation(call: Call) -> str:
    return f"({' || '.join(map(operand, call.arg('expressions')))})"


@rewrites(exp.Trim)
def _trim(call: Call) -> str:
    side = {"LEADING": "l", "TRAILING": "r"}.get(call.arg("position"), "")
    characters = call["expression"] if call.arg("expression") else text_literal(_WHITE_SPACE)
    return f"{side}trim({call['this']}, {characters})"


def _unless_negative(call: Call, key: str, sql: str) -> str:
    if not call.arg(key) or (isinstance(call.arg(key), exp.Literal) and call.arg(key).name.isdigit()):
        return sql
    return f"CASE WHEN {call[key]} < 0 THEN {call.failure('a negative length')} ELSE {sql} END"


@rewrites(exp.Substring)
def _substring(call: Call) -> str:
    start = call.sql("CASE WHEN $start = 0 OR $start < -length($this) THEN 1 ELSE $start END")
    length = f", {call['length']}" if call.arg("length") else ""
    return _unless_negative(call, "length", f"substring({call['this']}, {start}{length})")


@rewrites(exp.Left, exp.Right)
def _end(call: Call) -> str:
    return _unless_negative(call, "expression", call.sql(f'"{call.node.key}"($this, $expression)'))


@rewrites(exp.Like)
def _like(call: Call) -> str:
    pattern, sign = call.arg("expression"), "NOT LIKE" if call.arg("negate") else "LIKE"
    patterns = [pattern]
    if isinstance(pattern, exp.Any | exp.All):
        listed = pattern.this.unnest()
        if isinstance(listed, exp.Query | exp.Unnest):
            raise call.refusal(" with a subquery or an array")
        patterns = listed.expressions if isinstance(listed, exp.Tuple) else [listed]
    tests = (f"{call['this']} {sign} {operand(each)} ESCAPE '\\'" for each in patterns)
    return f"({(' AND ' if isinstance(pattern, exp.All) else ' OR ').join(tests)})"


@rewrites(exp.RegexpExtract, exp.RegexpExtractAll)
def _extraction(call: Call) -> str:
    # Whether it has a group decides what is returned.
    call.literal("expression")
    group = call["group"] if call.arg("group") else "0"
    if isinstance(call.node, exp.RegexpExtractAll):
        return call.sql("regexp_extract_all($this, $expression, $group)", group=group)
    return call.sql(
        "CASE WHEN regexp_matches($this, $expression) THEN regexp_extract($this, $expression, $group) END",
        group=group,
    )


@rewrites(exp.ParseJSON)
def _json(call: Call) -> str:
    return f"{'TRY_' * call.is_safe}CAST({call['this']} AS JSON)"


@rewrites(exp.JSONExtract, exp.JSONExtractScalar)
def _json_member(call: Call) -> str:
    if not isinstance(path := call.arg("expression"), exp.JSONPath):
        raise call.refusal(" with a path that is not a constant")
    member = f"json_extract(TRY_CAST({call['this']} AS JSON), {generated(path)})"
    if isinstance(call.node, exp.JSONExtractScalar):
        is_scalar = f"json_type({member}) NOT IN ('OBJECT', 'ARRAY')"
        return f"CASE WHEN {is_scalar} THEN json_extract_string({member}, '$') END"
    if call.type() == "JSON":
        return member
    call.gives("STRING")
    return f"nullif(CAST({member} AS VARCHAR), 'null')"
