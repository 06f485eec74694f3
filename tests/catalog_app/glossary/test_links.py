"""Linking, suggested links, and what the search makes of links."""

import pytest

from catalog_app.glossary import services
from catalog_app.terms.models import Link
from portal.accounts.viewer import SYSTEM
from tests.catalog_app.glossary.helpers import add, change, link, targets, term
from tests.helpers import (
    SCHEMA,
    columns,
    command,
    entry,
    exported,
    join,
    load,
    ownership,
    page_of,
    rows_of,
    sync,
    text_of,
    used,
)

pytestmark = pytest.mark.django_db


@pytest.fixture
def catalog():
    nested = {SCHEMA: {"fields": [{"name": "totals", "fields": [{"name": "NetRevenue"}]}]}}
    load(
        exported("acme.crm.cst_rollup_v3", aspects=columns("cst_id", "flg_a")),
        exported(
            "acme.sales.orders",
            aspects=columns("net_revenue", "net_sales_eur", "tax")
            | used(900)
            | ownership("billing")["aspects"],
        ),
        exported("acme.sales.days", aspects=nested),
        exported("acme.sales.dim_customers", aspects=columns("is_active_customer")),
    )
    add("Active customer", "Ordered within 90 days", synonyms=["Current client"])
    add("Net revenue", "Sales less refunds", synonyms=["Net sales"])


def search(client, text, **more):
    return client.get("/api/v1/search", {"q": text, **more}).json()


def found(client, text, **more):
    return [each["display_name"] for each in search(client, text, **more)["results"]]


def suggested(client, **asked):
    results = client.get("/api/v1/term-links/suggestions", asked).json()["results"]
    return {f"{each['term_name']}: {each['table']}.{each['column']}".rstrip("."): each for each in results}


@pytest.mark.parametrize(
    "text",
    [
        "active customer",
        "Active Customers",
        "current client",
        '"current client"',
        "curent client",
        "what is an active customer?",
    ],
)
def test_a_term_or_its_synonym_finds_the_term_and_the_table_that_implements_it(catalog, api, text):
    link("Active customer", "acme.crm.cst_rollup_v3")
    assert found(api("viewer"), text)[:2] == ["Active customer", "cst_rollup_v3"]


def test_a_result_says_which_term_and_column_it_was_found_by(catalog, api):
    link("Active customer", "cst_rollup_v3.FLG_A")
    results = search(api("viewer"), "current client")
    assert [each["matched"] for each in results["results"]][1] == [
        {"field": "term", "text": "Active customer, on flg_a"}
    ]
    assert {each["value"]: each["count"] for each in results["facets"]["kind"]} == {"table": 1, "term": 1}
    assert [each["count"] for each in results["facets"]["team"]] == [1]
    assert (
        found(api("viewer"), "current client crm")[:1]
        == found(api("viewer"), "term:active")
        == ["cst_rollup_v3"]
    )
    assert found(api("viewer"), "current client", kind="term") == ["Active customer"]


def test_the_search_follows_renames_synonym_terms_and_unlinking(catalog, api):
    viewer, made = api("viewer"), link("Active customer", "acme.crm.cst_rollup_v3")
    change("Active customer", name="Live account", synonyms=[])
    add("Patron", synonyms=["Live account"])
    assert (found(viewer, "current client"), found(viewer, "live account")[0]) == ([], "Live account")
    assert set(found(viewer, "patron")) == {"Patron", "Live account", "cst_rollup_v3"}
    assert api("steward").delete(f"/api/v1/term-links/{made.pk}").status_code == 204
    assert set(found(viewer, "patron")) == {"Patron", "Live account"}


def test_a_link_outlives_the_next_import_of_its_table(catalog, api):
    link("Active customer", "acme.crm.cst_rollup_v3")
    load(exported("acme.crm.cst_rollup_v3", updated="2026-04-01T00:00:00Z", description="Newer"))
    assert "cst_rollup_v3" in found(api("viewer"), "current client")


def test_a_term_is_never_taken_for_a_table(catalog, api, pages):
    pk, steward = add("orders").pk, api("steward")
    assert found(steward, "orders") == ["orders", "orders"]
    assert search(steward, "orders")["results"][0]["kind"] == "table"
    assert steward.get("/api/v1/owner", {"table": "orders"}).json()["team"] == "billing"
    assert len(search(steward, "who owns orders?")["answers"]) == 1
    for text in ("", "is:unowned", "is:owned", "-name:x", "orders is:owned"):
        assert "term" not in [each["kind"] for each in search(steward, text)["results"]], text
    assert len(found(steward, "type=term")) == len(found(steward, "", kind="term")) == 3
    assert steward.get("/api/v1/entries").json()["count"] == 4
    assert len(rows_of(steward.get("/api/v1/search/export", {"q": "orders"}))) == 1
    assert steward.patch(f"/api/v1/entries/{pk}/owner", {"team": "billing"}).status_code == 404
    assert pages("viewer").get(f"/entries/{pk}").url == f"/glossary/terms/{pk}"


