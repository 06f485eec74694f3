import pytest
from bs4 import BeautifulSoup

from catalog_app.aspects.html import description_html
from catalog_app.descriptions.services import describe
from portal.accounts.viewer import SYSTEM
from portal.outbox.models import OutboxItem
from tests.helpers import (
    OWNERSHIP,
    carry_out,
    columns,
    command,
    deliver,
    entry,
    exported,
    follow_changes,
    form_in,
    inbox,
    join,
    load,
    page_of,
    sync,
    text_of,
    upload,
)
from tests.lineage_app.helpers import trace_and_save
from tests.quality_app.saved import apply

ORDERS, ASPECT = "acme.sales.orders", "acme.global.portal-description"


@pytest.fixture
def orders(estate):
    name = estate.add_table(
        ORDERS, columns=["id", "total"], description="From BigQuery", aspects={OWNERSHIP: {"team": "Billing"}}
    )
    estate.in_bigquery[ORDERS] = {"table": {"etag": "1", "description": "From BigQuery"}}
    sync()
    return name


def send():
    follow_changes()
    deliver(3)


def found(client, query):
    return [
        each["table_id"]
        for each in client.get("/api/v1/search", {"q": query, "as_typed": True}).json()["results"]
    ]


def test_an_owners_text_covers_the_sources_and_reaches_dataplex(estate, orders, pages, api):
    owner, url = pages("viewer", name="kim"), f"/entries/{entry(ORDERS).pk}/description"
    join("Billing", "kim")
    for query, text in (("", "One row for each **paid** order"), ("?column=Total", "Gross, in euros")):
        owner.post(url + query, form_in(owner.get(url + query), "entry-form") | {"text": text})
    send()
    sync(full=True)
    assert estate.aspect_data(orders, f"{ASPECT}@Schema.total") == {"text": "Gross, in euros"}
    assert estate.in_bigquery[ORDERS]["table"]["description"] == "From BigQuery"
    assert all(each in page_of(owner, ORDERS) for each in ("each paid order", "Gross, in euros"))
    assert found(api("viewer"), "euros") == [ORDERS]
    describe(entry(ORDERS), "", "", actor=SYSTEM)
    assert entry(ORDERS).description == "From BigQuery"


def test_an_older_tab_is_told_of_a_newer_text(orders, pages):
    steward, url = pages("steward"), f"/entries/{entry(ORDERS).pk}/description"
    form = form_in(steward.get(url), "entry-form")
    describe(entry(ORDERS), "", "Newer", actor=SYSTEM)
    assert "has changed this to “Newer”" in text_of(steward.post(url, form | {"text": "Older"}))


def test_bigquery_gets_each_text_once_where_an_admin_allows_it(estate, google, orders):
    command("source", "set", "acme", "--describes-bigquery")
    describe(entry(ORDERS), "total", "Gross", actor=SYSTEM)
    describe(entry(ORDERS), "", "Paid orders", actor=SYSTEM)
    send()
    table = estate.in_bigquery[ORDERS]["table"]
    assert (table["description"], table["schema"]["fields"][1]["description"]) == ("Paid orders", "Gross")
    table["description"] = "Changed there"
    describe(entry(ORDERS), "total", "Gross, in euros", actor=SYSTEM)
    send()
    table = estate.in_bigquery[ORDERS]["table"]
    assert (table["description"], table["schema"]["fields"][1]["description"]) == (
        "Changed there",
        "Gross, in euros",
    )


@pytest.mark.parametrize(("choice", "text"), [("ours", "Ours"), ("theirs", "Theirs")])
def test_a_change_between_the_read_and_the_write_is_a_conflict(estate, google, orders, pages, choice, text):
    command("source", "set", "acme", "--describes-bigquery")
    describe(entry(ORDERS), "", "Ours", actor=SYSTEM)
    google.inject(
        "GetTable",
        times=1,
        before_reply=lambda: estate.in_bigquery[ORDERS]["table"].update(etag="2", description="Theirs"),
    )
    send()
    item, steward = OutboxItem.objects.get(state="conflict"), pages("steward")
    steward.post(f"/writes/{item.pk}/settle", form_in(steward.get("/inbox"), "settle") | {"choice": choice})
    send()
    assert (estate.in_bigquery[ORDERS]["table"]["description"], entry(ORDERS).description) == (text, text)


def test_taking_bigquerys_text_spares_one_that_was_written_since(estate, orders, pages):
    command("source", "set", "acme", "--describes-bigquery")
    estate.in_bigquery[ORDERS]["table"].update(description="Theirs")
    describe(entry(ORDERS), "", "Ours", actor=SYSTEM)
    send()
    item, steward = OutboxItem.objects.get(state="conflict"), pages("steward")
    describe(entry(ORDERS), "", "Newer", actor=SYSTEM)
    page = steward.get("/inbox")
    assert "Take BigQuery's" in text_of(page)
    steward.post(f"/writes/{item.pk}/settle", form_in(page, "settle") | {"choice": "theirs"})
    assert entry(ORDERS).description == "Newer"


