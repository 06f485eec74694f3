"""Small tables whose right result is known, and the orders morning."""

import json
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from catalog_app.discovery.settings import Settings
from catalog_app.discovery.units import table_at
from examples.retail.orders import write_morning
from portal.errors import PortalError
from portal.runtime.programs import child_environment
from quality_app import reports
from quality_app.engine.files import files_warehouse
from quality_app.engine.scans import run_scan
from quality_app.specs.model import Spec
from quality_app.specs.reader import read_scans
from tests.helpers import ROOT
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
    spec_of,
    statistic,
    table_condition,
    unique,
    verdicts,
    write_parquet,
    write_spec,
)

HOUR = timedelta(hours=1)


def test_the_orders_morning(tmp_path):
    [document] = read_scans(ROOT / "examples/retail/scans/orders-dq.yaml")
    table = table_at(write_morning(tmp_path / "orders.parquet", CLOCK), Settings())[0]
    with files_warehouse({"data": table}) as warehouse:
        result = run_scan(Spec(document), warehouse, clock=CLOCK, start="2026-03-01T05:20:00Z").result
        failing = failing_rows(warehouse, result, 3)
    assert (result["rowCount"], result["passed"], result["score"]) == ("2400000", False, 80)
    assert verdicts(result) == [True, True, True, False, True]
    assert [result["rules"][place]["passRatio"] for place in (2, 3)] == [0.99925, 0.99987]
    assert len({row[0] for row in failing}) == len(failing) == 312
    assert {row[3] for row in failing} == {"PARTIALLY_REFUNDED"}
    assert "312 of 2,400,000 rows fail (99.987% pass, 100% needed)" in reports.quality_text(result, "orders")


@pytest.fixture(scope="module")
def shops():
    rows = {"shop": ["live", "live", "demo"], "qty": [-1, 2, -7], "stock": [5, None, 0]}
    with files(rows) as warehouse:
        yield warehouse


def test_a_threshold_of_0_means_1(shops):
    assert verdicts(scan(shops, not_null("stock", threshold=0), not_null("stock", threshold=0.5))) == [
        False,
        True,
    ]


def test_null_fails_a_range_unless_it_is_ignored(shops):
    result = scan(shops, in_range("stock", 0, 10), in_range("stock", 0, 10, ignoreNull=True))
    assert (verdicts(result), counts(result), counts(result, 1)) == ([False, True], (2, 3), (2, 2))


def test_filtered_rows_are_neither_counted_nor_listed(shops):
    result = scan(shops, in_range("qty", 0), rowFilter="shop = 'live'")
    assert (counts(result), failing_rows(shops, result)) == ((1, 2), [("live", -1, 5)])


def test_a_suspended_rule_is_shown_and_not_counted(shops):
    result = scan(shops, not_null("shop"), in_range("qty", 0, suspended=True))
    assert (result["passed"], result["score"]) == (True, 100)
    assert [line.verdict for line in reports.rule_lines(result)] == ["passed", "suspended"]
    assert [each["column"] for each in result["columns"]] == ["shop"]


def test_a_score_is_the_share_of_rules_that_pass(shops):
    result = scan(shops, not_null("qty"), in_range("QTY", 0), in_range("qty", -9), not_null("shop"))
    by_dimension = {each["dimension"]["name"]: each["score"] for each in result["dimensions"]}
    assert (result["score"], by_dimension) == (75, {"COMPLETENESS": 100, "VALIDITY": 50})
    assert {each["column"]: each["score"] for each in result["columns"]} == {"qty": 66.67, "shop": 100}


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (row_condition("1 / stock > 0.5"), "division by zero"),
        (row_condition("qty > 0 FROM a JOIN b"), "use a sqlAssertion"),
        (row_condition("qty"), "must be true or false"),
        (table_condition("COUNT(*)"), "must be true or false"),
        (not_null("stok"), "no column stok. Did you mean stock?"),
        # To DuckDB these two are functions, and never NULL.
        (row_condition("user IS NOT NULL"), "no column user"),
        (row_condition("current_role IS NOT NULL"), "no column current_role"),
        (in_range("shop", 0), "shop is STRING, so it has no numeric range"),
        (in_range("qty", "1,000"), "qty is INT64, and '1,000' is not"),
        (statistic("MEAN", "shop", 0), "has no mean"),
        (matching("shop", "(?=live)"), "not valid RE2"),
    ],
)
def test_a_rule_that_cannot_run_is_named_and_gives_no_verdict(shops, rule, cause):
    with pytest.raises(PortalError, match=r"\(culprit\)|line 1: A condition is an expression") as raised:
        scan(shops, not_null("qty"), rule | {"name": "culprit"}, not_null("shop"))
    assert cause in str(raised.value)


