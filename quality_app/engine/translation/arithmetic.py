"""Arithmetic and mathematical functions. Where DuckDB answers NaN or infinity, BigQuery mostly fails."""

from sqlglot import exp

from quality_app.engine.translation.casts import MOMENTS, NUMERIC, in_range
from quality_app.engine.translation.rewriter import Call, operand, rewrites, unchanged, with_names

_SIGNS: dict[type, str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.SafeAdd: "+",
    exp.SafeSubtract: "-",
    exp.SafeMultiply: "*",
}
_WIDEST_FIRST = ("FLOAT64", "NUMERIC", "INT64")
_LARGEST_EXPONENT = 709.782712893384
# Under this key a sum or a product of floats keeps the terms that it is made of.
_TERMS = "terms"

unchanged("Sin Cos Tan Atan Atan2 IsNan IsInf BitwiseAnd BitwiseOr BitwiseXor")


@rewrites(exp.HexString)
def _hexadecimal(call: Call) -> str:
    return str(int(call.node.name, 16))


@rewrites(exp.Neg, exp.Abs, exp.Sign)
def _sign(call: Call) -> str | None:
    if isinstance(call.node, exp.Neg):
        can_overflow = call.type() == "INT64" and not isinstance(call.node.this, exp.Literal)
        return call.sql("(0::BIGINT - CAST($this AS BIGINT))") if can_overflow else None
    if isinstance(call.node, exp.Sign) and call.type() == "FLOAT64":
        return call.sql("CASE WHEN isnan($this) THEN $this ELSE sign($this) END")
    return None


def _widest(call: Call) -> str:
    types = (call.type(), call.type("expression"))
    if all(each in _WIDEST_FIRST for each in types):
        call.gives(widest := next(each for each in _WIDEST_FIRST if each in types))
        return widest
    return ""


def _without_overflow(call: Call, sql: str, terms: list[str]) -> str:
    are_finite = "".join(f" AND isfinite({each})" for each in terms)
    return call.unless(f"NOT isfinite({sql}){are_finite}", "a FLOAT64 overflows", sql)


def _float_arithmetic(call: Call, sql: str) -> str:
    """A chain such as a + b * c is checked once, at its end. A check at each step would triple its text."""
    sides = (call.arg("this"), call.arg("expression"))
    terms = [term for side in sides for term in side.unnest().meta.get(_TERMS) or [operand(side)]]
    outer = call.node.parent
    while isinstance(outer, exp.Paren):
        outer = outer.parent
    if isinstance(call.node, exp.Binary) and isinstance(outer, exp.Add | exp.Sub | exp.Mul):
        call.node.meta[_TERMS] = terms
        return sql
    return _without_overflow(call, sql, terms)


@rewrites(*_SIGNS)
def _arithmetic(call: Call) -> str:
    left, right, widest, sign = call["this"], call["expression"], _widest(call), _SIGNS[type(call.node)]
    if (call.type(), call.type("expression")) == ("DATE", "INT64"):
        call.gives("DATE")
        return in_range(call, "DATE", f"({left} {sign} CAST({right} AS INTEGER))")
    # To DuckDB a small number has 32 bits.
    sql = f"({f'CAST({left} AS BIGINT)' if widest == 'INT64' else left} {sign} {right})"
    if call.type() in MOMENTS and call.type("expression") not in MOMENTS:
        return in_range(call, call.type() if call.type() != "DATE" else "DATETIME", sql)
    if widest == "FLOAT64":
        return _float_arithmetic(call, sql)
    if sign == "*" and call.type() == call.type("expression") == "NUMERIC":
        # In one step the product would have 18 decimal places, which leave room for only 20 digits.
        parts = ("a * trunc(b)", "trunc(a) * (b % 1)", "(a % 1) * (b % 1)")
        return with_names(" + ".join(f"CAST({each} AS {NUMERIC})" for each in parts), a=left, b=right)
    return f"CAST({sql} AS {NUMERIC})" if widest == "NUMERIC" else sql


def exact_quotient(dividend: str, divisor: str, *, is_whole: bool = False) -> str:
    """DuckDB divides decimals as floats. Here both are whole numbers of billionths."""
    billionths = {
        name: f"CAST(replace(CAST(CAST({value} AS {NUMERIC}) AS VARCHAR), '.', '') AS HUGEINT)"
        for name, value in (("a", dividend), ("b", divisor))
    }
    sql = f"CAST(a // b AS {NUMERIC})"
    if not is_whole:
        # The rest is counted in half billionths, to round it. If that overflows, a float will do.
        halves = "coalesce(TRY(a % b * 2000000000 // b), CAST(trunc(a % b / b * 2e9) AS HUGEINT))"
        rest = with_names("CAST((halves + sign(halves)) // 2 AS DECIMAL(18)) * 0.000000001", halves=halves)
        sql += f" + {rest}"
    return with_names(sql, **billionths)


