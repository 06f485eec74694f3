import pytest

from catalog_app.index.models import SearchDocument
from catalog_app.search import candidates, finder
from tests.helpers import (
    OVERVIEW,
    columns,
    command,
    contacts,
    edit_owner,
    entry,
    exported,
    load,
    ownership,
    rows_of,
    sync,
    text_of,
    used,
)

CONSOLE = "https://console.cloud.google.com/bigquery?ws=!1m5!1m4!4m3!1sacme!2seu!3sinvoices"


@pytest.fixture
def find(api):
    viewer = api("viewer")

    def search(text, path="search", **filters):
        response = viewer.get(f"/api/v1/{path}", {"q": text, **filters})
        assert response.status_code == 200, response.json()
        search.reply = response.json()
        return [
            each["fqn"].removeprefix("bigquery:acme.")
            for each in search.reply["results"]
            if not each.get("close")
        ]

    return search


@pytest.fixture
def found(find):
    load(
        exported("acme.eu", labels={"owner": "billing", "on_call": "billing-pager"}),
        exported("acme.us.invoices", aspects=used(50)),
        exported("acme.eu.invoices"),
        exported("acme.eu.invoices_archive", description="Old invoices from the café."),
        exported("acme.eu.fct_refund_lines", aspects=columns("customerEmail", "net_amount") | used(9000)),
        exported("acme.eu.refund_lines"),
        exported("acme.us.ledger", aspects={OVERVIEW: {"content": "<b>Reconciles</b> invoices"}}),
        exported("acme.us.supplierpayments", **ownership("Treasury", retention="seven years")),
        exported("acme.us.StockCategories"),
    )
    return find


@pytest.mark.parametrize(
    ("text", "results"),
    [
        ("invoices", ["us.invoices", "eu.invoices", "eu.invoices_archive", "us.ledger"]),
        ("fct_refund_lines", ["eu.fct_refund_lines", "eu.refund_lines"]),
        ("refund_lines", ["eu.refund_lines", "eu.fct_refund_lines"]),
        ("refund lines", ["eu.refund_lines", "eu.fct_refund_lines"]),
        ("refnud lines", ["eu.refund_lines", "eu.fct_refund_lines"]),
        ("refundlines", ["eu.refund_lines", "eu.fct_refund_lines"]),
        ("lines of the refunds", ["eu.fct_refund_lines", "eu.refund_lines"]),
        ("FCT_REF", ["eu.fct_refund_lines"]),
        ("payment", ["us.supplierpayments"]),
        ("supplier payments", ["us.supplierpayments"]),
        ("category", ["us.StockCategories"]),
        ("emails", ["eu.fct_refund_lines"]),
        ("customeremail", ["eu.fct_refund_lines"]),
        ("cafe", ["eu.invoices_archive"]),
        ("RÉCONCILES", ["us.ledger"]),
        ("rekonsiles", ["us.ledger"]),
        ("seven", ["us.supplierpayments"]),
        ("billing archive", ["eu.invoices_archive"]),
        ('"from the cafe"', ["eu.invoices_archive"]),
        ('"invoices old"', []),
        ("invoices -archive -ledger", ["us.invoices", "eu.invoices"]),
        ("nothing", []),
        ("&|!", []),
    ],
)
def test_words(found, text, results):
    assert found(text) == results


@pytest.mark.parametrize(
    "text",
    [
        "eu.invoices",
        "acme:eu.invoices",
        "`acme.eu.invoices`",
        "`acme`.`eu`.`invoices`;",
        "bigquery:acme.eu.invoices",
        "//bigquery.googleapis.com/projects/acme/datasets/eu/tables/invoices",
        "projects/acme/locations/eu/entryGroups/@bigquery/entries/bigquery.googleapis.com/projects/acme/datasets/eu/tables/invoices",
        "SELECT * FROM `acme.eu.invoices` LIMIT 10",
        "eu.invoices$20260301",
        "eu.invoces",
        "Not found: Table acme:eu.invoices was not found in location US",
        "with a as (select extract(day from t.at) from [acme:eu.invoices] t) select * from a",
        "Who owns this table: acme.eu.invoices",
        CONSOLE,
    ],
)
def test_a_pasted_name_comes_before_a_namesake_that_is_used_more(found, text):
    assert found(text)[0] == "eu.invoices"


def test_a_typo_is_said_and_can_be_insisted_on(found, pages):
    found("who owns Refnud lines?")
    assert found.reply["corrected"] == "who owns refund lines?"
    assert "Showing results for refund lines." in text_of(pages("viewer").get("/search?q=refnud lines"))
    assert found("refnud lines", as_typed=True) == []


