"""Faults that users have reported against other catalogs, each with its right result."""

import pytest
from django.db import connection

from catalog_app.aspects.models import AspectType
from catalog_app.entries.models import Entry
from portal.errors import PortalError
from portal.sources.models import Source
from tests.google_stand_in.estate import READ
from tests.google_stand_in.templates import field, record
from tests.helpers import (
    CONTACTS,
    OVERVIEW,
    OWNERSHIP,
    aspect_data,
    command,
    deliver,
    edit_owner,
    entry,
    page_of,
    row_versions,
    state_of,
    sync,
    team_of,
    text_of,
)


def test_a_403_on_the_second_page_fails_the_sync_and_deletes_nothing(google, estate):
    for number in range(150):
        estate.add_table(f"acme.sales.t{number}")
    sync()
    google.inject("ListEntries", status=403, skip=1)

    run = sync()

    assert run.state == "failed"
    [problem] = run.problems.all()
    assert problem.message.startswith("Permission denied")
    assert "roles/dataplex.catalogViewer" in problem.message
    assert Entry.objects.live().count() == 151
    assert "held_deletions" not in run.counts


def test_an_aspect_written_by_id_and_returned_by_number_is_one_aspect(google, estate):
    name = estate.add_table("acme.sales.orders")
    sync()
    edit_owner("acme.sales.orders", team="billing")
    deliver()
    assert '"1234.global.ownership"' in google.answer("GET", f"/v1/{name}?view=4", b"")[1]
    versions, gets = row_versions(), google.calls["GetEntry"]

    run = sync()

    assert [key for key in aspect_data("acme.sales.orders") if "ownership" in key] == [OWNERSHIP]
    assert AspectType.objects.filter(type_id="ownership").count() == 1
    assert (run.summary, row_versions(), google.calls["GetEntry"]) == ("2 unchanged", versions, gets)


def test_one_forbidden_project_among_forty_fails_alone(estate, pages):
    projects = [f"shop-{number:02}" for number in range(40)]
    for project in projects:
        for dataset, location in enumerate(["eu", "us", "europe-west1"]):
            estate.add_table(f"{project}.d{dataset}.orders", location=location)
    estate.projects["shop-17"].permissions.remove(READ)
    command("source", "add-google", *projects, "--location", "eu,us,europe-west1")

    with pytest.raises(PortalError, match="1 of 40 sources did not sync: shop-17"):
        command("sync")

    assert Entry.objects.tables().count() == 39 * 3
    assert Source.objects.filter(last_run__state="succeeded").count() == 39
    page = text_of(pages("viewer").get("/sources"))
    assert page.count("Permission denied: the portal's account needs") == 1
    assert "roles/dataplex.catalogViewer in project shop-17" in page


def test_a_type_with_other_fields_resolves_after_mapping_and_keeps_what_is_not_mapped(estate, api):
    key = "acme.global.stewardship"
    template = record(
        field("squad", "enum", values=["BILLING", "CORE"], required=True),
        field("pagers", "array", items=field("pager")),
        field("cost_centre", "int", required=True),
    )
    estate.add_aspect_type(key, template)
    data = {"squad": "BILLING", "pagers": ["a@example.com", "b@example.com"], "cost_centre": 410}
    name = estate.add_table("acme.sales.orders", aspects={key: data})
    sync()
    assert team_of("acme.sales.orders") is None

    mapping = {"aspect_type": key, "fields": {"team": "squad", "on_call": "pagers"}}
    assert api("admin").patch("/api/v1/ownership-policy", mapping).status_code == 200

    assert team_of("acme.sales.orders") == "BILLING"
    assert entry("acme.sales.orders").on_call == "a@example.com, b@example.com"
    edit_owner("acme.sales.orders", team="core", on_call="c@example.com, d@example.com")
    deliver()
    written = {"squad": "CORE", "pagers": ["c@example.com", "d@example.com"], "cost_centre": 410}
    assert estate.aspect_data(name, key) == written


@pytest.mark.parametrize("same_second", [False, True])
def test_a_get_that_starts_before_our_write_does_not_revert_it(google, transactional_db, same_second):
    if same_second:
        google.estate.now = lambda: "2026-03-01T09:00:00Z"
    google.estate.add_table("acme.sales.orders", aspects={OWNERSHIP: {"team": "platform"}})
    sync()
    edit = edit_owner("acme.sales.orders", team="billing")

    def deliver_while_the_reply_waits():
        deliver()
        connection.close()

    slow_get = google.inject(
        "GetEntry", name_has="/orders", times=1, before_reply=deliver_while_the_reply_waits
    )
    assert sync(full=True).state == "succeeded"

    assert (slow_get.hits, state_of(edit)) == (1, "sent")
    assert team_of("acme.sales.orders") == "billing"
    assert aspect_data("acme.sales.orders")[OWNERSHIP] == {"team": "billing"}


