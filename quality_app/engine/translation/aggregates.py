"""Aggregates and window functions."""

from sqlglot import exp

from quality_app.engine.translation.arithmetic import exact_quotient
from quality_app.engine.translation.operators import check_condition
from quality_app.engine.translation.rewriter import Call, generated, rewrites, templates, type_of, unchanged

# By the function and the type of its operand. `$over` stands for the window, if there is one.
_CORRECTED: dict[tuple[type, str], str] = {
    (exp.Sum, "INT64"): "CAST(sum($this)$over AS BIGINT)",
    (exp.Avg, "NUMERIC"): exact_quotient("sum($this)$over", "count($this)$over"),
    (exp.Min, "FLOAT64"): "CASE WHEN isnan(max($this)$over) THEN 'nan'::DOUBLE ELSE min($this)$over END",
}
_SPREADS = {
    exp.Stddev: "stddev_samp",
    exp.StddevSamp: "stddev_samp",
    exp.StddevPop: "stddev_pop",
    exp.Variance: "var_samp",
    exp.VariancePop: "var_pop",
}
_CORRECTED |= {
    (kind, "FLOAT64"): f"CASE WHEN isinf({name}($this)$over) THEN $overflow ELSE {name}($this)$over END"
    for kind, name in _SPREADS.items()
}
_WITH_CORRECTIONS = (exp.Sum, exp.Avg, exp.Min, exp.Corr, *_SPREADS)
_CORRELATION = (
    "CASE WHEN isinf(regr_sxx($this, $expression)$over + regr_syy($this, $expression)$over) THEN $overflow "
    "WHEN regr_count($this, $expression)$over > 1 THEN corr($this, $expression)$over END"
)

unchanged(
    "Count Max AnyValue LogicalAnd LogicalOr "
    "GroupConcat ArrayAgg IgnoreNulls RespectNulls "
    "RowNumber Rank DenseRank PercentRank CumeDist Ntile Lag Lead FirstValue LastValue NthValue "
    "PercentileCont PercentileDisc"
)
templates(
    {
        exp.ApproxDistinct: "count(DISTINCT $this)",
        exp.ArgMax: "arg_max_null($this, $expression)",
        exp.ArgMin: "arg_min_null($this, $expression)",
    }
)


@rewrites(exp.CountIf)
def _count_if(call: Call) -> str:
    """DuckDB's own gives NULL for no rows, and its FILTER takes memory for each column with each count."""
    check_condition(call.node.this)
    return call.sql("count(CASE WHEN $this THEN 1 END)")


def _corrected(call: Call, over: str) -> str | None:
    value = call.node.this
    kind = type_of(value.expressions[0] if isinstance(value, exp.Distinct) else value)
    template = _CORRELATION if isinstance(call.node, exp.Corr) else _CORRECTED.get((type(call.node), kind))
    return (
        call.sql(template, over=over or " ", overflow=call.failure("a FLOAT64 overflows"))
        if template
        else None
    )


@rewrites(*_WITH_CORRECTIONS)
def _aggregate(call: Call) -> str | None:
    has_window = isinstance(call.node.parent, exp.Window) and call.node.arg_key == "this"
    return None if has_window else _corrected(call, "")


@rewrites(exp.Window)
def _window(call: Call) -> str | None:
    function = call.node.this
    if not isinstance(function, _WITH_CORRECTIONS):
        return None
    whole = call.as_sqlglot_has_it()
    return _corrected(Call(function), whole.removeprefix(generated(function)))


@rewrites(exp.ApproxQuantiles)
def _quantiles(call: Call) -> str:
    if not (text := call.literal("expression")).isdigit() or not 0 < int(text) <= 10_000:
        raise call.refusal(" with this number of parts")
    shares = ", ".join(f"{step / int(text)!r}" for step in range(int(text) + 1))
    return f"quantile_disc({call['this']}, [{shares}])"
