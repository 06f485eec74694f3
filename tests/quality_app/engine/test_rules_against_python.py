"""Random tables and specs, judged by the engine and by plain Python."""

import operator
import random
import re
from collections import Counter
from datetime import date, timedelta
from statistics import fmean

import pyarrow as pa
import pytest

from tests.quality_app.helpers import (
    CLOCK,
    assertion,
    counts,
    failing_rows,
    files,
    in_range,
    matching,
    not_null,
    one_of,
    row_condition,
    scan,
    statistic,
    table_condition,
    unique,
)

# Few values, so that rows often lie on a bound. Sums of these floats are exact.
VALUES = {
    "i": list(range(-3, 9)),
    "f": [quarter / 4 for quarter in range(-4, 9)],
    "s": ["", "a", "A", "ab", "b a", "é", "it's", "a\\b", "z\nz"],
    "d": [date(2026, 2, day) for day in range(20, 29)],
    "at": [CLOCK + timedelta(hours=hours) for hours in range(-8, 3)],
}
TYPES = [pa.int64(), pa.int64(), pa.float64(), pa.string(), pa.date32(), pa.timestamp("us", "UTC")]
SCHEMA = pa.schema(zip(["id", *VALUES], TYPES, strict=True))
REGEXES = ["^a", "a", "^[a-z]+$", "(?i)^A", "^.$", r"\s", r"\\", "'"]
CONDITIONS = {
    "i > 2": lambda row: row["i"] is not None and row["i"] > 2,
    "NOT (f < 1)": lambda row: row["f"] is not None and row["f"] >= 1,
    "s IS NULL OR LENGTH(s) = 1": lambda row: row["s"] is None or len(row["s"]) == 1,
    "i != 0 AND f / i < 0.25": lambda row: row["i"] and row["f"] is not None and row["f"] / row["i"] < 0.25,
    "DATE(`at`) = CURRENT_DATE()": lambda row: row["at"] and row["at"].date() == CLOCK.date(),
}


def random_rows(dice):
    nulls = dice.choice([0, 0.1, 0.4])
    return [
        {"id": number}
        | {name: None if dice.random() < nulls else dice.choice(VALUES[name]) for name in VALUES}
        for number in range(dice.choice([3, 8, 20, 60]))
    ]


def random_bounds(dice, column):
    low, high = sorted(dice.choices(VALUES[column], k=2))
    ends = [("Min", low, operator.ge, operator.gt), ("Max", high, operator.le, operator.lt)]
    terms, tests = {}, []
    for side, bound, loose, strict in dice.sample(ends, dice.choice([1, 2])):
        is_strict = dice.random() < 0.5
        terms |= {f"{side.lower()}Value": str(bound), f"strict{side}Enabled": is_strict}
        tests.append((strict if is_strict else loose, bound))
    return terms, lambda value: all(compare(value, bound) for compare, bound in tests)


def row_rules(dice, rows):
    """Each rule with the rows that it evaluates and those that fail."""

    def on_values(rule, holds):
        rule |= {"ignoreNull": dice.random() < 0.5}
        column = rule["column"]
        evaluated = [row for row in rows if row[column] is not None or not rule["ignoreNull"]]
        return rule, evaluated, [row for row in evaluated if row[column] is None or not holds(row[column])]

    filled, repeated, listed = dice.choices(list(VALUES), k=3)
    yield not_null(filled), rows, [row for row in rows if row[filled] is None]
    seen = Counter(row[repeated] for row in rows)
    yield on_values(unique(repeated), lambda value: seen[value] == 1)
    allowed = dice.sample(VALUES[listed], 6)
    yield on_values(one_of(listed, *map(str, allowed)), allowed.__contains__)
    for column in dice.sample(["i", "f", "d", "at"], 2):
        terms, holds = random_bounds(dice, column)
        yield on_values({"column": column, "rangeExpectation": terms}, holds)
    regex = dice.choice(REGEXES)
    yield on_values(matching("s", regex), re.compile(regex).search)
    sql = dice.choice(list(CONDITIONS))
    yield row_condition(sql), rows, [row for row in rows if not CONDITIONS[sql](row)]


