import pytest
import requests
from allauth.socialaccount import providers
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from django.contrib.sessions.models import Session
from django.core import mail
from django.test import Client

from portal.accounts.models import PasswordAttempt, User
from portal.accounts.providers import domains_in, providers_in
from portal.accounts.viewer import SYSTEM
from portal.errors import PortalError
from portal.people.group_rules import add_rule
from portal.people.sign_on import _claims_in
from portal.work import jobs
from tests.helpers import command, exported, join, load, run_jobs, team, text_of
from tests.portal.people.provider import CLIENT, SECRET, identity_provider
from tests.quality_app.watched import ago

ADDRESS = "analyst@example.com"


@pytest.fixture
def provider(db, settings):
    with identity_provider() as server:
        google = {"PORTAL_GOOGLE_CLIENT_ID": CLIENT, "PORTAL_GOOGLE_CLIENT_SECRET": SECRET}
        apps = providers_in(server.variables | google)
        for each in apps:
            each["settings"]["server_url"] = server.url
        providers.registry.register(OpenIDConnectProvider)
        settings.SOCIALACCOUNT_PROVIDERS = {
            "openid_connect": settings.SOCIALACCOUNT_PROVIDERS["openid_connect"] | {"APPS": apps}
        }
        settings.PORTAL_PROVIDERS = {each["provider_id"]: each["name"] for each in apps}
        settings.PORTAL_SIGN_ON_DOMAINS = domains_in(server.variables)
        yield server


def callback_for(client, provider, through="oidc", onward="/account", **claims):
    usual = {"sub": "1", "email": ADDRESS, "email_verified": True}
    provider.claims = {key: each for key, each in (usual | claims).items() if each is not None}
    away = client.get(f"/sign-on/{through}", {"next": onward}).url
    return requests.get(away, allow_redirects=False, timeout=10).headers["Location"]


def sign_on(provider, **more):
    client = Client()
    return client, client.get(callback_for(client, provider, **more), follow=True)


def test_groups_give_and_take_a_role_a_team_and_a_scope(provider):
    def state(groups):
        client, _ = sign_on(provider, groups=groups)
        members = [team(name).members.count() for name in ("Billing", "Own")]
        return (
            client.get("/api/v1/me").json()["role"],
            members,
            client.get("/api/v1/search?q=pay").json()["count"],
        )

    load(exported("acme.hr.pay"))
    command("scope", "restrict", "bigquery:acme.hr", "--group", "hr")
    assert sign_on(provider)[1].redirect_chain == [("/account", 302)]
    join("Own", ADDRESS)
    for rule in (("data", "oncall", "Billing"), ("hr", "steward")):
        add_rule(*rule, actor=SYSTEM)

    assert state(["data", "hr"]) == ("steward", [1, 1], 1)
    assert state("data") == ("oncall", [1, 1], 0)
    assert state(None) == ("viewer", [0, 1], 0)


def test_a_known_person_is_found_by_address_and_then_by_subject(provider, person):
    person("steward", name="known", email=ADDRESS.upper())
    add_rule("data", "viewer", actor=SYSTEM)
    for address in (ADDRESS, "renamed@example.org"):
        client, _ = sign_on(provider, through="google", hd="example.com", email=address)
        assert [client.get("/api/v1/me").json()[key] for key in ("username", "role")] == ["known", "steward"]
    heir = sign_on(provider, through="google", hd="example.com", email=address, sub="2")[1]
    assert "belongs to another account" in text_of(heir)

    person("steward", name="known", is_active=False)
    assert "deactivated" in text_of(sign_on(provider, through="google", hd="example.com")[1])


@pytest.mark.parametrize(
    ("claims", "said"),
    [
        ({"email": "a@example.com.example.net"}, "may not sign in"),
        ({"email": "a@example.com@example.net"}, "may not sign in"),
        ({"email": "example.com"}, "may not sign in"),
        ({"email": None}, "may not sign in"),
        ({"through": "google"}, "may not sign in"),
        ({"email_verified": False}, "has not verified"),
        ({"email_verified": None}, "has not verified"),
        ({"aud": "another"}, "did not complete"),
        ({"exp": 1}, "did not complete"),
    ],
)
def test_others_are_turned_away_with_the_cause(provider, claims, said):
    client, page = sign_on(provider, **claims)
    assert (said in text_of(page), client.get("/api/v1/me").status_code, User.objects.count()) == (
        True,
        401,
        0,
    )


def test_a_callback_works_only_in_its_own_browser_and_leads_only_here(provider):
    client = Client()
    callback = callback_for(client, provider, onward="https://example.net/")
    assert "did not complete" in text_of(Client().get(callback, follow=True))
    assert client.get(callback).url == "/"


