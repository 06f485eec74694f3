import gc
import shutil

import pytest
import redis
from django.conf import settings as django_settings
from django.db import connections
from django.test import Client
from hypothesis import settings as hypothesis_settings
from rest_framework.test import APIClient

from portal.accounts.models import User
from portal.people.tokens import create_token
from portal.runtime.private import PrivateServices
from tests import google_sql
from tests.google_stand_in import StandIn, templates
from tests.helpers import OWNERSHIP

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150
)
hypothesis_settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file stays in one process, so that the portal that its tests share starts once. So does the demo."""
    with_demo = {item.path for item in items if "demo" in item.fixturenames}
    for item in items:
        group = "demo" if item.path in with_demo else item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))
    # The modules and the tests live until the end, so the collector need not look at them again.
    gc.freeze()


def pytest_unconfigure():
    shutil.rmtree(django_settings.PORTAL_HOME, ignore_errors=True)


@pytest.fixture(scope="session")
def services():
    with PrivateServices(django_settings.PORTAL_HOME):
        yield
        connections.close_all()


@pytest.fixture(scope="session")
def django_db_modify_db_settings(services):
    """pytest-django asks for this before it makes the test database."""


@pytest.fixture
def broker(services):
    with redis.Redis.from_url(django_settings.REDIS_URL) as client:
        client.flushall()
        yield client


@pytest.fixture(scope="session")
def stand_in_server():
    with StandIn(checks_discovery=True) as server:
        yield server


@pytest.fixture
def google(stand_in_server, settings):
    """The stand-in, with the project acme (number 1234) and its ownership type. ZetaSQL checks queries."""
    stand_in_server.reset()
    stand_in_server.estate.analyser = google_sql.analyse
    stand_in_server.estate.add_project("acme", "1234")
    stand_in_server.estate.add_aspect_type(OWNERSHIP, templates.OWNERSHIP, displayName="Ownership")
    settings.PORTAL_GOOGLE_ENDPOINT = stand_in_server.url
    yield stand_in_server
    assert stand_in_server.own_errors == []


@pytest.fixture
def estate(google, db):
    return google.estate


@pytest.fixture
def person(db):
    def with_role(role, **fields):
        return User.objects.update_or_create(
            username=fields.pop("name", role), defaults={"role": role, **fields}
        )[0]

    return with_role


@pytest.fixture
def pages(person):
    def signed_in(role, **fields):
        client = Client()
        client.force_login(person(role, **fields))
        return client

    return signed_in


@pytest.fixture
def api(person):
    def with_token(role, **fields):
        secret = create_token(person(role, **fields), role=role)[1]
        return APIClient(headers={"Authorization": f"Bearer {secret}"})

    return with_token