def test_a_question_is_answered_for_each_table_of_that_name(found, pages, api):
    api("steward").post(
        f"/api/v1/teams/{entry('acme.eu').team_id}/confirm", {"entries": [entry("acme.eu.invoices").pk]}
    )
    found("who owns invoices?")
    told = [
        [each[key] for key in ("fqn", "team", "on_call", "origin", "confirmed_by")]
        for each in found.reply["answers"]
    ]
    assert told == [
        ["bigquery:acme.us.invoices", None, None, None, None],
        [
            "bigquery:acme.eu.invoices",
            "billing",
            "billing-pager",
            "the label “owner” of the dataset eu",
            "steward",
        ],
    ]
    page = text_of(pages("viewer").get("/search", {"q": f"Who's on call for {CONSOLE}"}))
    assert (
        "acme.eu.invoices is owned by billing From the label “owner” of the dataset eu. Confirmed just now"
        in page
    )
    assert page.index("is owned by") < page.index("results for")


def test_shards_are_one_result_and_a_dated_copy_stays_apart(find, estate):
    names = ("hits_20260301", "hits_20260302", "users", "users_20260301")
    newest = [estate.add_table(f"acme.web.{name}") for name in names][1]
    sync()
    assert (find("hits"), find.reply["results"][0]["shards"]) == (["web.hits_20260302"], 2)
    assert find("users") == ["web.users", "web.users_20260301"]
    assert find("hits_20260305") == ["web.hits_20260302"]
    assert find("hits_20260301") == find("web.hits_20260301") == ["web.hits_20260301"]
    for text in ("web.hits_*", "acme.web.hits_20990101", "bigquery:sharded:acme.web.hits"):
        assert find(text) == ["web.hits_20260302"]
    estate.delete_entry(newest)
    sync()
    assert find("hits") == ["web.hits_20260301"]


def test_a_table_that_is_not_there_gets_no_other_tables_answer(found):
    for name in ("bigquery:other.asia.invoices", "acme.eu.refund", CONSOLE.replace("2seu", "2sasia")):
        assert found(f"who owns {name}")
        assert (found.reply["answers"], found.reply["notes"][0][:18]) == ([], "The catalog has no")
        assert not any(each["exact"] for each in found.reply["results"])
    assert found("https://x.example/?d=a&t=%00") == []


def test_names_that_look_like_something_else(find):
    names = "paypal_fees ios_events profit_and_loss profit_loss_forecast"
    names += " page page_view salestax orders_not_shipped"
    load(
        *(exported(f"acme.d_123456789.{name}") for name in [*names.split(), "ga_20260301", "ga_20260302"]),
        exported("acme.team.billing", description="A B2B feed from PayPal."),
        exported("acme.team.old_20260301", aspects=columns("legacy")),
        exported("acme.team.old_20260302"),
    )
    for text, first in {
        "PayPal": "paypal_fees",
        "iOS": "ios_events",
        "b2b paypal": "billing",
        "profit and loss": "profit_and_loss",
        "who owns page view": "page_view",
        "who owns the page table?": "page",
        "tax": "salestax",
        "orders not shipped type=table": "orders_not_shipped",
        "d_123456789 ga": "ga_20260302",
        "ga_202603": "ga_20260302",
        "column:legacy": "old_20260301",
        "dataset:team table:bill": "billing",
    }.items():
        assert [each.partition(".")[2] for each in find(text)[:1]] == [first], text
    assert (find("team:billing"), len(find("salestax OR the"))) == ([], 1)


def test_a_change_takes_a_pasted_name_for_itself_and_a_wildcard_for_all_its_shards(found, person):
    load(exported("acme.web.hits_20260301"), exported("acme.web.hits_20260302"))
    texts = ("eu.invoices", "web.hits_*", "web.hits_20260301", "acme.asia.invoices", "invoces")
    assert [len(finder.all_matches(person("admin"), text, {}, to_change=True)) for text in texts] == [
        1,
        2,
        1,
        0,
        0,
    ]


def test_among_equals_the_used_described_and_healthy_come_first(find):
    scorecard = "dataplex-types.global.data-quality-scorecard"
    load(
        exported("acme.a.sales_failing", aspects={scorecard: {"status": "FAIL"}}),
        exported("acme.a.sales_plain"),
        exported("acme.a.sales_passing", aspects={scorecard: {"status": "PASS"}}),
        exported("acme.a.sales_described", description="Yes."),
        exported("acme.a.sales_popular", aspects=used(500)),
        exported("acme.a.sales"),
    )
    order = ["", "_popular", "_described", "_passing", "_plain", "_failing"]
    assert find("sales") == [f"a.sales{each}" for each in order]


@pytest.mark.parametrize(
    ("text", "reasons"),
    [
        ("email refund", [["name", "fct_refund_lines"], ["column", "customerEmail"]]),
        ("cafe", [["description", "Old invoices from the café."]]),
        ("seven", [["aspect", "Ownership: Treasury, seven years"]]),
        ("treasury", [["owner", "Treasury"]]),
        ("column:amount is:owned", [["column", "net_amount"], ["filter", "is:owned"]]),
    ],
)
def test_each_hit_says_why_it_matched(found, text, reasons):
    found(text)
    assert [[each["field"], each["text"]] for each in found.reply["results"][0]["matched"]] == reasons