def test_others_propose_and_the_owner_approves(orders, pages, api):
    analyst, owner, url = (
        pages("viewer"),
        api("viewer", name="kim"),
        f"/entries/{entry(ORDERS).pk}/description?column=id",
    )
    join("Billing", "kim")
    analyst.post(url, {"text": "The order's number"})
    assert "number" not in page_of(analyst, ORDERS)
    assert "viewer has a description of" in inbox(owner)["requests"][0]
    decide = f"/api/v1/requests/{owner.get('/api/v1/requests').json()['results'][0]['id']}/decide"
    statuses = [
        each.post(decide, {"accept": True}, format="json").status_code
        for each in (api("viewer"), owner, owner)
    ]
    assert (statuses, "The order's number" in page_of(analyst, ORDERS)) == ([403, 200, 409], True)


def test_a_sheet_describes_many_and_is_undone(orders, api):
    steward = api("steward")
    describe(entry(ORDERS), "id", "Old", actor=SYSTEM)
    sheet = f"table,column,description\n{ORDERS},,All orders\n{ORDERS},total,Gross\n{ORDERS},id,Key\n"
    change, rows = upload(steward, sheet)
    assert [row["changes"][0]["before"] for row in rows] == ["From BigQuery", "", "Old"]
    carry_out(steward, change)
    assert (entry(ORDERS).description, found(steward, "gross")) == ("All orders", [ORDERS])
    carry_out(steward, change, "undo")
    carry_out(steward, upload(steward, f"table,team,description\n{ORDERS},Ops,A note\n")[0])
    assert entry(ORDERS).description == "From BigQuery"


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("a * b, x_1 and <b>c</b>", "a * b, x_1 and &lt;b&gt;c&lt;/b&gt;"),
        ("See https://example.com/a_b.", 'href="https://example.com/a_b"'),
        ("[Docs](https://example.com) and `https://x.example`", "</a> and <code>https://x.example</code>"),
        (
            "**Bold** <script>x</script> [a](javascript:x)",
            "</strong> &lt;script&gt;x&lt;/script&gt; [a](javascript:x)",
        ),
    ],
)
def test_markdown_and_links_show_and_html_stays_text(text, html):
    assert html in description_html(text)


def test_a_shortened_description_shows_no_markdown(orders, pages):
    describe(entry(ORDERS), "", "# All **orders** & [refunds](https://example.com). " * 20, actor=SYSTEM)
    viewer = pages("viewer")
    for text in (page_of(viewer, ORDERS), text_of(viewer.get("/search?q=orders"))):
        assert ("All orders & refunds." in text, "**" in text) == (True, False)


def test_only_a_plain_copy_inherits(db, pages, api):
    load(
        exported("acme.raw.a", aspects=columns("id", "total", "state")),
        exported("acme.d.b", aspects=columns("key", "total", "state")),
        exported("acme.d.c", aspects=columns("key", "total")),
    )
    for column in ("id", "total", "state"):
        describe(entry("acme.raw.a"), column, f"About {column}", actor=SYSTEM)
    trace_and_save(
        "CREATE TABLE d.b AS SELECT a.id AS key, SUM(total) AS total, state FROM raw.a GROUP BY 1, 3;"
    )
    trace_and_save("CREATE TABLE d.c AS SELECT * EXCEPT (state) FROM d.b", name="c.sql")
    viewer = pages("viewer")
    assert [each in page_of(viewer, "acme.d.c") for each in ("About id Inherited", "About total")] == [
        True,
        False,
    ]
    assert "About state" in page_of(viewer, "acme.d.b")
    program, url = api("viewer"), f"/api/v1/entries/{entry('acme.d.c').pk}/description"
    assert program.get(url).json()["inherited"] == {
        "key": {"text": "About id", "table": "acme.raw.a", "column": "id"}
    }
    command("scope", "restrict", "bigquery:acme.raw", "--group", "insiders")
    assert "About" not in page_of(viewer, "acme.d.c") + program.get(url).text


def test_a_columns_badges_show_its_tags_and_a_types_first_field(db, pages, api):
    load(exported(ORDERS, aspects=columns("id")))
    fields = [{"name": "retention_days", "type": "int"}, {"name": "cost", "type": "int"}]
    aspects = {"tags": {"tags": ["join-key"]}, "retention": {"retention_days": 30, "cost": 1200}}
    apply(
        {
            "kind": "aspect-type",
            "key": "_portal.global.retention",
            "template": {"name": "R", "type": "record", "recordFields": fields},
        },
        {"kind": "entries", "entries": {ORDERS: {"columns": {"id": aspects}}}},
    )
    page = BeautifulSoup(pages("viewer").get(entry(ORDERS).get_absolute_url()).content, "html.parser")
    assert [each.text for each in page.select("#columns .chip, #columns summary")] == [
        "join-key",
        "Retention: 30",
    ]
    assert found(api("viewer"), 'tag="join-key"') == [ORDERS]
