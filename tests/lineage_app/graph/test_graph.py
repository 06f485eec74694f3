import random

import pytest

from lineage_app.graph.layout import CARD_HEIGHT, CARD_WIDTH, drawing_of
from lineage_app.graph.lookup import card_named
from lineage_app.graph.models import Process
from lineage_app.graph.neighbourhood import Wanted, neighbourhood_of
from portal.accounts.viewer import SYSTEM
from tests.helpers import command, exported, load, page_of, rows_of, text_of
from tests.lineage_app.helpers import add_trips, edges, event, graph, labels, send, short, trace_and_save

pytestmark = pytest.mark.django_db


def test_the_trips_pipeline(api):
    add_trips()
    client = api("viewer")
    assert len(edges()) == 5
    answer = graph(client, "bigquery:acme.raw.trips", direction="downstream", depth=2)
    assert (labels(answer), answer["truncated"]) == (
        ["marts.daily_borough_revenue", "raw.trips", "staging.trips"],
        False,
    )
    assert [each["team"] for each in answer["nodes"]] == [None, "Platform", "Finance"]
    for column, sources in (
        ("revenue", {"raw.trips": ["fare_amount", "tip_amount"]}),
        ("borough", {"raw.taxi_zones": ["borough"]}),
    ):
        nodes = graph(client, "borough_summary", direction="upstream", depth=1, column=column)["nodes"]
        assert {short(each["fqn"]): each["path_columns"] for each in nodes if each["depth"] == -3} == sources


def test_a_table_without_lineage_is_a_graph_of_one_and_an_unknown_one_is_404(api, pages):
    load(exported("acme.d.alone"))
    answer = graph(api("viewer"), "alone")
    assert (labels(answer), answer["edges"]) == (["d.alone"], [])
    assert api("viewer").get("/api/v1/lineage/graph?node=nothing").status_code == 404
    for path in ("/lineage", "/lineage/impact"):
        assert "does not mean that nothing depends on it" in text_of(
            pages("viewer").get(path, {"node": "alone"})
        )
    assert "None is recorded" in page_of(pages("viewer"), "acme.d.alone", "lineage")


def test_a_hub_is_cut_short_and_says_so(api, pages):
    send(event("COMPLETE", ["d.hub"], [f"d.child{number}" for number in range(40)]))
    answers = [graph(api("viewer"), "hub", direction="downstream", limit=limit) for limit in (40, 41)]
    assert [(len(each["nodes"]), each["truncated"]) for each in answers] == [(40, True), (41, False)]
    client = pages("viewer")
    group = client.get("/lineage?node=hub").context["groups"][0]["url"]
    drawn, listed = (text_of(client.get(f"/lineage{each}")) for each in (group, "?node=hub&view=list"))
    assert ("cut short" in drawn, "+25" in drawn, "cut short" in listed, listed.count("acme.d.child")) == (
        True,
        True,
        False,
        40,
    )


def test_the_csv_has_edges_and_columns(pages):
    add_trips()
    rows = rows_of(pages("viewer").get("/lineage?node=staging.zones&direction=downstream&depth=1&view=csv"))
    assert [(each["source_column"], each["target_column"], each["use"]) for each in rows][:2] == [
        ("", "", "table"),
        ("borough", "borough", "direct"),
    ]
    assert rows[-1]["source_column"] == "zone_id"


def test_a_walk_stops_at_what_is_hidden(api):
    add_trips()
    command("scope", "restrict", "bigquery:acme.staging")
    client = api("viewer")
    answer = graph(client, "daily_borough_revenue", depth=9)
    assert (labels(answer), answer["truncated"]) == (
        ["marts.borough_summary", "marts.daily_borough_revenue"],
        False,
    )
    for name in ("acme.staging.trips", "acme.staging.zones"):
        assert client.get("/api/v1/lineage/graph", {"node": name}).status_code == 404
    assert client.get("/api/v1/lineage/impact?node=raw.trips").json()["teams"] == []


@pytest.mark.parametrize("seed", range(4))
def test_walks_and_drawings_of_tangled_graphs(seed):
    chance = random.Random(seed)
    pairs = {(0, 1), *((chance.randrange(14), chance.randrange(14)) for _ in range(28))}
    send(*(event(None, [f"d.n{a}"], [f"d.n{b}"], job=f"{a} {b}") for a, b in pairs))
    viewer, reached = SYSTEM, {0}
    for depth in range(1, 5):
        reached |= {b for a, b in pairs if a in reached}
        found = neighbourhood_of(card_named("n0", viewer), Wanted("downstream", depth), viewer)
        assert {each.name for each in found.cards.values()} == {f"n{each}" for each in reached}
    found = neighbourhood_of(card_named("n0", viewer), Wanted(depth=4), viewer)
    drawing = drawing_of(found.depths, [(each.source_id, each.target_id) for each in found.edges], {})
    corners = list(drawing.corners.values())
    assert len(corners) == len(found.cards)
    for place, (x, y) in enumerate(corners):
        assert all(
            abs(x - other[0]) >= CARD_WIDTH or abs(y - other[1]) >= CARD_HEIGHT for other in corners[:place]
        )


def drawn(pairs):
    return drawing_of({end: end % 3 for pair in pairs for end in pair}, list(pairs), {})


def test_a_dense_graph_of_rings_is_drawn():
    chance = random.Random(0)
    pairs = {tuple(chance.sample(range(1, 26), 2)) for _ in range(400)}
    drawing = drawn(pairs)
    assert (len(set(drawing.corners.values())), len({drawing.path(*each) for each in pairs})) == (
        25,
        len(pairs),
    )


def test_after_a_panic_of_the_layout_the_cards_stand_in_columns(monkeypatch):
    def panic(*args, **options):
        raise type("PanicException", (BaseException,), {})

    monkeypatch.setattr("fast_sugiyama.from_edges", panic)
    assert len(set(drawn([(1, 2), (1, 5), (2, 1)]).corners.values())) == 3


def test_a_job_is_hidden_if_only_its_sql_names_a_hidden_table(api):
    load(exported("acme.payroll.pay"))
    command("scope", "restrict", "bigquery:acme.payroll")
    copy = "INSERT d.t SELECT id FROM d.a"
    trace_and_save(
        bare=f"DECLARE n DEFAULT (SELECT MAX(id) FROM payroll.pay); {copy}",
        whole=f"DELETE `acme`.`payroll`.pay WHERE TRUE; {copy}",
        other="INSERT d.t SELECT payroll FROM elsewhere.payroll.pay",
    )
    client = api("viewer")
    seen = [
        each.name
        for each in Process.objects.all()
        if client.get(f"/api/v1/lineage/jobs/{each.pk}").status_code == 200
    ]
    assert seen == ["other.sql"]
