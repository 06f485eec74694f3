import pytest
from google.auth.exceptions import DefaultCredentialsError, RefreshError

from portal.google import clients, endpoints, limiter
from portal.google.errors import explain
from portal.google.limiter import Quota
from tests.helpers import sync


@pytest.mark.parametrize(
    ("endpoint", "loopback"),
    [
        ("http://127.0.0.1:8123", True),
        ("localhost:8123", True),
        ("http://[::1]:8123", True),
        ("http://127.0.0.1.example.com", False),
        ("dataplex.googleapis.com", False),
        ("", False),
    ],
)
def test_which_endpoints_are_loopback(endpoint, loopback):
    assert endpoints.is_loopback(endpoint) is loopback


@pytest.mark.parametrize("content", [None, "not json", "[]", '{"type": "service_account"}'])
def test_a_missing_or_broken_key_file_gets_the_remedy(google, db, monkeypatch, tmp_path, content):
    key_file = tmp_path / "key.json"
    if content:
        key_file.write_text(content)
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(key_file))
    # Treats the stand-in as Google, so credentials are needed and a slip still reaches only the stand-in.
    monkeypatch.setattr(endpoints, "is_loopback", lambda endpoint: False)
    clients._built.cache_clear()

    problem = sync().problems.get()

    assert problem.message == "The portal has no working Google credentials."
    assert "gcloud auth application-default login" in problem.remedy
    assert not google.calls


@pytest.mark.parametrize("error", [DefaultCredentialsError("none"), RefreshError("expired")])
def test_credentials_that_are_absent_or_expired_get_the_remedy(error):
    assert "GOOGLE_APPLICATION_CREDENTIALS" in explain(error, project="acme", role="r").remedy


def test_the_limiter_keeps_a_minute_of_calls_inside_the_quota(broker, settings):
    settings.PORTAL_QUOTA_PERCENT = 90

    waits = [limiter.book(Quota.TYPE_READS, "acme", "eu") for _ in range(130)]

    assert waits[0] == 0
    assert 85 <= sum(wait < 60 for wait in waits) <= Quota.TYPE_READS.value
    others = [
        (Quota.TYPE_READS, "acme", "us"),
        (Quota.TYPE_READS, "other", "eu"),
        (Quota.ENTRY_READS, "acme", "eu"),
    ]
    assert [limiter.book(*each) for each in others] == [0, 0, 0]


def test_without_redis_the_limiter_paces_on_its_own(settings, tmp_path):
    settings.PORTAL_QUOTA_PERCENT, settings.REDIS_URL = 100, f"unix://{tmp_path}/nothing"
    assert limiter.book(Quota.ENTRY_READS, "acme", "eu") == 0.01


def test_a_sync_books_every_call(google, estate, broker, settings):
    settings.PORTAL_QUOTA_PERCENT = 100
    estate.add_table("acme.sales.orders")
    assert sync().state == "succeeded"
    booked = {key.decode() for key in broker.keys("portal:quota:*")}
    assert {"portal:quota:ENTRY_READS:acme:eu", "portal:quota:TYPE_READS:dataplex-types:global"} <= booked
