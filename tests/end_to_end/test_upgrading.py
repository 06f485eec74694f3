"""A database that a release wrote opens, whole, with today's code."""

import csv
import io

import pytest

from tests.end_to_end.released import released_portal, run_inside
from tests.end_to_end.running_portal import Portal

ADA, BOB = "ada@acme.example", "bob@acme.example"
WRITE = """
    from catalog_app.bulk import drafting, running
    from catalog_app.ownership import reviews, teams
    from portal.accounts.people import save_user
    from quality_app.alerts.routing import add_channel
    from tests.helpers import CONTACTS, command, edit_owner, entry, exported, load, ownership, team

    def listing(*people):
        return {CONTACTS: {"identities": [{"role": "owner", "name": name, "id": at} for name, at in people]}}

    ada, bob = "ada@acme.example", "bob@acme.example"
    load(
        exported("acme.a", aspects=listing((ada, ada), (bob, bob))),
        exported("acme.a.inheriting"),
        exported("acme.b.named", aspects=listing(("Cy Young", "cy@acme.example"))),
        exported("acme.b.spelt_out", **ownership(f"Ada <{ada}>")),
        exported("acme.b.group", aspects=listing(("Billing", "billing@acme.example"))),
        exported("acme.b.billed", **ownership("Billing")),
        exported("acme.b.alias", **ownership("ops@acme.example")),
        exported("acme.b.dash", **ownership("-")),
        exported("acme.b.moved", **ownership("Core")),
    )
    steward = save_user("steward", actor=None, role="steward")
    save_user("deputy", actor=None)
    teams.change_team(team(ada), actor=None, on_call="#ada", description="Ads.", members=["deputy"])
    teams.merge_teams(team("ops@acme.example"), team("Core"), actor=None)
    for name, table in ((ada, "acme.a.inheriting"), ("Cy Young", "acme.b.named")):
        reviews.confirm(team(name), [entry(table).pk], actor=steward)
        add_channel(team(name), name, "json://127.0.0.1:1", actor=None)
    edit_owner("acme.b.moved", team="Growth")
    moved = [entry("acme.b.moved").pk]
    change = drafting.draft_for_entries(moved, {"team": "Risk"}, actor=steward, origin="review")
    running.apply_change(change, actor=steward)
    command("export", settings.PORTAL_HOME.parent / "exported")
"""


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    run_inside(released_portal(folder / "released", folder / "home"), WRITE)
    with Portal(folder / "home").start() as portal:
        yield portal


def test_teams_that_were_addresses_are_people_and_keep_what_was_set_on_them(upgraded):
    api = upgraded.api()
    entries = {each["display_name"]: each for each in api("GET", "entries").json()["results"]}
    assert {name: [tuple(one.values()) for one in each["owners"]] for name, each in entries.items()} == {
        "a": [("Ada", ADA), (BOB, BOB)],
        "inheriting": [("Ada", ADA), (BOB, BOB)],
        "named": [("Cy Young", "cy@acme.example")],
        "spelt_out": [("Ada", ADA)],
        "group": [("Billing", None)],
        "billed": [("Billing", None)],
        "alias": [("Core", None)],
        "dash": [],
        "moved": [("Risk", None)],
    }
    assert [each["name"] for each in api("GET", "teams").json()["results"]] == ["Billing", "Core", "Risk"]
    ada = api("GET", "teams/people").json()["results"][0]
    assert (ada["description"], ada["members"], entries["inheriting"]["on_call"]) == (
        "Ads.",
        ["deputy"],
        "#ada",
    )
    assert {each["team"] for each in api("GET", "alert-channels").json()["results"]} == {
        ada["name"],
        "Cy Young",
    }
    assert api("GET", f"search?team={BOB}").json()["count"] == 2
    for name in ("inheriting", "named"):
        assert api("GET", f"entries/{entries[name]['id']}/owner").json()["confirmed_at"]


def test_the_evidence_has_the_changes_of_the_past_and_none_for_the_upgrade(upgraded):
    text = upgraded.api()("GET", "reviews/evidence?decisions=true").content.decode("utf-8-sig")
    moves = [row for row in csv.DictReader(io.StringIO(text)) if row["decision"] == "reassigned"]
    assert [(row["team"], row["new_team"], row["by"], row["how"]) for row in moves] == [
        ("Core", "Growth", "a command", "edit"),
        ("Growth", "Risk", "steward", "review"),
    ]


def test_exported_files_still_apply(upgraded):
    upgraded.command("apply", upgraded.home.parent / "exported")
    assert upgraded.api()("GET", "owner?table=inheriting").json()["on_call"] == "#ada"
