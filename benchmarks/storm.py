"""5,000 tables fail within a minute, with real workers, while a steward goes on editing."""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.alerts import checks_told
from benchmarks.failing_estate import TABLES_IN_A_TREE
from benchmarks.measuring import Report
from benchmarks.mirror import query
from tests.end_to_end.running_portal import ROOT, Portal, eventually
from tests.google_stand_in import StandIn, templates
from tests.quality_app.receivers import webhook

TABLES, SECONDS, FEEDERS = 5000, 60, 2
_OWNERSHIP = "acme.global.ownership"
_GIVE_UP_SECONDS = 600


def _start(portal: Portal, *arguments: object) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-m", "benchmarks.failing_estate", *map(str, arguments)],
        env=portal.environment | {"DJANGO_SETTINGS_MODULE": "portal.settings"},
        cwd=ROOT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _seconds_to_write_back(portal: Portal, api: Any, entry: int) -> float:
    started = time.monotonic()
    api("PATCH", f"entries/{entry}/owner", on_call=f"#{started}").raise_for_status()
    eventually(lambda: not query(portal, "SELECT 1 FROM portal_outboxitem WHERE closed_at IS NULL"), 300)
    return time.monotonic() - started


def measure_storm(scratch: Path, tables: int, report: Report) -> None:
    with StandIn() as google, webhook() as hook:
        google.estate.add_aspect_type(_OWNERSHIP, templates.OWNERSHIP)
        google.estate.add_table("acme.d.edited", aspects={_OWNERSHIP: {"team": "Sales"}})
        variables = {"PORTAL_GOOGLE_ENDPOINT": google.url, "PORTAL_TICK_SECONDS": ""}
        with Portal(scratch / "storm", **variables).start() as portal:
            portal.command("source", "add-google", "acme", "--write-back")
            portal.command("sync")
            if _start(portal, "fill", TABLES, hook.url).wait():
                raise SystemExit("The estate could not be loaded.")
            eventually(lambda: not query(portal, "SELECT 1 FROM portal_job"), 300)
            query(portal, "VACUUM ANALYZE")
            _measure(portal, hook, report)


def _measure(portal: Portal, hook: Any, report: Report) -> None:
    api = portal.api()
    [(entry,)] = query(portal, "SELECT id FROM catalog_app_entry WHERE table_id = 'acme.d.edited'")
    feeders = [_start(portal, "fail", SECONDS, share, FEEDERS) for share in range(FEEDERS)]
    for each in feeders:
        assert each.stdout and each.stdout.readline()
    started = time.monotonic()
    for each in feeders:
        assert each.stdin
        each.stdin.close()
    eventually(lambda: hook.received, _GIVE_UP_SECONDS)
    report.figure("The first alert", time.monotonic() - started, "s", at_most=5)
    edits = []
    while checks_told(hook) < TABLES and time.monotonic() < started + _GIVE_UP_SECONDS:
        edits.append(_seconds_to_write_back(portal, api, entry))
        time.sleep(1)
    report.figure("The last alert", time.monotonic() - started, "s", at_most=120)
    [(took,)] = query(portal, "SELECT max(ended_at) - min(ended_at) FROM quality_app_scanrun")
    report.figure("From the first failure to the last", took.total_seconds(), "s", at_most=SECONDS + 1)
    report.figure("Tables told", checks_told(hook), "", at_least=TABLES, at_most=TABLES, decimals=0)
    report.figure(
        "Messages to each channel", len(hook.received) / len({path for path, _ in hook.received}), ""
    )
    report.figure(f"The slowest of {len(edits)} edits reached Dataplex in", max(edits), "s", at_most=10)
    causes = "SELECT count(*) FROM quality_app_incident WHERE parent_id IS NULL"
    eventually(lambda: query(portal, causes) == [(TABLES // TABLES_IN_A_TREE,)], _GIVE_UP_SECONDS)
    report.figure("All incidents were under their causes by", time.monotonic() - started, "s")
