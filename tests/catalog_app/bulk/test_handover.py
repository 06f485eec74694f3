"""A leaver is gone in one step, and is never the one to page."""

import random
import string

import pytest

from catalog_app.glossary.services import add_glossary, add_term
from portal.accounts.viewer import SYSTEM
from tests.helpers import (
    CONTACTS,
    OWNERSHIP,
    aspect_data,
    carry_out,
    command,
    contacts,
    edit_owner,
    entry,
    exported,
    join,
    load,
    owners_of,
    ownership,
    page_of,
    team,
    text_of,
)
from tests.lineage_app.helpers import trace_and_save

ADA, HEIR = "ada@acme.example", "heir@acme.example"
PAGERS = {
    "named": (f"Ada Lovelace <{ADA}>", HEIR),
    "quoted": (f"'{ADA}'", HEIR),
    "listed": (f"{ADA}, #channel", f"{HEIR}, #channel"),
    "by_user_name": ("@lovelace", HEIR),
}


@pytest.fixture
def steward(api, person):
    load(
        *(
            exported(f"acme.d.{name}", **ownership("Growth", on_call=said))
            for name, (said, _) in PAGERS.items()
        ),
        exported("acme.d.hers", **ownership(f'"Lovelace, Ada" <{ADA}>', on_call="#rota")),
        exported("acme.d.shared", aspects=contacts(("Owner", "Ada L", ADA), HEIR), labels={"owner1": "ada"}),
        exported("acme.d.labelled", labels={"owner": "ada", "oncall": "ada"}),
        exported("acme.d.of_the_team", labels={"owner": "billing"}),
    )
    person("viewer", name="lovelace", email=ADA)
    person("viewer", name="heir", email=HEIR)
    client, billing = api("steward"), join("Billing", "lovelace")
    client.patch(
        f"/api/v1/teams/{billing.pk}", {"on_call": f"Ada <{ADA}>, #billing", "contacts": [ADA, "#ask"]}
    )
    return client


def hand_over(client, giver, successor):
    return client.post("/api/v1/bulk-changes/handover", {"giver": giver, "successor": successor})


def billing(client):
    said = client.get(f"/api/v1/teams/{team('Billing').pk}").json()
    return said["on_call"], said["contacts"], said["members"]


@pytest.mark.parametrize(
    ("giver", "successor", "deactivated"),
    [("lovelace", "heir", False), (ADA.upper(), HEIR, True), (f"Ada Lovelace <{ADA}>", "heir", False)],
)
def test_a_handover_reaches_every_place_and_is_undone(steward, giver, successor, deactivated):
    term = add_term(
        add_glossary("G", actor=SYSTEM), {"name": "T", "contacts": [{"name": "Ada", "id": ADA}]}, actor=SYSTEM
    )
    before = {name: aspect_data(f"acme.d.{name}") for name in [*PAGERS, "hers", "shared", "labelled"]}
    if deactivated:
        command("user", "set", "lovelace", "--no-active")
    change = hand_over(steward, giver, successor).json()
    assert billing(steward)[2] == ["lovelace"]

    assert carry_out(steward, change) == {"applied": 9, "left": 2}

    assert {name: entry(f"acme.d.{name}").on_call for name in PAGERS} == {
        k: v for k, (_, v) in PAGERS.items()
    }
    assert aspect_data("acme.d.hers")[OWNERSHIP] == {"team": HEIR, "on_call": "#rota"}
    assert aspect_data("acme.d.shared")[CONTACTS] == contacts(HEIR)[CONTACTS]
    assert (owners_of("acme.d.labelled"), entry("acme.d.labelled").on_call) == ([HEIR], HEIR)
    assert billing(steward) == (f"{HEIR}, #billing", [HEIR, "#ask"], ["heir"])
    assert entry("acme.d.of_the_team").on_call == f"{HEIR}, #billing"
    term.refresh_from_db()
    assert [each["id"] for each in term.contacts] == [HEIR]
    left = steward.get(f"/api/v1/bulk-changes/{change['id']}/rows?state=left").json()["results"]
    assert [row["message"].partition(".")[0] for row in left] == [
        "The label owner1 says ada",
        "The label oncall says ada",
    ]

    assert carry_out(steward, change, "undo") == {"undone": 9, "left": 2}
    assert {name: aspect_data(f"acme.d.{name}") for name in before} == before
    assert (team("Billing").on_call, billing(steward)[2]) == (f"Ada <{ADA}>, #billing", ["lovelace"])


