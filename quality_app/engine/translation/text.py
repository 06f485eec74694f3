"""Strings and regular expressions."""

import functools
import re

from sqlglot import exp

from quality_app.engine.translation.casts import as_text
from quality_app.engine.translation.rewriter import (
    Call,
    operand,
    rewrites,
    templates,
    text_literal,
    type_of,
    unchanged,
    with_names,
)

# DuckDB's trim() leaves tabs and line ends.
_WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)

# The alias under which a sample hashes whole rows.
SAMPLED = "_sampled"

unchanged(
    "Length ByteLength StartsWith EndsWith Replace MD5 MD5Digest SHA2Digest LowerHex ByteString Any All"
)
templates(
    {
        exp.RegexpLike: "regexp_matches($this, $expression)",
        exp.Unicode: "ascii($this)",
        exp.NetFunc: "$this",
    }
)


def _is_ascii(text: str) -> str:
    return f"strlen({text}) = length({text})"


def _text(call: Call, key: str = "this") -> str:
    if call.type(key) == "BYTES":
        raise call.refusal(" of BYTES")
    return call[key]


def _backwards(text: str) -> str:
    """DuckDB's reverse() keeps a letter and its accent together."""
    other = f"array_to_string(list_reverse(string_split({text}, '')), '')"
    return f"CASE WHEN {_is_ascii(text)} THEN reverse({text}) ELSE {other} END"


@rewrites(exp.Reverse)
def _reversed(call: Call) -> str:
    return with_names(_backwards("text"), text=_text(call))


@rewrites(exp.Initcap)
def _capitalised(call: Call) -> str:
    """sqlglot parses this operand's SQL again, which it can do only for a simple one."""
    text = _text(call)
    call.node.set("this", exp.column("text"))
    return with_names(call.as_sqlglot_has_it(), text=text)


@rewrites(exp.Concat, exp.DPipe)
def _concatenation(call: Call) -> str:
    parts = call.arg("expressions") or [call.arg("this"), call.arg("expression")]
    if type_of(parts[0]) in ("BYTES", "ARRAY"):
        return f"({' || '.join(map(operand, parts))})"
    return f"({' || '.join(as_text(operand(each), type_of(each)) for each in parts)})"


@functools.cache
def _long_capitals() -> list[str]:
    """Lists each letter whose capital is several letters, followed by these: ßSS."""
    return [each + each.upper() for each in map(chr, range(0x10000)) if len(each.upper()) > 1]


@rewrites(exp.Upper, exp.Lower)
def _case(call: Call) -> str:
    """DuckDB changes each letter into one letter, whatever stands beside it."""
    if isinstance(call.node.parent, exp.Contains):
        # It was sqlglot that put this LOWER there.
        call.node.type = call.node.this.type
        return call["this"]
    if isinstance(call.node, exp.Lower):
        special = "İΣ"
        prepared = r"regexp_replace(replace(text, 'İ', 'i̇'), '(\p{L}\p{M}*)Σ(\PL|$)', '\1ς\2', 'g')"
    else:
        special = "".join(each[0] for each in _long_capitals())
        changes = f"string_split('{' '.join(_long_capitals())}', ' ')"
        prepared = f"list_reduce({changes}, lambda done, change: replace(done, change[1], change[2:]), text)"
    is_simple = f"{_is_ascii('text')} OR NOT regexp_matches(text, '[{special}]')"
    return with_names(
        f"{call.node.key}(CASE WHEN {is_simple} THEN text ELSE {prepared} END)", text=_text(call)
    )


def _normalized(text: str, form: str, *, folds_case: bool) -> str:
    if form == "NFC" and not folds_case:
        return f"nfc_normalize({text})"
    of_ascii, of_other = (
        "lower(text)" if folds_case else "text",
        f"googlesql_normalize(text, '{form}', {folds_case})",
    )
    return with_names(f"CASE WHEN {_is_ascii('text')} THEN {of_ascii} ELSE {of_other} END", text=text)