def test_a_column_may_be_called_user():
    with files({"User": ["a", None]}) as warehouse:
        grouped = assertion("SELECT user FROM ${data()} GROUP BY 1 HAVING COUNT(*) > 1 ORDER BY user")
        assert verdicts(scan(warehouse, row_condition("user IS NOT NULL"), grouped)) == [False, True]


def test_the_word_null_fits_beside_any_type(shops):
    result = scan(shops, row_condition("shop IN ('live', NULL)"), row_condition("qty > 0 OR NULL"))
    assert (counts(result), counts(result, 1)) == ((2, 3), (1, 3))


def test_a_column_without_any_value_fits_any_rule():
    rules = [
        in_range("x", 0, 5),
        in_range("x", "2026-01-01"),
        one_of("x", "a"),
        matching("x", "a"),
        unique("x"),
    ]
    others = [statistic("MEAN", "x", 0), statistic("MIN", "x", "2026-01-01"), row_condition("x > 0")]
    with files({"id": [1, 2], "x": pa.nulls(2)}) as warehouse:
        assert verdicts(scan(warehouse, *rules, *others)) == [False] * 8
        assert scan(warehouse, *(rule | {"ignoreNull": True} for rule in rules))["passed"]


def test_bounds_are_exact_for_large_integers_and_decimals():
    with files({"big": [2**53 + 1], "price": [Decimal("1.10")]}) as warehouse:
        rules = [in_range("big", None, 2**53), in_range("price", "1.1", "1.1"), in_range("price", 0, "1e30")]
        assert verdicts(scan(warehouse, *rules)) == [False, True, True]


def test_nan_is_in_no_range():
    with files({"x": [1.0, 2.0, float("nan")]}) as warehouse:
        result = scan(warehouse, in_range("x", 0), in_range("x", None, 5))
        assert (counts(result), counts(result, 1), len(failing_rows(warehouse, result))) == (
            (2, 3),
            (2, 3),
            1,
        )


def test_a_window_without_new_rows_says_so_and_still_checks_volume():
    spec = spec_of(not_null("id"), table_condition("COUNT(*) > 0"), executionSpec={"field": "at"})
    with files({"id": [None, 1], "at": [CLOCK - 2 * HOUR, CLOCK - HOUR]}) as warehouse:
        first = run_scan(spec, warehouse, clock=CLOCK)
        second = run_scan(spec, warehouse, clock=CLOCK + HOUR, start=first.next_start)
    assert (verdicts(first.result), first.next_start) == ([False, True], "2026-03-02T04:20:00Z")
    assert [line.verdict for line in reports.rule_lines(second.result)] == ["no rows", "failed"]
    assert "no rows were checked" in reports.headline(second.result)
    assert second.next_start == first.next_start


def test_a_day_that_has_not_ended_is_checked_again():
    spec = spec_of(not_null("day"), executionSpec={"field": "day"})
    with files({"day": [date(2026, 3, day) for day in (1, 2, 3)]}) as warehouse:
        outcome = run_scan(spec, warehouse, clock=CLOCK)
    assert (outcome.result["rowCount"], outcome.next_start) == ("2", "2026-03-01")


def test_a_machine_in_tokyo_gives_the_result_of_one_in_utc(tmp_path):
    data = write_parquet(tmp_path / "rows.parquet", {"ts": [datetime(2026, 3, 1, 23, 30, tzinfo=UTC)]})
    rules = [row_condition("DATE(ts) = '2026-03-01'"), row_condition("DATE(ts) = CURRENT_DATE()")]
    spec = write_spec(tmp_path, *rules, in_range("ts", "2026-03-01 23:30:00", "2026-03-01 23:30:00"))
    arguments = ["scan", spec, "--data", data, "--json", "--as-of", "2026-03-01 23:45"]
    done = subprocess.run(
        [sys.executable, ROOT / "manage.py", *arguments],
        env=child_environment() | {"TZ": "Asia/Tokyo"},
        capture_output=True,
    )
    assert (done.returncode, verdicts(json.loads(done.stdout))) == (0, [True] * 3)
