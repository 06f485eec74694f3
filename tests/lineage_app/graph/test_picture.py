import itertools

import pytest

from lineage_app.comparison.formulas import formulas_of
from lineage_app.graph.layout import CARD_HEIGHT, COLUMN_HEIGHT
from tests.helpers import command, exported, load, rows_of, text_of
from tests.lineage_app.helpers import trace_and_save

pytestmark = pytest.mark.django_db
CHAIN = """
    CREATE TABLE d.b AS WITH paid AS (SELECT id, amount * 2 AS net, note FROM d.a WHERE ok)
    SELECT id, note, ROUND(net, 2) AS total FROM paid;
    CREATE TABLE d.c AS SELECT total FROM d.b;
    CREATE TABLE d.notes AS SELECT note FROM d.b;
"""


def lines_in(page):
    return sorted((each["start"][1], each["end"][1]) for each in page.context["lines"])


def test_opened_cards_list_their_columns_with_lines_and_cover_no_other_card(pages):
    trace_and_save(CHAIN)
    viewer = pages("viewer")
    page = viewer.get("/lineage?node=d.b")
    for name in ("b", "c"):
        assert lines_in(page) == []
        [node] = [each for each in page.context["nodes"] if each["card"].name == name]
        page = viewer.get(f"/lineage{node['toggle_url']}")
    assert lines_in(page) == [("total", "total")]

    page = viewer.get("/lineage?node=d.b&columns=on")
    assert len(lines_in(page)) == 5
    for above, below in itertools.pairwise(page.context["nodes"]):
        bottom = above["corner"][1] + CARD_HEIGHT + COLUMN_HEIGHT * len(above["columns"])
        assert above["corner"][0] < below["corner"][0] or bottom < below["corner"][1]


def test_a_chosen_column_has_its_lines_its_expression_and_its_own_csv(pages):
    trace_and_save(CHAIN)
    viewer = pages("viewer")
    assert lines_in(viewer.get("/lineage?node=d.b&column=total")) == [("amount", "total"), ("total", "total")]
    drawer = text_of(viewer.get("/lineage/drawer?node=d.b&column=total"))
    assert "ROUND(net, ?) AS total amount * ? AS net" in drawer
    assert "It comes from a.amount" in drawer
    rows = rows_of(viewer.get("/lineage?node=d.b&column=total&view=csv"))
    assert sorted((each["source_column"], each["target"][-1]) for each in rows) == [
        ("", "b"),
        ("", "c"),
        ("amount", "b"),
        ("total", "c"),
    ]


@pytest.mark.parametrize(
    ("sql", "formulas"),
    [
        ("SELECT t.x FROM d.s t", []),
        ("SELECT y AS x FROM d.s", ["y AS x"]),
        ("CREATE TABLE d.other AS SELECT y + z AS x FROM d.s", []),
        ("INSERT d.t (x, y) SELECT -a AS y, -b AS x FROM d.s", []),
        ("INSERT d.t (x, y) SELECT -a AS x, -b AS y FROM d.s", ["-a AS x"]),
        ("SELECT (x FROM", []),
    ],
)
def test_an_expression_is_shown_only_where_its_name_is_the_columns(sql, formulas):
    assert formulas_of(sql, "t", "x") == formulas


def test_a_wide_fan_is_grouped_by_dataset_without_what_is_hidden(pages):
    sizes = {"marts": 12, "reports": 5, "secret": 3, "single": 1}
    names = [f"{dataset}.t{number}" for dataset, size in sizes.items() for number in range(size)]
    trace_and_save(";".join(f"CREATE VIEW {name} AS SELECT id FROM d.hub" for name in names))
    load(exported("acme.secret.t0"))
    command("scope", "restrict", "bigquery:acme.secret")
    viewer = pages("viewer")

    def drawn(page):
        groups = [(each["group"].place, len(each["group"].members)) for each in page.context["groups"]]
        return (
            groups,
            len(page.context["nodes"]),
            [each["more"] for each in page.context["nodes"] if each["more"]],
        )

    page = viewer.get("/lineage?node=d.hub")
    assert drawn(page) == ([("acme.marts", 12), ("acme.reports", 5)], 2, [])
    assert not any(each in page.text for each in ("secret", "cut short", "recorded upstream or downstream"))
    assert drawn(viewer.get(f"/lineage{page.context['groups'][1]['url']}")) == ([("acme.marts", 12)], 7, [])
