import gzip
import itertools
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from benchmarks.dbt_project import write_dbt_project
from catalog_app.entries.models import Entry
from lineage_app import retention
from lineage_app.dbt.artifacts import read_project
from lineage_app.dbt.jobs import start_import
from lineage_app.graph.cards import column_names
from lineage_app.graph.models import Assertion, Edge, Node, Run
from portal.accounts.viewer import SYSTEM
from portal.errors import PortalError
from portal.work.runs import SyncRun
from quality_app.scans.models import Scan
from tests.helpers import (
    columns,
    command,
    edit_owner,
    entry,
    exported,
    load,
    owners_of,
    page_of,
    run_jobs,
    sync,
    team_of,
)
from tests.lineage_app.helpers import corpus, edge, edges, event, send

pytestmark = pytest.mark.django_db
_seconds = itertools.count()


def model(name, *parents, sql="", kind="model", materialized="table", **more):
    node = {"resource_type": kind, "name": name, "database": "acme", "schema": "d", "compiled_code": sql}
    node |= {"config": {"materialized": materialized}, "depends_on": {"nodes": list(parents)}}
    return {name: node | more}


def manifest(*nodes, project="shop", version=12):
    second = next(_seconds)
    about = {
        "dbt_schema_version": f"https://example.com/dbt/manifest/v{version}.json",
        "project_name": project,
    }
    about["generated_at"] = f"2026-03-01T00:{second // 60:02}:{second % 60:02}Z"
    return json.dumps(
        {"metadata": about, "nodes": {key: each for node in nodes for key, each in node.items()}}
    )


@pytest.fixture
def import_dbt(tmp_path):
    def imported(*nodes, **options):
        (tmp_path / "target").mkdir(exist_ok=True)
        (tmp_path / "target/manifest.json").write_text(manifest(*nodes, **options))
        return command("import_dbt", tmp_path)

    return imported


def test_the_events_and_their_manifest_give_one_graph(pages):
    command("lineage", "load", corpus("openlineage/dbt_bigquery_derived.jsonl"))
    from_events = edges()
    assert "39 created; 20 test results" in command("import_dbt", corpus("dbt/v12_dbt1.9_elementary"))
    assert (edges(origins=["dbt", "openlineage"]), Node.objects.filter(dataset="jaffle_shop").count()) == (
        from_events,
        39,
    )
    assert edge("raw_orders", "stg_orders").columns["id"] == ["order_id"]
    assert (
        Assertion.objects.filter(origin="dbt", outcome="passed").count(),
        Run.objects.filter(process__origin="dbt").count(),
    ) == (20, 39)
    assert "This is a unique identifier for a customer" in page_of(
        pages("viewer"), "your-project.jaffle_shop.customers"
    )
    assert "39 unchanged" in command("import_dbt", corpus("dbt/v12_dbt1.9_elementary"))


def test_older_manifests_load():
    command("import_dbt", corpus("dbt/v3_dbt0.21_snapshot"))
    assert (edge("test_first_dbt_model", "orders_snapshot").columns, Assertion.objects.count()) == (
        {"id": ["id"]},
        3,
    )
    assert command("import_dbt", corpus("dbt/v5_dbt1.1_ephemeral")).startswith("dbt-jaffle_shop:")
    nodes = json.loads(gzip.decompress(corpus("dbt/v5_dbt1.1_ephemeral/manifest.json.gz").read_bytes()))[
        "nodes"
    ]
    ephemeral = [each["name"] for each in nodes.values() if each["config"]["materialized"] == "ephemeral"]
    assert (
        len(ephemeral),
        [each for each in edges() if any(f".{name} " in f"{each} " for name in ephemeral)],
    ) == (4, [])
    assert Edge.objects.filter(target__dataset="jaffle_shop", is_complete=False).count() <= 3


def test_an_ephemeral_model_collapses_and_an_exposure_becomes_an_entry(import_dbt):
    board = {"resource_type": "exposure", "name": "board", "type": "dashboard", "label": "Board pack"}
    board |= {"owner": {"name": "Finance"}, "depends_on": {"nodes": ["c"]}}
    import_dbt(
        model("a", kind="source"),
        model("b", "a", materialized="ephemeral"),
        model("c", "b"),
        {"board": board},
    )
    assert edges() == ["d.a > d.c", "d.c > custom:dbt.board"]
    assert (
        Entry.objects.get(kind="dashboard", display_name="Board pack").team.name,
        Entry.objects.count(),
    ) == ("Finance", 3)


