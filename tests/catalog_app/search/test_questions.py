"""Searches in plain words: close matches, look-alikes, answers, and the searches that failed."""

import csv
import io
import random

import pytest

from catalog_app.ranking import indexes
from catalog_app.ranking import jobs as ranking_jobs
from catalog_app.ranking.models import StoredSegment
from catalog_app.search.finder import all_matches
from portal.accounts.viewer import SYSTEM
from portal.people.restrictions import restrict_scope
from tests.catalog_app.glossary import helpers as glossary
from tests.helpers import columns, command, entry, exported, load, ownership, run_jobs, text_of, used

pytestmark = pytest.mark.django_db


@pytest.fixture
def shop(db):
    load(
        exported(
            "acme.sales.daily_revenue", description="Revenue per day", aspects=columns("day", "revenue")
        ),
        exported("acme.sales.fct_orders", description="One row for each order", **ownership("Sales")),
        exported("acme.sales.cust_txn", aspects=columns("cust_id", "txn_amt")),
        exported("acme.sales.refunds", description="Money paid back", aspects=columns("cust_id", "reason")),
        exported("acme.crm.customer_ltv", description="What a customer is expected to spend"),
        exported("acme.web.newtab_clicks"),
        exported("acme.hr.salaries", description="Pay of each employee per month"),
    )


@pytest.fixture
def ask(api):
    viewer = api("viewer")

    def asked(text, **more):
        reply = viewer.get("/api/v1/search", {"q": text, **more})
        assert reply.status_code == 200, reply.json()
        return reply.json()

    return asked


def names(found):
    return [each["display_name"] for each in found["results"]]


@pytest.mark.parametrize(
    ("question", "table"),
    [
        ("which table has revenue per day", "daily_revenue"),
        ("client lifetime value", "customer_ltv"),
        ("What amount did customers' transactions come to?", "cust_txn"),
        ("why were orders refunded, and for what reasons", "refunds"),
        ("how often is a new tab clicked", "newtab_clicks"),
        ("which table has the revenu of last year", "daily_revenue"),
        ("Select the revenue from the last week, please.", "daily_revenue"),
        ("where does the money that we paid back come from?", "refunds"),
        ("Note: for \"EU (west, what's the revenue/day where region='x' AND NOT y>=-3?", "daily_revenue"),
        ("what is the revenue on each day with location='US' in it", "daily_revenue"),
        ("I would like to know the revenue of each day. " * 80, "daily_revenue"),
    ],
    ids=lambda text: text[:40],
)
def test_a_question_finds_its_table(shop, ask, question, table):
    assert names(ask(question))[0] == table


def test_no_punctuation_makes_a_sentence_an_error_or_an_empty_page(shop, ask):
    dice, signs = (
        random.Random(1),
        [*"\"'()[]:=<>*|-`$%\\,;!?", " OR ", " AND ", " NOT ", "a:b", "x=(", "“", "😀"],
    )
    for _ in range(60):
        words = ["how", "much", "revenue", "did", "we", "make", "on", "each", "of", "the", "days"]
        for _ in range(3):
            words.insert(dice.randrange(len(words) + 1), dice.choice(signs) + dice.choice(["", "zq", *signs]))
        assert "daily_revenue" in names(ask(" ".join(words))), words


@pytest.mark.parametrize(
    "question",
    [
        'what is the 15" daily revenue table?',
        'what is "daily revenue?',
        'is daily_revenue fresh?"',
        'who owns daily_revenue?"',
        "revenue per day, please :(",
    ],
)
def test_a_stray_sign_in_a_short_question_is_no_error(shop, ask, question):
    assert "daily_revenue" in names(ask(question))


def test_what_has_every_word_comes_first_and_the_rest_says_what_it_lacks(shop, ask, pages):
    found = ask("cust reason")
    assert [(each["display_name"], each["close"], each["missing"]) for each in found["results"][:2]] == [
        ("refunds", False, []),
        (names(found)[1], True, ["reason"]),
    ]
    assert found["count"] - found["close_count"] == 1
    page = text_of(pages("viewer").get("/search", {"q": "cust reason"}))
    assert "1 result for" in page and "Close matches" in page and "Has cust. Lacks reason." in page
    assert names(ask("cust reason", as_typed=True)) == ["refunds"]


def test_names_predicates_phrases_exports_and_bulk_changes_stay_exact(shop, ask, api, person):
    assert (
        ask("zxqv blorp")["count"] == ask('"revenue of orders"')["count"] == ask("name:nothing")["count"] == 0
    )
    assert names(ask("fct_orders")) == ["fct_orders"]
    assert names(ask("order revenue owner:sales")) == ["fct_orders"]
    assert names(ask("revenue of customers -daily", dataset="crm")) == ["customer_ltv"]
    assert api("viewer").get("/api/v1/search", {"q": "colum:x"}).status_code == 400
    for text, exact in (("cust reason", ["acme.sales.refunds"]), ("which table has revenue per order", [])):
        exported_rows = b"".join(api("viewer").get("/api/v1/search/export", {"q": text})).decode("utf-8-sig")
        assert [row["table"] for row in csv.DictReader(io.StringIO(exported_rows))] == exact
        assert all_matches(person("steward"), text, {}, to_change=True) == [entry(each).pk for each in exact]


def test_a_glossary_synonym_stands_for_its_term(shop, ask):
    glossary.add("Refund", "Money that is paid back", synonyms=["Chargeback"])
    assert "refunds" in names(ask("how many chargebacks were there in Spain"))


