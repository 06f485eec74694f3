"""Profiles a table's columns, as Dataplex's DataProfileResult. Every figure on files is exact."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from typing import Any

import sqlglot
from sqlglot import exp

from quality_app.engine.bigquery import STANDARD_TYPES
from quality_app.engine.checks import count_all
from quality_app.engine.columns import MOMENTS, NUMBERS, Column, column_of, every_column
from quality_app.engine.results import Outcome, partial_note, reading_notes
from quality_app.engine.selection import Selection, select_from_data
from quality_app.engine.warehouse import Warehouse
from quality_app.specs.model import Spec
from quality_app.specs.shapes import Json

TOP_VALUES_SHOWN, TOP_VALUES_COUNTED = 10, 20
LONGEST_TOP_VALUE = 1000
_DATAPLEX_TYPES = {standard: name for name, standard in STANDARD_TYPES.items()} | {"NULL": "STRING"}
# The squares of larger numbers overflow.
_HUGE = 1e150


def _templates(**by_name: str) -> dict[str, exp.Expr]:
    return {name: sqlglot.parse_one(text, read="bigquery") for name, text in by_name.items()}


_RANGE = _templates(low="MIN(x)", high="MAX(x)")
_SPREAD = _templates(mean="AVG(x)", deviation="STDDEV_SAMP(x)", quartiles="APPROX_QUANTILES(x, 4)")
_LENGTHS = _templates(shortest="MIN(LENGTH(x))", longest="MAX(LENGTH(x))", mean_length="AVG(LENGTH(x))")
_FINITE = sqlglot.parse_one(f"IF(ABS(x) < {_HUGE}, x, NULL)", read="bigquery")


@dataclass
class Facts:
    """What was measured of a column. Most of it is row data."""

    column: Column
    measured: dict[str, Any] = field(default_factory=dict)
    # Each value as text with its count, the most frequent first.
    top: list[tuple[str, int]] = field(default_factory=list)

    def __getitem__(self, name: str) -> Any:
        return self.measured.get(name)


def _about(template: exp.Expr, value: exp.Expr) -> exp.Expr:
    return template.transform(lambda node: value.copy() if isinstance(node, exp.Column) else node)


def _measures(column: Column) -> dict[str, exp.Expr]:
    value = column.node()
    # Each query may get a sample of its own, so each counts its rows.
    measures = {"rows": count_all(), "filled": exp.CountIf(this=exp.not_(value.is_(exp.null())))}
    if not column.is_scalar or column.type == "NULL":
        return measures
    measures["distinct"] = exp.Count(this=exp.Distinct(expressions=[column.key()]))
    if column.type == "FLOAT64":
        value = _about(_FINITE, value)
        measures["finite"] = exp.Count(this=value.copy())
    by_type = {
        **dict.fromkeys(NUMBERS, _RANGE | _SPREAD),
        **dict.fromkeys(MOMENTS, _RANGE),
        "STRING": _LENGTHS,
    }
    return measures | {name: _about(each, value) for name, each in by_type.get(column.type, {}).items()}


def _top_values(place: int, column: Column) -> exp.Select:
    counted = select_from_data(column.key().as_("_value"), count_all().as_("_count"))
    counted = counted.where(exp.not_(column.node().is_(exp.null()))).group_by("1")
    counted = counted.order_by("2 DESC", "1", dialect="bigquery").limit(TOP_VALUES_COUNTED)
    text = exp.cast(exp.column("_value"), "STRING", dialect="bigquery")
    return exp.select(exp.Literal.number(place).as_("_place"), text.as_("_text"), exp.column("_count")).from_(
        counted.subquery(f"_top{place}")
    )


def _chosen(spec: Spec, warehouse: Warehouse) -> list[Column]:
    def named(key: str) -> list[tuple[str, ...]]:
        names = spec.settings.get(key, {}).get("fieldNames", [])
        return [column_of(each, warehouse.schema).path for each in names]

    def is_under(column: Column, paths: list[tuple[str, ...]]) -> bool:
        return any(column.path[: len(path)] == path for path in paths)

    included, excluded = named("includeFields") or [()], named("excludeFields")
    excluded += [(name,) for name in warehouse.closed_columns]
    return [
        each
        for each in every_column(warehouse.schema)
        if is_under(each, included) and not is_under(each, excluded)
    ]


def run_profile(spec: Spec, warehouse: Warehouse, *, clock: datetime, start: str = "") -> Outcome:
    """`observed` has the Facts of each column."""
    selection = Selection(spec, warehouse, clock, start)
    facts = [Facts(each) for each in _chosen(spec, warehouse)]
    [(rows, latest)] = warehouse.rows(selection.sql(select_from_data(count_all(), selection.latest())))
    selection, step = selection.until(latest), warehouse.columns_at_once(rows)
    for first in range(0, len(facts) if rows else 0, step):
        _measure(facts[first : first + step], selection)
    result = {"rowCount": str(rows), "profile": {"fields": [_field(each) for each in facts]}}
    result |= partial_note(spec, warehouse.hidden_part) | reading_notes(warehouse.notes)
    return Outcome(result | selection.scanned_data(), selection.next_start, dict(enumerate(facts)))


def _measure(some: list[Facts], selection: Selection) -> None:
    wanted = [(each, name, measure) for each in some for name, measure in _measures(each.column).items()]
    values = [exp.alias_(measure, f"_m{place}") for place, (_, _, measure) in enumerate(wanted)]
    [row] = selection.warehouse.rows(selection.sql(select_from_data(*values)))
    for (facts, name, _), value in zip(wanted, row, strict=True):
        facts.measured[name] = value
    for each in some:
        # A time before the year 1 or after 9999 comes as text, and gives the column no range.
        if each.column.type in MOMENTS and str in (type(each["low"]), type(each["high"])):
            each.measured |= {"low": None, "high": None}
    tops: list[exp.Query] = [
        _top_values(place, each.column)
        for place, each in enumerate(some)
        if each["distinct"] and each.column.type != "BYTES"
    ]
    # A sample that cannot be drawn twice serves one column.
    if tops and (selection.warehouse.repeats_samples or not selection.is_a_sample):
        tops = [reduce(lambda left, right: exp.union(left, right, distinct=False, copy=False), tops)]
    for query in tops:
        found = selection.warehouse.rows(selection.sql(query))
        for place, text, count in sorted(found, key=lambda each: (-each[2], each[1])):
            some[place].top.append((text, count))


def _field(facts: Facts) -> Json:
    column, rows = facts.column, facts["rows"]
    profile: Json = {"nullRatio": (rows - facts["filled"]) / rows} if rows else {}
    if rows and facts["distinct"] is not None:
        profile["distinctRatio"] = facts["distinct"] / rows
        profile["topNValues"] = [
            {"value": text[:LONGEST_TOP_VALUE], "count": str(count), "ratio": min(count / rows, 1.0)}
            for text, count in facts.top[:TOP_VALUES_SHOWN]
        ]
    if facts["longest"] is not None:
        lengths = {"minLength": str(facts["shortest"]), "maxLength": str(facts["longest"])}
        profile["stringProfile"] = lengths | {"averageLength": facts["mean_length"]}
    if facts["mean"] is not None:
        key, written = ("integerProfile", str) if column.type == "INT64" else ("doubleProfile", float)
        deviation = float(facts["deviation"] or 0)
        profile[key] = {
            "average": float(facts["mean"]),
            "standardDeviation": deviation if math.isfinite(deviation) else 0.0,
            "min": written(facts["low"]),
            "quartiles": [written(each) for each in facts["quartiles"][1:4]],
            "max": written(facts["high"]),
        }
    kind = _DATAPLEX_TYPES.get(column.field.type, column.field.type)
    return {"name": column.name, "type": kind, "mode": column.field.mode, "profile": profile}
