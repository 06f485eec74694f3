"""Comparisons, logic and the order of rows."""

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

_SIGNS: dict[type, str] = {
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

unchanged("Coalesce Is NullSafeEQ NullSafeNEQ")
templates({exp.SafeFunc: "$this"})


@rewrites(exp.Column)
def _column(call: Call) -> str | None:
    """A column with no value in any row has no type, and must fit wherever it is used."""
    is_untyped = call.node.is_type(Type.NULL)
    if is_untyped and not isinstance(call.node.parent, exp.Group | exp.Ordered | exp.Select | exp.Alias):
        call.arg("this"), call.arg("table")
        return "NULL"
    return None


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


@rewrites(exp.Select, exp.Order)
def _order(call: Call) -> None:
    """BigQuery sorts NaN below all numbers and DuckDB above them, so a key for that is put first."""
    node, named = call.node, {}
    if isinstance(node, exp.Select):
        order = node.args.get("order")
        named = {each.alias: each.this for each in node.selects if isinstance(each, exp.Alias)}
    else:
        frame = node.parent.args.get("spec") if node.parent else None
        # These take no second key. The order of a SELECT is dealt with when its columns are translated.
        takes_one = isinstance(node.this, exp.Distinct) or (frame and frame.text("kind").upper() == "RANGE")
        order = None if takes_one or isinstance(node.parent, exp.Query) else node
    if order is None:
        return
    keys = []
    for key in order.expressions:
        value = key.this
        if isinstance(value, exp.Column) and not value.table:
            value = named.get(value.name, value)
        if isinstance(node.parent, exp.Array):
            # There DuckDB does not know the names of the SELECT's own columns.
            key.set("this", value.copy())
        if _may_be_nan(value):
            keys.append(first := key.copy())
            first.set("this", exp.Var(this=f"NOT isnan({operand(value)})"))
        keys.append(key)
    order.set("expressions", keys)


@rewrites(exp.Between)
def _between(call: Call) -> str:
    value = call.arg("this")
    return f"({_compared(value, '>=', call.arg('low'))} AND {_compared(value, '<=', call.arg('high'))})"


@rewrites(exp.In)
def _membership(call: Call) -> str | None:
    for each in call.node.expressions:
        _check_comparable(call.node.this, each)
    value = call.node.this
    if unnest := call.arg("unnest"):
        array = operand(unnest.expressions[0])
        if _may_be_nan(value):
            array = f"list_filter({array}, lambda member: member IS NULL OR NOT isnan(member))"
        return call.sql("($this IN (SELECT unnest($array)))", array=array)
    if not _may_be_nan(value):
        return None
    if call.node.args.get("query"):
        return f"({call.as_sqlglot_has_it()} > (isnan({operand(value)}) IS TRUE))"
    if any(map(_may_be_nan, call.node.expressions)):
        return f"({' OR '.join(_compared(call.arg('this'), '=', each) for each in call.arg('expressions'))})"
    return None


@rewrites(exp.Nullif, exp.Case)
def _matching(call: Call) -> str | None:
    """These compare as `=` does, so NaN matches nothing."""
    if not (value := call.arg("this")) or not _may_be_nan(value):
        return None
    if isinstance(call.node, exp.Nullif):
        return f"if({_compared(value, '=', call.arg('expression'))}, NULL, {operand(value)})"
    call.node.set("this", exp.Var(this=call.sql("if(isnan($this), NULL, $this)")))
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
