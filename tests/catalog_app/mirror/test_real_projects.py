"""Entries as Dataplex really gives them."""

import pytest

from catalog_app.bigquery.facts import facts_of
from catalog_app.entries.models import Entry
from portal.outbox.models import OutboxItem
from tests.catalog_app.glossary.helpers import change, link, send, targets, words
from tests.google_stand_in.estate import READ_DATA, SYSTEM
from tests.helpers import OVERVIEW, SCHEMA, USAGE, deliver, entry, exported, load, page_of, recorded, sync

TABLE, SCORECARD = "acme.sales.orders", f"{SYSTEM}.global.data-quality-scorecard"


@pytest.mark.parametrize(
    ("points", "queries"),
    [
        ([(0, "24h"), (0, "7d"), (0, "30d"), (90_000, "lifetime")], 0),
        ([(90_000, "ALL_TIME"), (40, "P30D"), (9, "P7D"), (1, "P1D")], 40),
        ([(1, None), (9, None), (40, None), (90_000, None)], 40),
        ([(7, None)], 7),
    ],
)
def test_use_is_the_point_of_thirty_days(db, points, queries):
    series = [{"value": value, "interval": interval} for value, interval in points]
    load(exported(TABLE, aspects={USAGE: {"metrics": [{"name": "total_queries", "timeSeries": series}]}}))
    assert entry(TABLE).use_count == queries


def test_the_catalogs_own_entries_are_no_assets_and_a_looker_view_is_no_table(estate):
    group = "projects/acme/locations/eu/entryGroups/things"
    for type_id in (
        "entrygroup",
        "glossary",
        "glossary-category",
        "data-product",
        "looker-view",
        "semantic-model",
    ):
        estate.add_entry(f"{group}/entries/{type_id}", f"{SYSTEM}.global.{type_id}")
    estate.add_entry(f"{group}/entries/in-postgres", f"{SYSTEM}.global.cloudsql-postgresql-view")
    for _ in range(2):
        assert sync().state == "succeeded"
    load({"entry": recorded("entry-of-a-group.json")})
    kinds = {
        "data-product": "product",
        "looker-view": "entry",
        "semantic-model": "entry",
        "in-postgres": "view",
    }
    assert dict(Entry.objects.values_list("short_name", "kind")) == kinds


def test_an_id_with_a_part_of_dots_is_mirrored(estate):
    estate.add_entry(
        "projects/acme/locations/eu/entryGroups/things/entries/a/../b", f"{SYSTEM}.global.generic"
    )
    assert (sync().state, Entry.objects.get().short_name) == ("succeeded", "b")


def test_a_scorecards_pass_ends_when_the_columns_change(estate):
    name = estate.add_table(TABLE, aspects={SCORECARD: {"status": "PASS", "score": 100}})
    sync()
    assert entry(TABLE).health == "passed"
    estate.set_aspect(name, SCHEMA, {"fields": [{"name": "renamed"}]})
    sync()
    assert entry(TABLE).health == ""


def test_rules_that_the_account_may_not_read_stay_as_they_were(estate, pages):
    rules = {"rules": [{"name": "has-an-id", "templateReference": {"name": "not_null"}}]}
    name = estate.add_table(TABLE, aspects={f"{SYSTEM}.global.data-rules@Schema.id": rules})
    sync()
    estate.project("acme").permissions.remove(READ_DATA)
    estate.set_aspect(name, OVERVIEW, {"content": "Orders"})
    sync()
    assert "has-an-id id follows the template not_null" in page_of(pages("viewer"), TABLE, "quality")


def test_a_grant_under_a_condition_is_shown_as_one(estate):
    estate.add_table(TABLE)
    grant = {"role": "READER", "userByEmail": "ada@example.com", "condition": {"expression": "false"}}
    estate.in_bigquery["acme.sales"] = {"access": [grant]}
    sync()
    assert facts_of(entry("acme.sales")).grants[0]["role"] == "roles/bigquery.dataViewer (under a condition)"


def test_an_overview_in_markdown_is_rendered_and_a_written_one_says_that_it_is_html(estate, pages):
    overview = {"content": "Paid **in full**, 1 < 2\n\n<script>x</script>", "contentType": "MARKDOWN"}
    estate.add_table(TABLE, aspects={OVERVIEW: overview})
    term = estate.term_entry(estate.add_term(estate.add_glossary("business"), "Refund"))
    estate.set_aspect(term, OVERVIEW, {"content": "Paid **back**", "contentType": "MARKDOWN"})
    sync()
    page = pages("viewer").get(entry(TABLE).get_absolute_url()).text
    assert ("<strong>in full</strong>, 1 &lt; 2" in page, "<script>x" in page) == (True, False)
    assert words("Refund")["overview"] == "Paid **back**"

    change("Refund", overview="Paid *again*")
    send()
    assert estate.aspect_data(term, OVERVIEW) == {
        "content": "<p>Paid <em>again</em></p>",
        "contentType": "HTML",
    }
    change("Refund", overview="")
    send()
    assert estate.aspect_data(term, OVERVIEW) is None


@pytest.mark.parametrize("crosses", [False, True])
def test_a_regional_term_is_asked_about_only_in_its_location(estate, google, crosses):
    estate.links_across_locations = crosses
    for number in range(3):
        estate.add_table(f"acme.far.t{number}", location="us")
    estate.add_term(estate.add_glossary("business", location="eu"), "Refund")
    assert list(sync().problems.all()) == []

    link("Refund", "acme.far.t0")
    deliver()
    item = OutboxItem.objects.get()
    assert (item.state, "only within eu" in item.remedy) == (
        ("sent", False) if crosses else ("refused", True)
    )
    estate.links.clear()
    assert (list(sync().problems.all()), targets("Refund")) == ([], [] if crosses else ["acme.far.t0"])