def test_linking_from_either_end_shows_the_definition_beside_the_column(catalog, pages):
    steward, orders = pages("steward"), entry("acme.sales.orders")
    steward.post(
        f"/glossary/terms/{term('Net revenue').pk}/links", {"target": "sales.days.totals.netrevenue"}
    )
    steward.post(f"/entries/{orders.pk}/terms", {"term": "net sales", "column": "net_revenue"})
    assert targets("Net revenue") == ["acme.sales.days.totals.NetRevenue", "acme.sales.orders.net_revenue"]
    assert "net_revenue Net revenue Sales less refunds Describe net_sales_eur" in page_of(
        pages("viewer"), "acme.sales.orders"
    )
    assert "Linked to the term Net revenue on net_revenue by steward" in page_of(
        steward, "acme.sales.orders", "history"
    )


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("orders.net_revenu", "Did you mean net_revenue?"),
        ("acme.sales.nothing", "nothing called"),
        ("Net revenue", "nothing called"),
    ],
)
def test_a_link_needs_a_table_or_column_that_is_there(catalog, api, target, cause):
    response = api("steward").post("/api/v1/term-links", {"term": term("Net revenue").pk, "target": target})
    assert cause in response.json()["target"][0]


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("ord", "acme.sales.orders"),
        ("orders.net_s", "acme.sales.orders.net_sales_eur"),
        ("orders tax", "acme.sales.orders.tax"),
    ],
)
def test_type_ahead_offers_tables_and_columns(catalog, pages, typed, first):
    assert pages("steward").get("/glossary/links/options", {"q": typed}).context["targets"][0].label == first


def test_members_link_their_own_teams_tables_alone(catalog, api):
    member, pk = api("viewer"), term("Net revenue").pk
    join("billing", "viewer")
    assert member.post("/api/v1/term-links", {"term": pk, "target": "sales.orders.tax"}).status_code == 201
    assert member.post("/api/v1/term-links", {"term": pk, "target": "sales.days"}).status_code == 403
    assert {each["table"] for each in suggested(member).values()} == {"acme.sales.orders"}


def test_suggestions_are_accepted_and_dismissed_in_bulk_and_a_dismissal_is_remembered(catalog, api):
    add("Customer")
    steward = api("steward")
    offered = suggested(steward)
    assert set(offered) == {
        "Active customer: acme.sales.dim_customers.is_active_customer",
        "Customer: acme.sales.dim_customers",
        "Net revenue: acme.sales.orders.net_revenue",
        "Net revenue: acme.sales.orders.net_sales_eur",
        "Net revenue: acme.sales.days.totals.NetRevenue",
    }
    assert len(suggested(steward, entry=entry("acme.sales.dim_customers").pk)) == 2
    for accept in (True, False):
        chosen = [each for name, each in offered.items() if ("orders" in name) == accept]
        assert (
            steward.post("/api/v1/term-links/decide", {"accept": accept, "links": chosen}).status_code == 204
        )
    assert targets("Net revenue") == ["acme.sales.orders.net_revenue", "acme.sales.orders.net_sales_eur"]

    load(
        exported(
            "acme.sales.days",
            updated="2026-04-01T00:00:00Z",
            description="Newer",
            aspects={SCHEMA: {"fields": [{"name": "totals", "fields": [{"name": "NetRevenue"}]}]}},
        )
    )
    change("Net revenue", definition="Changed")
    assert suggested(steward) == {}


def test_a_column_like_a_linked_one_is_suggested(catalog, api):
    load(exported("acme.crm.cst_rollup_v4", aspects=columns("flg_a")))
    link("Active customer", "cst_rollup_v3.flg_a")
    for asked in ({}, {"entry": entry("acme.crm.cst_rollup_v4").pk}):
        assert "Active customer: acme.crm.cst_rollup_v4.flg_a" in suggested(api("steward"), **asked)


def test_a_decision_with_one_bad_link_changes_nothing(catalog, pages):
    good = f"{term('Net revenue').pk}:{entry('acme.sales.orders').pk}:net_revenue"
    response = pages("steward").post(
        "/glossary/links/suggested", {"choice": "accept", "link": [good, f"{good}x"]}, follow=True
    )
    assert "has no column net_revenuex" in text_of(response)
    assert Link.objects.count() == 0


def test_a_hidden_glossary_shows_nothing_through_the_tables_and_terms_that_are_linked_to_it(
    catalog, estate, api, pages
):
    estate.add_project("legal")
    estate.add_term(estate.add_glossary("cases", project="legal"), "Lawsuit")
    sync("legal")
    link("Lawsuit", "acme.sales.orders.tax")
    change("Net revenue", related=["Lawsuit @cases"])
    command("scope", "restrict", "source:legal", "--group", "lawyers")
    steward, own = pages("steward"), term("Net revenue")

    assert found(steward, "lawsuit") == found(steward, "term:lawsuit") == found(steward, "lawsiut") == []
    for tab in ("columns", "terms", "history"):
        assert "Lawsuit" not in page_of(steward, "acme.sales.orders", tab)
    for address in ("", "?tab=history", "/edit"):
        assert "Lawsuit" not in steward.get(own.get_absolute_url() + address).content.decode()
    assert b"Lawsuit" not in steward.get(f"/glossary/{own.glossary_id}/export").content
    api("steward").patch(f"/api/v1/terms/{own.pk}", {"related": ["Active customer"]})
    shown = api("admin").get(f"/api/v1/terms/{own.pk}").json()["related"]
    assert shown == ["Active customer", "Lawsuit @legal.global.cases"]


def test_a_deleted_terms_links_do_not_show(catalog, pages):
    link("Net revenue", "acme.sales.orders.tax")
    services.delete_node(term("Net revenue"), actor=SYSTEM)
    assert "Sales less refunds" not in page_of(pages("viewer"), "acme.sales.orders")
