"""A team is never replaced or added by accident."""

import pytest

from catalog_app.teams.services import likely_slip
from portal.accounts.viewer import SYSTEM
from tests.helpers import entry, exported, form_in, join, load, ownership, team, team_of, text_of, upload

LOOSE = "acme.web.loose"
QUESTION = "Finanse is a new team. Did you mean Finance?"


@pytest.fixture(autouse=True)
def catalog(db):
    load(exported("acme.books", **ownership("Finance")), exported(LOOSE))


def test_a_team_that_exists_is_not_added_again(pages, api, person):
    person("viewer")
    api("steward").patch(f"/api/v1/teams/{join('Finance', 'viewer').pk}", {"on_call": "#finance"})
    sent = {"name": "finance", "members": "steward", "on_call": "#other"}
    assert "Finance exists already" in text_of(pages("steward").post("/teams/new", sent))
    assert api("steward").post("/api/v1/teams", sent | {"members": ["steward"]}).status_code == 400
    assert (team("Finance").on_call, team("Finance").members.get().username) == ("#finance", "viewer")


@pytest.mark.parametrize(
    ("role", "path", "field"),
    [
        ("steward", "/entries/{}/owner/edit", "team"),
        ("viewer", "/entries/{}/owner/suggest", "team"),
        ("steward", "/teams/new", "name"),
    ],
)
def test_a_form_asks_once_about_a_likely_slip(pages, role, path, field):
    client, path = pages(role), path.format(entry(LOOSE).pk)
    asked = client.post(path, {field: "Finanse"})
    assert QUESTION in text_of(asked)
    assert team("Finanse") is None
    assert client.post(path, form_in(asked, "asked_about")).status_code == 302


def test_a_steward_is_asked_before_accepting_a_slip_and_the_api_says_so(pages, api):
    suggested = api("viewer").post("/api/v1/owner-suggestions", {"entry": entry(LOOSE).pk, "team": "Finanse"})
    assert suggested.json()["did_you_mean"] == "Finance"
    assert QUESTION in text_of(pages("steward").get("/inbox"))
    edited = api("steward").patch(f"/api/v1/entries/{entry(LOOSE).pk}/owner", {"team": "Finanse"})
    assert edited.json()["note"] == QUESTION


def test_a_dash_is_no_team(api):
    steward, pk = api("steward"), entry(LOOSE).pk
    for response in (
        steward.patch(f"/api/v1/entries/{pk}/owner", {"team": "-"}),
        steward.post("/api/v1/bulk-changes", {"entries": [pk], "team": "-"}),
        steward.post("/api/v1/owner-suggestions", {"entry": pk, "team": "-"}),
        steward.post("/api/v1/teams", {"name": "-"}),
    ):
        assert response.status_code == 400
    assert upload(steward, "table,team\nloose,-\n")[0]["counts"] == {"unchanged": 1}
    steward.put(f"/api/v1/entries/{pk}/aspects/acme.global.ownership", {"data": {"team": "-"}})
    assert team_of(LOOSE) is None


@pytest.mark.parametrize(
    ("typed", "meant"), [("Supply", "Supply Chain"), ("suply", "Supply Chain"), ("Supply Planning", None)]
)
def test_a_shortened_name_is_asked_about(db, typed, meant):
    join("Supply Chain")
    assert likely_slip(typed, SYSTEM) == (f"{typed} is a new team. Did you mean {meant}?" if meant else "")
