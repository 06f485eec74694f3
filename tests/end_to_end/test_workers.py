"""Real Celery workers and a real broker, under faults."""

import threading

import pytest
import redis

from portal.runtime.broker import PrivateRedis
from tests.end_to_end.running_portal import Portal, eventually
from tests.helpers import OWNERSHIP


@pytest.fixture
def portal(tmp_path, google, migrated):
    variables = {
        "PORTAL_GOOGLE_ENDPOINT": google.url,
        "PORTAL_LEASE_SECONDS": "3",
        "PORTAL_RETRY_SECONDS": "0.05",
    }
    with Portal(migrated(tmp_path / "home"), **variables).start() as portal:
        yield portal


@pytest.fixture
def hold(google):
    """Holds back replies of one route, so a fault can land while a worker is in the middle of its work."""
    release = threading.Event()

    def on(route, **which):
        return google.inject(route, before_reply=lambda: release.wait(120), **which)

    on.release = release.set
    yield on
    release.set()


def flush_redis(portal):
    with redis.Redis(unix_socket_path=str(PrivateRedis(portal.home).socket)) as broker:
        broker.flushall()


def test_a_sync_finishes_after_a_worker_kill_and_a_redis_flush(portal, google, hold):
    for number in range(599):
        google.estate.add_table(f"acme.sales.t{number}", aspects={OWNERSHIP: {"team": f"team {number % 7}"}})
    api, held = portal.api(), hold("GetEntry", skip=300)
    api("POST", "sources", projects=["acme"])
    eventually(lambda: held.hits and api("GET", "entries").json()["count"])
    [run] = api("GET", "sync-runs").json()["results"]
    assert (run["state"], run["started_by"]) == ("running", "schedule")

    portal.kill("worker.child")
    flush_redis(portal)
    hold.release()

    eventually(lambda: api("GET", f"sync-runs/{run['id']}").json()["finished_at"])
    finished = api("GET", f"sync-runs/{run['id']}").json()
    assert (finished["state"], finished["counts"]["created"]) == ("succeeded", 600)
    assert api("GET", "overview").json()["owned"] == 599
    # Only the two batches that were in hand are read again.
    assert 600 < google.calls["GetEntry"] <= 800
    assert "600 unchanged" in portal.command("sync").stdout


def test_an_edit_passes_a_stuck_sync_and_survives_the_death_of_its_worker(portal, google, hold):
    orders = google.estate.add_table("acme.sales.orders")
    portal.command("source", "add-google", "acme", "--write-back")
    portal.command("sync")
    api = portal.api()
    for number in range(300):
        google.estate.add_table(f"acme.slow.t{number}")
    stuck, writing = hold("GetEntry", name_has="/slow"), hold("UpdateEntry")
    api("POST", "sources/acme/sync")
    eventually(lambda: stuck.hits >= 16)
    table = api("GET", "entries?table_id=acme.sales.orders").json()["results"][0]["id"]

    edit = api("PATCH", f"entries/{table}/owner", team="billing").json()["edit"]
    eventually(lambda: writing.hits and google.estate.aspect_data(orders, OWNERSHIP))
    portal.kill("outbox.child")
    flush_redis(portal)

    eventually(lambda: api("GET", f"edits/{edit['id']}").json()["state"] == "sent")
    assert (google.estate.aspect_data(orders, OWNERSHIP), google.calls["UpdateEntry"]) == (
        {"team": "billing"},
        1,
    )
    assert api("GET", "sync-runs?state=running").json()["count"] == 1
