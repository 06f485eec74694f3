"""BigQuery tables with policy tags, row policies and a past."""

import json

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from tests.google_stand_in.estate import SYSTEM
from tests.helpers import entry, run_jobs, sync, text_of
from tests.quality_app.helpers import assertion, counts, in_range, not_null, unique, write_spec
from tests.quality_app.rows.test_failing_rows import ask
from tests.quality_app.saved import apply, outcome_of, run_now, saved, scan_file
from tests.quality_app.watched import SCAN, TABLE, add_scan, ago, counted, ending

ROWS = pa.table({"qty": [1, -1, 2], "region": ["eu", "us", "eu"], "email": ["ada@example.com"] * 3})
POSITIVE, POLICIES = in_range("qty", "0"), f"{SYSTEM}.global.bigquery-policy"


@pytest.fixture
def traits(estate, google, monkeypatch):
    monkeypatch.setenv("PORTAL_GOOGLE_ENDPOINT", google.url)
    estate.add_table(TABLE, columns=ROWS.column_names)
    estate.rows[TABLE] = ROWS
    return estate.in_bigquery.setdefault(TABLE, {})


def failed_in_dataplex(estate, result, at=None):
    add_scan(estate, result["rule"])
    estate.add_job(SCAN, "1", **ending(estate, result, at=at))
    sync()
    run_jobs()
    return saved().last_run


def scanned(folder, *rules, **settings):
    code, said = outcome_of("scan", write_spec(folder, *rules, **settings), "--table", TABLE, "--json")
    return code, json.JSONDecoder().raw_decode(said, said.index('{"'))[0]


THEIR_QUERY = counted({"templateReference": {"name": "t"}}, 1) | {
    "failingRowsQuery": f"SELECT * FROM `{TABLE}` WHERE NOT (orders.qty >= 0);"
}


@pytest.mark.parametrize("result", [counted(POSITIVE, 1, rows=3), THEIR_QUERY], ids=["ours", "theirs"])
def test_rows_open_without_the_column_that_the_account_may_not_read(estate, traits, api, result):
    traits["policy_tags"], estate.closed_tags = {"email": ["secret"], "region": ["open"]}, {"secret"}
    found = ask(api("oncall", can_see_sensitive=True), failed_in_dataplex(estate, result)).json()
    assert (found["columns"], found["rows"]) == (["qty", "region"], [["-1", "us"]])
    assert "may not read email" in found["warnings"][-1]


def test_only_a_rule_on_the_closed_column_fails_and_names_the_role(estate, traits, tmp_path):
    traits["policy_tags"], estate.closed_tags = {"email": ["secret"]}, {"secret"}
    assert scanned(tmp_path, not_null("qty"), unique("qty"), samplingPercent=70)[0] == 0
    profile = json.loads(outcome_of("profile", "--table", TABLE, "--json")[1])["profile"]
    assert [each["name"] for each in profile["fields"]] == ["qty", "region"]
    code, result = scanned(tmp_path, not_null("email"))
    assert (code, "roles/datacatalog.categoryFineGrainedReader" in result["error"]) == (2, True)


@pytest.mark.parametrize(
    ("seen", "rule", "code"),
    [
        (pc.field("region") == "eu", POSITIVE, 2),
        (pc.scalar(False), POSITIVE, 2),
        (pc.field("region") == "us", POSITIVE, 1),
        (pc.scalar(True), not_null("qty"), 0),
    ],
    ids=["a part", "no rows", "bad rows", "every row"],
)
def test_a_row_policy_that_hides_rows_allows_no_pass(traits, tmp_path, seen, rule, code):
    traits["row_policy"] = seen
    found, result = scanned(tmp_path, rule)
    assert (found, "row-level security" in json.dumps(result)) == (code, code != 0)


def test_masked_values_allow_no_pass(estate, traits, tmp_path):
    traits["policy_tags"], estate.masked_tags = {"email": ["hashed"]}, {"hashed"}
    code, result = scanned(tmp_path, assertion("SELECT 1 FROM ${data()} WHERE email LIKE '%@example.com'"))
    assert (code, "data masking" in result["error"]) == (2, True)


