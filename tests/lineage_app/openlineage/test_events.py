import gzip
import itertools
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction

from lineage_app.graph.models import Assertion, Edge, Link, Node, Process, Run
from lineage_app.openlineage import jobs
from lineage_app.openlineage.models import UnsentEvent
from lineage_app.openlineage.names import fqn_of_dataset
from portal.people.tokens import create_token
from tests.helpers import command, run_jobs
from tests.lineage_app.helpers import corpus, dataset, edge, edges, event, graph, labels, send

pytestmark = pytest.mark.django_db
URL = "/api/v1/lineage"


@pytest.mark.parametrize(
    ("namespace", "name", "fqn"),
    [
        ("bigquery", "p.d.t", "bigquery:p.d.t"),
        ("bigquery", "p:d.t$20260301", "bigquery:p.d.t"),
        ("bigquery", "example.com:p.d.t", "bigquery:`example.com:p`.d.t"),
        ("bigquery", "p.d.t__dbt_tmp", "bigquery:p.d.t"),
        ("bigquery", "p.d.hits_20260301", "bigquery:sharded:p.d.hits_"),
        ("bigquery", "p.d.hits_2026*", "bigquery:sharded:p.d.hits_"),
        ("bigquery", "p._script0a1b.t", ""),
        ("bigquery", "p._private.t", "bigquery:p._private.t"),
        ("gs://b", "/a/b.csv", "gcs:b.`a/b.csv`"),
        ("s3a://b", "key", "s3:b.key"),
        ("postgres://h:5432", "db.public.t", "postgresql:`h:5432`.db.public.t"),
        ("kafka://h:9092", "a.b", "kafka:`h:9092`.`a.b`"),
        ("snowflake://acct", "db.s.t", "snowflake:acct.db.s.t"),
        ("pubsub", "topic:p:t", "pubsub:topic:p.t"),
        ("file", "/tmp/x", "filesystem:localhost.tmp/x"),
        ("custom", "a.b", "custom:a.b"),
        ("mine", "a.b", "custom:mine:a.b"),
    ],
)
def test_names(namespace, name, fqn):
    assert fqn_of_dataset(namespace, name) == fqn


def test_a_job_event_states_all_of_its_links():
    send(event(None, ["d.a"], ["d.b"]))
    assert (edges(), Run.objects.count()) == (["d.a > d.b"], 0)
    send(event(None, ["d.a"], ["d.c"], hour=2))
    assert (edges(), edges(retired_at__isnull=False)) == (["d.a > d.c"], ["d.a > d.b"])


def test_a_run_stays_open_after_a_time_in_nanoseconds():
    send(event("START"), event("RUNNING", eventTime="2026-03-01T01:00:01.123456789Z"))
    assert [(each.state, each.ended_at) for each in Run.objects.all()] == [("running", None)]


def test_a_failure_with_empty_lists_keeps_the_edge():
    send(event("START", ["d.a"], ["d.b"]), event("FAIL", hour=2))
    assert (Run.objects.get().state, edges()) == ("failed", ["d.a > d.b"])


