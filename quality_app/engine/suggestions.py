"""Rules that pass on a profiled table, and fail if it breaks in a likely way."""

import math
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

from lineage_app.personal_data.values import may_be_personal
from quality_app.engine.columns import MOMENTS, NUMBERS
from quality_app.engine.profiles import TOP_VALUES_COUNTED, Facts
from quality_app.specs import model
from quality_app.specs.shapes import Json, is_number

_ID = re.compile(r"(^|[\W_])(?i:id|key|uuid|guid|pk|number|no|sku|code)$|[a-z](Id|ID|Key)$|^(?i:id)_")
_WRITTEN_AT = re.compile(r"ingest|load|insert|updat|modif|creat|event", re.I)
_LEAST_VOLUME = 0.7
_LONGEST_SET_VALUE, _LONGEST_FIXED_LENGTH = 200, 64
# With fewer values, that they are all alike or all different says little.
_ENOUGH_VALUES = 20


def suggested_rules(columns: list[Facts], rows: int, clock: datetime) -> list[Json]:
    least = max(1, math.floor(rows * _LEAST_VOLUME))
    rules = [_table_rule("volume", "VOLUME", f"COUNT(*) >= {least}", f"It had {rows:,} rows.")]
    rules += _freshness(columns, clock)
    names = {rule["name"] for rule in rules}
    for place, facts in enumerate(columns):
        stem = re.sub(r"^[\d-]+", "", re.sub(r"[^a-z0-9]+", "-", facts.column.name.lower()))[:44].strip("-")
        for what, dimension, terms in _column_rules(facts, rows, is_first=place == 0):
            name = f"{stem}-{what}"
            names.add(
                name := name if stem and name not in names else f"{stem or 'column'}-{place + 1}-{what}"
            )
            may_be_null = facts["filled"] < rows and terms.keys() & model.NULL_AWARE_KINDS
            head = {"name": name, "column": facts.column.name, "dimension": dimension}
            rules.append(head | ({"ignoreNull": True} if may_be_null else {}) | terms)
    return rules


def _table_rule(name: str, dimension: str, condition: str, description: str) -> Json:
    head = {"name": name, "description": description, "dimension": dimension}
    return head | {model.TABLE_CONDITION: {"sqlExpression": condition}}


def _column_rules(facts: Facts, rows: int, *, is_first: bool) -> Iterator[tuple[str, str, Json]]:
    column, filled, distinct = facts.column, facts["filled"], facts["distinct"]
    if filled == rows and column.type != "ARRAY":
        yield "not-null", "COMPLETENESS", {model.NON_NULL: {}}
    elif column.type != "ARRAY" and (threshold := _least_filled(filled, rows)) > 0:
        yield "mostly-filled", "COMPLETENESS", {"threshold": threshold, model.NON_NULL: {}}
    if not distinct:
        return
    is_plain = column.type in ("STRING", "INT64")
    is_id = is_plain and bool(_ID.search(column.name) or (is_first and distinct == rows >= _ENOUGH_VALUES))
    if is_id and distinct == filled:
        yield "unique", "UNIQUENESS", {model.UNIQUENESS: {}}
    values = sorted((text for text, _ in facts.top), key=int if column.type == "INT64" else str)
    is_small_set = is_plain and distinct <= min(TOP_VALUES_COUNTED, filled / 2)
    # Few numbers may be a count, which can grow. Few ids are those of today's customers.
    is_open = column.name.lower().endswith("id") or (column.type == "INT64" and not is_id and distinct > 2)
    is_listed = is_small_set and not is_open and max(map(len, values)) <= _LONGEST_SET_VALUE
    # All who see the table can read its rules.
    if is_listed and not may_be_personal(column.name, column.type, values):
        yield "known-values", "VALIDITY", {model.SET: {"values": values}}
    elif column.type == "STRING":
        if facts["shortest"] == facts["longest"] <= _LONGEST_FIXED_LENGTH and filled >= _ENOUGH_VALUES:
            yield "length", "VALIDITY", {model.REGEX: {"regex": f"(?s)^.{{{facts['longest']}}}$"}}
    elif column.type in NUMBERS and not is_id and facts["finite"] in (None, filled):
        yield from _bounds(facts)
    elif column.type in MOMENTS and facts["low"] and (earliest := _moment(facts["low"])).year > 1000:
        years = 1 + (_moment(facts["high"]) - earliest).days // 3650
        yield (
            "not-too-early",
            "VALIDITY",
            {model.RANGE: {"minValue": f"{earliest.year - min(years, 100):04}-01-01"}},
        )


def _least_filled(filled: int, rows: int) -> float:
    """Leaves room for half as many NULLs again, and for chance."""
    share = filled / rows
    room = min(1 - share, share / 2) / 2 + 3 * math.sqrt(share * (1 - share) / rows)
    return math.floor((share - room) * 1000) / 1000


def _bounds(facts: Facts) -> Iterator[tuple[str, str, Json]]:
    low, high, mean = (Decimal(str(facts[name])) for name in ("low", "high", "mean"))
    deviation = Decimal(str(facts["deviation"] or 0))
    room = max((high - low) / 10, deviation) or abs(high) / 10 or Decimal(1)
    is_whole = facts.column.type == "INT64"
    span = _around(max(low - room, Decimal(0)) if low >= 0 else low - room, high + room, room, is_whole)
    chance = 4 * deviation / Decimal(facts["filled"]).sqrt()
    room = max(deviation / 2, chance) or room
    centre = _around(max(mean - room, Decimal(0)) if low >= 0 else mean - room, mean + room, room, False)
    if all(is_number(each) and abs(Decimal(each)) < 10**18 for each in (*span.values(), *centre.values())):
        yield "in-range", "VALIDITY", {model.RANGE: span}
        yield "mean", "ACCURACY", {model.STATISTIC: {"statistic": "MEAN", **centre}}


def _around(low: Decimal, high: Decimal, room: Decimal, is_whole: bool) -> dict[str, str]:
    """Rounded outwards, to the first digit of `room`."""
    step = Decimal(10) ** max(room.adjusted(), 0 if is_whole else -9)
    ends = (("minValue", low, ROUND_FLOOR), ("maxValue", high, ROUND_CEILING))
    return {
        key: f"{((end / step).to_integral_value(way) * step + 0).normalize():f}" for key, end, way in ends
    }


def _moment(value: date) -> datetime:
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _freshness(columns: list[Facts], clock: datetime) -> list[Json]:
    """Suggests a rule on the column that most likely says when a row arrived.

    One that lies in the future does not.
    """
    past = [
        each
        for each in columns
        if each.column.type in MOMENTS and each["high"] and _moment(each["high"]) <= clock + timedelta(days=1)
    ]
    if not past:
        return []
    facts = max(past, key=lambda each: (bool(_WRITTEN_AT.search(each.column.name)), _moment(each["high"])))
    newest = _moment(facts["high"])
    usual_gap = (newest - _moment(facts["low"])) / max(1, facts["distinct"] - 1)
    room = min(max(2 * usual_gap, timedelta(days=1)), timedelta(days=400))
    hours = math.ceil((max(clock - newest, timedelta()) + room) / timedelta(hours=1))
    latest = f"MAX({facts.column.node().sql('bigquery')})"
    latest = latest if facts.column.type == "TIMESTAMP" else f"TIMESTAMP({latest})"
    condition = f"TIMESTAMP_DIFF(CURRENT_TIMESTAMP(), {latest}, HOUR) <= {hours}"
    return [
        _table_rule(
            "freshness", "FRESHNESS", condition, f"Its newest row was of {newest:%Y-%m-%d %H:%M} UTC."
        )
    ]