def test_a_saved_scan_that_saw_a_part_mends_no_failure_and_shuts_the_gate(estate, traits):
    sync()
    apply(scan_file(POSITIVE, table=TABLE, runner="portal"))
    assert run_now().status == "failed"
    traits["row_policy"] = pc.field("region") == "eu"
    code, said = outcome_of("gate", "orders-dq")
    assert (code, "that is no pass" in said, saved().status) == (2, True, "failed")


def test_dataplexs_pass_on_a_table_with_a_row_policy_counts_once_the_scan_is_labelled(estate, traits, pages):
    estate.set_aspect(estate.bigquery_name(TABLE.split("."), "eu"), POLICIES, {"numRowAccessPolicies": 1})
    run = failed_in_dataplex(estate, counted(POSITIVE))
    assert (run.status, entry(TABLE).health) == ("could not run", "could not run")
    assert 'sees-all-data: "true"' in text_of(pages("viewer").get(run.get_absolute_url()))

    estate.lakes[SCAN] |= {"labels": {"sees-all-data": "true"}, "updateTime": estate.now()}
    estate.add_job(SCAN, "2", **ending(estate, counted(POSITIVE)))
    sync()
    assert saved().status == "passed"


@pytest.mark.parametrize("kind", ["table", "view", "row policy"])
def test_a_sample_takes_its_share_and_on_a_table_costs_that(estate, traits, tmp_path, kind):
    estate.rows[TABLE] = rows = pa.table({"id": range(5000)})
    traits |= {
        "view": {"table": {"type": "VIEW", "view": {}}},
        "row policy": {"row_policy": pc.scalar(True)},
    }.get(kind, {})
    twice = assertion("SELECT id FROM ${data()} WHERE id NOT IN (SELECT id FROM ${data()})")
    code, result = scanned(tmp_path, not_null("id"), twice, samplingPercent=20)
    assert (code, 800 < counts(result)[1] < 1200) == (0, True)
    assert estate.queries[0]["bytes"] <= (0.21 if kind == "table" else 1) * rows.nbytes
    assert "TABLESAMPLE" not in result["rules"][0]["failingRowsQuery"]


def test_a_profile_of_a_sample_reads_less_than_the_table(estate, traits, tmp_path):
    estate.rows[TABLE] = rows = pa.table({"a": [1, 2] * 2500, "b": ["x"] * 5000})
    (tmp_path / "p.json").write_text(json.dumps({"dataProfileSpec": {"samplingPercent": 10}}))
    result = json.loads(outcome_of("profile", tmp_path / "p.json", "--table", TABLE, "--json")[1])
    assert [each["profile"]["topNValues"][0]["ratio"] for each in result["profile"]["fields"]] == [0.5, 1]
    assert sum(each["bytes"] for each in estate.queries) < rows.nbytes / 2


@pytest.mark.parametrize(
    ("obstacle", "rows", "words"),
    [
        ({}, [["-1", "us", "ada@example.com"]], "As the table was at the scan"),
        ({"time_travel_hours": 2}, [], "As the table is now"),
        ({"row_policy": pc.scalar(True)}, [], "As the table is now"),
    ],
    ids=["within reach", "too long ago", "row policy"],
)
def test_rows_are_read_as_of_the_scan_where_bigquery_can(estate, traits, api, pages, obstacle, rows, words):
    run = failed_in_dataplex(estate, counted(POSITIVE, 1, rows=3), at=ago(hours=3))
    estate.rows[TABLE] = ROWS.filter(pc.field("qty") > 0)
    traits |= obstacle | {"past": (ago(hours=1), ROWS)}
    found = ask(api("oncall"), run).json()
    assert (found["rows"], bool(found["as_of"]), "SYSTEM_TIME" in found["sql"]) == (
        rows,
        bool(rows),
        bool(rows),
    )
    assert words in text_of(pages("oncall").post(f"{run.get_absolute_url()}/rules/1"))
