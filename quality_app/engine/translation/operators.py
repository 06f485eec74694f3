"""Arithmetic, comparisons and logic."""

from sqlglot import exp

from portal.errors import PortalError
from quality_app.engine.translation.rewriter import (
    Call,
    Type,
    operand,
    rewrites,
    templates,
    type_of,
    unchanged,
)

NUMERIC = "DECIMAL(38, 9)"
_SIGNS: dict[type, str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.SafeAdd: "+",
    exp.SafeSubtract: "-",
    exp.SafeMultiply: "*",
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.LT: "<",
    exp.LTE: "<=",
}
_MOMENTS = {"DATE", "DATETIME", "TIMESTAMP"}
# Text files do not say whether a time is local, so the kinds of moment are let meet.
_COMPARABLE = ({"INT64", "NUMERIC", "FLOAT64"}, _MOMENTS)
_LARGEST_EXPONENT = 709.782712893384

unchanged(
    "Neg Abs Sign Round Trunc Floor Ceil Sin Cos Tan Atan Atan2 IsNan IsInf BitwiseAnd BitwiseOr BitwiseXor "
    "Coalesce Nullif Case Is NullSafeEQ NullSafeNEQ"
)
templates({exp.SafeFunc: "$this"})


@rewrites(exp.Column)
def _column(call: Call) -> str | None:
    """A column with no value in any row has no type, and must fit wherever it is used."""
    is_untyped = call.node.is_type(Type.NULL)
    if is_untyped and not isinstance(call.node.parent, exp.Group | exp.Ordered | exp.Select | exp.Alias):
        call.arg("this"), call.arg("table")
        return "NULL"
    return None


@rewrites(exp.HexString)
def _hexadecimal(call: Call) -> str:
    return str(int(call.node.name, 16))


def _widest(call: Call) -> str:
    types = (call.type(), call.type("expression"))
    if all(each in _COMPARABLE[0] for each in types):
        call.gives(widest := next(each for each in ("FLOAT64", "NUMERIC", "INT64") if each in types))
        return widest
    return ""


@rewrites(exp.Add, exp.Sub, exp.Mul, exp.SafeAdd, exp.SafeSubtract, exp.SafeMultiply)
def _arithmetic(call: Call) -> str:
    left, right, widest = call["this"], call["expression"], _widest(call)
    if (call.type(), call.type("expression")) == ("DATE", "INT64"):
        right = f"CAST({right} AS INTEGER)"
        call.gives("DATE")
    # To DuckDB a small number has 32 bits.
    sql = f"({f'CAST({left} AS BIGINT)' if widest == 'INT64' else left} {_SIGNS[type(call.node)]} {right})"
    sql = f"CAST({sql} AS {NUMERIC})" if widest == "NUMERIC" else sql
    return sql if isinstance(call.node, exp.Binary) else f"TRY({sql})"


@rewrites(exp.Div, exp.SafeDivide, exp.IntDiv, exp.Mod)
def _division(call: Call) -> str:
    widest, divisor = _widest(call), call.arg("expression")
    if isinstance(call.node, exp.Mod):
        sql = call.sql("($this % $expression)")
    elif isinstance(call.node, exp.IntDiv):
        sql = call.sql("trunc($this / $expression)" if widest == "NUMERIC" else "($this // $expression)")
    else:
        sql = call.sql("($this / $expression)")
        sql = f"CAST({sql} AS {NUMERIC})" if widest == "NUMERIC" else sql
        call.gives("NUMERIC" if widest == "NUMERIC" else "FLOAT64")
    if divisor.is_number and float(divisor.to_py()):
        return sql
    if isinstance(call.node, exp.SafeDivide):
        return call.sql("CASE WHEN $expression <> 0 THEN $sql END", sql=sql)
    return _unless(call, "$expression = 0 AND $this IS NOT NULL", "division by zero", sql)


def _unless(call: Call, condition: str, cause: str, sql: str) -> str:
    return f"CASE WHEN {call.sql(condition)} THEN {call.failure(cause)} ELSE {sql} END"


@rewrites("IEEE_DIVIDE")
def _ieee_division(call: Call) -> str:
    call.gives("FLOAT64")
    return f"({' / '.join(f'CAST({operand(each)} AS DOUBLE)' for each in call.arg('expressions'))})"