@rewrites(exp.Normalize)
def _normal_form(call: Call) -> str:
    if (form := call.arg("form").name.upper() if call.arg("form") else "NFC") not in (
        "NFC",
        "NFD",
        "NFKC",
        "NFKD",
    ):
        raise call.refusal(" to this form")
    call.gives("STRING")
    return _normalized(call["this"], form, folds_case=bool(call.arg("is_casefold")))


@rewrites(exp.Contains)
def _contains(call: Call) -> str:
    if call.type() in ("ARRAY", "STRUCT", "JSON", "BYTES", ""):
        raise call.refusal(" in anything but one plain value")
    both = (as_text(call["this"], call.type()), call["expression"])
    return f"contains({', '.join(_normalized(each, 'NFKC', folds_case=True) for each in both)})"


@rewrites(exp.Levenshtein)
def _edit_distance(call: Call) -> str:
    """DuckDB counts bytes."""
    both = f"{_text(call)}, {call['expression']}"
    is_ascii = _is_ascii(call.sql("$this || $expression"))
    sql = f"CASE WHEN {is_ascii} THEN levenshtein({both}) ELSE googlesql_edit_distance({both}) END"
    call.gives("INT64")
    if not call.arg("max_dist"):
        return sql
    capped = with_names("if(distance > most, most, distance + 0 * most)", distance=sql, most=call["max_dist"])
    return _unless_negative(call, "max_dist", capped)


@rewrites(exp.FarmFingerprint)
def _fingerprint(call: Call) -> str:
    [value] = call.arg("expressions")
    call.gives("INT64")
    if call.node.meta.get(SAMPLED):
        # For a sample any even hash will do.
        return f'CAST(hash("{SAMPLED}") >> 1 AS BIGINT)'
    as_bytes = operand(value) if type_of(value) == "BYTES" else f"encode({operand(value)})"
    return f"googlesql_farm_fingerprint({as_bytes})"


@rewrites(exp.Host, exp.RegDomain, "PUBLIC_SUFFIX")
def _part_of_url(call: Call) -> str:
    if not isinstance(outer := call.node.parent, exp.NetFunc):
        raise call.refusal()
    call.gives("STRING")
    outer.type = call.node.type
    if isinstance(call.node, exp.Anonymous):
        return f"googlesql_public_suffix({', '.join(map(operand, call.arg('expressions')))})"
    return f"googlesql_{'host' if isinstance(call.node, exp.Host) else 'reg_domain'}({call['this']})"


@rewrites(exp.Ascii)
def _ascii(call: Call) -> str:
    return call.unless(f"ascii({_text(call)}) > 127", "a character is not ASCII", call.sql("ascii($this)"))


@rewrites(exp.Chr)
def _character(call: Call) -> str:
    [code] = call.arg("expressions")
    return f"chr(CAST({operand(code)} AS INTEGER))"


@rewrites(exp.StrPosition)
def _position(call: Call) -> str:
    if not call.arg("position"):
        return call.sql("strpos($this, $substr)")
    forwards = "coalesce(nullif(strpos(text[start:], part), 0) + start - 1, 0)"
    # From the end, the part may begin at the given place and reach beyond it.
    head = "text[:length(text) + start + length(part)]"
    from_end = f"nullif(strpos({_backwards(head)}, {_backwards('part')}), 0)"
    backwards = f"coalesce(length({head}) - {from_end} - length(part) + 2, 0)"
    # The empty text is found at every place, up to the one after the last character.
    of_empty = "if(abs(start) > length(text) + 1, 0, start + if(start < 0, length(text) + 2, 0))"
    sql = (
        "CASE WHEN text || part || start IS NULL THEN NULL "
        f"WHEN start = 0 THEN {call.failure('a position is 0')} "
        f"WHEN part = '' THEN {of_empty} WHEN abs(start) > length(text) THEN 0 "
        f"WHEN start > 0 THEN {forwards} ELSE {backwards} END"
    )
    return with_names(sql, text=_text(call), part=call["substr"], start=call["position"])


@rewrites(exp.Translate)
def _translation(call: Call) -> str:
    repeats = call.sql("list_unique(string_split($from_, '')) < length($from_) AND $this || $to IS NOT NULL")
    return call.unless(
        repeats, "TRANSLATE lists a character twice", call.sql("translate($this, $from_, $to)")
    )


