import re

from django.contrib.auth.models import Group
from django.test import Client

from portal.accounts.models import AccessScope, GroupRule, User
from portal.audit import log
from tests.helpers import command, exported, load, text_of


def test_an_admin_adds_a_person_links_them_in_and_deactivates_them(pages):
    Group.objects.create(name="hr")
    admin = pages("admin")
    fields = {"username": "new", "role": "oncall", "groups": ["hr"], "new_group": "ops", "is_active": "on"}
    url = admin.post("/setup/people/new", fields).url
    assert "Somebody has that name" in text_of(
        admin.post("/setup/people/new", fields | {"username": "Admin"})
    )
    assert "new On-call hr, ops" in text_of(admin.get("/setup/people?name=NEW"))
    User.objects.get(username="new").groups.add(Group.objects.create(name="audit"))
    assert "new On-call audit, hr, ops" in text_of(admin.get("/setup/people?name=NEW"))
    assert "audit, hr, ops" in command("user", "list")

    newcomer = Client()
    newcomer.get(re.search(r"/sign-in/link\S+", text_of(admin.post(url, {"link": ""})))[0])
    assert newcomer.get("/api/v1/me").json()["role"] == "oncall"
    admin.post(url, {"role": "oncall"})
    assert newcomer.get("/api/v1/me").status_code == 401

    own = f"/setup/people/{User.objects.get(username='admin').pk}"
    for change in ({"role": "viewer", "is_active": "on"}, {"role": "admin"}):
        assert "cannot take your own admin role away" in text_of(admin.post(own, change))


def test_an_admin_restricts_a_dataset_and_writes_rules_for_groups(pages, api):
    def found():
        return api("steward").get("/api/v1/search?q=pay").json()["count"]

    load(exported("acme.hr.pay"))
    admin, url = pages("admin"), "/setup/access"
    assert "There is no scope" in text_of(admin.post(url, {"key": "hr"}))
    assert "Admins, and hr" in text_of(
        admin.post(url, {"key": "bigquery:acme.hr", "new_group": "hr"}, follow=True)
    )
    assert found() == 0
    admin.post(url, {"open": AccessScope.objects.get(restricted=True).pk})
    assert found() == 1

    assert "Give a role, a team, or both" in text_of(admin.post(url, {"group": "hr"}))
    assert "member of People" in text_of(admin.post(url, {"group": "hr", "team": "People"}, follow=True))
    admin.post(url, {"remove": GroupRule.objects.get().pk})
    assert not GroupRule.objects.exists()


def test_the_audit_log_is_searched_and_paged_and_keeps_sensitive_values(pages, api, person):
    actor = person("steward")
    for number in range(51):
        log.record("thing.changed", actor, f"thing-{number}", actor)
    log.record("aspect.edited", actor, "profile", after={"top": "a cell"}, context={"sensitive": True})
    admin = pages("admin")

    first = admin.get("/setup/audit?actor=stew&action=thing&since=2020-01-01")
    older = re.search(r'href="([^"]*before=\d+)"', first.content.decode())[1].replace("&amp;", "&")
    assert re.findall(r"thing-\d+", text_of(admin.get(f"/setup/audit{older}"))) == ["thing-0"]
    assert "Enter a valid date" in text_of(admin.get("/setup/audit?since=soon"))
    assert "a cell" not in text_of(admin.get("/setup/audit"))
    found = [
        api("admin", can_see_sensitive=each).get("/api/v1/audit?subject=prof").json()
        for each in (False, True)
    ]
    assert [each["results"][0]["after"] for each in found] == [None, {"top": "a cell"}]
