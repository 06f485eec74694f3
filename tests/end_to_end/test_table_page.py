"""Chromium against the demo, as two viewers: an analyst on a phone, and a member of the team that owns the
tables.
"""

import pytest
from playwright.sync_api import expect

from tests.end_to_end.running_portal import eventually
from tests.end_to_end.test_demo import DESKTOP, PHONE, fits

TABLES = "/catalog/larkspur-analytics.supply"


@pytest.fixture(scope="module")
def people(chromium, demo):
    pages = []
    for name, viewport in (("reader", PHONE), ("member", DESKTOP)):
        demo.command("user", "set", name, "--role", "viewer", "--email", f"{name}@example.com")
        pages.append(chromium.new_context(base_url=demo.url, viewport=viewport).new_page())
        pages[-1].goto(demo.command("user", "link", name).stdout.split()[-1])
    api = demo.api()
    team = next(each for each in api("GET", "teams").json()["results"] if each["name"] == "Supply Chain")
    api("PATCH", f"teams/{team['id']}", members=["member"]).raise_for_status()
    return pages


@pytest.fixture(scope="module")
def steward(chromium, demo):
    demo.command("user", "set", "curator", "--role", "steward")
    page = chromium.new_context(base_url=demo.url, viewport=PHONE).new_page()
    page.goto(demo.command("user", "link", "curator").stdout.split()[-1])
    return page


def open_request(owner, words):
    owner.goto("/inbox")
    owner.get_by_role("link", name=words).click()
    return owner.locator("#tabs li", has_text=words)


def test_a_description_is_proposed_in_place_and_approved(people):
    analyst, owner = people
    analyst.goto(f"{TABLES}.stock_cover")
    analyst.get_by_role("link", name="Describe sku").click()
    analyst.locator("#columns").get_by_label("Description").fill("The **article** number")
    assert fits(analyst)
    analyst.get_by_role("button", name="Propose").click()
    open_request(owner, "article").get_by_role("button", name="Approve").click()
    expect(owner.get_by_text("member accepted")).to_be_visible()
    analyst.reload()
    expect(analyst.locator("#columns strong")).to_have_text("article")


def test_saving_one_description_spares_the_text_in_another_editor(people):
    _, owner = people
    owner.goto(f"{TABLES}.stock_cover")
    rows = [owner.locator("#columns tbody tr").nth(number) for number in (1, 2)]
    for row, text in zip(rows, ("First", "Second"), strict=True):
        row.get_by_role("link", name="Describe").click()
        row.get_by_label("Description").fill(text)
    for row, text in zip(rows, ("First", "Second"), strict=True):
        row.get_by_role("button", name="Save").click()
        expect(row.locator(".prose")).to_have_text(text)


def test_a_question_is_answered_and_access_is_approved(people):
    analyst, owner = people
    for text, button, decision in (
        ("Which warehouses?", "Ask", "Answer"),
        ("For a forecast", "Request access", "Approve"),
    ):
        analyst.goto(f"{TABLES}.stock_cover")
        analyst.get_by_role("link", name="Ask the owner").click()
        analyst.get_by_label("Your question or reason").fill(text)
        analyst.get_by_role("button", name=button, exact=True).click()
        expect(analyst.get_by_text("The answer will come")).to_be_visible()
        asked = open_request(owner, text)
        asked.get_by_label("Your answer").fill("Yes, all three.")
        asked.get_by_role("button", name=decision).click()
    expect(owner.get_by_text("--member=user:reader@example.com")).to_be_visible()
    analyst.reload()
    expect(analyst.get_by_text("Yes, all three.")).to_have_count(2)
    assert fits(analyst)


def test_a_follower_hears_of_a_deprecation(people):
    analyst, owner = people
    analyst.goto(f"{TABLES}.stock_cover")
    analyst.get_by_role("button", name="Follow").click()
    owner.goto(f"{TABLES}.stock_cover")
    owner.get_by_role("link", name="Certify or deprecate").click()
    owner.get_by_label("Status").select_option("deprecated")
    owner.get_by_role("button", name="Save").click()
    expect(owner.get_by_text("Say why")).to_be_visible()
    owner.get_by_label("Why").fill("It is too coarse.")
    owner.get_by_role("button", name="Save").click()
    expect(owner.locator("#status")).to_contain_text("Deprecated by member")
    eventually(lambda: "It is now deprecated." in analyst.request.get("/inbox").text())
    analyst.goto("/")
    for title in ("Waiting for you", "You follow", "You last opened", "Most used certified tables"):
        expect(analyst.get_by_role("heading", name=title)).to_be_visible()
    assert fits(analyst)


def test_the_menu_leads_to_a_product_and_on_to_how_its_table_is_used(people):
    analyst, _ = people
    analyst.goto("/")
    analyst.locator(".menu summary").click()
    for link in ("Data products", "Month-end close", "daily_revenue", "Usage"):
        assert fits(analyst)
        analyst.get_by_role("link", name=link).first.click()
    expect(analyst.get_by_text("Most used columns")).to_be_visible()
    expect(analyst.get_by_text("finance@larkspur.example")).to_have_count(0)
    assert fits(analyst)


def test_a_steward_dismisses_a_column_and_makes_a_product(steward):
    page = steward
    page.goto("/lineage/personal-data/suspects")
    page.locator("[name=suspect]").last.check()
    page.get_by_label("Why they hold no personal data").fill("It is generated.")
    page.get_by_role("button", name="Dismiss").click()
    page.get_by_role("link", name="Dismissed").click()
    expect(page.get_by_text("It is generated.")).to_be_visible()
    assert fits(page)
    page.goto("/products/new")
    page.get_by_label("Name").fill("Stock")
    for table in ("nowhere", "supply.stock_cover"):
        page.get_by_label("Tables").fill(table)
        page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("link", name="stock_cover")).to_be_visible()
    assert fits(page)


def test_a_steward_describes_columns_from_a_sheet_and_finds_the_unused_tables(steward):
    sheet = b"table,column,description\nsupply.stock_cover,sku,The number on the shelf\n"
    steward.goto("/bulk")
    for content in (b"table,nonsense\nx,y\n", sheet):
        steward.set_input_files("[name=file]", {"name": "d.csv", "mimeType": "text/csv", "buffer": content})
        steward.get_by_role("button", name="Preview the import").click()
    assert fits(steward)
    steward.get_by_role("button", name="Apply").click()
    eventually(lambda: "The number on the shelf" in steward.request.get(f"{TABLES}.stock_cover").text())
    steward.goto("/lineage")
    steward.get_by_role("link", name="Unused").click()
    expect(steward.get_by_role("link", name="orders_backup_old")).to_be_visible()
    assert fits(steward)


def test_an_owner_sets_how_a_table_is_watched_from_two_tabs(people):
    _, owner = people
    address = "/quality/monitors?target=table&name=larkspur-analytics.supply.stock_cover"
    owner.goto(address)
    for quiet in ("Someday", "Sunday"):
        owner.get_by_label("Quiet periods").fill(quiet)
        owner.get_by_role("button", name="Save").click()
    older = owner.context.new_page()
    older.set_viewport_size(PHONE)
    for page in (older, owner):
        page.goto(address)
    owner.get_by_label("Sensitivity").select_option("high")
    owner.get_by_role("button", name="Save").click()
    older.get_by_label("Quiet periods").fill("Saturday")
    older.get_by_role("button", name="Save").click()
    older.get_by_role("link", name="Change").last.click()
    expect(older.get_by_label("Sensitivity")).to_have_value("high")
    expect(older.get_by_label("Quiet periods")).to_have_value("Saturday")
    assert fits(older)