def test_a_rewritten_renamed_or_removed_model_retires_its_edges_in_every_origin(import_dbt):
    sources = model("a", kind="source"), model("b", kind="source")
    send(event("COMPLETE", ["d.a"], ["d.rewritten"]))
    import_dbt(*sources, model("rewritten", "a"), model("renamed", "a"), model("removed", "a"))
    assert "2 deleted" in import_dbt(
        *sources, model("rewritten", "b"), model("renamed", "a", alias="new"), model("x")
    )
    assert edges() == ["d.a > d.new", "d.b > d.rewritten"]
    assert entry("acme.d.removed").deleted_at
    import_dbt(*sources, model("removed", "a"))
    assert (edges(), entry("acme.d.removed").deleted_at) == (["d.a > d.removed"], None)


def test_dbt_withdraws_only_its_own_tags(import_dbt, api):
    def tags():
        return client.get(f"/api/v1/entries/{entry('acme.d.t').pk}").json()["tags"]

    client = api("steward")
    import_dbt(model("t", tags=["beta"]))
    added = client.put(
        f"/api/v1/entries/{entry('acme.d.t').pk}/aspects/tags", {"data": {"tags": ["audited"]}}
    )
    assert (added.status_code, tags()) == (200, ["audited", "beta"]), added.content
    assert client.get("/api/v1/search?q=tag=beta").json()["count"] == 1
    import_dbt(model("t"))
    assert (tags(), client.get("/api/v1/search?q=tag=beta").json()["count"]) == (["audited"], 0)


def test_descriptions_and_owners_fill_gaps_and_outlast_a_sync(import_dbt, estate, pages):
    said = {
        "description": "Said by dbt",
        "meta": {"owner": "@Growth"},
        "columns": {"ID": {"description": "The key"}},
    }
    import_dbt(model("bare", **said), model("described", **said))
    made = entry("acme.d.bare").pk
    edit_owner("acme.d.described", team="Billing")
    estate.add_table("acme.d.bare")
    estate.add_table("acme.d.described", description="Its own")
    sync(write_back=False)
    assert (entry("acme.d.bare").pk, entry("acme.d.bare").source.name) == (made, "acme")
    assert (team_of("acme.d.bare"), team_of("acme.d.described")) == ("Growth", "Billing")
    page = page_of(pages("viewer"), "acme.d.bare")
    assert ("Said by dbt" in page, "The key" in page, "dbt owner" in page) == (True, True, True)
    assert entry("acme.d.described").description == "Its own"
    import_dbt(model("other"))
    bare = entry("acme.d.bare")
    assert (bare.description, bare.team, bare.deleted_at) == ("", None, None)


def test_a_model_does_not_take_its_dataset_out_of_a_restricted_source(import_dbt):
    load(exported("acme.d.a", aspects=columns("id")))
    import_dbt(model("t"))
    assert entry("acme.d.t").scope.parent.key == "source:export"


def test_an_upload_is_imported_by_a_worker_and_an_older_one_is_refused(api, pages):
    def file(text):
        return {"manifest": SimpleUploadedFile("manifest.json.gz", gzip.compress(text.encode()))}

    older, newer = manifest(model("a")), manifest(model("a"), model("b", "a"))
    assert pages("steward").post("/lineage/dbt", file(newer)).url == "/sources/dbt-shop"
    run_jobs()
    assert edges() == ["d.a > d.b"]
    assert api("steward").post("/api/v1/lineage/dbt", file(older), format="multipart").status_code == 409
    assert api("steward").post("/api/v1/lineage/dbt", file(newer), format="multipart").status_code == 202


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, "has no manifest.json"),
        ("{", "manifest.json is not JSON"),
        ("{}", "is not one of dbt's"),
        (manifest(version=2), "needs v3"),
    ],
)
def test_a_bad_manifest_names_its_fault(tmp_path, text, said):
    if text:
        (tmp_path / "manifest.json").write_text(text)
    with pytest.raises(PortalError, match=said):
        command("import_dbt", tmp_path)