def test_a_provider_that_is_down_or_half_set_up_is_named(provider):
    provider.shutdown()
    provider.server_close()
    assert "cannot be reached" in text_of(Client().get("/sign-on/oidc", follow=True))
    for change in ({"PORTAL_SIGN_ON_DOMAINS": ""}, {"PORTAL_OIDC_URL": "http://example.com"}):
        with pytest.raises(PortalError, match=next(iter(change))):
            providers_in(provider.variables | change)


def test_guesses_are_throttled_by_name_and_a_link_still_works(person):
    def attempt(password, name="viewer"):
        return Client().post("/sign-in", {"username": name, "password": password}).status_code

    (user := person("viewer")).set_password("the right password")
    user.save()
    for name in ("VIEWER", "nobody"):
        assert [attempt("wrong", name) for _ in range(11)] == [200] * 10 + [429]
    assert attempt("the right password") == 429
    assert Client().get(command("user", "link", "viewer").strip()).url == "/"
    PasswordAttempt.objects.update(at=ago(minutes=16))
    assert (attempt("the right password"), PasswordAttempt.objects.count()) == (302, 0)


def name_of(provider, **claims):
    return sign_on(provider, **claims)[0].get("/api/v1/me").json().get("username")


def test_an_id_counts_only_at_its_issuer(provider):
    assert name_of(provider) == ADDRESS
    provider.url = provider.url.replace("127.0.0.1", "localhost")
    assert name_of(provider, email="o'other@example.com") == "o_other@example.com"
    assert name_of(provider, sub="2") == ADDRESS


def test_an_old_address_opens_no_account_through_the_other_provider(provider):
    assert name_of(provider) == name_of(provider, email="renamed@example.com") == ADDRESS
    assert name_of(provider, through="google", hd="example.com") is None


def test_an_admin_resets_the_sign_on_of_somebody_with_a_new_id(provider, pages):
    assert [name_of(provider, sub=each) for each in "12"] == [ADDRESS, None]
    admin, url = pages("admin"), f"/setup/people/{User.objects.get(username=ADDRESS).pk}"
    assert "Reset sign-on" in text_of(admin.get(url))
    admin.post(url, {"forget": ""})
    assert name_of(provider, sub="2") == ADDRESS


def test_a_token_vouches_only_for_its_own_person_and_address():
    token = {"sub": "1", "email": "own@example.com", "email_verified": True}
    assert not _claims_in({"id_token": token, "userinfo": {"sub": "1", "email": ADDRESS}})["email_verified"]
    with pytest.raises(PortalError, match="two different people"):
        _claims_in({"id_token": token, "userinfo": {"sub": "2"}})


def test_a_session_from_sign_on_ends_after_twelve_hours_however_it_is_used(provider):
    client, _ = sign_on(provider)
    ends_at = Session.objects.get().expire_date
    assert ago(hours=-11.9) < ends_at <= ago(hours=-12)
    session = client.session
    session["anything"] = 1
    session.save()
    assert Session.objects.get().expire_date == ends_at


def test_personal_tokens_pause_with_notice_until_the_next_sign_on(provider, api, settings):
    def days_pass(count):
        User.objects.exclude(signed_on_at=None).update(signed_on_at=ago(days=count))
        jobs.enqueue("portal.tell_of_token_pauses", {})
        run_jobs()
        return own.get("/api/v1/me")

    settings.PORTAL_SENDS_EMAIL = True
    sign_on(provider)
    own, pipeline = api("viewer", name=ADDRESS), api("oncall", name="airflow")
    assert (days_pass(22).status_code, mail.outbox) == (200, [])
    assert (days_pass(24).status_code, [each.to for each in mail.outbox]) == (200, [[ADDRESS]])
    refused = days_pass(31)
    assert (refused.status_code, "not signed on for 30 days" in refused.json()["detail"]) == (401, True)
    assert (pipeline.get("/api/v1/me").status_code, len(mail.outbox)) == (200, 1)
    sign_on(provider)
    assert own.get("/api/v1/me").status_code == 200


@pytest.mark.parametrize("marker", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}])
def test_a_provider_that_has_too_many_groups_to_list_demotes_nobody(provider, marker):
    add_rule("admins", "admin", "Platform", actor=SYSTEM)
    sign_on(provider, groups=["admins"])
    client, _ = sign_on(provider, **marker)
    kept = User.objects.get()
    assert (client.get("/api/v1/me").json()["role"], kept.groups.count(), team("Platform").members.get()) == (
        "admin",
        1,
        kept,
    )
