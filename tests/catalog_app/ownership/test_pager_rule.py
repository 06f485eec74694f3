"""When the team changes, the old team's on-call goes, unless the person deliberately keeps it."""

import csv
import io
import json
from types import SimpleNamespace

import pytest

from tests.helpers import (
    OWNERSHIP,
    carry_out,
    command,
    contacts,
    deliver,
    edit_owner,
    entry,
    form_in,
    join,
    page_of,
    rows_of,
    state_of,
    sync,
    team,
    team_of,
    upload,
)

TABLE = "acme.books.ledger"
FINANCE = {"team": "Finance", "on_call": "#finance"}
# Where Finance and its pager are stated: the dataset's aspects, and the table's aspects and labels.
PLACES = {
    "its aspect": ({}, {OWNERSHIP: FINANCE}, {}),
    "its dataset": ({OWNERSHIP: FINANCE}, {}, {}),
    "its aspect, without the team": (
        {OWNERSHIP: {"team": "Finance"}},
        {OWNERSHIP: {"on_call": "#finance"}},
        {},
    ),
    "a contact": ({}, {OWNERSHIP: {"team": "Finance"}} | contacts(("On-call", "#finance")), {}),
    "a label": ({}, {OWNERSHIP: {"team": "Finance"}}, {"oncall": "#finance"}),
    "a dataset without a team": ({OWNERSHIP: {"on_call": "#finance"}}, {OWNERSHIP: {"team": "Finance"}}, {}),
}


@pytest.fixture
def world(estate, api, pages, tmp_path):
    def stated_in(place):
        of_dataset, aspects, labels = PLACES[place]
        estate.add_dataset("acme.books", aspects=of_dataset)
        name = estate.add_table(TABLE, aspects=aspects, labels=labels)
        sync()
        assert (team_of(TABLE), entry(TABLE).on_call) == ("Finance", "#finance")
        clients = {"api": api("steward"), "browser": pages("steward")}
        return SimpleNamespace(name=name, pk=entry(TABLE).pk, estate=estate, folder=tmp_path, **clients)

    return stated_in


def by_form(world, keep, path="/entries/{}/owner/edit"):
    shown = form_in(world.browser.get(path.format(world.pk)), 'name="people"')
    world.browser.post(
        path.format(world.pk), shown | {"team": "Payments"} | ({"keep_on_call": "on"} if keep else {})
    )


def by_admin_form(world, keep):
    by_form(world, keep, "/admin/catalog_app/entry/{}/change/")


def by_admin_action(world, keep):
    sent = {"action": "assign_owner", "index": 0, "_selected_action": [world.pk]} | values(keep)
    world.browser.post(world.browser.post("/admin/catalog_app/entry/", sent).url, {"choice": "apply"})


def by_api(world, keep):
    world.api.patch(f"/api/v1/entries/{world.pk}/owner", values(keep))


def by_api_flag(world, keep):
    world.api.patch(f"/api/v1/entries/{world.pk}/owner", {"team": "Payments", "keep_on_call": keep})


def by_aspect_patch(world, keep):
    world.api.patch(f"/api/v1/entries/{world.pk}/aspects/{OWNERSHIP}", {"data": values(keep)})


def by_aspect_put(world, keep):
    world.api.put(
        f"/api/v1/entries/{world.pk}/aspects/{OWNERSHIP}", {"data": values(True), "keep_on_call": keep}
    )


def by_bulk(world, keep):
    carry_out(
        world.api, world.api.post("/api/v1/bulk-changes", {"entries": [world.pk]} | values(keep)).json()
    )


def by_file(world, keep, column="team"):
    if not hasattr(world, "exported"):
        [world.exported] = rows_of(world.api.get("/api/v1/search/export?q=ledger"))
    row = world.exported | {column: "Payments"} | ({"keep_on_call": "yes"} if keep else {})
    csv.writer(text := io.StringIO()).writerows([row, row.values()])
    carry_out(world.api, upload(world.api, text.getvalue())[0])


def by_apply(world, keep):
    said = json.dumps({"aspects": {OWNERSHIP: values(True)}} | ({"keep_on_call": True} if keep else {}))
    (world.folder / "e.yaml").write_text(f"kind: entries\nentries:\n  {TABLE}: {said}\n")
    return command("apply", world.folder)


def values(keep):
    return {"team": "Payments"} | ({"on_call": "#finance"} if keep else {})


PATHS = [
    by_form,
    by_admin_form,
    by_admin_action,
    by_api,
    by_api_flag,
    by_aspect_patch,
    by_aspect_put,
    by_bulk,
    by_file,
    by_apply,
]


def check(world, team_name, pager):
    deliver(2)
    sync()
    in_dataplex = world.estate.aspect_data(world.name, OWNERSHIP)
    assert (team_of(TABLE), entry(TABLE).on_call or None) == (team_name, pager)
    assert (in_dataplex["team"], in_dataplex.get("on_call")) == (team_name, pager)


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("place", ["its aspect", "its dataset"])
@pytest.mark.parametrize("path", PATHS)
def test_every_path_follows_the_rule(world, path, place, keep):
    path(stated := world(place), keep)
    check(stated, "Payments", "#finance" if keep else None)


