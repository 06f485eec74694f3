"""The CPU time of one pass of the monitors over all tables, without the calls to BigQuery."""

import subprocess
import sys
import time
from pathlib import Path

from benchmarks.histories import DAY
from benchmarks.measuring import Report
from benchmarks.search import load_estate
from tests.end_to_end.running_portal import ROOT, Portal

_DAYS, _HISTORIES = 60, 70


def measure_monitor_pass(scratch: Path, tables: int, report: Report) -> None:
    portal = Portal(scratch / "search", PORTAL_TICK_SECONDS="")
    with portal.start():
        load_estate(portal, scratch, tables, report)
    ran = subprocess.run(
        [sys.executable, "-m", __name__],
        env=portal.environment,
        cwd=ROOT,
        check=True,
        stdout=subprocess.PIPE,
        text=True,
    )
    for line in ran.stdout.splitlines():
        name, _, seconds = line.rpartition(" ")
        report.figure(name, float(seconds), "s", at_most=30)


def _run_passes() -> None:
    """Each table is loaded daily. A seventh of them is due to learn again, as on an ordinary day."""
    import random

    from django.db import connection
    from django.utils import timezone

    from catalog_app.entries.models import Entry
    from portal.db.rows import in_batches
    from quality_app.learning.snapshots import Snapshot
    from quality_app.learning.watcher import Watcher
    from quality_app.monitors.batches import batch_of, keep
    from quality_app.monitors.models import Monitor
    from quality_app.monitors.observers import BATCH
    from quality_app.monitors.settings import Settings

    now, dice, made = timezone.now(), random.Random(1), []
    last = now.timestamp() - DAY - 60
    for number in range(_HISTORIES):
        watcher, monitor = Watcher(), Monitor()
        for day in range(1 - _DAYS, 1):
            watcher.add_load(last + day * DAY - dice.uniform(0, 600), round(dice.gauss(10_000, 300)))
        watcher.state.learnt_at = last - number % 7 * DAY - 600
        keep(monitor, watcher)
        made.append(
            {
                name: getattr(monitor, name)
                for name in ("loads", "state", "loaded_at", "expected_at", "due_at", "usual")
            }
        )
    Monitor.objects.all().delete()
    seen = {"last": Snapshot(last, 10**6, 10**7), "totals": [10**6]}
    tables = Entry.objects.filter(kind="table").values_list("pk", "name_key")
    Monitor.objects.bulk_create(
        (
            Monitor(
                key=key, entry_id=pk, origin="bigquery", seen=seen, looked_at=now, **made[pk % _HISTORIES]
            )
            for pk, key in tables
        ),
        batch_size=BATCH,
    )
    connection.cursor().execute("VACUUM ANALYZE quality_app_monitor")
    ids, settings = list(Monitor.objects.order_by("pk").values_list("pk", flat=True)), Settings()
    loaded = Snapshot(last + DAY, 10**6 + 10_000, 10**7 + 1)
    for name, snapshot in (
        ("none has changed", Snapshot(last, 10**6, 10**7)),
        ("each has had a load", loaded),
    ):
        before = time.process_time()
        for some in in_batches(ids, BATCH):
            with batch_of(Monitor.objects.filter(pk__any=some), settings) as batch:
                for monitor in batch.monitors.values():
                    batch.see(monitor, snapshot)
        print(
            f"The worker's CPU for {len(ids):,} tables, where {name} {time.process_time() - before}",
            flush=True,
        )
    Monitor.objects.all().delete()


if __name__ == "__main__":
    from portal.cli import database

    with database():
        _run_passes()
