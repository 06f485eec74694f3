"""Saving from an older tab, and sending a request twice."""

from urllib.parse import urlencode

import pytest

from catalog_app.aspects.models import AspectType
from portal.accounts.models import ApiToken, User
from portal.sources.models import Source
from tests.helpers import (
    OWNERSHIP,
    command,
    edit_owner,
    entry,
    exported,
    form_in,
    load,
    ownership,
    sync,
    team,
    text_of,
)

ORDERS = "acme.sales.orders"


@pytest.fixture
def sales(db):
    load(exported(ORDERS, **ownership("Sales")))
    return team("Sales")


def test_an_older_tab_keeps_the_fields_that_somebody_else_changed(sales, pages):
    steward, url = pages("steward"), f"{sales.get_absolute_url()}/edit"
    older, newer = (form_in(steward.get(url), "on_call") for _ in range(2))
    steward.post(url, newer | {"on_call": "#sales", "contacts": "#a\r\n#b", "description": "One\r\nTwo"})
    assert steward.post(url, older | {"name": "Selling"}).status_code == 302
    now = team("Selling")
    assert (now.on_call, now.contacts, now.description.split()) == ("#sales", ["#a", "#b"], ["One", "Two"])


def test_a_field_that_both_changed_is_replaced_only_by_saving_again(sales, pages):
    steward, url = pages("steward"), f"{sales.get_absolute_url()}/edit"
    older = form_in(steward.get(url), "on_call")
    steward.post(url, older | {"on_call": "#theirs", "description": "Stays"})
    refused = steward.post(url, older | {"on_call": "#ours"})
    assert "Somebody has changed this to “#theirs”" in text_of(refused)
    assert team("Sales").on_call == "#theirs"

    steward.post(url, form_in(refused, "on_call"))
    assert (team("Sales").on_call, team("Sales").description) == ("#ours", "Stays")


def test_an_older_tab_neither_reactivates_a_person_nor_undoes_their_groups(pages):
    admin = pages("admin")
    command("user", "set", "kim", "--group", "hr", "--group", "operations")
    url = f"/setup/people/{User.objects.get(username='kim').pk}"
    older = form_in(admin.get(url), "new_group")
    command("user", "set", "kim", "--no-active", "--remove-group", "hr", "--group", "finance")
    assert admin.post(url, older | {"role": "steward"}).status_code == 302
    kim = User.objects.get(username="kim")
    assert (kim.role, kim.is_active) == ("steward", False)
    assert {each.name for each in kim.groups.all()} == {"operations", "finance"}


def test_an_older_tab_does_not_turn_write_back_on_again(estate, pages):
    estate.add_table("acme.sales.orders")
    sync()
    admin = pages("admin")
    page = admin.get("/sources/acme")
    older = form_in(page, "sync_minutes")
    command("source", "set", "acme", "--no-write-back")
    admin.post("/sources/acme/settings", older | {"sync_minutes": "30"})
    assert Source.objects.values_list("sync_minutes", "write_back").get(name="acme") == (30, False)


def test_an_older_tab_does_not_drop_a_field_of_an_aspect_type(api, pages):
    days, note = {"name": "days", "type": "int"}, {"name": "note", "type": "string"}
    key, admin = "_portal.global.terms", pages("admin")
    api("admin").post("/api/v1/aspect-types", {"key": key, "template": {"recordFields": [days]}})
    url = f"/setup/aspect-types/{AspectType.objects.get(key=key).pk}"
    older = form_in(admin.get(url), "marks_sensitive")
    api("admin").patch(f"/api/v1/aspect-types/{key}", {"template": {"recordFields": [days, note]}})
    assert "Somebody has changed this since you opened it" in text_of(admin.post(url, older))
    assert len(AspectType.objects.get(key=key).template["recordFields"]) == 2


def test_an_older_tab_does_not_undo_the_ownership_rules(pages):
    admin, url = pages("admin"), "/setup/ownership"
    older = form_in(admin.get(url), "team_labels") | {"save": ""}
    assert admin.post(url, older | {"team_labels": "squad"}).status_code == 302
    assert "Somebody has changed this" in text_of(admin.post(url, older | {"on_call_labels": "pager"}))
    assert form_in(admin.get(url), "team_labels")["team_labels"] == ["squad"]


def test_a_program_that_names_an_older_etag_changes_nothing(sales, api):
    steward, path = api("steward"), f"/api/v1/teams/{sales.pk}"
    seen = {"If-Match": steward.get(path)["ETag"]}
    assert steward.patch(path, {"on_call": "#first"}, headers=seen).status_code == 200
    assert steward.patch(path, {"on_call": "#second"}, headers=seen).status_code == 412
    assert team("Sales").on_call == "#first"

    seen = {"If-Match": steward.get(path)["ETag"]}
    assert api("viewer").patch(path, {"on_call": "#third"}, headers=seen).status_code in (403, 412)
    assert team("Sales").on_call == "#first"


def test_a_reload_makes_no_second_token(pages):
    steward = pages("steward")

    def send(form):
        return steward.post("/account", urlencode(form, doseq=True), "application/x-www-form-urlencoded")

    form = form_in(steward.get("/account"), 'name="days"') | {"name": "ci"}
    assert [send(form).status_code, send(form).status_code, ApiToken.objects.count()] == [200, 302, 1]
    send(form_in(steward.get("/account"), 'name="days"') | {"name": "ci"})
    assert ApiToken.objects.count() == 2


@pytest.mark.parametrize("page", ["owner/edit", f"aspect?type={OWNERSHIP}"])
def test_an_older_tab_removes_an_aspect_only_after_it_has_been_told_of_a_change(sales, pages, page):
    steward, url = pages("steward"), f"{entry(ORDERS).get_absolute_url()}/{page}"
    older = form_in(steward.get(url), "remove_aspect")
    edit_owner(ORDERS, on_call="#newer")
    refused = steward.post(url, older | {"remove_aspect": "yes"})
    assert "was changed to '#newer'" in text_of(refused)
    assert entry(ORDERS).on_call == "#newer"

    steward.post(url, form_in(refused, "remove_aspect") | {"remove_aspect": "yes"})
    assert entry(ORDERS).team is None
