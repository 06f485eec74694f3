import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from catalog_app.search import finder
from tests.helpers import OVERVIEW, SCHEMA, exported, load, text_of


@pytest.fixture
def found(api):
    load(
        exported("acme.eu", labels={"owner": "billing"}),
        exported("acme.us.invoices"),
        exported("acme.eu.invoices"),
        exported("acme.eu.invoices_archive", description="Old invoices from the café."),
        exported("acme.eu.fct_refund_lines", aspects={SCHEMA: {"fields": [{"name": "customerEmail"}]}}),
        exported("acme.eu.refund_lines"),
        exported("acme.us.ledger", aspects={OVERVIEW: {"content": "<b>Reconciles</b> invoices"}}),
    )
    viewer = api("viewer")

    def search(text, **filters):
        response = viewer.get("/api/v1/search", {"q": text, **filters})
        assert response.status_code == 200
        search.reply = response.json()
        return [each["fqn"].removeprefix("bigquery:acme.") for each in search.reply["results"]]

    return search


@pytest.mark.parametrize(
    ("text", "results"),
    [
        ("invoices", ["eu.invoices", "us.invoices", "eu.invoices_archive", "us.ledger"]),
        ("who owns invoices_archive?", ["eu.invoices_archive"]),
        ("refund lines", ["eu.refund_lines", "eu.fct_refund_lines"]),
        ("FCT_REF", ["eu.fct_refund_lines"]),
        ("emails", ["eu.fct_refund_lines"]),
        ("customeremail", ["eu.fct_refund_lines"]),
        ("cafe", ["eu.invoices_archive"]),
        ("reconciles", ["us.ledger"]),
        ("nothing", []),
        ("&|!", []),
    ],
)
def test_words(found, text, results):
    assert found(text) == results


@pytest.mark.parametrize(
    "text",
    [
        "us.invoices",
        "acme:us.invoices",
        "`acme.us.invoices`",
        "https://console.cloud.google.com/bigquery?ws=!1m5!1m4!4m3!1sacme!2sus!3sinvoices",
    ],
)
def test_a_pasted_name_comes_first(found, text):
    assert found(text)[0] == "us.invoices"


def test_results_carry_the_owner_and_facets_filter(found, pages):
    found("invoices")
    assert found.reply["results"][0]["team"] == "billing"
    assert {each["value"]: each["count"] for each in found.reply["facets"]["team"]} == {"billing": 2, "-": 2}
    assert found("invoices", team="-") == ["us.invoices", "us.ledger"]
    assert found("", team="Billing", kind="table", page_size=2, page=2) == [
        "eu.invoices_archive",
        "eu.refund_lines",
    ]
    assert "acme.eu. invoices Exact name No description Owner: billing" in text_of(
        pages("viewer").get("/search?q=invoices")
    )


def test_a_capped_count_says_so_and_keeps_the_exact_name(found, monkeypatch):
    monkeypatch.setattr(finder, "MOST_CANDIDATES", 1)
    assert (found("refund_lines"), found.reply["capped"]) == (["eu.refund_lines"], True)


def test_a_search_past_the_limits_is_refused(api, pages):
    for text in ("x" * 2001, " ".join(f"w{number}" for number in range(33))):
        assert "at most" in api("viewer").get("/api/v1/search", {"q": text}).json()["q"][0]
        assert "too long" in text_of(pages("viewer").get("/search", {"q": text}))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(
    st.text(st.characters(codec="utf-8", min_codepoint=1) | st.sampled_from("'\\:*&|!()`.%_ "), max_size=20)
)
def test_any_text_is_a_valid_search(found, text):
    assert len(found(text)) == found.reply["count"]


def test_a_page_of_results_takes_the_same_number_of_queries_at_any_size(pages, django_assert_max_num_queries):
    load(*(exported(f"acme.d{number}.orders", labels={"owner": f"t{number}"}) for number in range(30)))
    viewer = pages("viewer")
    with django_assert_max_num_queries(14):
        assert "30 results" in text_of(viewer.get("/search?q=orders"))