@pytest.mark.parametrize(("path", "keep"), [(by_form, False), (by_form, True), (by_file, False)])
@pytest.mark.parametrize("place", list(PLACES)[2:])
def test_the_rule_holds_wherever_the_pager_is_stated(world, path, place, keep):
    path(stated := world(place), keep)
    check(stated, "Payments", "#finance" if keep else None)


@pytest.mark.parametrize("path", [by_file, by_apply, by_aspect_put])
def test_the_same_file_does_not_bring_the_pager_back(world, path):
    stated = world("its aspect")
    for _ in range(2):
        path(stated, False)
        check(stated, "Payments", None)


def test_apply_says_what_it_left_out(world):
    assert "#finance was its former team's on-call" in by_apply(world("its aspect"), False)


def test_the_new_teams_own_on_call_takes_over_and_an_undo_brings_the_old_one_back(world):
    stated = world("a label")
    stated.api.patch(f"/api/v1/teams/{join('Payments').pk}", {"on_call": "#payments"})
    change = stated.api.post("/api/v1/bulk-changes", {"entries": [stated.pk], "team": "Payments"}).json()
    carry_out(stated.api, change)
    assert entry(TABLE).on_call == "#payments"
    carry_out(stated.api, change, "undo")
    assert entry(TABLE).on_call == "#finance"


def test_a_table_that_follows_its_dataset_drops_its_own_pager_until_it_is_wanted(world):
    stated = world("its aspect, without the team")
    edit_owner("acme.books", team="Payments")
    assert (team_of(TABLE), entry(TABLE).on_call) == ("Payments", "")
    assert "#finance was the former owner's on-call" in page_of(stated.browser, TABLE)
    path = f"/entries/{stated.pk}/owner/edit"
    stated.browser.post(path, form_in(stated.browser.get(path), 'name="people"') | {"keep_on_call": "on"})
    assert entry(TABLE).on_call == "#finance"


@pytest.mark.parametrize("place", ["its aspect", "a label"])
def test_another_spelling_or_name_of_the_team_keeps_its_pager(world, place):
    stated = world(place)
    edit_owner(TABLE, team="FINANCE")
    stated.api.patch(f"/api/v1/teams/{team('Finance').pk}", {"name": "Treasury"})
    edit_owner(TABLE, team="Treasury")
    assert (team_of(TABLE), entry(TABLE).on_call) == ("Treasury", "#finance")


@pytest.mark.parametrize("choice", ["ours", "theirs"])
@pytest.mark.parametrize(
    ("base", "ours", "theirs"),
    [
        ({"team": "Finance"}, {"team": "Payments", "on_call": "#payments"}, {"team": "Growth"}),
        ({"team": "Finance"}, {"team": "Payments"}, {"team": "Growth", "on_call": "#growth"}),
        ({"team": "Finance"}, {"team": "Payments"}, {"team": "Finance", "on_call": "#finance"}),
        (FINANCE, {"team": "Payments", "on_call": "#payments"}, {"team": "Growth", "on_call": "#finance"}),
        (FINANCE, {"team": "Payments", "on_call": "#finance"}, {"team": "Growth", "on_call": "#growth"}),
        (FINANCE, {"team": "Finance", "on_call": "#finance-2"}, {"team": "Growth", "on_call": "#finance"}),
    ],
)
def test_a_team_and_its_on_call_settle_together(estate, api, base, ours, theirs, choice):
    name = estate.add_table(TABLE, aspects={OWNERSHIP: base})
    sync()
    edit = edit_owner(TABLE, **ours, retention="1y")
    estate.set_aspect(name, OWNERSHIP, theirs)
    deliver()
    assert state_of(edit) == "conflict"
    assert (team_of(TABLE), entry(TABLE).on_call) in [
        (each["team"], each.get("on_call", "")) for each in (ours, theirs)
    ]

    api("steward").post(f"/api/v1/edits/{edit.pk}/settle", {"choice": choice})
    deliver()

    assert estate.aspect_data(name, OWNERSHIP) == (ours if choice == "ours" else theirs) | {"retention": "1y"}


def test_an_undo_does_not_hand_the_new_teams_pager_to_the_old_one(world):
    stated = world("its dataset")
    change = stated.api.post("/api/v1/bulk-changes", {"entries": [stated.pk], "team": "Payments"}).json()
    carry_out(stated.api, change)
    edit_owner(TABLE, on_call="#payments")
    carry_out(stated.api, change, "undo")
    assert (team_of(TABLE), entry(TABLE).on_call) == ("Finance", "#finance")


def test_a_restored_aspect_does_not_bring_its_pager_to_a_newer_team(world):
    stated = world("its aspect")
    stated.estate.delete_entry(stated.name)
    stated.estate.add_table(TABLE)
    sync()
    edit_owner(TABLE, team="Payments")
    assert stated.api.post(f"/api/v1/entries/{stated.pk}/lost-aspects", {"choice": "restore"}).json()
    check(stated, "Payments", None)
