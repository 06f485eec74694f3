"""What works, and what says so, while another process holds the catalog's lock."""

import contextlib
import contextvars

import pytest
from django.db import connection, connections

from portal.accounts.viewer import SYSTEM
from portal.db import timeouts
from portal.db.locks import Lock, in_turns
from portal.people.group_rules import add_rule, follow_groups
from tests.helpers import command, entry, exported, load, ownership, team, team_of, text_of

ORDERS = "acme.sales.orders"


@pytest.fixture
def long_write(transactional_db, monkeypatch, pages, api, tmp_path):
    load(exported(ORDERS, **ownership("Sales")))
    clients = pages("steward"), api("steward")
    add_rule(group="people", team="People", role="", actor=SYSTEM)
    command("export", tmp_path)
    monkeypatch.setattr(timeouts, "lock_seconds", lambda: 0.05)
    other = connections.create_connection("default")
    with other.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [Lock.CATALOG.value])
    yield clients
    other.close()


def test_an_edit_gives_up_with_a_clear_message(long_write):
    reply = long_write[1].patch(f"/api/v1/entries/{entry(ORDERS).pk}/owner", {"team": "Billing"})
    assert (reply.status_code, reply["Retry-After"], team_of(ORDERS)) == (503, "5", "Sales")
    assert "busy with another change" in reply.json()["detail"]
    page = long_write[0].post(f"{team('Sales').get_absolute_url()}/edit", {"name": "Typed"})
    assert "busy with another change" in text_of(page) and 'value="Typed"' in page.content.decode()


def test_a_dry_run_does_not_wait(long_write, tmp_path):
    for path in tmp_path.rglob("*.yaml"):
        path.write_text(path.read_text().replace("Sales", "Billing"))
    assert "Would apply" in command("apply", tmp_path, "--dry-run")
    assert team_of(ORDERS) == "Sales"


def test_a_sign_on_does_not_wait(long_write, person):
    assert follow_groups(person("steward"), ["people"]) in team("People").members.all()


def test_a_statement_that_takes_too_long_is_explained(transactional_db):
    with connection.cursor() as cursor:
        cursor.execute("SET statement_timeout = 10")
        with pytest.raises(Exception, match="timeout") as raised:
            cursor.execute("SELECT pg_sleep(5)")
        cursor.execute("RESET statement_timeout")
    assert "so this was stopped" in str(timeouts.explained(raised.value))


@pytest.mark.parametrize("lock", [Lock.CATALOG, Lock.LINEAGE])
@pytest.mark.parametrize(
    ("application", "sizes"), [(timeouts.WEB_APPLICATION, [40, *[5] * 12]), ("a worker", [40, 40, 20])]
)
def test_a_long_write_takes_short_turns_once_it_has_met_a_request(transactional_db, lock, application, sizes):
    def sizes_around_another_writer():
        turns = in_turns(range(100), 40)
        first = next(turns)
        with contextlib.closing(connections.create_connection("default")) as other, other.cursor() as cursor:
            cursor.execute("SELECT set_config('application_name', %s, false)", [application])
            cursor.execute("SELECT pg_advisory_lock(%s)", [lock.value])
            second = next(turns)
        return [len(each) for each in (first, second, *turns)]

    assert contextvars.Context().run(sizes_around_another_writer) == sizes


def test_a_form_is_not_saved_while_another_save_of_it_is_under_way(transactional_db, pages):
    load(exported(ORDERS, **ownership("Sales")))
    steward, url = pages("steward"), f"{team('Sales').get_absolute_url()}/edit"
    with contextlib.closing(connections.create_connection("default")) as other, other.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s, hashtext(%s))", [Lock.ADDRESS.value, url])
        connection.cursor().execute("SET lock_timeout = 50")
        assert (steward.post(url, {"name": "Selling"}).status_code, team_of(ORDERS)) == (503, "Sales")
        connection.cursor().execute("RESET lock_timeout")
    assert (steward.post(url, {"name": "Selling"}).status_code, team_of(ORDERS)) == (302, "Selling")
