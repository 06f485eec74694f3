import itertools
from datetime import timedelta

import pytest
from django.db.models import F

from lineage_app import retention
from lineage_app.google import job_history
from lineage_app.google.models import JobsMark
from lineage_app.graph.models import Link, Node, Process, Run
from portal.work import jobs
from tests.google_stand_in.estate import QUERY, READ_LINEAGE
from tests.helpers import OWNERSHIP, command, entry, page_of, run_jobs, sync
from tests.lineage_app.helpers import edge, edges, trace_and_save

SCRIPT = "acme._script0123abcd"


@pytest.fixture
def with_links(estate, settings):
    settings.PORTAL_LINEAGE_CALLS = 1000


@pytest.fixture
def with_jobs(estate, settings, monkeypatch):
    settings.PORTAL_JOBS_MAX_BYTES = 10**9
    monkeypatch.setattr(job_history, "_LONGEST_WINDOW", timedelta(days=30))
    for name in "abt":
        estate.add_table(f"acme.d.{name}", columns=["id", "x"])


def warnings_of(run):
    assert run.state == "succeeded", list(run.problems.values())
    return " ".join(f"{each.message} {each.remedy}" for each in run.problems.all())


def test_links_come_from_every_location_through_temporary_tables(estate, google, with_links):
    estate.add_table("acme.d.t")
    estate.add_table("acme.far.t", location="us")
    estate.add_lineage("acme.d.a", "acme.d.t", columns=[("Address.city", "city")])
    estate.add_lineage("acme.d.t", "acme.far.t", location="us", job="copy")
    for chain in (["d.b", "d.t__dbt_tmp", "d.t"], ["d.c", f"{SCRIPT[5:]}.x", f"{SCRIPT[5:]}.y", "d.t"]):
        for source, target in itertools.pairwise(chain):
            estate.add_lineage(f"acme.{source}", f"acme.{target}")
    estate.add_lineage("acme.d.t", f"acme._{'b' * 40}.anon1")
    for day in range(101):
        estate.add_lineage(f"acme.d.hits_2025{1 + day // 28:02}{1 + day % 28:02}", "acme.d.t")

    assert warnings_of(sync()) == ""

    assert edges() == ["d.a > d.t", "d.b > d.t", "d.c > d.t", "d.hits_* > d.t", "d.t > far.t"]
    assert (edge("d.a", "d.t").columns, edge("d.a", "d.t").is_complete) == ({"address": ["city"]}, False)
    assert [each.name for each in Process.objects.all()] == ["Query job_1", "Query copy"]
    estate.lineage_links.clear()
    sync(full=True)
    assert len(edges()) == 5


def test_a_budget_goes_to_the_tables_that_changed_and_then_to_the_rest(estate, google, settings):
    settings.PORTAL_LINEAGE_CALLS = 3
    for name in "abc":
        estate.add_table(f"acme.d.{name}")
        estate.add_lineage(f"acme.raw.{name}", f"acme.d.{name}")
    sync()
    [first] = edges()
    estate.add_lineage("acme.raw.new", f"acme.d.{first[-1]}")
    estate.set_aspect(entry(f"acme.d.{first[-1]}").name, OWNERSHIP, {"team": "x"})
    sync()
    assert edges() == [first, f"raw.new > d.{first[-1]}"]
    sync(), sync()
    calls = google.calls["SearchLinks"]
    sync()
    assert (len(edges()), google.calls["SearchLinks"]) == (4, calls)


def test_without_the_roles_a_sync_only_warns(estate, with_links, with_jobs):
    estate.project("acme").permissions -= {READ_LINEAGE, QUERY}
    said = warnings_of(sync())
    assert ("roles/datalineage.viewer" in said, "roles/bigquery.resourceViewer" in said) == (True, True)


def test_a_view_is_traced_and_its_rewrite_retires_what_google_still_remembers(estate, with_links):
    def define(sql):
        view = estate.find(estate.add_table("acme.d.v"))
        view["entryType"] = view["entryType"].replace("bigquery-table", "bigquery-view")
        estate.in_bigquery["acme.d.v"] = {"table": {"view": {"query": sql}}}
        assert warnings_of(sync()) == ""

    estate.add_lineage("acme.d.a", "acme.d.v")
    define("SELECT x AS id FROM d.a WHERE email = 'someone@example.com'")
    found = edge("d.a", "d.v")
    assert (found.origins, found.columns, found.is_complete) == (["dataplex", "view"], {"x": ["id"]}, True)
    assert Process.objects.get(origin="view").sql.endswith("WHERE email = ?")
    define("SELECT id FROM d.b")
    assert edges() == ["d.b > d.v"]