def test_results_carry_the_owner_and_facets_filter(found, pages):
    found("invoices")
    assert {each["value"]: each["count"] for each in found.reply["facets"]["team"]} == {"billing": 2, "-": 2}
    assert found("invoices", team="-") == ["us.invoices", "us.ledger"]
    assert found("invoices", state="undescribed", dataset="eu") == ["eu.invoices"]
    assert found("", team="Billing", kind="table", page_size=2, page=2) == [
        "eu.invoices_archive",
        "eu.refund_lines",
    ]
    page = pages("viewer").get("/search?q=invoices&team=billing")
    assert "acme.eu. invoices Exact name No description Owner: billing" in text_of(page)
    assert "?q=invoices&amp;team=billing&amp;dataset=eu" in page.text


def test_a_team_and_a_contact_of_one_name_are_told_apart_in_the_facet(api):
    load(
        exported("acme.eu.orders", **ownership("Growth")),
        exported("acme.eu.refunds", aspects=contacts(("owner", "Growth", "growth@acme.example"))),
    )
    labels = [each["label"] for each in api("viewer").get("/api/v1/search").json()["facets"]["team"]]
    assert labels == ["Growth", "Growth (growth@acme.example)"]


def test_a_hit_is_what_the_list_of_entries_gives(found, api):
    found("eu.invoices")
    hit = found.reply["results"][0]
    [listed] = api("viewer").get("/api/v1/entries", {"table_id": "acme.eu.invoices"}).json()["results"]
    assert listed == {key: hit[key] for key in hit.keys() & listed.keys()}


def test_search_follows_an_edit_down_to_the_tables(found):
    edit_owner("acme.eu", team="Core")
    assert len(found("owner:core")) == len(found("core")) == 5
    assert found("owner:billing") == []


def test_type_ahead_completes_and_forgives_what_does_not_parse_yet(found):
    assert found("fct_r", "search/suggestions") == ["eu.fct_refund_lines"]
    assert found("(invoices OR", "search/suggestions") == []


def test_a_capped_search_says_so_keeps_the_best_and_exports_all(find, api, monkeypatch):
    monkeypatch.setattr(finder, "MOST_CANDIDATES", 3)
    monkeypatch.setattr(candidates, "_MOST_COMPARED", 4)
    load(
        *(exported(f"acme.a.t{n}", aspects=columns("sku") | used(2 ** (n // 5))) for n in range(96)),
        exported("acme.a.sku"),
    )
    assert (find("sku")[:2], find.reply["capped"]) == (["a.sku", "a.t95"], True)
    rows = rows_of(api("viewer").get("/api/v1/search/export?q=sku", headers={"Accept": "text/csv"}))
    assert (len(rows), rows[0]["table"]) == (97, "acme.a.sku")


def test_an_export_holds_no_formula(db, pages):
    load(exported("acme.a.t", description="=1+1", labels={"owner": "@home"}))
    [row] = rows_of(pages("viewer").get("/search/export?project=acme"))
    assert (row["description"], row["team"]) == ("'=1+1", "'@home")


def test_nothing_hidden_shows_in_results_counts_suggestions_or_corrections(find):
    load(exported("acme.hr.salaries", labels={"owner": "payroll"}), exported("acme.eu.salarios"))
    command("scope", "restrict", "bigquery:acme.hr")
    for text in (
        "salarie",
        "salareis",
        "salaries",
        "who owns salaries",
        "hr.salaries",
        "payrol",
        "owner:payroll",
    ):
        assert find(text) in ([], ["eu.salarios"])
        assert "salaries" not in str(find.reply)
        assert "payroll" not in str(find.reply)
        assert "hr.salaries" not in find(text, "search/suggestions")
    assert (find("salaries"), find.reply["corrected"]) == (["eu.salarios"], "salarios")


def test_an_entry_that_was_loaded_by_a_stopped_import_is_still_indexed(find, monkeypatch):
    monkeypatch.setattr("catalog_app.index.backlog.is_waiting", lambda: False)
    load(exported("acme.a.early"), exported("acme.a.edited"))
    edit_owner("acme.a.edited", team="core")
    assert SearchDocument.objects.count() == 1
    monkeypatch.undo()
    load(exported("acme.a.late"))
    assert (find("projectid=acme is:unowned"), find("owner:core")) == (["a.late", "a.early"], ["a.edited"])


def test_a_table_with_more_words_than_a_document_holds_is_found(find):
    load(exported("acme.a.wide", aspects=columns(*(f"{'é' * 40}{n}_{'x' * 50}{n}" for n in range(10_000)))))
    assert find("wide") == ["a.wide"]
