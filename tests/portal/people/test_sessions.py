import pytest
from django.contrib.sessions.backends import db

from portal.accounts.sessions import SessionStore

pytestmark = pytest.mark.django_db


def stored_by_django(seconds):
    session = db.SessionStore()
    session["team"] = "sales"
    session.set_expiry(seconds)
    session.save()
    return session.session_key


def test_a_session_that_django_stored_is_read_in_one_query(django_assert_num_queries):
    session = SessionStore(stored_by_django(60))

    with django_assert_num_queries(1):
        assert session["team"] == "sales"


def test_an_expired_or_unknown_session_is_empty_and_gives_up_its_key():
    for key in (stored_by_django(-1), "x" * 32):
        session = SessionStore(key)

        assert (dict(session.items()), session.session_key) == ({}, None)
