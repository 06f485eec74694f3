import pytest

from catalog_app.derived import mark_deleted
from catalog_app.entries import changes
from catalog_app.entries.models import Entry
from portal.work.models import Job
from quality_app.scans.models import Scan
from tests.helpers import edit_owner, entry, exported, load, run_jobs, sync
from tests.lineage_app.helpers import edges, trace_and_save
from tests.quality_app.helpers import not_null
from tests.quality_app.watched import TABLE, add_scan, work


@pytest.fixture
def followed(db, monkeypatch):
    """Returns the names of the entries that a follower has been given since it was last asked."""
    given = []
    monkeypatch.setitem(changes.followers, "test", given.extend)

    def since_last_time():
        given.clear()
        changes.start_followers()
        run_jobs()
        return sorted(Entry.objects.get(pk=pk).short_name for pk in given)

    return since_last_time


def test_a_follower_gets_each_changed_entry_once(followed, monkeypatch):
    monkeypatch.setattr(changes, "_BATCH", 2)
    lines = [exported(name) for name in ("acme.d", "acme.d.a", "acme.d.b", "acme.e.c")]
    load(*lines)
    assert (followed(), followed()) == (["a", "b", "c", "d"], [])

    load(*lines)
    assert followed() == []

    edit_owner("acme.d.a", team="first")
    edit_owner("acme.d.a", team="second")
    mark_deleted([entry("acme.e.c").pk])
    assert followed() == ["a", "c"]


def test_tables_that_follow_their_datasets_owner_count_as_changed(followed):
    load(*map(exported, ["acme.d", "acme.d.a", "acme.e.c"]))
    followed()
    edit_owner("acme.d", team="finance")
    assert followed() == ["a", "d"]


def test_a_follower_that_fails_gets_the_same_entries_again_and_holds_up_no_other(followed, monkeypatch):
    tries = []

    def failing_once(entry_ids):
        tries.append(entry_ids)
        assert len(tries) > 1

    monkeypatch.setitem(changes.followers, "fragile", failing_once)
    load(exported("acme.d.a"))
    assert followed() == ["a"]
    work()
    assert (tries, Job.objects.filter(kind=changes.JOB).count()) == ([[entry("acme.d.a").pk]] * 2, 0)


def test_lineage_follows_a_deletion_between_syncs(followed):
    load(exported("acme.d.t"))
    trace_and_save("INSERT d.t SELECT id FROM d.a")
    mark_deleted([entry("acme.d.t").pk])
    assert edges() == ["d.a > d.t"]
    followed()
    assert edges() == []


def test_a_scan_finds_the_table_that_arrives_after_it(estate, followed):
    estate.add_table("acme.sales.other")
    add_scan(estate, not_null("id"))
    sync()
    run_jobs()
    load(exported(TABLE))
    assert Scan.objects.get().entry is None
    followed()
    assert Scan.objects.get().entry == entry(TABLE)
