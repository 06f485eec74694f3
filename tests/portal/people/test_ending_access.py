"""Access ends when it is ended, and groups are given as they were meant."""

import pytest
from django.contrib.auth.models import Group
from django.test import Client

from portal.accounts.models import User
from portal.errors import PortalError
from portal.people.restrictions import groups_of_scope
from portal.people.tokens import create_sign_in_path
from tests.helpers import command, exported, form_in, load, text_of

SCOPE = "bigquery:acme.hr"


@pytest.fixture
def groups(db):
    load(exported("acme.hr.pay"))
    command("scope", "restrict", SCOPE, "--group", "hr", "--group", "finance")


def groups_of(name):
    return sorted(Group.objects.filter(user__username=name).values_list("name", flat=True))


def test_a_person_who_comes_back_has_no_old_session_token_or_link(pages, api):
    browser, program = pages("steward"), api("steward")
    link = create_sign_in_path(User.objects.get())
    command("user", "set", "steward", "--no-active")
    command("user", "set", "steward", "--active")

    assert (browser.get("/account").status_code, program.get("/api/v1/me").status_code) == (302, 401)
    assert "has been used or has expired" in text_of(Client().get(link, follow=True))
    assert (pages("steward").get("/account").status_code, api("steward").get("/api/v1/me").status_code) == (
        200,
        200,
    )


@pytest.mark.parametrize(
    ("typed", "meant"), [("HR", ["hr"]), ("hr, finance", ["finance", "hr"]), (" Finance ", ["finance"])]
)
def test_a_group_is_found_however_it_is_typed(groups, api, typed, meant):
    command("user", "set", "viewer", "--group", typed)
    assert (groups_of("viewer"), api("viewer").get("/api/v1/search?q=pay").json()["count"]) == (meant, 1)


def test_a_slip_is_refused_unless_it_is_meant(groups):
    with pytest.raises(PortalError, match="Did you mean finance"):
        command("user", "set", "ada", "--group", "finanse")
    command("user", "set", "ada", "--new-group", "finance-eu")
    assert groups_of("ada") == ["finance-eu"]


def test_adding_a_group_keeps_the_others(groups, pages):
    for options, left in (
        (["--group", "hr"], ["hr"]),
        (["--group", "finance"], ["finance", "hr"]),
        (["--remove-group", "HR"], ["finance"]),
        (["--group", "", "--group", "hr"], ["hr"]),
    ):
        command("user", "set", "ada", *options)
        assert groups_of("ada") == left
    command("scope", "restrict", SCOPE, "--group", "audit")
    pages("admin").post("/setup/access", {"key": SCOPE, "new_group": "legal"})
    assert groups_of_scope(SCOPE) == ["audit", "finance", "hr", "legal"]


def test_the_page_offers_known_groups_and_an_older_tab_undoes_nothing(groups, pages):
    command("user", "set", "ada")
    admin, url = pages("admin"), f"/setup/people/{User.objects.get(username='ada').pk}"
    older_tab = form_in(admin.get(url), "Save")
    assert "Select a valid choice" in text_of(admin.post(url, older_tab | {"groups": "hr, finance"}))
    assert "one new group at a time" in text_of(admin.post(url, older_tab | {"new_group": "hr, finance"}))

    command("user", "set", "ada", "--group", "finance", "--no-active")
    admin.post(url, older_tab | {"new_group": "HR"})
    assert (groups_of("ada"), User.objects.get(username="ada").is_active) == (["finance", "hr"], False)


@pytest.mark.parametrize("second", [["bob", "--email", "ADA@acme.example"], ["ada@acme.example"]])
def test_two_people_cannot_share_an_address(db, second):
    command("user", "set", "ada", "--email", "ada@acme.example")
    with pytest.raises(PortalError, match="ada has the address"):
        command("user", "set", *second)
    assert User.objects.count() == 1
