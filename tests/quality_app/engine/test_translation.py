"""On files, GoogleSQL means what it means in BigQuery."""

import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from portal.errors import PortalError
from tests.quality_app.helpers import counts, failing_rows, files, row_condition, scan, verdicts

LINES = Path(__file__).with_name("googlesql_cases.txt").read_text(encoding="utf-8").splitlines()
CASES = [line for line in LINES if line and not line.startswith("#")]
ROW = {
    "i": [7],
    "zero": [0],
    "f": [2.5],
    "nan": [float("nan")],
    "n": [Decimal("1.10")],
    "s": ["Héllo"],
    "null_s": pa.array([None], pa.string()),
    "null_i": pa.array([None], pa.int64()),
    "ts": [datetime(2026, 3, 1, 23, 30, 0, 123456, UTC)],
    "d": [date(2026, 1, 31)],
    "local": ["2026-03-01 23:30:00"],
    "t": [time(23, 30)],
    "tags": [["a", "b"]],
    "no_tags": pa.array([[]], pa.list_(pa.string())),
    "rec": [{"city": "Köln", "zip": 50667}],
    "doc": ['{"a": {"b": [1, "x"]}, "n": null}'],
}


@pytest.fixture(scope="module")
def one_row():
    with files(ROW) as warehouse:
        yield warehouse


def condition_of(case):
    # Parquet has no type that BigQuery reads as DATETIME.
    return row_condition(re.sub(r"\bdt\b", "CAST(local AS DATETIME)", case))


@pytest.mark.parametrize("case", CASES)
def test_known_answers(one_row, case):
    outcome, _, sql = case.partition(": ")
    if outcome not in ("error", "refused"):
        result = scan(one_row, condition_of(case), condition_of(f"NOT ({case})"))
        assert verdicts(result) == [True, False]
        return
    with pytest.raises(PortalError, match="line 1") as raised:
        scan(one_row, condition_of(sql))
    assert ("no sure translation" in str(raised.value)) == (outcome == "refused")


@pytest.mark.parametrize("sql", ["qty = 0 OR 10 / qty > 3", "NOT (qty != 0 AND 10 / qty <= 3)"])
def test_a_guard_before_a_division_holds_over_many_rows(sql):
    with files({"qty": [number % 5 for number in range(100_000)]}) as warehouse:
        result = scan(warehouse, row_condition(sql), row_condition(f"({sql}) AND qty >= 0"))
        assert (counts(result), counts(result, 1)) == ((80_000, 100_000),) * 2
        assert len(failing_rows(warehouse, result)) == 20_000
        filtered = scan(
            warehouse, row_condition("10 / qty > 3"), rowFilter="CAST(qty AS STRING) NOT LIKE '0%'"
        )
        assert len(failing_rows(warehouse, filtered)) == 20_000


@pytest.mark.parametrize(
    "typed", ["st_geogpoint(1, 2) IS NULL", "FORMAT_DATE('%c', d) = ''", "SOUNDEX(s) = ''"]
)
def test_a_refusal_names_the_function_that_was_typed(one_row, typed):
    with pytest.raises(PortalError, match=f"(?i){typed.partition('(')[0]} .*no sure translation"):
        scan(one_row, row_condition(typed))


def test_a_whole_row_is_written_with_the_names_of_its_columns():
    with files({"Id": [1, 1, 2], "Name": ["a", "a", "b"]}) as warehouse:
        twice = "SELECT TO_JSON_STRING(t) j FROM ${data()} t GROUP BY j HAVING COUNT(*) > 1"
        result = scan(warehouse, {"dimension": "VALIDITY", "sqlAssertion": {"sqlStatement": twice}})
        assert [*map(tuple, failing_rows(warehouse, result))] == [('{"Id":1,"Name":"a"}',)]
