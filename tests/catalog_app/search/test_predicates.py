from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from catalog_app.search import predicates
from catalog_app.search.syntax import KEYS
from tests.google_stand_in.templates import field, record
from tests.helpers import CONTACTS, OWNERSHIP, exported, join, load, sync, text_of

TERMS = "acme.global.terms"
CASES = {
    "name:rder_li": "order_lines",
    "name=orders": "orders",
    "displayname:SUPPLI": "suppliers",
    "column:tomer_i": "orders",
    "column=sku": "order_lines suppliers",
    "column:(sku,price)": "order_lines",
    "column:(price|customer)": "order_lines orders",
    "projectid:acm type=table -parent:sales": "suppliers",
    "projectid=1234 type=dataset": "sales supply",
    "parent=acme.supply": "suppliers",
    "description:products": "suppliers",
    "description:prod": "",
    "type=bigquery-table location=us": "suppliers",
    "system=bigquery type=DATASET orgid=77": "sales supply",
    "fully_qualified_name:sales.order_": "order_lines",
    "fully_qualified_name=bigquery:acme.sales.orders": "orders",
    "label:en": "order_lines orders",
    "label=en": "",
    "label.env": "order_lines orders",
    "label:en:rod": "orders",
    "label=env:de": "order_lines",
    "label.env=prod": "orders",
    "labels.env=pro": "",
    "labels.env:pro": "orders",
    "createtime:2024": "suppliers",
    "createtime<=2024/02/29": "suppliers",
    "createtime<2024-02-29T05:30": "",
    "createtime>-30d type=table": "order_lines orders",
    "updatetime>=2024 name:supplier": "suppliers",
    "aspect:term": "order_lines orders",
    "aspect=acme.global.ownership": "orders",
    "has:terms -has:ownership": "order_lines",
    "aspect:terms.days>30": "orders",
    "aspect:terms.days=7": "order_lines",
    "aspect:terms.tier=gold": "orders",
    "aspect:terms.signed=false": "order_lines",
    "aspect:terms.since:2025-03": "orders",
    "aspect:terms.since<2025-03-02": "",
    "aspect:ownership.team:bill": "orders",
    'acme.ownership.team="Billing EU"': "orders",
    "owner:bill": "orders",
    "owner=billing": "",
    "owner:me": "orders",
    "owner:lines@acme.example": "order_lines",
    "is:unowned type=table": "suppliers",
    "is:undescribed type=table": "order_lines orders",
    "(name:lines OR description:products) NOT location=us": "order_lines",
    "sku OR aspect:terms.days>30": "order_lines orders suppliers",
    "-(aspect:terms.days>30) type=table": "order_lines suppliers",
}


@pytest.fixture
def ask(estate, api):
    kinds = {"days": "int", "signed": "bool", "since": "datetime"}
    estate.add_aspect_type(
        TERMS, record(*map(field, kinds, kinds.values()), field("tier", "enum", values=["GOLD"]))
    )
    terms = {"days": 90, "tier": "GOLD", "signed": True, "since": "2025-03-02T00:00:00Z"}
    estate.add_table(
        "acme.sales.orders",
        columns=["customer_id"],
        labels={"env": "prod"},
        aspects={TERMS: terms, OWNERSHIP: {"team": "Billing EU"}},
    )
    contact = {"identities": [{"role": "owner", "name": "Range", "id": "lines@acme.example"}]}
    estate.add_table(
        "acme.sales.order_lines",
        columns=["sku", "price"],
        labels={"env": "dev"},
        aspects={TERMS: {"days": 7, "signed": False}, CONTACTS: contact},
    )
    name = estate.add_table(
        "acme.supply.suppliers", location="us", columns=["sku"], description="Who sells us products."
    )
    estate.find(name)["entrySource"]["createTime"] = datetime(2024, 2, 29, 6, tzinfo=UTC).isoformat()
    sync()
    viewer = api("viewer")
    join("Billing EU", "viewer")
    return lambda text: viewer.get("/api/v1/search", {"q": text})


@pytest.mark.parametrize("most_alternatives", [200, 1])
def test_both_dialects(ask, monkeypatch, most_alternatives):
    monkeypatch.setattr(predicates, "_MOST_ALTERNATIVES", most_alternatives)
    found = {
        text: " ".join(sorted(each["display_name"] for each in ask(text).json()["results"])) for text in CASES
    }
    assert found == CASES


def test_a_search_that_cannot_be_run_says_why(ask, pages):
    for text, cause in {
        "aspect:nothing.days>3": "There is no aspect type nothing",
        "aspect:terms.dyas>3": "Did you mean days?",
        "aspect:terms.days>many": "days is a number",
        "aspect:terms.tier>GOLD": "no number and no time",
        "orders (": "( needs something after it. (At character 8.)",
        "x" * 2001: "at most 2,000 characters",
        " ".join(f"w{number}" for number in range(33)): "at most 32 words",
    }.items():
        assert (ask(text).status_code, cause in ask(text).json()["q"][0]) == (400, True), text
    page = pages("viewer").get("/search", {"q": "orders ownr:x"})
    assert "Did you mean owner:?" in text_of(page)
    assert "orders <mark>ownr:x</mark>" in page.text
    assert "orgid is ignored" in ask("orgid=7").json()["notes"][0]


values = st.text(
    st.characters(codec="utf-8", min_codepoint=1) | st.sampled_from("'\\:*&|!()`.%_\"$"), max_size=6
)
parts = values | st.tuples(
    st.sampled_from([*KEYS, "terms.days", "labels.env", "-name"]), st.sampled_from(":=>"), values
).map("".join)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(parts | st.sampled_from(["OR", "orders", "who owns"]), max_size=3).map(" ".join))
def test_any_text_gets_results_or_a_message(ask, text):
    reply = ask(text).json()
    assert reply["q"][0] if "q" in reply else len(reply["results"]) == reply["count"]


def test_parent_finds_tables_whose_dataset_has_no_entry(api):
    load(exported("acme.sales.orders"), exported("other.sales.refunds"), exported("acme.supply.parts"))
    viewer, queries = api("viewer"), ("parent:me.SAL", "parent:absent", "-parent:sales")
    found = [viewer.get("/api/v1/search", {"q": each}).json()["results"] for each in queries]
    assert [[hit["table_id"] for hit in each] for each in found] == [
        ["acme.sales.orders"],
        [],
        ["acme.supply.parts"],
    ]
