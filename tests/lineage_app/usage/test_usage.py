import pytest

from catalog_app.entries.models import Entry
from lineage_app.usage.selectors import unused_tables
from portal.accounts.models import User
from tests.helpers import command, entry, follow_changes, inbox, join, page_of, sync, text_of
from tests.lineage_app.helpers import edges, trace_and_save

ORDERS, PEOPLE = "acme.sales.orders", "acme.hr.people"
JOINS = (
    "SELECT o.total FROM `acme.sales.orders` o JOIN hr.people AS p ON p.id = o.buyer WHERE p.name = '{}'",
    "SELECT total FROM sales.orders JOIN hr.people USING (id) -- {}",
)


@pytest.fixture
def usage(estate, api, settings):
    settings.PORTAL_JOBS_MAX_BYTES = 10**9
    estate.add_table(ORDERS, columns=["id", "buyer", "total"])
    estate.add_table(PEOPLE, columns=["id", "name"])
    for sql, name in ((JOINS[0], "Secret"), (JOINS[0], "Other"), (JOINS[1], "Secret")):
        estate.add_query_job(sql.format(name), reads=[ORDERS, PEOPLE], user_email="lee@example.com")
    labels = [{"key": "looker_studio_report_id", "value": "ab-12"}]
    estate.add_query_job("SELECT SUM(total) FROM sales.orders", reads=[ORDERS], labels=labels, hours_ago=50)
    sync()
    api("viewer", name="lee", email="lee@example.com")
    join("Finance", "lee")
    return lambda role: api(role).get(f"/api/v1/entries/{entry(ORDERS).pk}/usage").json()


def pairs(rows):
    return [(each["name"], each["reads"]) for each in rows]


def test_how_a_table_is_used(usage, pages):
    shown = usage("steward")
    assert (sum(each["reads"] for each in shown["days"]), pairs(shown["readers"])[0]) == (
        4,
        ("lee@example.com", 3),
    )
    assert (pairs(shown["teams"]), pairs(shown["columns"])) == (
        [("Finance", 3)],
        [("total", 4), ("buyer", 2), ("id", 1)],
    )
    assert pairs(shown["joins"]) == [(f"buyer = {PEOPLE}.id", 2), (f"id = {PEOPLE}.id", 1)]
    assert (shown["queries"][0]["name"].endswith("p.name = ?"), "Secret" in str(shown)) == (True, False)
    assert edges() == ["sales.orders > custom:looker-studio.ab-12"]
    page = page_of(pages("viewer"), ORDERS, "usage")
    assert ("Common joins" in page, "lee@" in page, usage("viewer")["readers"]) == (True, False, None)


def test_a_query_that_names_a_hidden_table_is_left_out(usage):
    command("scope", "restrict", "bigquery:acme.hr", "--group", "insiders")
    assert "people" not in str(usage("viewer"))


def test_a_recent_reader_hears_of_a_deprecation(usage, api):
    api("steward").put(
        f"/api/v1/entries/{entry(ORDERS).pk}/status", {"state": "deprecated", "reason": "Old."}, format="json"
    )
    follow_changes()
    assert "is deprecated. Old." in inbox(api("viewer", name="lee"))["news"][0]


def test_unused_tables_come_largest_first(estate, usage, api, pages):
    for name, size in (("small", 5), ("large", 9000), ("feeds", 1), ("new", 1)):
        estate.add_table(table := f"acme.old.{name}")
        estate.in_bigquery[table] = {"table": {"numBytes": str(size)}}
    sync()
    trace_and_save("CREATE VIEW d.v AS SELECT id FROM old.feeds")
    Entry.objects.exclude(short_name="new").update(created_at="2020-01-01T00:00:00Z")
    unused = api("steward").get("/api/v1/lineage/unused").json()["results"]
    assert [(each["table_id"], each["size"]) for each in unused] == [
        ("acme.old.large", 9000),
        ("acme.old.small", 5),
    ]
    assert "8.8 KB" in text_of(pages("steward").get("/lineage/unused"))


def test_tables_in_use_are_left_out_by_a_join(usage):
    """NOT IN would read all of them again for each table, once they no longer fit in PostgreSQL's memory."""
    tables, _ = unused_tables(User.objects.create(username="steward"))
    assert "Anti Join" in tables.explain()