def test_a_team_takes_over_with_its_own_on_call(steward):
    steward.patch(f"/api/v1/teams/{join('Core').pk}", {"on_call": "#core"})
    carry_out(steward, hand_over(steward, ADA, "core").json())
    assert (owners_of("acme.d.shared"), entry("acme.d.listed").on_call) == (["Core", HEIR], "#core, #channel")
    assert billing(steward) == ("#core, #billing", ["#core", "#ask"], [])


def test_a_team_that_shares_a_table_hands_over_only_its_share(api):
    load(exported("acme.d.t", **ownership(f"Billing, {ADA}", on_call="#billing")))
    carry_out(api("steward"), hand_over(api("steward"), "billing", "Core").json())
    assert (owners_of("acme.d.t"), entry("acme.d.t").on_call) == (["Core", ADA], "")


def test_a_team_page_that_has_changed_since_the_preview_is_left(steward):
    change = hand_over(steward, ADA, HEIR).json()
    steward.patch(f"/api/v1/teams/{team('Billing').pk}", {"on_call": "#newer"})
    assert carry_out(steward, change)["skipped"] == 1
    assert billing(steward)[0] == "#newer"


def test_only_a_steward_hands_over_a_place_in_a_team(steward, api):
    leaver = api("viewer", name="lovelace")
    carry_out(leaver, hand_over(leaver, "lovelace", "heir").json())
    assert (owners_of("acme.d.hers"), billing(steward)[2]) == ([HEIR], ["lovelace"])


@pytest.mark.parametrize(
    ("giver", "successor", "cause"),
    [
        (ADA, "gone", "is deactivated"),
        (ADA, "pipeline", "has no address"),
        (ADA, "lovelace", "Name somebody else"),
        (ADA, "-", "Name the team or the person"),
        ("stranger@acme.example", HEIR, "Nothing names"),
        ("no such team", HEIR, "Nothing names"),
        ("?", HEIR, "Nothing names"),
        (f"{ADA}, b@x", HEIR, "Name one"),
    ],
)
def test_a_handover_that_cannot_work_is_refused(steward, person, giver, successor, cause):
    person("viewer", name="gone", email="gone@acme.example", is_active=False)
    person("viewer", name="pipeline")
    response = hand_over(steward, giver, successor)
    assert response.status_code == 400
    assert cause in response.text


def test_a_deactivated_person_is_offered_nowhere_until_they_come_back(steward, pages):
    trace_and_save("CREATE VIEW acme.d.of_the_team AS SELECT 1 AS id FROM acme.d.source")
    names = [*PAGERS, "labelled", "of_the_team"]
    before = [entry(f"acme.d.{name}").on_call for name in names]

    command("user", "set", "lovelace", "--no-active")

    assert [entry(f"acme.d.{name}").on_call for name in names] == ["", "", "#channel", "", "", "#billing"]
    assert [owners_of(f"acme.d.{name}") for name in ("hers", "shared", "labelled")] == [[], [HEIR], []]
    for path in (
        "search",
        "search/export",
        "reviews/evidence",
        "teams",
        "teams/people",
        "lineage/impact?node=acme.d.source",
    ):
        assert ADA not in steward.get(f"/api/v1/{path}").getvalue().decode(), path
    assert ADA not in text_of(pages("viewer").get(team("Billing").get_absolute_url()))
    assert ADA not in page_of(pages("viewer"), "acme.d.listed")
    refused = steward.patch(f"/api/v1/entries/{entry('acme.d.shared').pk}/owner", {"on_call": ADA})
    assert "deactivated" in refused.json()["on_call"][0]

    command("user", "set", "lovelace", "--active")
    assert [entry(f"acme.d.{name}").on_call for name in names] == before