@rewrites(exp.Sqrt, exp.Ln, exp.Log, exp.Exp, exp.Pow)
def _partial_function(call: Call) -> str:
    """Outside their domain DuckDB answers NaN or infinity."""
    by_function: dict[type, tuple[str, str, str]] = {
        exp.Sqrt: ("$this < 0", "the square root of a negative number", "sqrt($this)"),
        exp.Ln: ("$this <= 0", "the logarithm of a number that is not positive", "ln($this)"),
        exp.Log: (
            "$expression <= 0 OR $this <= 0 OR $this = 1",
            "a logarithm that is not defined",
            "log10($expression)" if call.node.name == "10" else "log($this, $expression)",
        ),
        exp.Exp: (f"$this > {_LARGEST_EXPONENT} AND isfinite($this)", "an overflow in EXP", "exp($this)"),
        exp.Pow: (
            "isfinite($this) AND isfinite($expression) AND NOT isfinite(pow($this, $expression))",
            "a power that is not defined or too large",
            "pow($this, $expression)",
        ),
    }
    outside, cause, sql = by_function[type(call.node)]
    return _unless(call, outside, cause, call.sql(sql))


@rewrites(exp.Greatest, exp.Least)
def _extreme(call: Call) -> str:
    nodes = [call.arg("this"), *call.arg("expressions")]
    cases = f"WHEN {' OR '.join(f'{operand(each)} IS NULL' for each in nodes)} THEN NULL"
    for each in filter(_may_be_nan, nodes):
        cases += f" WHEN isnan({operand(each)}) THEN {operand(each)}"
    return f"CASE {cases} ELSE {call.node.key}({', '.join(map(operand, nodes))}) END"


def _may_be_nan(node: exp.Expr) -> bool:
    return type_of(node) == "FLOAT64" and not node.is_number


def _check_comparable(one: exp.Expr, other: exp.Expr) -> None:
    """DuckDB would convert one of them, where BigQuery refuses."""
    types = {type_of(one), type_of(other)}
    if len(types) == 1 or "" in types or any(types <= family for family in _COMPARABLE):
        return
    if types & {*_MOMENTS, "TIME"} and any(each.is_string for each in (one, other)):
        return
    raise PortalError(
        f"GoogleSQL cannot compare {type_of(one)} with {type_of(other)}.", remedy="CAST one of them."
    )


def _compared(left: exp.Expr, sign: str, right: exp.Expr) -> str:
    _check_comparable(left, right)
    sql = f"({operand(left)} {sign} {operand(right)})"
    # To DuckDB NaN equals itself and is above all numbers; to BigQuery only <> holds for it. Truth values
    # are compared here, because AND and OR would not keep a NULL.
    larger = right if sign[0] == "<" else left
    if not _may_be_nan(larger) or (sign in ("=", "<>") and not (_may_be_nan(left) and _may_be_nan(right))):
        return sql
    return (
        f"({sql} >= (NOT isnan({operand(larger)})))"
        if sign == "<>"
        else f"({sql} > isnan({operand(larger)}))"
    )


@rewrites(exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE)
def _comparison(call: Call) -> str:
    return _compared(call.arg("this"), _SIGNS[type(call.node)], call.arg("expression"))


@rewrites(exp.Between)
def _between(call: Call) -> str:
    value = call.arg("this")
    return f"({_compared(value, '>=', call.arg('low'))} AND {_compared(value, '<=', call.arg('high'))})"


@rewrites(exp.In)
def _membership(call: Call) -> str | None:
    for each in call.node.expressions:
        _check_comparable(call.node.this, each)
    if unnest := call.arg("unnest"):
        return call.sql("($this IN (SELECT unnest($array)))", array=operand(unnest.expressions[0]))
    return None


def check_condition(node: exp.Expr) -> None:
    if type_of(node) not in ("", "BOOL"):
        raise PortalError(f"A condition must be true or false, and this is {type_of(node)}.")


@rewrites(exp.And, exp.Or, exp.Not, exp.If, exp.Where, exp.Having)
def _logic(call: Call) -> str | None:
    is_branch_by_value = isinstance(call.node.parent, exp.Case) and call.node.parent.this
    if not (isinstance(call.node, exp.If) and is_branch_by_value and call.node.arg_key == "ifs"):
        check_condition(call.node.this)
    if isinstance(call.node, exp.Connector):
        check_condition(call.node.expression)
        if type(call.node.parent) is not type(call.node):
            return _guarded(call)
    return None


def _guarded(call: Call) -> str | None:
    """People write `qty <> 0 AND 1 / qty > 1`, and DuckDB would divide in every row."""
    is_and = isinstance(call.node, exp.And)
    operands = [operand(each) for each in call.node.flatten(unnest=False)]
    if not any("error(" in each for each in operands[1:]):
        return None
    call.arg("this"), call.arg("expression")
    parts, settled = [], ""
    for each in operands:
        parts.append(f"CASE {settled}ELSE {each} END" if settled and "error(" in each else each)
        settled += f"WHEN {each} IS {'FALSE' if is_and else 'TRUE'} THEN NULL "
    return f"({(' AND ' if is_and else ' OR ').join(parts)})"