def expectations(dice, rows):
    """Each rule with what its result must hold, and the ids of its failing rows."""
    for rule, evaluated, failing in row_rules(dice, rows):
        passing = len(evaluated) - len(failing)
        if "uniquenessExpectation" in rule:
            passing = len({row[rule["column"]] for row in evaluated} - {None})
        ratio = passing / len(evaluated) if evaluated else 1
        threshold = dice.choice([0, 0.3, 0.7, 1, ratio])
        expected = {"evaluatedCount": str(len(evaluated)), "passedCount": str(passing)}
        if "column" in rule:
            expected["nullCount"] = str(sum(row[rule["column"]] is None for row in rows))
        yield rule | {"threshold": threshold}, expected | {"passed": ratio >= (threshold or 1)}, failing
    for name, measure in {"MEAN": fmean, "MIN": min, "MAX": max}.items():
        column = dice.choice(["i", "f"] if name == "MEAN" else ["i", "f", "d", "at"])
        terms, holds = random_bounds(dice, column)
        values = [row[column] for row in rows if row[column] is not None]
        rule = {"column": column, "statisticRangeExpectation": {"statistic": name, **terms}}
        yield rule, {"passed": holds(measure(values)) if values else not rows}, None
    sql, least = dice.choice(list(CONDITIONS)), dice.randrange(5)
    fitting = list(filter(CONDITIONS[sql], rows))
    yield table_condition(f"COUNTIF({sql}) >= {least}"), {"passed": len(fitting) >= least}, None
    # The first joins the shared pass, and the second is a query of its own.
    for table in ("${data()}", "(SELECT * FROM ${data()})"):
        expected = {"passed": not fitting, "assertionRowCount": str(len(fitting))}
        yield assertion(f"SELECT id FROM {table} WHERE {sql}"), expected, fitting


def random_selection(dice, rows, warehouse):
    settings = {}
    if dice.random() < 0.5:
        settings["rowFilter"] = dice.choice(list(CONDITIONS))
        rows = list(filter(CONDITIONS[settings["rowFilter"]], rows))
    if dice.random() < 0.5:
        settings["executionSpec"] = {"field": "at"}
        rows = [row for row in rows if row["at"] is None or row["at"] <= CLOCK]
        if start := dice.choice([None, *VALUES["at"][:6]]):
            settings["start"] = start.isoformat()
            rows = [row for row in rows if row["at"] and row["at"] > start]
    if dice.random() < 0.3:
        # Which rows are drawn is the engine's choice. Every rule must then see those.
        settings["samplingPercent"] = 60
        drawn = scan(warehouse, row_condition("FALSE"), samplingPercent=60)
        ids = {row[0] for row in failing_rows(warehouse, drawn)}
        rows = [row for row in rows if row["id"] in ids]
    return settings, rows


@pytest.mark.parametrize("seed", range(20))
def test_every_kind_of_rule_counts_and_lists_the_rows_that_python_does(seed):
    dice = random.Random(seed)
    rows = random_rows(dice)
    with files(pa.Table.from_pylist(rows, SCHEMA)) as warehouse:
        settings, rows = random_selection(dice, rows, warehouse)
        cases = list(expectations(dice, rows))
        result = scan(warehouse, *(rule for rule, _, _ in cases), **settings)
        for place, (rule, expected, failing) in enumerate(cases):
            assert {key: result["rules"][place][key] for key in expected} == expected, rule
            if failing is not None:
                listed = sorted(row[0] for row in failing_rows(warehouse, result, place))
                assert listed == [row["id"] for row in failing], rule
    passed = [expected["passed"] for _, expected, _ in cases]
    assert (result["rowCount"], result["passed"]) == (str(len(rows)), all(passed))
    # A run that passes without having seen a row has no score.
    assert result.get("score") == (
        round(100 * sum(passed) / len(passed), 2) if rows or not all(passed) else None
    )


@pytest.fixture(scope="module")
def numbers():
    with files({"id": range(10_000), "s": ["a"] * 10_000}) as warehouse:
        yield warehouse


@pytest.mark.parametrize(("percent", "rows"), [(0, 10_000), (10, 1000), (62.5, 6250), (100, 10_000)])
def test_a_sample_is_even_and_has_about_its_share(numbers, percent, rows):
    passing, evaluated = counts(scan(numbers, in_range("id", 5000), samplingPercent=percent))
    assert (evaluated, passing) == pytest.approx((rows, rows / 2), rel=0.1)


def test_row_and_aggregate_rules_share_one_pass(numbers, monkeypatch):
    asked, rows = [], numbers.rows
    monkeypatch.setattr(numbers, "rows", lambda sql: asked.append(sql) or rows(sql))
    by_row = [not_null("id"), unique("id"), in_range("id", 0), one_of("s", "a"), matching("s", "a")]
    whole = [statistic("MIN", "id", 0), table_condition("COUNT(*) > 0")]
    simple = assertion("SELECT id FROM ${data()} WHERE id < 0")
    assert scan(numbers, *by_row, row_condition("id >= 0"), *whole, simple)["passed"]
    [query] = asked
    assert rows(f"EXPLAIN (FORMAT json) {query}")[0][1].count('"name": "READ_PARQUET"') == 1