def test_hidden_tables_take_no_place_and_leave_no_trace(shop, ask):
    load(*(exported(f"acme.hr.revenue_per_day_{chr(97 + n // 26)}{chr(97 + n % 26)}") for n in range(300)))
    restrict_scope("bigquery:acme.hr", ["hr"], actor=SYSTEM)
    found = ask("what was the revenue per day in Spain")
    assert (names(found), found["count"]) == (["daily_revenue"], 1)
    assert ask("what is each employee paid in salaries")["facets"]["dataset"] == [
        {"value": "sales", "label": "sales", "count": 1}
    ]


def test_the_sound_one_of_look_alikes_comes_first_and_versions_fold(ask):
    load(
        exported("acme.shop_derived.visits_v1", aspects=used(900)),
        exported("acme.shop_derived.visits_v2"),
        exported("acme.shop_derived.visits_v3", labels={"deprecated": "true"}),
        exported("acme.legacy.visits", description="DEPRECATED. Use the other.", aspects=used(900)),
        exported("acme.staging.visits", aspects=used(900)),
        exported("acme.shop.visits"),
        exported("acme.mart.visits", labels={"status": "certified"}),
    )
    hits = [(each["table_id"], each["versions"]) for each in ask("visits")["results"]]
    first = [(f"acme.{dataset}.visits", 0) for dataset in ("mart", "shop", "staging", "legacy")]
    assert hits == [*first, ("acme.shop_derived.visits_v2", 3)]
    assert ask("how many visits came from Spain")["results"][0]["lifecycle"] == "certified"
    assert (names(ask("visits_v1")), len(names(ask("name:visits_v")))) == (["visits_v1"], 3)
    assert len(names(ask("is:deprecated"))) == 2


def test_stored_segments_follow_changes(shop, ask, monkeypatch):
    monkeypatch.setattr(indexes, "FEWEST_STORED", 1)
    monkeypatch.setattr(indexes, "LARGEST_SEGMENT", 4)
    question = "where are the parcels that are sent to Spain"
    for table in ("refunds", "cust_txn", "fct_orders", "daily_revenue"):
        load(exported(f"acme.sales.{table}", description="Parcel log", updated="2026-04-01T00:00:00Z"))
        for _ in range(2):
            assert names(ask(question)) == [table]
            ranking_jobs.start_due_work()
            run_jobs()
        assert indexes.WORDS.unstored(1) == 0
        load(exported(f"acme.sales.{table}", description="Other", updated="2026-05-01T00:00:00Z"))
    assert ask(question)["count"] == 0 and 1 < StoredSegment.objects.count() < 6


def facts_in(found):
    [card] = found["answers"]
    assert all(each["source"] for each in card["facts"])
    return card["kind"], {(each["label"], each["text"]) for each in card["facts"]}


@pytest.mark.parametrize(
    ("question", "kind", "fact"),
    [
        ("is fct_orders up to date", "trust", ("Checks", "It has never been scanned.")),
        ("Is fct_orders fresh or safe to use!", "trust", ("Owner", "Sales")),
        ("which tables have a column cust_id.", "column", ("", "acme.sales.refunds.cust_id")),
        ("Can I trust the orders table?", "trust", ("Owner", "Sales")),
        ("what feeds daily_revenue?", "upstream", ("Directly", "acme.sales.fct_orders")),
        ("where does sales.daily_revenue come from", "upstream", ("Directly", "acme.sales.fct_orders")),
        ("who uses fct_orders", "downstream", ("Directly", "acme.sales.daily_revenue")),
        ("what does churn mean?", "meaning", ("Definition", "A customer who has left")),
        ("what is attrition", "meaning", ("Definition", "A customer who has left")),
        ("which tables have a cust_id column?", "column", ("", "acme.sales.refunds.cust_id")),
        ("tables with txn_amt", "column", ("", "acme.sales.cust_txn.txn_amt")),
    ],
)
def test_a_question_with_an_answer_gets_a_card(shop, ask, pages, tmp_path, question, kind, fact):
    glossary.add("Churn", "A customer who has left", synonyms=["Attrition"])
    (sql := tmp_path / "a.sql").write_text(
        "CREATE TABLE acme.sales.daily_revenue AS SELECT 1 FROM acme.sales.fct_orders"
    )
    command("trace", sql, "--save")
    found_kind, facts = facts_in(ask(question))
    assert found_kind == kind and fact in facts
    assert fact[1].replace(" ", "") in text_of(pages("viewer").get("/search", {"q": question})).replace(
        " ", ""
    )


def test_no_card_is_about_another_table_or_names_a_hidden_one(shop, ask, tmp_path):
    (sql := tmp_path / "a.sql").write_text(
        "CREATE TABLE acme.sales.refunds AS SELECT 1 FROM acme.hr.salaries"
    )
    command("trace", sql, "--save")
    restrict_scope("bigquery:acme.hr", ["hr"], actor=SYSTEM)
    assert ask("is fct_ordres fresh")["answers"] == ask("is hr.salaries fresh")["answers"] == []
    assert "salaries" not in str(ask("what feeds refunds"))


def test_admins_see_what_found_nothing_or_led_nowhere_and_not_who_asked(shop, pages, api):
    viewer = pages("viewer")
    for text in ("Zxqv", "zxqv ", "refunds", "orders", "who owns orders", "SELECT 'secret' FROM a.b.c"):
        viewer.get("/search", {"q": text})
    viewer.get(
        entry("acme.sales.fct_orders").get_absolute_url(),
        headers={"Referer": "http://testserver/search?q=orders"},
    )
    listed = api("admin").get("/api/v1/search/gaps").json()["results"]
    assert [(each["text"], each["times"], each["found_nothing"]) for each in listed] == [
        ("zxqv", 2, 2),
        ("refunds", 1, 0),
    ]
    assert "No result was opened" in text_of(pages("admin").get("/setup/searches"))
    assert pages("steward").get("/setup/searches").status_code == 403
