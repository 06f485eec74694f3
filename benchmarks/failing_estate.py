"""Fills a running portal with scanned tables, and makes their scans fail. `storm` runs it as a process."""

import random
import sys
import time

import django

from portal.accounts.viewer import SYSTEM

TEAMS, TABLES_IN_A_TREE = 20, 100
_RULE = {"column": "id", "dimension": "COMPLETENESS", "nonNullExpectation": {}}


def table(number: int) -> str:
    return f"estate.d{number // TABLES_IN_A_TREE}.t{number}"


def fill(tables: int, webhook: str) -> None:
    """The tables form trees, in which each feeds up to four others. Each team has a channel."""
    from django.db import transaction

    from catalog_app.entries.models import Entry
    from portal.db.locks import lock_catalog
    from quality_app.alerts.routing import add_channel
    from quality_app.definitions.services import store_scan
    from tests.helpers import exported, load, ownership, team
    from tests.lineage_app.helpers import trace_and_save

    load(*(exported(table(number), **ownership(f"Team {number % TEAMS}")) for number in range(tables)))
    statements = [
        f"CREATE TABLE {table(number)} AS SELECT id FROM {table(number - place + (place - 1) // 4)}"
        for number in range(tables)
        if (place := number % TABLES_IN_A_TREE)
    ]
    trace_and_save(";\n".join(statements))
    for number in range(TEAMS):
        add_channel(team(f"Team {number}"), "", f"{webhook}/{number}", actor=SYSTEM)
    with transaction.atomic():
        lock_catalog()
        for entry in Entry.objects.filter(project="estate").select_related("source"):
            definition = {"dataQualitySpec": {"rules": [_RULE]}}
            store_scan(entry.short_name, definition, source=entry.source, entry=entry)


def fail(seconds: float, share: int, shares: int) -> None:
    """Ends a failed run of its share of the scans, in random order and evenly over the seconds."""
    from quality_app.scans.models import Scan
    from tests.quality_app.watched import counted, report

    scans = list(Scan.objects.order_by("id"))[share::shares]
    random.Random(share).shuffle(scans)
    print("ready", flush=True)
    sys.stdin.readline()
    started = time.monotonic()
    for done, scan in enumerate(scans):
        time.sleep(max(0, started + seconds * done / len(scans) - time.monotonic()))
        report(scan, counted(_RULE, 1))


if __name__ == "__main__":
    django.setup()
    if sys.argv[1] == "fill":
        fill(int(sys.argv[2]), sys.argv[3])
    else:
        fail(float(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