@rewrites(exp.Split)
def _split(call: Call) -> str:
    _text(call)
    return call.sql(
        "CASE WHEN $expression IS NULL THEN NULL WHEN $this = '' THEN [''] "
        "ELSE string_split($this, $expression) END"
    )


@rewrites(exp.Repeat)
def _repetition(call: Call) -> str:
    return _unless_negative(call, "times", call.sql("repeat($this, $times)"))


@rewrites(exp.Pad)
def _padding(call: Call) -> str:
    text, fill = _text(call), call["fill_pattern"] if call.arg("fill_pattern") else "' '"
    sql = f"{'l' if call.arg('is_left') else 'r'}pad({text}, CAST({call['expression']} AS INTEGER), {fill})"
    is_empty = f"{fill} = '' AND {call.none_is_null()}"
    return _unless_negative(call, "expression", call.unless(is_empty, "there is nothing to pad with", sql))


@rewrites(exp.Trim)
def _trim(call: Call) -> str:
    side = {"LEADING": "l", "TRAILING": "r"}.get(call.arg("position"), "")
    characters = call["expression"] if call.arg("expression") else text_literal(_WHITE_SPACE)
    return f"{side}trim({call['this']}, {characters})"


def _unless_negative(call: Call, key: str, sql: str) -> str:
    if not call.arg(key) or (isinstance(call.arg(key), exp.Literal) and call.arg(key).name.isdigit()):
        return sql
    return call.unless(f"{call[key]} < 0 AND {call.none_is_null()}", "a negative length", sql)


@rewrites(exp.Substring)
def _substring(call: Call) -> str:
    start = call.sql("CASE WHEN $start = 0 OR $start < -length($this) THEN 1 ELSE $start END")
    length = f", {call['length']}" if call.arg("length") else ""
    return _unless_negative(call, "length", f"substring({_text(call)}, {start}{length})")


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


def _groups_in(pattern: str) -> int:
    """Counts the capturing groups. Python's `re` cannot, since it does not know all of RE2."""
    bare = re.sub(r"\\Q.*?(\\E|$)|\\.|\[\^?\]?(\[:\w+:\]|\\.|[^\]])*\]", "x", pattern, flags=re.S)
    return len(re.findall(r"\((?!\?)|\(\?P?<", bare))


@rewrites(exp.RegexpReplace)
def _replacement(call: Call) -> str:
    sql = call.sql("regexp_replace($this, $expression, $replacement, 'g')")
    if not all(
        isinstance(call.arg(key), exp.Literal | exp.RawString) for key in ("expression", "replacement")
    ):
        return sql
    groups = _groups_in(call.literal("expression"))
    escaped = re.findall(r"\\(.?)", call.literal("replacement"), re.S)
    if all(each == "\\" or (each.isdigit() and int(each) <= groups) for each in escaped):
        return sql
    return call.unless(f"{call['this']} IS NOT NULL", "the replacement names a group that is not there", sql)


@rewrites(exp.RegexpExtract, exp.RegexpExtractAll)
def _extraction(call: Call) -> str:
    # Whether it has a group decides what is returned.
    group = str(_groups_in(call.literal("expression")))
    call.arg("group")
    if isinstance(call.node, exp.RegexpExtractAll):
        # DuckDB also finds an empty match after the last character.
        template = (
            "CASE WHEN $this <> '' AND regexp_matches('', $expression) "
            "AND regexp_extract_all($this, $expression)[-1] = '' "
            "AND ends_with(regexp_replace($this, $expression, chr(1), 'g'), chr(1)) "
            "THEN regexp_extract_all($this, $expression, $group)[:-2] "
            "ELSE regexp_extract_all($this, $expression, $group) END"
        )
        template = f"list_transform({template}, lambda found: coalesce(found, ''))"
    else:
        template = (
            "CASE WHEN regexp_matches($this, $expression) THEN regexp_extract($this, $expression, $group) END"
        )
    sql = call.sql(template, group=group)
    if int(group) > 1:
        return call.unless(f"{call['this']} IS NOT NULL", "the regular expression has several groups", sql)
    return sql
