"""Arrays, structs and aggregates."""

from sqlglot import exp

from quality_app.engine.translation.operators import NUMERIC, check_condition
from quality_app.engine.translation.rewriter import (
    Call,
    generated,
    operand,
    rewrites,
    templates,
    type_of,
    unchanged,
)

# The alias under which a sample hashes whole rows.
SAMPLED = "_sampled"

unchanged(
    "Array Struct PropertyEQ ArraySize ArrayToString ArrayReverse GenerateSeries "
    "Count Max AnyValue Stddev StddevSamp StddevPop Variance VariancePop Corr LogicalAnd LogicalOr "
    "GroupConcat ArrayAgg ArgMax ArgMin IgnoreNulls RespectNulls "
    "RowNumber Rank DenseRank PercentRank CumeDist Ntile Lag Lead FirstValue LastValue NthValue "
    "PercentileCont PercentileDisc"
)
templates({exp.ApproxDistinct: "count(DISTINCT $this)"})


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


@rewrites(exp.CountIf)
def _count_if(call: Call) -> str:
    """DuckDB's own gives NULL for no rows, and its FILTER takes memory for each column with each count."""
    check_condition(call.node.this)
    return call.sql("count(CASE WHEN $this THEN 1 END)")


@rewrites(exp.Sum, exp.Avg, exp.Min)
def _aggregate(call: Call) -> str | None:
    value = call.node.this
    if (isinstance(call.node.parent, exp.Window) and call.node.arg_key == "this") or isinstance(
        value, exp.Distinct
    ):
        return None
    by_type: dict[tuple[type, str], str] = {
        (exp.Sum, "INT64"): "CAST(sum($this) AS BIGINT)",
        (exp.Avg, "NUMERIC"): f"CAST(avg($this) AS {NUMERIC})",
        (exp.Min, "FLOAT64"): "CASE WHEN isnan(max($this)) THEN max($this) ELSE min($this) END",
    }
    template = by_type.get((type(call.node), type_of(value)))
    return call.sql(template) if template else None


@rewrites(exp.ApproxQuantiles)
def _quantiles(call: Call) -> str:
    if not (text := call.literal("expression")).isdigit() or not 0 < int(text) <= 10_000:
        raise call.refusal(" with this number of parts")
    shares = ", ".join(f"{step / int(text)!r}" for step in range(int(text) + 1))
    return f"quantile_disc({call['this']}, [{shares}])"


@rewrites(exp.FarmFingerprint)
def _fingerprint(call: Call) -> str:
    """Translates the hash of a sample, for which any even hash will do."""
    if not call.node.meta.get(SAMPLED):
        raise call.refusal()
    call.arg("expressions")
    call.gives("INT64")
    return f'CAST(hash("{SAMPLED}") >> 1 AS BIGINT)'