def test_jobs_give_columns_runs_use_and_an_owner_once(estate, with_jobs, pages):
    estate.add_table("acme.d.owned", aspects={OWNERSHIP: {"team": "Billing"}})
    for hours_ago in (30, 5):
        sql = f"INSERT d.t (id) SELECT x FROM d.a WHERE id = {hours_ago}"
        estate.add_query_job(sql, "INSERT", into="acme.d.t", reads=["acme.d.a"], hours_ago=hours_ago)
    estate.add_query_job(sql, "INSERT", into="acme.d.t", error_result={"reason": "invalidQuery"})
    estate.add_query_job(None, None, into="acme.d.owned", job_type="LOAD")
    estate.add_query_job("SELECT 1 FROM d.a", reads=["acme.d.a"])
    estate.add_query_job("SELECT 1 FROM d.a", reads=["acme.d.a"], labels=[{"key": "governance-portal"}])

    for _ in range(2):
        assert warnings_of(sync()) == ""
        assert (edges(), edge("d.a", "d.t").columns) == (["d.a > d.t"], {"x": ["id"]})
        assert [each.state for each in Run.objects.filter(process__name="Write acme.d.t")] == [
            "failed",
            "succeeded",
            "succeeded",
        ]
        assert entry("acme.d.a").use_count == 3
    assert "(2 jobs) , which mostly writes tables of Billing" in page_of(pages("viewer"), "acme.d.t")
    assert "Load acme.d.owned" in page_of(pages("viewer"), "acme.d.owned", "lineage")
    assert {each["location"] for each in estate.queries} == {"eu"}


def test_a_script_collapses_its_temporary_tables_and_a_rewrite_or_a_drop_retires(estate, with_jobs):
    steps = [
        "CREATE TEMP TABLE s AS SELECT x FROM d.a",
        "CREATE OR REPLACE TABLE d.t AS SELECT x AS id FROM s",
    ]
    estate.add_query_job(
        "CREATE OR REPLACE TABLE d.t AS SELECT id FROM d.b",
        "CREATE_TABLE_AS_SELECT",
        into="acme.d.t",
        hours_ago=9,
    )
    estate.add_query_job(
        steps[0], "CREATE_TABLE_AS_SELECT", into=f"{SCRIPT}.s", reads=["acme.d.a"], hours_ago=3
    )
    estate.add_query_job(
        steps[1], "CREATE_TABLE_AS_SELECT", into="acme.d.t", reads=[f"{SCRIPT}.s"], hours_ago=2
    )
    estate.add_query_job(";".join(steps), "SCRIPT", reads=["acme.d.a"], hours_ago=2)
    estate.add_query_job("SELECT id FROM d.a", into="acme.d.gone", hours_ago=4)
    estate.add_query_job("DROP TABLE d.gone", "DROP_TABLE")
    estate.add_query_job("INSERT d.b ?? nonsense", "INSERT", into="acme.d.b", reads=["acme.d.a"])
    sync()
    assert (edges(), edges(retired_at__isnull=False)) == (
        ["d.a > d.b", "d.a > d.t"],
        ["d.a > d.gone", "d.b > d.t"],
    )
    assert (edge("d.a", "d.t").columns, edge("d.a", "d.b").is_complete) == ({"x": ["id"]}, False)


def test_past_the_budget_the_next_sync_goes_on_and_a_long_list_of_jobs_is_read_in_parts(
    estate, with_jobs, settings, monkeypatch
):
    monkeypatch.setattr(job_history, "MOST_JOBS", 3)
    for hours_ago in range(1, 6):
        estate.add_query_job(
            "INSERT d.t SELECT * FROM d.a", "INSERT", into="acme.d.t", reads=["acme.d.a"], hours_ago=hours_ago
        )
    settings.PORTAL_JOBS_MAX_BYTES = 10
    assert "The next sync goes on" in warnings_of(sync())
    assert (len(estate.queries), JobsMark.objects.count(), Run.objects.count()) == (3, 1, 2)
    settings.PORTAL_JOBS_MAX_BYTES = 10**9
    sync()
    assert (Run.objects.count(), entry("acme.d.a").use_count) == (5, 5)


