import os

import pytest

from quality_app.monitors.models import Monitor
from tests.catalog_app.lakes.helpers import write
from tests.google_stand_in.estate import READ_BIGQUERY
from tests.helpers import command, follow_changes, page_of, run_jobs, sync
from tests.quality_app.monitors.helpers import findings, pass_at, rows_on

ORDERS, DAYS = "acme.sales.orders", 15


@pytest.fixture
def change(estate, clock, settings):
    """Returns what changes the table in BigQuery. It has had a load each day."""
    settings.PORTAL_MONITOR_CALLS = 10
    estate.add_table(ORDERS)
    sync()
    follow_changes()
    table = estate.in_bigquery.setdefault(ORDERS, {"table": {"numRows": "500000"}})["table"]

    def change(day, hour, rows, **more):
        at = round(1000 * clock.set(day, hour).timestamp())
        table.update(numRows=str(int(table["numRows"]) + rows), lastModifiedTime=str(at), **more)
        pass_at(clock, day, hour + 1)

    for day in range(DAYS):
        change(day, 5, rows_on(day))
    return change


def test_bigquery_is_watched_without_a_query(estate, change):
    assert findings() == []
    change(DAYS, 5, 4000)
    assert (findings(), estate.queries) == ([("orders", "too small")], [])


def test_a_new_description_does_not_hide_a_late_load(change):
    change(DAYS, 11, 0, description="Edited")
    assert findings() == [("orders", "late")]


def test_streamed_rows_are_a_load(change):
    change(DAYS, 5, 0, streamingBuffer={"estimatedRows": "10100"})
    assert (findings(), Monitor.objects.get().loaded_at.day) == ([], DAYS + 1)


def test_a_table_that_the_portal_may_not_read_is_not_late(estate, change, clock, pages):
    estate.project("acme").permissions.remove(READ_BIGQUERY)
    pass_at(clock, DAYS, 12)
    assert findings() == []
    assert "The portal has not been able to look since" in page_of(pages("viewer"), ORDERS)


@pytest.mark.parametrize(
    ("written_for", "more", "found"),
    [
        (0, {}, [("orders", "too small")]),
        (0, {"expirationMs": "1"}, []),
        (20, {}, []),
    ],
    ids=["once", "with expiry", "all day"],
)
def test_a_table_starts_from_its_partitions_if_each_was_one_load(
    estate, google, clock, settings, written_for, more, found
):
    def milliseconds(day, hour):
        return str(round(1000 * clock.set(day, hour).timestamp()))

    settings.PORTAL_MONITOR_CALLS = 20
    partitions = {
        f"{clock.set(day):%Y%m%d}": {
            "creationTime": milliseconds(day, 5 - written_for),
            "lastModifiedTime": milliseconds(day, 5),
            "numRows": str(rows_on(day)),
        }
        for day in range(20)
    }
    table = {"numRows": "500000", "lastModifiedTime": milliseconds(19, 5)}
    table["timePartitioning"] = {"type": "DAY", **more}
    estate.in_bigquery[ORDERS] = {"table": table, "partitions": partitions}
    estate.add_table(ORDERS)
    sync()
    follow_changes()
    before = google.calls["GetTable"]
    pass_at(clock, 19, 12)
    assert (google.calls["GetTable"] - before, estate.queries) == (2 if written_for else 17, [])
    assert ("Usually loaded" in Monitor.objects.get().usual) == (not written_for)

    pass_at(clock, 20, 4)
    table.update(numRows="504000", lastModifiedTime=milliseconds(20, 5))
    pass_at(clock, 20, 6)
    assert (findings(), Monitor.objects.get().has_unread_partitions) == (found, False)


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_a_folder_starts_from_the_times_of_its_files(db, clock, tmp_path, kind):
    def arrive(day, rows):
        name, at = f"shop/orders/day={day}/part-0.{kind}", clock.set(day, 5).timestamp()
        write(tmp_path, {name: {"id": range(rows)} if kind == "parquet" else "id,name\n" + "1,a\n" * rows})
        os.utime(tmp_path / name, (at, at))

    def discover(day, hour):
        clock.set(day, hour)
        command("sync", "lake")
        run_jobs()

    for day in range(DAYS):
        arrive(day, rows_on(day))
    command("source", "add-files", "lake", tmp_path)
    discover(DAYS - 1, 9)
    assert (findings(), Monitor.objects.get().unit) == ([], "rows" if kind == "parquet" else "bytes")
    arrive(DAYS, 4000)
    discover(DAYS, 6)
    assert findings() == [("orders", "too small")]
    discover(DAYS + 1, 12)
    assert findings()[-1] == ("orders", "late")
