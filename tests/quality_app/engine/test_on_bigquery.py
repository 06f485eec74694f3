"""`scan --table` and `profile --table`, through Google's client against the stand-in."""

import json
from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.google_stand_in.errors import invalid
from tests.google_stand_in.estate import QUERY
from tests.quality_app.helpers import (
    CLOCK,
    assertion,
    counts,
    in_range,
    matching,
    not_null,
    one_of,
    row_condition,
    statistic,
    table_condition,
    unique,
    verdicts,
    write_parquet,
    write_spec,
)
from tests.quality_app.saved import outcome_of

TABLE = "acme.sales.orders"
ODD = ["x') OR TRUE --", "a\\", "two\nlines"]
ROWS = pa.table(
    {
        "id": [1, 2, 2, None, 5, 6],
        "status": [*ODD, "NEW", None, "TEST"],
        "ratio": [0.5, 1.0, None, 2.5, 0.0, 9.0],
        "price": [Decimal("1.10")] * 5 + [None],
        "day": [date(2026, 2, day) for day in range(1, 7)],
        "home": [{"city": "Köln"}] * 5 + [None],
        "loaded": [CLOCK - timedelta(hours=hours) for hours in range(6)],
    }
)


@pytest.fixture
def bigquery(google, monkeypatch):
    monkeypatch.setenv("PORTAL_GOOGLE_ENDPOINT", google.url)
    google.estate.rows[TABLE] = ROWS
    return google


def in_both_places(folder, *arguments):
    """The exit code and the result on BigQuery, and those on a file."""
    places = [("--table", TABLE), ("--data", write_parquet(folder / "rows.parquet", ROWS))]
    outcomes = [outcome_of(*arguments, *place, "--json", "--as-of", CLOCK.isoformat()) for place in places]
    assert all(code < 2 for code, _ in outcomes), outcomes
    return [(code, json.loads(said)) for code, said in outcomes]


def test_the_result_is_the_same_as_on_files(bigquery, tmp_path):
    spec = write_spec(
        tmp_path,
        not_null("id"),
        unique("id", ignoreNull=True, threshold=0.5),
        in_range("ratio", 0.5, 2.5, ignoreNull=True),
        in_range("price", "1.1"),
        in_range("day", "2026-02-02"),
        one_of("status", *ODD),
        matching("home.city", r"^K\pLln$"),
        row_condition("DATE(loaded) = CURRENT_DATE()"),
        statistic("MEAN", "ratio", 1, 1),
        table_condition("COUNT(*) = 5"),
        assertion(
            "WITH ids AS (SELECT id FROM ${data()}) SELECT id FROM ids GROUP BY id HAVING COUNT(*) > 1"
        ),
        rowFilter="status IS DISTINCT FROM 'TEST'",
        executionSpec={"field": "loaded"},
    )
    there, here = in_both_places(tmp_path, "scan", spec, "--since", "2026-03-01")
    assert (there[0], counts(there[1], 5)) == (1, (3, 5))
    assert verdicts(there[1]) == [False, True, False, True, False, False, True, True, True, True, False]
    assert "`acme`.`sales`.`orders`" in there[1]["rules"][0]["failingRowsQuery"]
    for rule in (*there[1]["rules"], *here[1]["rules"]):
        rule.pop("failingRowsQuery", None)
    assert there == here


def test_the_profile_is_the_same_as_on_files_but_for_quartiles(bigquery, tmp_path):
    def exact(outcome):
        fields = outcome[1]["profile"]["fields"]
        for profile in (each["profile"] for each in fields):
            if numbers := profile.get("integerProfile") or profile.get("doubleProfile"):
                assert len(numbers.pop("quartiles")) == 3
                numbers["standardDeviation"] = round(numbers["standardDeviation"], 6)
            # The stand-in spells a value as DuckDB does.
            profile["topNValues"] = [each["count"] for each in profile.get("topNValues", [])]
        return fields

    there, here = in_both_places(tmp_path, "profile")
    assert exact(there) == exact(here)


