from datetime import timedelta

import pytest
from django.contrib.auth import get_user
from django.core import serializers
from django.test import Client
from django.utils import timezone
from rest_framework.test import APIClient

from portal.accounts.models import ApiToken, SignInLink, User
from portal.audit.models import AuditRecord
from portal.errors import PortalError
from portal.people import services, tokens
from tests.helpers import command, text_of

pytestmark = pytest.mark.django_db


def me(secret):
    return APIClient(headers={"Authorization": f"Bearer {secret}"}).get("/api/v1/me")


def test_the_command_prints_a_token_alone_and_only_its_digest_is_stored():
    [secret] = command("token", "--role", "oncall").splitlines()

    assert me(secret).json() == {
        "username": "api-oncall",
        "email": "",
        "role": "oncall",
        "can_see_sensitive": False,
    }
    assert secret[3:-4] not in serializers.serialize(
        "json", [*ApiToken.objects.all(), *AuditRecord.objects.all()]
    )


@pytest.mark.parametrize(
    ("end_it", "cause"),
    [
        (lambda: ApiToken.objects.update(expires_at=timezone.now()), "expired"),
        (lambda: command("token", "--revoke", ApiToken.objects.get().pk), "revoked"),
        (lambda: command("user", "set", "robot", "--no-active"), "revoked"),
        (lambda: ApiToken.objects.all().delete(), "not known"),
    ],
)
def test_a_token_that_has_ended_says_why(end_it, cause):
    secret = command("token", "--role", "viewer", "--user", "robot").strip()
    end_it()
    assert (me(secret).status_code, cause in me(secret).json()["detail"]) == (401, True)


def test_a_token_acts_with_the_lower_of_its_role_and_its_users(person):
    admin = person("admin")
    limited, full = (tokens.create_token(admin, role=role)[1] for role in ("viewer", "admin"))
    assert me(limited).json()["role"] == "viewer"
    command("user", "set", "admin", "--role", "steward")
    assert me(full).json()["role"] == "steward"
    with pytest.raises(PortalError, match="acts as steward"):
        command("token", "--role", "admin", "--user", "admin")


def test_a_token_cannot_make_a_stronger_or_longer_one(person):
    secret = tokens.create_token(person("admin"), role="viewer", days=10)[1]
    client = APIClient(headers={"Authorization": f"Bearer {secret}"})

    for wanted in ({"role": "admin"}, {"role": "viewer", "days": 11}):
        assert client.post("/api/v1/tokens", wanted).status_code == 400
    assert me(client.post("/api/v1/tokens", {"role": "viewer"}).json()["token"]).status_code == 200


def test_the_account_page_shows_a_token_once_and_only_its_owner_or_an_admin_revokes_it(pages):
    owner = pages("steward")
    secret = owner.post("/account", {"name": "ci", "role": "viewer", "days": 5}).context["secret"]
    assert secret not in text_of(owner.get("/account"))
    revoke = f"/account/tokens/{ApiToken.objects.get().pk}/revoke"

    assert (pages("viewer").post(revoke).status_code, me(secret).status_code) == (404, 200)
    assert (owner.post(revoke).status_code, me(secret).status_code) == (302, 401)


def test_a_sign_in_link_works_once():
    path = tokens.create_sign_in_path(services.local_admin())
    first, second = Client(), Client()
    second.head(path)

    first.get(path)

    assert get_user(first).username == "admin"
    assert "has been used or has expired" in text_of(second.get(path, follow=True))
    assert not get_user(second).is_authenticated


def test_a_sign_in_link_expires(client):
    path = tokens.create_sign_in_path(services.local_admin())
    SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    client.get(path)
    assert not get_user(client).is_authenticated


def test_nobody_has_a_password_until_one_is_set(client):
    admin = services.local_admin()
    assert not admin.has_usable_password()
    admin.set_password("a long pass phrase")
    admin.save()

    response = client.post(
        "/sign-in", {"username": "admin", "password": "a long pass phrase", "next": "//example.com"}
    )

    assert (response.url, get_user(client)) == ("/", admin)


def test_deactivating_someone_ends_their_session(pages):
    viewer = pages("viewer")
    command("user", "set", "viewer", "--no-active")
    assert viewer.get("/").status_code == 302


def test_a_change_of_rights_is_audited_and_a_bad_one_is_refused():
    command("user", "set", "analyst")
    command("user", "set", "analyst", "--role", "oncall", "--sensitive")
    record = AuditRecord.objects.first()
    assert [(side["role"], side["can_see_sensitive"]) for side in (record.before, record.after)] == [
        ("viewer", False),
        ("oncall", True),
    ]
    with pytest.raises(PortalError, match="valid email"):
        command("user", "set", "other", "--email", "nonsense")
    assert User.objects.count() == 1


def test_a_session_cannot_write_without_its_csrf_token(person):
    client = Client(enforce_csrf_checks=True)
    client.force_login(person("admin"))
    for path in ("/setup/sources", "/api/v1/sources"):
        assert client.post(path, {"projects": ["acme"]}, content_type="application/json").status_code == 403
