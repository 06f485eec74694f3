"""Chromium against the demo."""

import os

import pytest
from playwright.sync_api import expect

from tests.helpers import ROOT

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 740}


@pytest.fixture(scope="module")
def signed_in(chromium, demo):
    page = chromium.new_page()
    page.goto(demo.link)
    return {"base_url": demo.url, "storage_state": page.context.storage_state()}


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
    expect(page.locator("#canvas path.column-line.direct").first).to_be_attached()
    page.get_by_role("link", name="Show the columns of daily_revenue").click()
    page.locator(".node.root").get_by_role("button", name="orders", exact=True).click()
    expect(page.get_by_role("complementary", name="Details")).to_contain_text("AS orders")


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_dashboard_leads_to_the_312_rows_and_the_finance_report(open_page, viewport):
    page = open_page(viewport=viewport, timezone_id="Asia/Tokyo")
    page.goto("/quality")
    expect(page.locator("#charts .heatmaplayer image")).to_be_attached()
    for words in ("could not run", "sliding"):
        expect(page.locator(".statuses").get_by_text(words, exact=False).first).to_be_visible()
    assert fits(page)

    page.locator(".statuses tbody th a").first.click()
    expect(page.get_by_role("heading", name="The data is bad")).to_be_visible()
    expect(page.get_by_text("312 rows, all with status PARTIALLY_REFUNDED")).to_be_in_viewport()
    affected = page.locator("section", has=page.get_by_role("heading", name="Who is affected"))
    expect(affected.get_by_role("link", name="finance.daily_revenue")).to_be_visible()
    expect(affected.get_by_text("Finance Analytics")).to_be_visible()
    assert fits(page)

    page.get_by_role("link", name="All 312 rows").click()
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_text("51 to 100 of 312")).to_be_visible()
    with page.expect_popup() as waiting:
        page.get_by_role("button", name="CSV").click()
    assert waiting.value.wait_for_event("download").path().read_text().count("PARTIALLY_REFUNDED") == 312
    assert fits(page)


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_an_alert_leads_to_the_late_table_at_the_root(open_page, viewport):
    page = open_page(viewport=viewport)
    page.goto("/quality/alerts")
    for title in ("ad_spend is too small", "has changed in larkspur-raw.support.tickets"):
        expect(page.get_by_role("link", name=title)).to_have_count(1)
    page.get_by_role("link", name="is late").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("larkspur-raw.erp.shipments is late")
    assert fits(page)
    page.locator("li", has_text="Late because of it").get_by_role("link").click()
    page.get_by_role("link", name="See the incident").click()
    page.get_by_role("link", name="Its loads").click()
    expect(page.locator("#freshness")).to_contain_text("nothing since")
    expect(page.locator(".load-chart .scatterlayer .trace").first).to_be_attached()
    assert fits(page)


def test_sign_on_leads_back_to_the_page_that_was_asked_for(chromium, demo):
    demo.provider.claims = {"sub": "1", "email": "analyst@example.com", "email_verified": True}
    page = chromium.new_page()
    page.goto(f"{demo.url}/glossary")
    page.get_by_role("link", name="Sign in with your company account").click()
    expect(page.get_by_role("link", name="Account: analyst@example.com")).to_be_visible()
    assert page.url.endswith("/glossary")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_no_serious_violation(open_page, scheme):
    if not (axe := ROOT / "node_modules/axe-core/axe.min.js").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("axe-core is not installed: see .ci/run")
    page, violations = open_page(color_scheme=scheme, viewport=DESKTOP), []
    table, orders = (
        page.request.get(f"/api/v1/search?q={name}").json()["results"][0]["url"]
        for name in ("dim_customers", "online_orders")
    )
    incident = page.request.get("/api/v1/incidents?open=true").json()["results"]
    incident = next(each["url"] for each in incident if "online_orders" in each["title"])
    term = page.request.get("/api/v1/terms").json()["results"][0]["url"]
    node = "?node=larkspur-analytics.sales.fct_orders"
    for path in [
        *(
            "/",
            "/search?q=orders",
            table,
            f"{orders}?tab=quality",
            f"{table}?tab=loads",
            "/quality/monitors",
            "/glossary",
            term,
            "/lakes",
            "/teams",
            "/inbox",
        ),
        *(f"/lineage{node}", f"/lineage/impact{node}", "/quality", incident, "/sources", "/account"),
        *("/setup/people", "/setup/access", "/setup/audit"),
    ]:
        assert page.goto(path).ok, path
        expect(page.locator("#charts:not(:has(svg)), [hx-trigger=load]:has([role=status])")).to_have_count(0)
        page.evaluate(axe.read_text())
        found = page.evaluate("axe.run({resultTypes: ['violations']}).then((each) => each.violations)")
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        violations += [(path, each["id"], each["nodes"][0]["html"][:200]) for each in serious]
    assert violations == []
