import random
from datetime import timedelta

import pytest
from django.db.models.functions import Now
from django.utils import timezone

from catalog_app.entries.models import Entry
from catalog_app.feed import jobs as feed_jobs
from catalog_app.feed import notices, pubsub
from portal.errors import InvalidFields
from portal.sources.models import Feed
from portal.work import jobs
from portal.work.models import Job
from tests.google_stand_in.pubsub_service import Subscription
from tests.helpers import OWNERSHIP, SCHEMA, command, entry, sync, team_of, text_of
from tests.portal.operations.test_operations import troubles

NAME, TABLE = "projects/acme/subscriptions/portal", "acme.sales.orders"


@pytest.fixture
def orders(estate):
    name = estate.add_table(TABLE)
    sync()
    return name


@pytest.fixture
def feed(estate, orders, monkeypatch):
    monkeypatch.setattr(feed_jobs, "_SHORTEST_IDLE_SECONDS", 0)
    command("source", "set", "acme", "--feed", "portal")
    return Subscription(estate, NAME)


def follow(steps=1):
    for _ in range(steps):
        feed_jobs.start_following()
        Job.objects.update(due_at=Now())
        jobs.work_on_one(jobs.due_jobs().filter(kind=feed_jobs.JOB), seconds=0)


@pytest.mark.parametrize("form", ["observed", "documented"])
def test_a_change_a_new_table_and_a_deletion_show_without_a_sync(estate, feed, orders, api, form):
    feed.form = form
    estate.set_aspect(orders, SCHEMA, {"fields": [{"name": "wombat"}]})
    new = estate.add_table("acme.sales.refunds", aspects={OWNERSHIP: {"team": "Billing"}})
    follow()
    assert api("viewer").get("/api/v1/search?q=wombat").json()["results"][0]["table_id"] == TABLE
    assert team_of("acme.sales.refunds") == "Billing"

    estate.delete_entry(new)
    follow()
    assert (bool(entry("acme.sales.refunds").deleted_at), feed.unacknowledged) == (True, {})


def test_a_burst_in_any_order_and_repeated_costs_one_get_for_each_entry(estate, feed, google, monkeypatch):
    monkeypatch.setattr(pubsub, "MOST_MESSAGES", 40)
    names = [estate.add_table(f"acme.sales.t{number}") for number in range(60)]
    for name in names:
        estate.set_aspect(name, OWNERSHIP, {"team": "Billing"})
    estate.delete_entry(names[0])
    sent = [*feed.waiting] * 2
    random.Random(1).shuffle(sent)
    feed.waiting.clear()
    feed.waiting += sent
    google.calls.clear()
    follow(2)
    feed.waiting += [each for each in sent if each["attributes"]["entry_change_type"] != "DELETE"]
    follow(2)
    assert (google.calls["GetEntry"], Entry.objects.filter(team__name="Billing").count()) == (60, 59)


def test_a_deletion_that_comes_late_spares_the_table_that_is_back(estate, feed, orders):
    estate.delete_entry(orders)
    deletion = feed.waiting.pop()
    estate.add_table(TABLE)
    follow()
    feed.waiting.append(deletion)
    follow()
    assert entry(TABLE).deleted_at is None


def test_a_mass_deletion_is_left_to_the_sync(estate, feed):
    names = [estate.add_table(f"acme.sales.t{number}") for number in range(12)]
    follow()
    for name in names:
        estate.delete_entry(name)
    follow()
    assert (Entry.objects.live().tables().count(), sync().held_deletions) == (13, 12)


def test_nothing_is_acknowledged_before_it_is_stored_or_lost_after(estate, feed, orders, google, monkeypatch):
    feed.ack_seconds = 0
    estate.set_aspect(orders, OWNERSHIP, {"team": "Billing"})
    with monkeypatch.context() as patch:
        patch.setattr(notices, "note_messages", lambda *given: 1 / 0)
        follow()
    assert (google.calls["Acknowledge"], len(feed.unacknowledged)) == (0, 1)

    outage = google.inject("GetEntry", status=503)
    follow()
    assert (feed.unacknowledged, team_of(TABLE)) == ({}, None)
    google.faults.remove(outage)
    follow()
    assert team_of(TABLE) == "Billing"


def test_what_is_not_ours_or_no_message_of_a_feed_is_dropped(estate, feed, google):
    estate.add_table("stranger.d.t")
    for body in (
        b"\xff",
        b"[]",
        {"entryName": 3},
        {"entryName": "projects/acme/locations/eu/entryGroups/g/entries/\0"},
    ):
        feed.publish(body)
    feed.publish(
        {"entryName": "projects/acme/locations/eu/entryGroups/@bigquery/entries/7", "fullQualifiedName": "x"}
    )
    google.calls.clear()
    follow()
    assert (google.calls["GetEntry"], feed.unacknowledged, Feed.objects.get().problem) == (0, {}, "")


def test_a_quiet_subscription_that_holds_the_request_is_alive(estate, feed, pages, monkeypatch):
    monkeypatch.setattr(pubsub, "WAIT_SECONDS", 0.05)
    estate.longest_pull_seconds = 0.3
    viewer = pages("viewer")
    assert "No worker has read the change feed" in text_of(viewer.get("/sources"))
    follow()
    assert "The change feed is alive" in text_of(viewer.get("/sources"))


def test_a_feed_that_is_gone_or_silent_is_reported(estate, feed, orders, broker):
    del estate.subscriptions[NAME]
    follow()
    assert f"Check that {NAME} exists" in troubles()[1][0]["text"]

    estate.set_aspect(orders, OWNERSHIP, {"team": "Billing"})
    sync()
    Subscription(estate, NAME)
    follow()
    assert troubles() == (0, [])
    Feed.objects.update(since=timezone.now() - timedelta(days=2))
    assert "silent for a day" in troubles()[1][0]["text"]


def test_an_admin_sees_the_commands_and_can_stop_the_feed(feed, pages):
    follow()
    assert "metadataFeeds?metadataFeedId" in text_of(pages("admin").get("/sources/acme"))
    with pytest.raises(InvalidFields, match="not a subscription"):
        command("source", "set", "acme", "--feed", "projects/acme/topics/portal")
    command("source", "set", "acme", "--feed", "")
    follow()
    assert (Job.objects.filter(kind=feed_jobs.JOB).count(), Feed.objects.count()) == (0, 0)
