"""Chromium against a running portal, which syncs from the stand-in."""

import contextlib
import json

import pytest
from playwright.sync_api import expect

from benchmarks.mirror import connected
from portal.db.locks import Lock
from tests.end_to_end.running_portal import Portal, eventually
from tests.google_stand_in import StandIn
from tests.helpers import ROOT

OWNERSHIP = "larkspur-analytics.global.ownership"


@pytest.fixture(scope="module")
def retail(chromium):
    with StandIn() as stand_in, (ROOT / "examples/retail/export/entries.jsonl").open() as lines:
        stand_in.estate.load_export([json.loads(line)["entry"] for line in lines])
        yield stand_in


@pytest.fixture(scope="module")
def portal(retail, tmp_path_factory, migrated):
    with Portal(
        migrated(tmp_path_factory.mktemp("browser") / "home"), PORTAL_GOOGLE_ENDPOINT=retail.url
    ).start() as running:
        yield running


@pytest.fixture(scope="module")
def signed_in(chromium, portal):
    """An admin's cookies, after adding the projects on the Sources page."""
    page = chromium.new_page()
    page.goto(portal.link)
    page.get_by_role("link", name="Add projects").click()
    page.get_by_label("Project ids").fill("larkspur-raw\nlarkspur-analytics")
    page.get_by_label("Write edits back").check()
    page.get_by_role("button", name="Add and sync").click()
    expect(page.get_by_text("Up to date")).to_have_count(2)
    return {"base_url": portal.url, "storage_state": page.context.storage_state()}


def open_table(page, name):
    page.goto(f"/search?q={name}")
    page.locator(".hit-name").first.click()
    return page.locator("#owner")


@contextlib.contextmanager
def holding_the_catalog(portal):
    with connected(portal) as database, database.transaction():
        database.execute("SELECT pg_advisory_xact_lock(%s)", [Lock.CATALOG.value])
        yield


def in_google(retail, dataset, table):
    return retail.estate.bigquery_name(["larkspur-analytics", dataset, table], "eu")


def test_search_open_a_table_edit_its_owner_and_dataplex_receives_it(open_page, retail):
    page = open_page()
    page.keyboard.type("fct orders\n")
    page.locator(".hit-name", has_text="fct_orders").click()
    owner = page.locator("#owner")
    expect(owner).to_contain_text("trading-data-oncall@larkspur.example")

    owner.get_by_role("link", name="Edit owner").press("Enter")
    expect(owner.get_by_label("Team")).to_be_focused()
    owner.get_by_label("Team").fill("Growth")
    page.keyboard.press("Enter")

    expect(owner).to_contain_text("Saved in Dataplex")
    expect(owner.locator(".owner-name")).to_have_text("Growth")
    expect(page.get_by_role("link", name="History")).to_contain_text("2")
    written = retail.estate.aspect_data(in_google(retail, "sales", "fct_orders"), OWNERSHIP)
    assert (written["team"], written["retention"]) == ("Growth", "7 years")


@pytest.mark.parametrize(("table", "scripts"), [("daily_revenue", True), ("payout_reconciliation", False)])
def test_a_conflict_is_shown_and_settled(open_page, retail, table, scripts):
    page, name = open_page(java_script_enabled=scripts), in_google(retail, "finance", table)
    owner = open_table(page, table)
    retail.estate.set_aspect(name, OWNERSHIP, {"team": "Treasury"})
    owner.get_by_role("link", name="Edit owner").click()
    owner.get_by_label("Team").fill("Trading")
    owner.get_by_role("button", name="Save").click()

    def shows(text):
        for _ in range(0 if scripts else 150):
            if text not in owner.inner_text():
                page.wait_for_timeout(200)
                page.reload()
        expect(owner).to_contain_text(text)

    shows("Treasury")
    owner.get_by_role("button", name="Keep the portal's").click()
    shows("Saved in Dataplex")
    assert retail.estate.aspect_data(name, OWNERSHIP) == {"team": "Trading"}


def test_the_keyboard_reaches_search_leaves_a_form_and_filters_columns(open_page):
    page = open_page()
    owner = open_table(page, "dim_customers")
    page.wait_for_load_state()
    owner.get_by_role("link", name="Edit owner").press("Enter")
    expect(owner.get_by_label("Team")).to_be_focused()
    page.keyboard.press("Escape")
    expect(owner.get_by_role("link", name="Edit owner")).to_be_focused()
    page.keyboard.press("/")
    expect(page.get_by_role("combobox", name="Search")).to_be_focused()
    page.get_by_label("Filter columns").fill("postcode")
    expect(page.locator("#columns tbody th")).to_have_text(["address.postcode"])


