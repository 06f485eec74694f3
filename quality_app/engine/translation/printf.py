"""FORMAT, with a constant format."""

import re

from sqlglot import exp

from quality_app.engine.translation.casts import as_text
from quality_app.engine.translation.rewriter import (
    ERROR_MARK,
    Call,
    operand,
    rewrites,
    text_literal,
    type_of,
    with_names,
)

_PIECE = re.compile(
    r"%(?P<flags>[-+ 0']*)(?P<width>\d{0,4})(?:\.(?P<places>\d{1,2}))?(?P<code>.?)|[^%]+", re.S
)


def _unpadded(call: Call, piece: re.Match[str], value: exp.Expr) -> str:
    kind, sql, code, places = type_of(value), operand(value), piece["code"], piece["places"]
    flags = piece["flags"].replace("'", ",").replace("-", "")
    # Zeros go between the sign and the digits, so printf puts them in.
    flags += piece["width"] if "0" in flags and "-" not in piece["flags"] else ""
    if (code, kind) == ("s", "STRING") or (code == "t" and kind in ("STRING", "INT64", "BOOL", "DATE")):
        text = f"coalesce({as_text(sql, kind)}, 'NULL')" if code == "t" else sql
        return f'"left"({text}, {places})' if places else text
    if code in ("d", "i") and kind == "INT64" and not places:
        return f"printf('%{flags}d', {sql})"
    if code in ("x", "X", "o") and kind == "INT64" and not places and not set(flags) & set("+ ,"):
        return f"(if({sql} < 0, '-', '') || printf('%{flags}{code}', CAST(abs({sql}::HUGEINT) AS UBIGINT)))"
    if code in ("f", "e", "g") and kind == "FLOAT64":
        printed = f"printf('%{flags}.{places or 6}{code}', {sql} + 0e0)"
        printed = f"replace({printed}, '-nan', 'nan')"
        if code != "f":
            return printed
        # DuckDB gets the digits after the nineteenth wrong.
        too_long = f"error({text_literal(ERROR_MARK + 'a FLOAT64 is too large to print on files')})"
        return f"CASE WHEN isfinite({sql}) AND abs({sql}) > 1e19 THEN {too_long} ELSE {printed} END"
    if (code, kind) == ("f", "NUMERIC") and not flags and int(places or 6) <= 9:
        return f"(if({sql} < 0, '-', '') || CAST(abs({sql}) AS DECIMAL(38, {places or 6})))"
    raise call.refusal(f" with {piece[0]} for {kind or 'this value'}")


@rewrites(exp.Format)
def _formatted(call: Call) -> str:
    values, pieces = list(call.arg("expressions") or ()), ["''"]
    for piece in _PIECE.finditer(call.literal("this")):
        if piece["code"] is None or piece[0] == "%%":
            pieces.append(text_literal(piece[0].replace("%%", "%")))
            continue
        if not values:
            raise call.refusal(" with too few values")
        sql = _unpadded(call, piece, values.pop(0))
        if piece["width"]:
            pad = "rpad" if "-" in piece["flags"] else "lpad"
            sql = with_names(f"{pad}(text, greatest({piece['width']}, length(text))::INTEGER, ' ')", text=sql)
        pieces.append(sql)
    if values:
        raise call.refusal(" with too many values")
    call.gives("STRING")
    return f"({' || '.join(pieces)})"
