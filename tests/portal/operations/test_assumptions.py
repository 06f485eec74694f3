import json

import pyarrow as pa
import pytest

from portal.google import unverified
from portal.operations import assumptions
from tests.helpers import OVERVIEW, ROOT, USAGE, sync
from tests.quality_app.helpers import in_range, matching
from tests.quality_app.mirror.test_polling import exported_row
from tests.quality_app.saved import outcome_of
from tests.quality_app.watched import SCAN, TABLE, add_scan, counted, ending

RESULTS = "//bigquery.googleapis.com/projects/acme/datasets/audit/tables/results"


@pytest.fixture
def orders(estate):
    usage = {"metrics": [{"name": "total_queries", "timeSeries": [{"value": 4242, "interval": "30d"}]}]}
    name = estate.add_table(TABLE, aspects={USAGE: usage, OVERVIEW: {"content": "Ours"}})
    estate.find(estate.add_table("acme.sales.order items"))["fullyQualifiedName"] = (
        "bigquery:acme.sales.`order items`"
    )
    estate.add_glossary("business")
    estate.add_query_job("SELECT 1")
    nulls = counted(in_range("id", "0", ignoreNull=True), rows=1000) | {
        "evaluatedCount": "990",
        "nullCount": "10",
    }
    regex = counted(matching("id", "x+")) | {
        "failingRowsQuery": f"SELECT * FROM `{TABLE}` WHERE NOT REGEXP_CONTAINS(id, r'x+');"
    }
    add_scan(
        estate,
        regex["rule"],
        nulls["rule"],
        spec={"postScanActions": {"bigqueryExport": {"resultsTable": RESULTS}}},
    )
    estate.add_job(SCAN, "1", **ending(estate, regex, nulls))
    row = exported_row("1", 1, 0) | {"data_quality_job_configuration": '{"trigger": "ondemand"}'}
    estate.rows["acme.audit.results"] = pa.Table.from_pylist([row])
    sync()
    return name


def report(*options):
    code, said = outcome_of("doctor", "--assumptions", "--json", *options)
    assert not any(word in said for word in ("acme", "1234", "order", "sales", "4242", "audit")), said
    return code, {each["subject"]: each["level"] for each in json.loads(said)["findings"]}


def test_every_assumption_has_a_probe_or_a_reason_and_a_line_in_the_docs():
    manual = (ROOT / "docs/google-cloud.md").read_text()
    assert sorted(assumptions.names()) == sorted([*assumptions.probes, *assumptions.UNTESTABLE])
    assert [name for name in assumptions.names() if f"`{name}`" not in manual] == []


def test_all_hold_on_the_stand_in_and_nothing_is_written(orders, google):
    code, levels = report()
    assert {name for name, level in levels.items() if level != "ok"} == set(assumptions.UNTESTABLE)
    assert (
        code,
        [name for name in google.calls if name.startswith(("Update", "Create", "Delete", "Run"))],
    ) == (0, [])


def test_one_that_does_not_hold_fails_and_one_that_cannot_be_asked_is_untested(orders, google, monkeypatch):
    monkeypatch.setattr(unverified, "IGNORED_NULLS_ARE_EVALUATED", True)
    google.estate.regions.append("mars-north1")
    google.inject("SearchEntries", status=403)
    code, levels = report()
    failed = {name for name, level in levels.items() if level == "failed"}
    assert (code, failed) == (1, {"IGNORED_NULLS_ARE_EVALUATED", "FALLBACK_LOCATIONS"})
    assert levels["AND_BINDS_TIGHTER_THAN_OR"] == "untested"


def test_a_scratch_entry_is_written_and_put_back(orders, google):
    assert report("--scratch-entry", orders)[0] == 0
    assert (google.calls["UpdateEntry"], google.estate.aspect_data(orders, OVERVIEW)) == (
        2,
        {"content": "Ours"},
    )