def test_order_and_repeats_do_not_matter():
    def fed_by(source, column):
        return dataset(
            "d.t", columnLineage={"fields": {"x": {"inputFields": [dataset(source) | {"field": column}]}}}
        )

    events = [
        event("START", ["d.a"], [fed_by("d.a", "old")]),
        event("COMPLETE", [], [fed_by("d.a", "new")], hour=2),
        event("START", ["d.b"], run="2", hour=3),
        event("COMPLETE", [], ["d.t"], run="2", hour=4),
    ]
    states = []
    for order in itertools.permutations(events):
        with transaction.atomic():
            send(*order, order[0])
            runs = Run.objects.values_list("run_id", "state", "started_at", "ended_at")
            found = Edge.objects.order_by("source__fqn").values_list(
                "first_seen", "last_seen", "retired_at", "columns"
            )
            states.append((edges(), list(runs), list(found)))
            transaction.set_rollback(True)
    assert states == [states[0]] * 24
    assert (states[0][0], states[0][2][0][3]) == (["d.b > d.t"], {"new": ["x"]})


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (
            event("START", ["d.a"], [dataset("d.b", schema={"fields": [{"type": "INT64"}]})]),
            "outputs[0].facets.schema.fields[0].name is missing",
        ),
        (event("START", [{"name": "a"}]), "inputs[0].namespace is missing"),
        (event("DONE"), "eventType is DONE"),
        (event("START", eventTime="soon"), "eventTime is 'soon'"),
        (event("START") | {"inputs": 3}, "inputs must be a list"),
        (event("START") | {"job": None}, "job is missing"),
        ([], "must be an object"),
        (
            event("START", [f"d.a{n}" for n in range(101)], [f"d.b{n}" for n in range(100)]),
            "over 10,000 links",
        ),
        (b"{", "not JSON"),
        (gzip.compress(b"{}")[:-5], "cut short"),
        (gzip.compress(b" " * 20_000_002), "over 20 MB"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_event_is_refused_whole(api, body, said):
    body = body if isinstance(body, bytes) else json.dumps(body)
    response = api("oncall").post(URL, body, content_type="application/json")
    assert (response.status_code, said in response.json()["detail"]) == (400, True), response.content
    assert not Node.objects.exists() and not Process.objects.exists()


def test_removing_the_middle_job_cuts_the_chain(api):
    send(*(event("COMPLETE", [f"d.{a}"], [f"d.{b}"], job=a) for a, b in ("ab", "bc", "cd")))
    client = api("steward")
    [job] = client.get(f"{URL}/jobs?name=b").json()["results"]
    assert client.delete(f"{URL}/jobs/{job['id']}").status_code == 204
    assert labels(graph(client, "bigquery:acme.d.a", direction="downstream", depth=5)) == ["d.a", "d.b"]
    assert len(graph(client, "acme.d.a", depth=5, retired="true")["edges"]) == 3


def test_another_job_keeps_the_edge_of_one_that_is_removed():
    send(event("COMPLETE", ["d.a"], ["d.b"], job="one"), event("COMPLETE", ["d.a"], ["d.b"], job="two"))
    command("lineage", "remove", Process.objects.get(name="one").pk)
    assert edges() == ["d.a > d.b"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_symlink_makes_two_names_one_node(order):
    path, table = {"namespace": "gs://b", "name": "t"}, {"namespace": "bigquery", "name": "acme.d.t"}
    events = [
        event("COMPLETE", ["d.a"], [path], job="writes files"),
        event("COMPLETE", ["d.t"], ["d.z"], job="reads the table"),
        {"eventTime": "2026-03-01", "dataset": path | {"facets": {"symlinks": {"identifiers": [table]}}}},
    ]
    send(*events[::order])
    assert edges() == ["d.a > d.t", "d.t > d.z"]


def test_a_dropped_table_retires_what_led_into_it_until_it_is_written_again():
    dropped = dataset("d.b", lifecycleStateChange={"lifecycleStateChange": "DROP"})
    send(event("COMPLETE", ["d.a"], ["d.b"]), event("COMPLETE", [], [dropped], job="drop", hour=2))
    assert edges() == []
    send(event("COMPLETE", ["d.a"], ["d.b"], run="2", hour=3))
    assert edges() == ["d.a > d.b"]


def test_the_airflow_events_give_the_links_that_dataplex_makes():
    command("lineage", "load", corpus("openlineage/airflow_bigquery_gcs.jsonl"))
    links = json.loads(corpus("openlineage/airflow_bigquery_gcs.dataplex_links.json").read_text())
    expected = {tuple(each[end]["fully_qualified_name"] for end in ("source", "target")) for each in links}
    assert set(Edge.objects.filter(retired_at=None).values_list("source__fqn", "target__fqn")) == expected
    assert (len(expected), edge("test.upload", "upload_cp").columns["a"]) == (12, ["a"])


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("spark_bigquery_shakespeare", 1),
        ("spark_column_lineage", 2),
        ("dbt_spark", 1),
        ("dbt_bigquery_derived", 6),
    ],
)
def test_the_corpus_loads_with_its_columns(name, count):
    command("lineage", "load", corpus(f"openlineage/{name}.jsonl"))
    assert len(edges()) == count
    # Without schemas, one of dbt's columns may come from either of two tables.
    assert Edge.objects.filter(columns={}).count() == (name == "dbt_bigquery_derived")
    assert Assertion.objects.count() == 20 * (name == "dbt_bigquery_derived")


def test_the_corpus_variants_load(api):
    client, files = api("oncall"), sorted(corpus("openlineage/variants").iterdir())
    for path in files:
        assert client.post(URL, path.read_bytes(), content_type="application/json").status_code == 201, (
            path.name
        )
    assert (len(files), len(edges())) == (7, 2)
    assert graph(client, "my-dataset-name")["edges"] == []