def test_use_counts_views_cached_reads_and_jobs_in_other_projects_once(estate, with_jobs):
    estate.add_table("acme.d.v")
    estate.add_project("compute")
    estate.add_query_job("SELECT * FROM `acme.d.v` JOIN d.a USING (id)", reads=["acme.d.a"])
    estate.add_query_job("select EXTRACT(DAY FROM t.at) from\n`acme`.d.a t")
    estate.add_query_job("SELECT * FROM acme.d.v", reads=["acme.d.a"], project="compute")
    estate.add_query_job(
        "INSERT acme.d.t SELECT * FROM acme.d.b", "INSERT", into="acme.d.t", project="compute"
    )
    sync()
    assert [entry(f"acme.d.{each}").use_count for each in "av"] == [2, 1]

    command("source", "set", "acme", "--job-project", "compute")
    assert warnings_of(sync()) + warnings_of(sync("compute")) + warnings_of(sync()) == ""

    assert ([entry(f"acme.d.{each}").use_count for each in "av"], edges()) == ([3, 2], ["d.b > d.t"])
    assert not Node.objects.filter(fqn__endswith="t.at")


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_copy_gives_an_edge_whether_or_not_the_view_lists_what_it_read(estate, with_jobs, is_listed):
    reads = ["acme.d.a"] if is_listed else []
    estate.add_query_job(None, None, into="acme.d.t", reads=reads, job_type="COPY", job_id="copy")
    source = {"projectId": "acme", "datasetId": "d", "tableId": "a"}
    estate.bigquery_jobs["copy"] = {"configuration": {"copy": {"sourceTables": [source]}}}
    sync()
    assert edges() == ["d.a > d.t"]


def test_a_part_of_the_links_is_not_taken_for_the_whole(estate, google, with_links):
    estate.add_table("acme.d.t")
    estate.add_lineage("acme.d.a", "acme.d.t")
    google.inject("SearchLineageStreaming", reply=[{"unreachable": ["eu"]}], times=1)
    assert ("could not reach eu" in warnings_of(sync()), edges()) == (True, [])
    assert (warnings_of(sync()), edges()) == ("", ["d.a > d.t"])


def test_a_deleted_table_retires_what_led_into_it_until_it_returns(estate):
    name = estate.add_table("acme.d.t")
    sync()
    trace_and_save("INSERT d.t SELECT id FROM d.a")
    estate.delete_entry(name)
    sync()
    assert edges() == []
    estate.add_table("acme.d.t")
    sync()
    assert edges() == ["d.a > d.t"]


def test_retention_forgets_what_was_seen_and_keeps_what_is_defined(estate, with_jobs):
    estate.add_query_job("INSERT d.t SELECT * FROM d.a", "INSERT", into="acme.d.t")
    sync()
    trace_and_save("INSERT d.t SELECT * FROM d.b")
    for days, left in ((399, ["d.a > d.t", "d.b > d.t"]), (2, ["d.b > d.t"])):
        for model in (Link, Run):
            model.objects.update(recorded_at=F("recorded_at") - timedelta(days=days))
        jobs.enqueue(retention.RETENTION_JOB, {})
        run_jobs()
        assert (edges(origins__len=1), Process.objects.count(), Run.objects.count()) == (
            left,
            len(left),
            len(left) - 1,
        )


def test_procedures_failed_scripts_and_a_default_dataset_are_traced(estate, with_jobs):
    for script, target, more in (("CALL d.p()", "t", {}), ("RAISE", "b", {"error_result": {"reason": "x"}})):
        for hours_ago, sql, kind, into, read in (
            (
                3,
                "CREATE TEMP TABLE s AS SELECT x FROM d.a",
                "CREATE_TABLE_AS_SELECT",
                f"{SCRIPT}.s",
                "acme.d.a",
            ),
            (2, f"INSERT d.{target} (id) SELECT x FROM s", "INSERT", f"acme.d.{target}", f"{SCRIPT}.s"),
        ):
            estate.add_query_job(
                sql, kind, into=into, reads=[read], hours_ago=hours_ago, parent_job_id=script
            )
        estate.add_query_job(script, "SCRIPT", job_id=script, **more)
    sql = "INSERT d.u (id) SELECT b.x FROM b JOIN d.a USING (id)"
    estate.add_query_job(sql, "INSERT", into="acme.d.u", reads=["acme.d.a", "acme.d.b"])
    sync()
    assert edges() == ["d.a > d.b", "d.a > d.t", "d.a > d.u", "d.b > d.u"]
    assert edge("d.a", "d.t").columns == edge("d.b", "d.u").columns == {"x": ["id"]}