def test_an_export_leaves_a_deactivated_pager_out_and_applying_it_changes_nothing(steward, tmp_path):
    load(exported("acme.d.rota", aspects=contacts(("On-call", "Ada", ADA), HEIR)), source="more")
    command("user", "set", "lovelace", "--no-active")

    command("export", tmp_path)

    said = [each for path in tmp_path.rglob("*.yaml") for each in path.read_text().splitlines()]
    pagers = [line.split(":", 1)[1].strip(" '") for line in said if "on_call:" in line]
    assert (sorted(pagers), "On-call" in "".join(said)) == (["#billing", "#channel", "#rota"], False)
    assert "No changes" in command("apply", tmp_path)
    command("user", "set", "lovelace", "--active")
    assert [entry(f"acme.d.{name}").on_call for name in ("rota", "of_the_team")] == [
        ADA,
        f"Ada <{ADA}>, #billing",
    ]


@pytest.mark.parametrize("name", [*PAGERS, "shared"])
def test_the_aspects_tab_marks_a_deactivated_person(steward, pages, name):
    def marks():
        return page_of(pages("viewer"), f"acme.d.{name}", "aspects").count("Names a deactivated person")

    assert marks() == 0
    command("user", "set", "lovelace", "--no-active")
    assert marks() == 1


def test_an_unsent_edit_marks_a_deactivated_pager(steward, pages):
    edit_owner("acme.d.hers", on_call=ADA)
    command("user", "set", "lovelace", "--no-active")
    assert f"{ADA} Names a deactivated person" in page_of(pages("viewer"), "acme.d.hers")


def test_a_team_that_is_set_up_outlives_a_person_of_its_name(steward):
    command("user", "set", "shared-mailbox", "--email", "billing@acme.example", "--no-active")
    assert owners_of("acme.d.of_the_team") == ["billing"]


@pytest.mark.parametrize("before", ["#rota\n", "#rota\r\n", "#rota,\t", "#rota\\,", "Zoë, @"])
def test_a_deactivated_pager_is_found_after_any_separator(person, before):
    load(exported("acme.d.t", **ownership("Growth", on_call=f"{before}lovelace")))
    person("viewer", name="lovelace", email=ADA)
    assert "lovelace" in entry("acme.d.t").on_call
    command("user", "set", "lovelace", "--no-active")
    assert "lovelace" not in entry("acme.d.t").on_call


def test_the_preview_lists_what_follows_a_table(api):
    table = exported("acme.d.t", **ownership("Growth"))
    part = {"name": "projects/acme/locations/eu/entryGroups/own/entries/part"}
    load(table, {"entry": part | {"parentEntry": table["entry"]["name"]}})
    assert hand_over(api("steward"), "Growth", "Billing").json()["counts"] == {"ready": 1, "follows": 1}


@pytest.mark.parametrize(
    "letters", [string.ascii_lowercase, "".join(map(chr, range(0x4E00, 0x5E00)))], ids=["latin", "han"]
)
def test_a_word_too_long_for_an_index_is_stored_and_hides_no_leaver(person, letters):
    word = "".join(random.Random(1).choices(letters, k=9000))
    aspects = {OWNERSHIP: {"team": "Growth", "on_call": "lovelace"}}
    aspects |= contacts(f"{word}@acme.example", f"bo@{word}.example", f"bo@{'.'.join(word)}.example")
    load(exported("acme.d.t", aspects=aspects, labels={"note": word}))
    person("viewer", name="lovelace", email=ADA)
    assert (entry("acme.d.t").labels, entry("acme.d.t").on_call) == ({"note": word}, "lovelace")
    command("user", "set", "lovelace", "--no-active")
    assert "lovelace" not in entry("acme.d.t").on_call
