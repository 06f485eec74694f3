"""Arrays and structs."""

from sqlglot import exp

from quality_app.engine.translation.rewriter import (
    Call,
    generated,
    operand,
    rewrites,
    type_of,
    unchanged,
)

unchanged("Array Struct PropertyEQ ArraySize ArrayToString ArrayReverse")


@rewrites(exp.GenerateSeries)
def _series(call: Call) -> str | None:
    if not call.arg("step"):
        return None
    stands_still = f"{call['step']} = 0 AND {call.none_is_null()}"
    return call.unless(stands_still, "the step is 0", call.as_sqlglot_has_it())


@rewrites(exp.ArrayConcat)
def _joined(call: Call) -> str:
    return f"({' || '.join(map(operand, [call.arg('this'), *call.arg('expressions')]))})"


@rewrites(exp.Bracket)
def _element(call: Call) -> str:
    [index] = call.arg("expressions")
    if type_of(index) == "STRING" or call.type() in ("JSON", "STRUCT"):
        raise call.refusal(" on anything but an array")
    place = f"({operand(index)} + {1 - (call.arg('offset') or 0)})"
    outside = "NULL" if call.arg("safe") else call.failure("an array has no element at that place")
    return call.sql(
        "CASE WHEN $place NOT BETWEEN 1 AND len($this) AND $this IS NOT NULL THEN $outside "
        "ELSE list_extract($this, $place) END",
        place=place,
        outside=outside,
    )


@rewrites(exp.Unnest)
def _rows_of_array(call: Call) -> str | None:
    if not isinstance(call.node.parent, exp.From | exp.Join):
        return None
    [array], alias, offset = call.arg("expressions"), call.arg("alias"), call.arg("offset")
    members = array.type.expressions[0] if array.type and array.type.expressions else None
    fields = [each.name.lower() for each in members.expressions] if type_of(members) == "STRUCT" else []  # type: ignore[union-attr]
    names = [each for each in alias.columns if each.name.lower() not in fields]
    element = generated(names[0]) if names else '"_element"'
    columns = f"unnest({operand(array)}) AS {element}"
    if offset:
        columns += f", generate_subscripts({operand(array)}, 1) - 1 AS {generated(offset)}"
    join = call.node.parent
    if (
        isinstance(join, exp.Join)
        and join.kind != "CROSS"
        and (join.side or join.kind)
        and not join.args.get("on")
    ):
        join.set("on", exp.true())
    # A struct's members are columns too.
    members = f", {element}.*" if fields else ""
    return f"(SELECT *{members} FROM (SELECT {columns})) AS {generated(alias.this)}"
