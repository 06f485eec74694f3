"""Chromium against the demo."""

import pytest
from playwright.sync_api import expect

from tests.end_to_end.running_portal import Portal

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 740}


@pytest.fixture(scope="module")
def signed_in(chromium, tmp_path_factory):
    with Portal(tmp_path_factory.mktemp("demo") / "home").start("demo") as portal:
        page = chromium.new_page()
        page.goto(portal.link)
        yield {"base_url": portal.url, "storage_state": page.context.storage_state()}


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_column_is_followed_from_raw_data_to_a_report(open_page):
    page = open_page(viewport=DESKTOP)
    page.goto("/lineage?node=larkspur-analytics.finance.daily_revenue&depth=4")
    page.locator(".node.root .node-card").click()
    page.get_by_role("complementary", name="Details").get_by_role("link", name="refunds", exact=True).click()
    page.get_by_label("Depth").select_option("4")

    def lit(table):
        return page.locator(f'.node.on-path[data-fqn$=".{table}"] .node-columns')

    expect(lit("fct_refund_lines")).to_contain_text("refunds")
    expect(lit("stg_payments__refunds")).to_contain_text("amount_minor")
    expect(page.locator('.node.on-path[data-fqn^="bigquery:larkspur-raw."]').first).to_be_attached()
    expect(page.locator("#canvas path.direct").first).to_be_attached()


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_dashboard_leads_to_the_312_rows_and_the_finance_report(open_page, viewport):
    page = open_page(viewport=viewport, timezone_id="Asia/Tokyo")
    page.goto("/quality")
    expect(page.locator("#charts .heatmaplayer image")).to_be_attached()
    for words in ("could not run", "sliding"):
        expect(page.locator(".standings").get_by_text(words, exact=False).first).to_be_visible()
    assert fits(page)

    page.locator(".standings tbody th a").first.click()
    expect(page.get_by_role("heading", name="The data is bad")).to_be_visible()
    expect(page.get_by_text("312 rows, all with status PARTIALLY_REFUNDED")).to_be_in_viewport()
    affected = page.locator("section", has=page.get_by_role("heading", name="Who is affected"))
    expect(affected.get_by_role("link", name="finance.daily_revenue")).to_be_visible()
    expect(affected.get_by_text("Finance Analytics")).to_be_visible()
    assert fits(page)

    page.get_by_role("link", name="All 312 rows").click()
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_text("51 to 100 of 312")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert download.value.path().read_text().count("PARTIALLY_REFUNDED") == 312
    assert fits(page)