def test_the_coverage_preview_follows_the_form(open_page):
    page = open_page()
    page.goto("/setup/ownership")
    page.get_by_label("Who wins").select_option("aspect")
    expect(page.locator("#preview")).to_contain_text("14 would change")


def test_the_theme_follows_the_system_until_it_is_switched(open_page):
    page = open_page(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 20, 21)")
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 246)")


def test_no_page_is_wider_than_a_phone_and_the_owner_is_on_the_first_screen(open_page):
    page = open_page(viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True)
    expect(open_table(page, "stg_erp__purchase_orders").locator(".pager-line")).to_be_in_viewport(ratio=1)
    table = page.url
    paths = [
        "/",
        "/search",
        "/edits",
        "/sources",
        "/sources/larkspur-raw",
        "/setup/sources",
        "/setup/ownership",
        "/account",
        *(
            "/inbox",
            "/teams",
            "/teams/1",
            "/teams/1/review",
            "/reviews",
            "/coverage",
            "/bulk",
            "/search/help",
        ),
        *("/setup/types", "/setup/aspect-types/new", "/search?q=who+owns+invoices"),
    ]
    for path in [*paths, table, f"{table}?tab=aspects", f"{table}/owner/edit"]:
        page.goto(path)
        assert page.locator("html").evaluate("html => html.scrollWidth") <= 360, path


def test_the_api_docs_page_lists_the_routes(open_page):
    page = open_page()
    page.goto("/api/v1/docs")
    # The page draws only the routes that are near the window.
    eventually(lambda: page.mouse.wheel(0, 400) or page.locator('[data-path="/api/v1/owner"]').count(), 30)


def test_type_ahead_leads_to_a_table_and_a_question_to_its_owner(open_page):
    page = open_page()
    page.goto("/teams")
    page.keyboard.press("Control+k")
    page.keyboard.type("daily rev")
    expect(page.get_by_role("option").first).to_contain_text("daily_revenue")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("daily_revenue")
    page.wait_for_load_state()
    page.keyboard.press("/")
    page.keyboard.type("who owns vat by contry?\n")
    expect(page.get_by_label("Answer")).to_contain_text("finance-data-oncall@larkspur.example")


def test_a_gap_on_the_coverage_page_is_assigned_in_bulk_and_undone(open_page, retail):
    page, table = open_page(), in_google(retail, "sandbox", "black_friday_forecast")
    page.goto("/coverage?project=larkspur-analytics&dataset=sandbox")
    expect(page.locator("#trend .point")).to_have_count(2)
    page.get_by_role("link", name="without an owner").click()
    page.get_by_label("Team").fill("Trading")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Apply to").click()
    eventually(lambda: retail.estate.aspect_data(table, OWNERSHIP) == {"team": "Trading"})
    page.get_by_role("button", name="Undo").click()
    eventually(lambda: retail.estate.aspect_data(table, OWNERSHIP) is None)


def test_an_admin_defines_a_type_and_fills_in_its_form_for_a_column(open_page, retail):
    page = open_page()
    page.goto("/setup/aspect-types/new")
    page.get_by_label("Id", exact=True).fill("masking")
    page.locator("[name='f/fields/0/name']").fill("methods")
    page.get_by_label("Kind").select_option("choice")
    page.get_by_label("Holds").select_option("a list")
    page.get_by_label("Choices").fill("HASH, DROP")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Saved Masking.")).to_be_visible()
    open_table(page, "fct_payments")
    page.get_by_role("link", name="Aspects of method").click()
    page.get_by_role("link", name="Attach Masking").click()
    page.get_by_role("button", name="Add to Methods").click()
    page.get_by_label("Methods 1", exact=True).select_option("DROP")
    page.get_by_role("button", name="Save").click()
    table, key = (
        in_google(retail, "finance", "fct_payments"),
        "larkspur-analytics.global.masking@Schema.method",
    )
    eventually(lambda: retail.estate.aspect_data(table, key) == {"methods": ["DROP"]})


