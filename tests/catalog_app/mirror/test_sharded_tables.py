"""Dataplex has one entry for all shards of a table, as a GA4 export has."""

import pyarrow as pa
import pytest

from catalog_app.entries.models import Entry
from lineage_app.graph.models import Edge
from tests.helpers import OWNERSHIP, deliver, edit_owner, run_jobs, sync
from tests.lineage_app.helpers import edges
from tests.quality_app.helpers import in_range, not_null
from tests.quality_app.rows.test_failing_rows import ask
from tests.quality_app.saved import apply, run_now, saved, scan_file, try_to_apply
from tests.quality_app.watched import add_scan, counted, ending

ALL = "acme.ga.events_*"
TAG = "projects/acme/locations/eu/taxonomies/1/policyTags/2"


def shard(*amounts):
    return pa.table({"amount": amounts, "email": ["ada@example.com"] * len(amounts)})


@pytest.fixture(params=["acme.ga.events_", "acme.ga.events"])
def events(estate, request, settings):
    settings.PORTAL_LINEAGE_CALLS, settings.PORTAL_JOBS_MAX_BYTES = 100, 10**9
    shards = {"20260101": shard(1, -1), "20260102": shard(-2, 2)}
    name = estate.add_sharded_table("acme.ga.events_", shards, in_name=request.param)
    estate.rows["acme.ga.events_intraday_20260103"] = shard(-3)
    estate.in_bigquery["acme.ga.events_20260102"] = {"policy_tags": {"email": [TAG]}}
    estate.add_lineage(f"bigquery:sharded:{request.param}", "acme.mart.sales", columns=[("amount", "total")])
    estate.add_lineage("acme.raw.hits", f"bigquery:sharded:{request.param}", columns=[("value", "amount")])
    estate.add_query_job("SELECT 1 FROM ga.events_20260101", reads=["acme.ga.events_20260101"])
    assert list(sync().problems.all()) == []
    return name


def test_it_is_one_entry_that_any_shards_name_finds_with_its_tags_lineage_and_use(events, estate, api):
    found = Entry.objects.tables().get()
    assert (found.label, found.sensitive_columns, found.use_count) == (ALL, ["email"], 1)
    assert Edge.objects.get(target__fqn__contains="sharded").columns == {"value": ["amount"]}
    assert len(edges()) == 2

    edit_owner(found.fqn.removeprefix("bigquery:"), team="Growth")
    deliver()
    assert estate.aspect_data(events, OWNERSHIP) == {"team": "Growth"}
    viewer = api("viewer")
    for name in (
        "acme.ga.events_20260101",
        "events_20251231",
        "`acme.ga.events_*`",
        "ga.events_2026*",
        events,
        found.fqn,
    ):
        assert viewer.get("/api/v1/owner", {"table": name}).json()["team"] == "Growth", name
        assert viewer.get("/api/v1/search", {"q": name}).json()["results"][0]["id"] == found.pk, name
    assert viewer.get("/api/v1/owner", {"table": "acme.ga.events_intraday_20260103"}).status_code == 404


def test_the_portal_scans_its_dated_shards_and_shows_their_rows(events, api):
    assert (
        "all shards"
        in try_to_apply(scan_file(not_null("amount"), table="acme.ga.events_20260101", runner="portal"))[1]
    )
    assert "scans one shard" in try_to_apply(scan_file(not_null("amount"), table=ALL))[1]
    apply(scan_file(in_range("amount", 0), table=ALL, runner="portal"))
    run = run_now()
    assert (run.status, run.row_count) == ("failed", 4)
    assert sorted(ask(api("oncall"), run).json()["rows"]) == [["-1", None], ["-2", None]]


def test_a_dataplex_scan_of_one_shard_belongs_to_it_and_reads_that_shard(events, estate, api):
    scan = add_scan(estate, rule := in_range("amount", "0"), table="acme.ga.events_20260101")
    estate.add_job(scan, "1", **ending(estate, counted(rule, 1, rows=2)))
    sync()
    run_jobs()
    assert Entry.objects.tables().get().health == "failed"
    assert ask(api("oncall"), saved().last_run).json()["rows"] == [["-1", None]]
