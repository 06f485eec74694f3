"""The shards of one table have one owner."""

import pytest

from tests.helpers import (
    OWNERSHIP,
    carry_out,
    command,
    contacts,
    deliver,
    edit_owner,
    entry,
    owners_of,
    sync,
    team_of,
    upload,
)

FINANCE = {"team": "Finance", "on_call": "#finance"}
STATED = {
    "on the dataset": {},
    "in labels": {"labels": {"owner": "Finance"}},
    "on each shard": {"aspects": {OWNERSHIP: FINANCE}},
}


def shard(day):
    return f"acme.web.hits_2026030{day}"


def paged(*days):
    return {(team_of(shard(day)), entry(shard(day)).on_call) for day in days}


@pytest.fixture
def family(estate):
    def stated(place):
        estate.add_dataset("acme.web", aspects={OWNERSHIP: FINANCE})
        estate.add_table("acme.web.other_20260301")
        names = [estate.add_table(shard(day), **STATED[place]) for day in (1, 2, 3)]
        sync()
        return names

    return stated


def by_edit(steward, folder):
    edit_owner(shard(3), team="Growth")


def by_edit_of_an_old_shard(steward, folder):
    steward.patch(f"/api/v1/entries/{entry(shard(1)).pk}/aspects/{OWNERSHIP}", {"data": {"team": "Growth"}})


def by_file(steward, folder):
    carry_out(steward, upload(steward, "table,team\nacme.web.hits_*,Growth\n")[0])


def by_a_row_of_an_export(steward, folder):
    carry_out(steward, upload(steward, f"table,team\n{shard(1)},Finance\n{shard(3)},Growth\n")[0])


def by_apply(steward, folder):
    said = f"kind: entries\nentries:\n  web.hits_*: {{aspects: {{{OWNERSHIP}: {{team: Growth}}}}}}\n"
    (folder / "e.yaml").write_text(said)
    command("apply", folder)


@pytest.mark.parametrize("place", STATED)
@pytest.mark.parametrize("path", [by_edit, by_edit_of_an_old_shard, by_file, by_a_row_of_an_export, by_apply])
def test_an_edit_moves_the_family_and_later_shards(estate, family, api, tmp_path, place, path):
    names = family(place)
    path(api("steward"), tmp_path)
    deliver()
    estate.add_table(shard(4), labels=STATED[place].get("labels"))
    sync()

    assert paged(1, 2, 3, 4) == {("Growth", "")}
    assert team_of("acme.web.other_20260301") == "Finance"
    assert all(estate.aspect_data(name, OWNERSHIP) in (None, {"team": "Growth"}) for name in names)
    assert api("viewer").get("/api/v1/search?team=growth").json()["results"][0]["table_id"] == shard(4)


def test_the_owner_outlives_the_shard_on_which_it_was_set_until_it_is_removed(estate, family, api):
    names = family("on the dataset")
    edit_owner(shard(3), team="Growth", on_call="#growth", retention="1y")
    deliver()
    estate.add_table(shard(4))
    estate.delete_entry(names[2])
    sync()
    assert entry(shard(3)).deleted_at
    assert paged(1, 4) == {("Growth", "#growth")}

    edit_owner(shard(4), retention="2y")
    assert paged(1, 4) == {("Growth", "#growth")}
    api("steward").delete(f"/api/v1/entries/{entry(shard(4)).pk}/owner")
    assert paged(1, 2, 4) == {("Finance", "#finance")}


@pytest.mark.parametrize("place", STATED)
def test_the_preview_lists_the_shards_and_an_undo_takes_all_back(family, api, place):
    family(place)
    before, steward = paged(1, 2, 3), api("steward")
    change, rows = upload(steward, "table,team\nhits_*,Growth\n")
    assert sorted(row["name"] for row in rows) == [shard(1), shard(2), shard(3)]
    carry_out(steward, change)
    carry_out(steward, change, "undo")
    assert paged(1, 2, 3) == before


def test_people_move_with_the_family_too(estate):
    for day, aspects in ((1, contacts("a@x")), (2, {})):
        estate.add_table(shard(day), aspects=aspects)
    sync()
    edit_owner(shard(2), people="a@x, b@x")
    assert owners_of(shard(1)) == owners_of(shard(2)) == ["a@x", "b@x"]