def test_a_term_is_proposed_approved_and_linked_and_its_synonym_finds_the_table(open_page, retail, portal):
    steward, glossary = open_page(), "projects/larkspur-analytics/locations/global/glossaries/business"
    steward.get_by_role("link", name="Glossary").click()
    steward.get_by_role("link", name="New glossary").click()
    steward.get_by_label("Name").fill("Business")
    steward.get_by_label("Where it lives").select_option("larkspur-analytics")
    steward.get_by_role("button", name="Save").click()

    portal.command("user", "set", "analyst", "--role", "viewer")
    analyst = open_page()
    analyst.context.clear_cookies()
    analyst.goto(portal.command("user", "link", "analyst").stdout.split()[-1])
    analyst.get_by_role("link", name="Glossary").click()
    analyst.get_by_role("link", name="Propose a term").click()
    analyst.get_by_label("Name").fill("Lapsing customer")
    analyst.get_by_label("Definition").fill("No order for 90 days.")
    analyst.get_by_label("Synonyms").fill("Sleeper; Dozer")
    analyst.get_by_role("button", name="Propose").click()
    expect(analyst.get_by_text("The stewards have your proposal")).to_be_visible()

    steward.get_by_role("link", name="Inbox").click()
    steward.get_by_role("link", name="analyst proposes the new term Lapsing customer").click()
    expect(steward.locator("ins", has_text="No order for 90 days.")).to_be_visible()
    assert f"{glossary}/terms/lapsing-customer" not in retail.estate.glossaries
    steward.get_by_label("Comment").fill("Thank you.")
    steward.get_by_role("button", name="Approve").click()
    expect(steward.get_by_text("Saved in Dataplex")).to_be_visible()

    steward.get_by_label("Table or column to link").press_sequentially("churn_scores_v2.chu")
    expect(steward.get_by_role("option")).to_have_count(1)
    steward.keyboard.press("ArrowDown")
    steward.keyboard.press("Enter")
    expect(steward.get_by_role("row", name="churn_score").first).to_contain_text("Unlink")
    steward.goto("/search?q=dim_customers")
    steward.locator(".hit-name").first.click()
    steward.get_by_role("link", name="Link a term to segment").click()
    expect(steward.get_by_role("combobox", name="Term to link")).to_be_focused()
    steward.keyboard.type("laps")
    steward.get_by_role("option", name="Lapsing customer").click()
    expect(steward.get_by_text("Linked Lapsing customer to")).to_be_visible()
    table, term = in_google(retail, "customer", "dim_customers"), f"{glossary}/terms/lapsing-customer"
    eventually(lambda: retail.estate.links_between("definition", table, term, "segment"))

    analyst.get_by_role("link", name="Inbox").click()
    expect(
        analyst.get_by_text("admin approved your proposed term Lapsing customer. Thank you.")
    ).to_be_visible()
    analyst.get_by_label("Search").fill("sleeper")
    analyst.keyboard.press("Enter")
    expect(analyst.locator(".hit")).to_contain_text(["Lapsing customer", "dim_customers", "churn_scores_v2"])
    analyst.get_by_role("link", name="dim_customers").click()
    expect(analyst.get_by_role("row", name="segment")).to_contain_text("No order for 90 days.")


def test_a_slow_change_says_that_it_is_still_under_way(open_page, portal):
    """An edit in place and a whole form each wait for the catalog's lock, which the test holds."""
    page = open_page()
    owner = open_table(page, "vat_by_country")
    working = page.locator("#working")
    owner.get_by_role("link", name="Edit owner").click()
    owner.get_by_label("Team").fill("Growth")
    with holding_the_catalog(portal):
        page.keyboard.press("Enter")
        expect(working).to_be_visible()
    expect(owner.locator(".owner-name")).to_have_text("Growth")
    expect(working).to_be_hidden()

    page.goto("/search/assign?q=vat_by_country")
    page.get_by_label("Team").fill("Trading")
    page.get_by_role("button", name="Preview").click()
    # A page that is being left cannot be asked, so it tells.
    working.evaluate(
        "box => new MutationObserver(() => console.log(box.hidden)).observe(box, {attributes: true})"
    )
    with holding_the_catalog(portal), page.expect_console_message(lambda message: message.text == "false"):
        page.get_by_role("button", name="Apply to").click(no_wait_after=True)
    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    expect(working).to_be_hidden()


def test_a_phone_shows_the_refused_field_and_the_current_tab(open_page):
    older, newer = (open_page(viewport={"width": 375, "height": 600}) for _ in range(2))
    for page, pager in ((older, "#older"), (newer, "#newer")):
        open_table(page, "vat_by_country").get_by_role("link", name="Edit owner").click()
        page.get_by_label("Whom to page").fill(pager)
    newer.keyboard.press("Enter")
    expect(newer.locator("#owner")).to_contain_text("#newer")
    older.get_by_label("Team").press("Enter")
    expect(older.get_by_text("Somebody has changed this")).to_be_in_viewport()
    expect(older.get_by_label("Whom to page")).to_be_focused()

    newer.goto("/bulk")
    expect(newer.get_by_role("link", name="Bulk changes")).to_be_in_viewport(ratio=0.9)
