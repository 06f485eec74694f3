"""The stand-in is only worth trusting if it refuses what Google refuses."""

import pytest
from google.api_core.exceptions import BadRequest, Forbidden, InternalServerError, NotFound, TooManyRequests
from google.cloud.dataplex_v1 import Aspect, Entry

from portal.google.clients import catalog_client
from tests.google_stand_in.templates import field, record
from tests.helpers import OWNERSHIP, SCHEMA

SCHEMA_BY_NUMBER = "655216118709.global.schema"


@pytest.fixture
def client(google):
    return catalog_client("projects/acme")


@pytest.fixture
def orders(google):
    return google.estate.add_table("acme.sales.orders", aspects={OWNERSHIP: {"team": "billing"}})


def update(client, name, aspects, mask=("aspects",), **options):
    entry = Entry(name=name, aspects={key: Aspect(data=data) for key, data in aspects.items()})
    return client.update_entry({"entry": entry, "update_mask": {"paths": mask}, **options})


def test_pages_hold_10_by_default_and_100_at_most_and_no_aspects(google, client, orders):
    for number in range(150):
        google.estate.add_table(f"acme.sales.t{number}")
    group = orders.partition("/entries/")[0]

    pages = [client.list_entries({"parent": group, "page_size": size}) for size in (0, 1000)]

    assert [len(page.entries) for page in pages] == [10, 100]
    listed = list(pages[1])
    assert len({each.name for each in listed}) == 152
    assert all(each.name.startswith("projects/1234/") and not each.aspects for each in listed)
    with pytest.raises(BadRequest):
        client.list_entries({"parent": group, "page_token": "made-up"})


def test_views_hide_aspects(client, orders):
    def shown(view):
        aspects = client.get_entry({"name": orders, "view": view}).aspects
        return {key: "data" in each for key, each in aspects.items() if "bigquery" not in key}

    assert shown("BASIC") == {}
    assert shown(0) == shown("FULL") == {SCHEMA_BY_NUMBER: True, "1234.global.ownership": False}
    assert shown("ALL") == {SCHEMA_BY_NUMBER: True, "1234.global.ownership": True}
    with pytest.raises(BadRequest, match="full resource names"):
        client.get_entry({"name": orders, "view": "CUSTOM", "aspect_types": [OWNERSHIP]})


def test_all_and_custom_stop_at_100_aspects(google, client):
    name = google.estate.add_table(
        "acme.sales.wide", aspects={f"{OWNERSHIP}@Schema.c{n}": {} for n in range(130)}
    )
    counts = [
        len(client.get_entry({"name": name, "view": view}).aspects) for view in ("ALL", "CUSTOM", "FULL")
    ]
    assert counts == [100, 100, 132]


@pytest.mark.parametrize(
    ("aspects", "options", "cause"),
    [
        ({OWNERSHIP: {"team": "x"}}, {"mask": ()}, "update_mask"),
        ({OWNERSHIP: {"squad": "x"}}, {}, "Unknown field"),
        ({OWNERSHIP: {"team": 3}}, {}, "not of type string"),
        ({OWNERSHIP: {"team": "x" * 120_000}}, {}, "120 KB"),
        ({f"{OWNERSHIP}@Schema.nothing": {"team": "x"}}, {}, "no column"),
        ({"acme.us.strict": {"n": 1}}, {}, "global or in the entry's location"),
        ({"acme.eu.strict": {}}, {}, "Missing required field"),
        ({SCHEMA: {}}, {}, "cannot be changed"),
        ({}, {"aspect_keys": [SCHEMA], "delete_missing_aspects": True}, "Missing required Aspect"),
    ],
    ids=range(9),
)
def test_bad_writes_are_refused(google, client, orders, aspects, options, cause):
    for location in ("us", "eu"):
        google.estate.add_aspect_type(f"acme.{location}.strict", record(field("n", "int", required=True)))
    with pytest.raises(BadRequest, match=cause):
        update(client, orders, aspects, **options)


def test_an_identical_write_moves_the_entrys_time_and_not_the_aspects(client, orders):
    first, second = (update(client, orders, {OWNERSHIP: {"team": "core"}}) for _ in range(2))
    assert second.update_time > first.update_time
    assert (
        second.aspects["1234.global.ownership"].update_time
        == first.aspects["1234.global.ownership"].update_time
    )


def test_quotas_count_per_region(client):
    for _ in range(100):
        client.list_entry_groups(parent="projects/acme/locations/eu")
    with pytest.raises(TooManyRequests):
        client.list_aspect_types(parent="projects/acme/locations/eu", retry=None)
    assert not client.list_entry_groups(parent="projects/acme/locations/us").entry_groups


def test_what_is_missing_and_what_is_forbidden(client, orders):
    with pytest.raises(NotFound):
        client.get_entry(name=f"{orders}-gone")
    for project in ("unknown", "dataplex-types"):
        with pytest.raises(Forbidden):
            client.list_aspect_types(parent=f"projects/{project}/locations/global")


def test_a_reply_that_is_not_of_its_message_type_is_never_sent(google, client, orders):
    google.estate.find(orders)["entrySource"]["display_nam"] = "orders"
    with pytest.raises(InternalServerError):
        client.get_entry(name=orders)
    assert "display_nam" in google.own_errors.pop()