def test_a_query_that_fits_runs_though_bigquery_bills_at_least_ten_megabytes(bigquery, tmp_path):
    spec = write_spec(tmp_path, not_null("day"))
    assert outcome_of("scan", spec, "--table", TABLE, "--max-bytes", ROWS.nbytes)[0] == 0


def test_a_query_that_bigquery_stops_at_the_cap_is_not_called_an_outage(bigquery, tmp_path):
    stopped = invalid("Query exceeded limit for bytes billed.", "bytesBilledLimitExceeded", 500)
    fault = bigquery.inject("Query", status=500, reply=stopped.body)
    code, said = outcome_of("scan", write_spec(tmp_path, not_null("day")), "--table", TABLE)
    assert (code, "more than the cap" in said, fault.hits) == (2, True, 1)


def test_uniqueness_passes_one_row_of_each_value_in_one_query(bigquery, tmp_path):
    bigquery.estate.rows[TABLE] = pa.table({"id": list("aabbcde")})
    result = json.loads(
        outcome_of("scan", write_spec(tmp_path, unique("id", threshold=0.7)), "--table", TABLE, "--json")[1]
    )
    assert (counts(result), result["passed"], len(bigquery.estate.queries)) == ((5, 7), True, 1)


def test_a_query_has_a_dry_run_and_a_cap_and_bills_the_chosen_project(bigquery, tmp_path):
    bigquery.estate.add_project("payer")
    spec = write_spec(tmp_path, not_null("day"), unique("day"), statistic("MAX", "id", 0))
    code, _ = outcome_of("scan", spec, "--table", TABLE, "--max-bytes", 10**9, "--billing-project", "payer")
    [query] = bigquery.estate.queries
    assert (code, bigquery.calls["DryRun"]) == (0, 1)
    assert (query["project"], int(query["maximumBytesBilled"])) == ("payer", 10**9)


@pytest.mark.parametrize("queries", [0, 1])
def test_all_queries_of_a_scan_share_the_cap(bigquery, tmp_path, queries):
    spec = write_spec(tmp_path, assertion("SELECT id FROM ${data()} GROUP BY id HAVING COUNT(*) > 1"))
    code, said = outcome_of("scan", spec, "--table", TABLE, "--max-bytes", ROWS.nbytes * (queries + 1) - 1)
    assert (code, "more than the cap" in said, bigquery.calls["Query"]) == (2, True, queries)


def test_sql_that_the_dry_run_refuses_is_traced_to_its_rule_at_no_cost(bigquery, tmp_path):
    spec = write_spec(tmp_path, not_null("id"), row_condition("nothing > 0", name="culprit"), not_null("day"))
    code, said = outcome_of("scan", spec, "--table", TABLE)
    assert (code, bigquery.calls["Query"]) == (2, 0)
    assert "(culprit): BigQuery does not take the SQL" in said


def test_a_query_that_fails_on_a_cell_does_not_quote_it(bigquery, tmp_path):
    spec = write_spec(tmp_path, row_condition("CAST(home.city AS INT64) > 0"))
    code, said = outcome_of("scan", spec, "--table", TABLE)
    assert (code, "The query failed in BigQuery" in said, "Köln" in said) == (2, True, False)


@pytest.mark.parametrize(("route", "status"), [("GetTable", 404), ("DryRun", 403), ("Query", 403)])
def test_an_error_of_the_api_is_exit_2(bigquery, tmp_path, route, status):
    fault = bigquery.inject(route, status=status)
    assert outcome_of("scan", write_spec(tmp_path, not_null("day")), "--table", TABLE)[0] == 2
    assert (outcome_of("profile", "--table", TABLE)[0], fault.hits) == (2, 2)


def test_a_missing_role_is_named(bigquery, tmp_path):
    bigquery.estate.project("acme").permissions.remove(QUERY)
    code, said = outcome_of("scan", write_spec(tmp_path, not_null("day")), "--table", TABLE)
    assert (code, "roles/bigquery.jobUser" in said) == (2, True)