@pytest.mark.django_db(transaction=True)
def test_the_stock_client_needs_only_a_url_and_a_key(live_server, person):
    from openlineage.client import OpenLineageClient, event_v2

    key = create_token(person("oncall"), role="oncall")[1]
    for name, more in (("plain", {}), ("zipped", {"compression": "gzip"})):
        transport = {
            "type": "http",
            "url": live_server.url,
            "auth": {"type": "api_key", "apiKey": key},
            **more,
        }
        client = OpenLineageClient(config={"transport": transport})
        at, table = {"eventTime": "2026-03-01T00:00:00Z"}, {"namespace": "bigquery", "name": f"acme.d.{name}"}
        job = at | {"job": event_v2.Job("n", name), "inputs": [event_v2.InputDataset("bigquery", "acme.d.a")]}
        job["outputs"] = [event_v2.OutputDataset(**table)]
        client.emit(event_v2.DatasetEvent(dataset=event_v2.StaticDataset(**table), **at))
        client.emit(event_v2.JobEvent(**job))
        client.emit(
            event_v2.RunEvent(
                run=event_v2.Run(str(uuid.uuid4())), eventType=event_v2.RunState.COMPLETE, **job
            )
        )
    assert (edges(), Run.objects.count()) == (["d.a > d.plain", "d.a > d.zipped"], 2)

    def send_crossing(number):
        tables = [f"d.t{(number + step) % 5}" for step in range(4)]
        send(event("COMPLETE", tables[:2], tables[2:], job=f"job {number % 7}", run=str(number)))
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send_crossing, range(35)))
    assert set(Link.objects.values_list("source", "target")) == set(
        Edge.objects.values_list("source", "target")
    )
    assert Run.objects.count() == 37


def test_run_events_are_forwarded_and_outlast_an_outage(google, estate, settings):
    settings.PORTAL_FORWARD_LINEAGE = "projects/acme/locations/eu"
    refused = event("START", run="2")
    del refused["producer"]
    send(event(None), refused, event("START"))
    google.inject("TakeEvent", status=503, times=3)
    jobs.start_forwarding()
    run_jobs()
    assert list(estate.lineage_events.values()) == [event("START")]
    assert ["not a RunEvent" in each.refusal for each in UnsentEvent.objects.all()] == [True]


def sql_event(sql, *arguments, **options):
    said = event(*arguments, **options)
    said["job"]["facets"] = {"sql": {"query": sql}}
    return said


def test_traced_columns_outlast_a_repeat_and_sql_outlasts_a_late_event():
    facet = {"fields": {"x": {"inputFields": [dataset("d.a") | {"field": "x"}]}}}
    sql = "INSERT d.t (x, y) SELECT x, y FROM d.a"
    new = sql_event(sql, "COMPLETE", ["d.a"], [dataset("d.t", columnLineage=facet)], hour=5)
    send(new, new, sql_event("INSERT d.t (x) SELECT x FROM d.a", "COMPLETE", ["d.a"], ["d.t"], run="0"))
    assert (edge("d.a", "d.t").columns, Process.objects.get().sql) == ({"x": ["x"], "y": ["y"]}, sql)


def test_a_link_that_a_later_event_adds_gets_its_columns():
    sql = "INSERT d.t (x, y) SELECT a.x, b.y FROM d.a, d.b"
    send(sql_event(sql, "START", ["d.a"], ["d.t"]), sql_event(sql, "COMPLETE", ["d.b"], hour=2))
    assert edge("d.b", "d.t").columns == {"y": ["y"]}


def test_a_symlink_in_the_middle_of_a_run_leaves_one_edge():
    folder = {"namespace": "gs://b", "name": "t"}
    table = dataset("d.t", symlinks={"identifiers": [folder]})
    send(event("START", ["d.a"], [folder]), event("COMPLETE", [], [table], hour=2))
    assert (edges(), len(Run.objects.get().outputs)) == (["d.a > d.t"], 1)


def test_dropping_a_partition_or_a_scratch_copy_does_not_drop_the_table():
    send(event("COMPLETE", ["d.a"], ["d.t"]))
    drop = {"lifecycleStateChange": "DROP"}
    parts = [dataset(name, lifecycleStateChange=drop) for name in ("d.t$20260301", "d.t__dbt_tmp")]
    send(event("COMPLETE", [], parts, job="tidy", hour=2))
    assert edges() == ["d.a > d.t"]


def test_gzip_files_that_were_joined_all_load(tmp_path):
    lines = (json.dumps(event(None, ["d.a"], [f"d.{name}"], job=name)) + "\n" for name in "bc")
    (tmp_path / "all.gz").write_bytes(b"".join(gzip.compress(each.encode()) for each in lines))
    assert command("lineage", "load", tmp_path / "all.gz").strip() == "Loaded 2 events."