@rewrites(exp.Div, exp.SafeDivide, exp.IntDiv, exp.Mod)
def _division(call: Call) -> str:
    widest, divisor = _widest(call), call.arg("expression")
    is_constant = divisor.is_number and float(divisor.to_py())
    if isinstance(call.node, exp.Mod):
        sql = call.sql("($this % $expression)")
    elif widest == "NUMERIC":
        sql = exact_quotient(call["this"], call["expression"], is_whole=isinstance(call.node, exp.IntDiv))
    elif isinstance(call.node, exp.IntDiv):
        sql = call.sql("($this // $expression)")
    else:
        call.gives("FLOAT64")
        sql = call.sql("($this / $expression)")
        if widest == "FLOAT64" and not (is_constant and abs(is_constant) >= 1):
            sql = _without_overflow(call, sql, [call["this"], call["expression"]])
    if is_constant:
        return sql
    return call.unless(call.sql("$expression = 0 AND $this IS NOT NULL"), "division by zero", sql)


@rewrites("IEEE_DIVIDE")
def _ieee_division(call: Call) -> str:
    call.gives("FLOAT64")
    return f"({' / '.join(f'CAST({operand(each)} AS DOUBLE)' for each in call.arg('expressions'))})"


@rewrites(exp.Round, exp.Trunc, exp.Floor, exp.Ceil)
def _rounding(call: Call) -> str:
    name, is_exact = call.node.key, call.type() == "NUMERIC"
    call.gives("NUMERIC" if is_exact else "FLOAT64")
    value = call["this"] if is_exact else call.sql("CAST($this AS DOUBLE)")
    places = call.sql("CAST($decimals AS INTEGER)") if call.arg("decimals") else ""
    sql = f"{name}({value}{f', {places}' if places else ''})"
    if is_exact or not places:
        return f"CAST({sql} AS {NUMERIC})" if is_exact else sql
    # As a float 1.45 is a little less than that, and BigQuery rounds it down. DuckDB first multiplies it by
    # ten, which gives just 14.5. So where the product is on the edge, the float's own next digit decides.
    edge, digit, step = ("0.5", "4", "0.5") if name == "round" else ("0", "9", "1")
    next_digit = "substr(split_part(printf('%.40f', x), '.', 2), places + 1, 1)"
    is_under = f"places >= 0 AND abs(x * 10 ** places) % 1 = {edge} AND {next_digit} = '{digit}'"
    lower = f"(x * 10 ** places - sign(x) * {step}) / 10 ** places"
    return with_names(f"CASE WHEN {is_under} THEN {lower} ELSE {name}(x, places) END", x=value, places=places)


@rewrites(exp.Ln, exp.Log)
def _logarithm(call: Call) -> str:
    has_base = bool(call.arg("expression"))
    value, base = (call["expression"], call["this"]) if has_base else (call["this"], "exp(1)")
    sql = f"log({base}, {value})" if has_base else f"ln({value})"
    sql = f"log10({value})" if has_base and call.node.name == "10" else sql
    sql = call.unless(f"{value} <= 0 OR {base} <= 0 OR {base} = 1", "a logarithm that is not defined", sql)
    is_nan = f"{value} = '-inf'::DOUBLE OR isnan({value}) OR NOT isfinite({base})"
    is_nan += f" OR ({value} = 'inf'::DOUBLE AND {base} <= 0)"
    sql = f"CASE WHEN {value} = 'inf'::DOUBLE AND {base} = 1 THEN {value} ELSE {sql} END"
    is_null = f"{value} IS NULL OR {base} IS NULL"
    return f"CASE WHEN {is_null} THEN NULL WHEN {is_nan} THEN 'nan'::DOUBLE ELSE {sql} END"


@rewrites(exp.Sqrt, exp.Exp, exp.Pow)
def _partial_function(call: Call) -> str:
    by_function: dict[type, tuple[str, str, str]] = {
        exp.Sqrt: ("$this < 0", "the square root of a negative number", "sqrt($this)"),
        exp.Exp: (f"$this > {_LARGEST_EXPONENT} AND isfinite($this)", "an overflow in EXP", "exp($this)"),
        exp.Pow: (
            "isfinite($this) AND isfinite($expression) AND NOT isfinite(pow($this, $expression))",
            "a power that is not defined or too large",
            "pow($this, $expression)",
        ),
    }
    outside, cause, sql = by_function[type(call.node)]
    return call.unless(call.sql(outside), cause, call.sql(sql))
