"""Generates the loads of the example's tables, with a late table, a halved load and a dropped column."""

import json
import random
import tempfile
from datetime import timedelta
from pathlib import Path

from django.core.management import call_command

from catalog_app.entries.models import Entry
from portal.work import jobs
from quality_app.learning.calendars import DAY, HOUR, weekday_of
from quality_app.learning.stated import stated_in
from quality_app.monitors.batches import Batch, batch_of
from quality_app.monitors.models import Monitor
from quality_app.monitors.observers import monitors_for
from quality_app.monitors.registration import PASS_JOB

DAYS = 45
# The second is built from the first.
LATE = ("larkspur-raw.erp.shipments", "larkspur-analytics.supply.fct_shipments")
HALVED = "larkspur-raw.web.ad_spend"
ALTERED, DROPPED = "larkspur-raw.support.tickets", "agent_queue"


def generate(batch: Batch, monitor: Monitor) -> None:
    table, now, stated = monitor.entry.table_id, batch.now.timestamp(), stated_in(monitor.stated)
    dice, period = random.Random(table), (stated and stated.period) or DAY
    if stated and stated.cron:
        last = stated.next_load(now)[0] - HOUR - 2 * DAY
    else:
        # Marts are built an hour after the raw tables.
        last = now - ((10 if "raw" in table else 9) * HOUR if period >= DAY else 30) - 2 * period
    usual, loads = 10 ** dice.uniform(3.5, 6.5), []
    for time in range(int(last) - DAYS * DAY, int(now) - 600 * (period == DAY), period):
        size = usual * (0.7 if weekday_of(time // DAY) > 4 else 1) * dice.gauss(1, 0.04)
        loads.append((min(now, time + dice.uniform(0, period / 150)), round(size)))
    *past, (newest, rows) = loads[-2000:]
    batch.add_past(monitor, past)
    if table not in LATE:
        batch.add_loads(monitor, [(newest, rows // 2 if table == HALVED else rows)])
    batch.look(monitor)


def drop_column() -> None:
    lines = (Path(__file__).parent / "export/entries.jsonl").read_text().splitlines()
    entries = [json.loads(each)["entry"] for each in lines]
    [table] = (each for each in entries if each.get("fullyQualifiedName") == f"bigquery:{ALTERED}")
    [schema] = (each["data"] for key, each in table["aspects"].items() if key.endswith(".schema"))
    schema["fields"] = [each for each in schema["fields"] if each["name"] != DROPPED]
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        print(*(json.dumps({"entry": each}) for each in entries), sep="\n", file=file, flush=True)
        call_command("import_entries", file.name, "--source", "retail")


def main() -> None:
    tables = Entry.objects.filter(source__name="retail").values_list("pk", flat=True)
    with batch_of(Monitor.objects.none()) as batch:
        monitors_for(list(tables), Monitor.Origin.EXAMPLE)
        own = Monitor.objects.filter(origin=Monitor.Origin.EXAMPLE, loaded_at=None)
        own.update(created_at=batch.now - timedelta(days=DAYS))
        for monitor in batch.include(own):
            generate(batch, monitor)
    drop_column()
    jobs.enqueue(PASS_JOB, {})