def test_a_model_that_was_not_compiled_keeps_its_columns_until_it_changes(import_dbt):
    for sql, checksum, traced in (
        ("SELECT x FROM d.a", "1", {"x": ["x"]}),
        ("", "1", {"x": ["x"]}),
        ("", "2", {}),
    ):
        import_dbt(model("a", kind="source"), model("t", "a", sql=sql, checksum={"checksum": checksum}))
        assert edge("d.a", "d.t").columns == traced


def test_a_table_keeps_its_schema_through_an_import_without_a_catalog():
    table = {"columns": {"id": {"type": "INT64", "index": 1}}}
    catalog = {"metadata": {"dbt_schema_version": "/catalog/v1.json"}, "sources": {"a": table}}
    for more in ({"catalog": json.dumps(catalog).encode}, {}):
        start_import(read_project({"m": manifest(model("a", kind="source")).encode} | more), actor=SYSTEM)
        run_jobs()
        assert column_names(entry("acme.d.a").pk) == ["id"]


def test_an_upload_during_the_last_stage_of_a_run_is_imported():
    def upload(*nodes):
        return start_import(read_project({"m": manifest(*nodes).encode}), actor=SYSTEM)

    run = upload(model("a"))
    run.jobs.update(kind=retention.DELETIONS_JOB)
    SyncRun.objects.update(stage="deleted tables")
    upload(model("a"), model("b", "a"))
    run_jobs()
    assert (edges(), SyncRun.objects.get().state) == (["d.a > d.b"], "succeeded")


def test_an_upload_may_not_reach_what_is_hidden_from_its_steward(api):
    load(exported("acme.payroll.pay"))
    command("scope", "restrict", "bigquery:acme.payroll")
    client = api("steward")
    for node, status in (
        (model("pay", schema="payroll"), 403),
        (model("t", sql="SELECT * FROM payroll.pay"), 403),
        (model("t"), 202),
    ):
        file = SimpleUploadedFile("manifest.json", manifest(node).encode())
        assert (
            client.post("/api/v1/lineage/dbt", {"manifest": file}, format="multipart").status_code == status
        )


def test_a_source_in_information_schema_gets_no_entry(import_dbt):
    jobs = model("JOBS", kind="source", schema="region-us.INFORMATION_SCHEMA")
    assert import_dbt(jobs, model("t", "JOBS")).startswith("dbt-shop: 1 created;")


@pytest.mark.parametrize(
    ("meta", "owners"),
    [
        ({"owner": ["a@x.example", "b@x.example"]}, ["a@x.example", "b@x.example"]),
        ({"owner": ["@alice", "@bob"]}, ["alice", "bob"]),
        ({"owner": "a@x.example", "team": "Growth"}, ["Growth", "a@x.example"]),
        (
            {"owners": [{"name": "Ada", "email": "a@x.example"}, {"email": ["b@x.example"]}]},
            ["Ada", "b@x.example"],
        ),
        ({"owner": [None, 7, [["deep"]], "-"]}, []),
    ],
)
def test_every_owner_in_a_list_counts(import_dbt, meta, owners):
    import_dbt(model("orders", meta=meta))
    assert owners_of("acme.d.orders") == owners


@pytest.mark.parametrize("fault", [{"resource_type": "Model"}, {"depends_on": "a"}, {"description": 3}])
def test_a_bad_resource_is_named_and_stays_as_it_was_while_the_rest_is_imported(import_dbt, tmp_path, fault):
    import_dbt(model("a"), model("b", "a", description="Kept"))
    said = import_dbt(model("a"), {"b": model("b", "a")["b"] | fault}, model("c", "b"))
    assert "b was not read" in said
    assert (entry("acme.d.b").description, edge("acme.d.b", "acme.d.c") is not None) == ("Kept", True)
    with pytest.raises(PortalError, match="nothing can be ruled out"):
        command("impact", "--base", tmp_path, "--head", tmp_path)


def test_more_models_and_passing_tests_take_no_more_queries(tmp_path):
    def queries_for(models, day):
        write_dbt_project(tmp_path, models, day=day)
        with CaptureQueriesContext(connection) as queries:
            command("import_dbt", tmp_path)
        return len(queries)

    queries_for(5, day=1)
    assert queries_for(20, day=2) >= queries_for(80, day=3)
    assert Scan.objects.exclude(last_run=None).count() == 80