def test_all_of_130_column_aspects_are_mirrored(estate):
    estate.add_aspect_type("acme.global.note", record(field("text")))
    notes = {f"acme.global.note@Schema.c{number}": {"text": f"note {number}"} for number in range(130)}
    # Sorts after the notes, so it too is cut from the first reply.
    aspects = notes | {OWNERSHIP: {"team": "billing"}}
    estate.add_table("acme.sales.wide", columns=[f"c{number}" for number in range(130)], aspects=aspects)

    run = sync()

    assert aspects.items() <= aspect_data("acme.sales.wide").items()
    assert entry("acme.sales.wide").column_count == 130
    assert not run.problems.exists()


def test_edits_of_different_fields_both_survive(estate):
    name = estate.add_table(
        "acme.sales.orders", aspects={OWNERSHIP: {"team": "platform", "retention": "old"}}
    )
    sync()
    edit_owner("acme.sales.orders", team="billing")
    estate.set_aspect(name, OWNERSHIP, {"team": "platform", "retention": "new"})

    deliver()

    both = {"team": "billing", "retention": "new"}
    assert estate.aspect_data(name, OWNERSHIP) == aspect_data("acme.sales.orders")[OWNERSHIP] == both


def test_edits_of_one_field_are_a_conflict_that_shows_both(estate, pages):
    name = estate.add_table("acme.sales.orders", aspects={OWNERSHIP: {"team": "platform"}})
    sync()
    edit = edit_owner("acme.sales.orders", team="billing")
    estate.set_aspect(name, OWNERSHIP, {"team": "core"})

    deliver()

    assert state_of(edit) == "conflict"
    assert estate.aspect_data(name, OWNERSHIP) == {"team": "core"}
    for page in (page_of(pages("steward"), "acme.sales.orders"), text_of(pages("steward").get("/edits"))):
        assert "Team was platform Here billing In Dataplex core" in page


def test_a_table_keeps_its_own_team_when_its_dataset_moves(estate, pages):
    dataset = estate.add_dataset("acme.sales", aspects={OWNERSHIP: {"team": "platform"}})
    for table in ("orders", "refunds", "invoices"):
        estate.add_table(f"acme.sales.{table}")
    sync()
    edit_owner("acme.sales.invoices", team="billing")
    deliver()
    estate.set_aspect(dataset, OWNERSHIP, {"team": "core"})

    sync()
    sync()

    assert (team_of("acme.sales.invoices"), entry("acme.sales.invoices").inherited_from) == ("billing", None)
    for sibling in ("acme.sales.orders", "acme.sales.refunds"):
        assert (team_of(sibling), entry(sibling).inherited_from) == ("core", entry("acme.sales"))
        assert "core Inherited from the ownership aspect of dataset sales" in page_of(
            pages("viewer"), sibling
        )


@pytest.mark.parametrize("sync_in_between", [False, True])
def test_what_people_wrote_survives_a_drop_and_recreate(estate, pages, sync_in_between):
    in_console = {
        OVERVIEW: {"content": "Use this for sales."},
        f"{OWNERSHIP}@Schema.id": {"team": "identity"},
    }
    name = estate.add_table("acme.sales.orders", aspects=in_console)
    sync()
    edit_owner("acme.sales.orders", team="billing")
    deliver()
    before = entry("acme.sales.orders")
    estate.delete_entry(name)
    if sync_in_between:
        assert sync().counts["deleted"] == 1
    estate.add_table("acme.sales.orders")
    sync()
    steward = pages("steward")
    assert "3 aspects that people wrote vanished upstream" in page_of(steward, "acme.sales.orders")

    steward.post(f"/entries/{before.pk}/lost-aspects", {"choice": "restore"})
    deliver()

    for key, data in (in_console | {OWNERSHIP: {"team": "billing"}}).items():
        assert estate.aspect_data(name, key) == data
    assert team_of("acme.sales.orders") == "billing"
    assert "vanished upstream" not in page_of(steward, "acme.sales.orders")


def test_tables_need_an_owner_once_their_only_contact_is_deactivated(estate, pages):
    contact = {"identities": [{"role": "owner", "name": "Contact One", "id": "One@example.com"}]}
    tables = ["acme.sales.orders", "acme.sales.refunds"]
    names = [estate.add_table(table) for table in tables]
    sync()
    for name in names:
        estate.set_aspect(name, CONTACTS, contact)
    sync()
    command("user", "set", "one", "--email", "one@example.com")
    assert [team_of(table) for table in tables] == ["Contact One"] * 2

    command("user", "set", "one", "--no-active")
    sync(full=True)

    viewer = pages("viewer")
    assert "2 need an owner" in text_of(viewer.get("/"))
    for table in tables:
        assert team_of(table) is None
        page = page_of(viewer, table, "history")
        assert "Contact One Deactivated" in page
        assert "Contacts changed in Dataplex" in page
    command("user", "set", "one", "--active")
    assert team_of(tables[0]) == "Contact One"
