"""How soon an edit in Google shows in search, and what a burst of messages costs."""

import gc
import json
import random
import time
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.estate import PROJECTS, write_export
from benchmarks.measuring import Report
from benchmarks.mirror import query, timed
from benchmarks.search import p95
from tests.end_to_end.running_portal import Portal, eventually
from tests.google_stand_in import StandIn
from tests.google_stand_in.pubsub_service import Subscription

EDITS, MESSAGES, ENTRIES_IN_BURST = 100, 10_000, 2000
_OVERVIEW = "dataplex-types.global.overview"


def _seconds_until_found(api: Any, word: str) -> float:
    started = time.monotonic()
    eventually(lambda: api("GET", f"search?q=description:{word}").json()["count"], 120)
    return time.monotonic() - started


def _describe(estate: Any, name: str, word: str) -> None:
    estate.find(name)["entrySource"]["description"] = word
    estate.set_aspect(name, _OVERVIEW, {"content": word})


def measure_feed(scratch: Path, tables: int, report: Report) -> None:
    export, dice = scratch / "export.jsonl", random.Random(1)
    entries = write_export(export, tables)
    with StandIn() as google, export.open() as lines:
        estate = google.estate
        estate.load_export([json.loads(line)["entry"] for line in lines])
        # A large estate would otherwise stall the stand-in on every garbage collection.
        gc.freeze()
        google.quotas, estate.longest_pull_seconds = {}, 20
        names = [name for group in estate.entries.values() for name in group if "/tables/" in name]
        variables = {
            "PORTAL_GOOGLE_ENDPOINT": google.url,
            "PORTAL_QUOTA_PERCENT": "0",
            "PORTAL_TICK_SECONDS": "5",
        }
        with Portal(scratch / "feed", **variables) as portal:
            portal.command("source", "add-google", *PROJECTS)
            feed = Subscription(estate, subscription := f"projects/{PROJECTS[0]}/subscriptions/portal")
            for project in PROJECTS:
                portal.command("source", "set", project, "--sync-minutes=0")
            api = portal.start().api()
            report.figure(f"First sync of {entries:,} entries", timed(portal, "sync"), "s")
            for project in PROJECTS:
                portal.command("source", "set", project, "--feed", subscription)
            eventually(lambda: google.calls["Pull"])

            waits = []
            for number in range(EDITS):
                time.sleep(dice.random())
                _describe(estate, dice.choice(names), f"edited{number:03}")
                waits.append(_seconds_until_found(api, f"edited{number:03}"))
            report.figure(f"From an edit to search, p95 of {EDITS}", p95(waits), "s", at_most=3, decimals=2)
            report.figure("  slowest", max(waits), "s", decimals=2)

            gets = google.calls["GetEntry"]
            # The messages are held back, and then all come at once, in any order.
            held = Subscription(estate, "held back")
            with mock.patch.object(feed, "tell"):
                for name in dice.sample(names, ENTRIES_IN_BURST) * (MESSAGES // ENTRIES_IN_BURST):
                    _describe(estate, name, "burst")
            feed.waiting += dice.sample(held.waiting, MESSAGES)
            started, changed = (
                time.monotonic(),
                "SELECT count(*) FROM catalog_app_entry WHERE description = 'burst'",
            )
            while query(portal, changed) != [(ENTRIES_IN_BURST,)] and time.monotonic() < started + 120:
                time.sleep(0.5)
            report.figure(
                f"A burst of {MESSAGES:,} messages, until stored",
                time.monotonic() - started,
                "s",
                at_most=120,
            )
            eventually(lambda: not (feed.waiting or feed.unacknowledged))
            gets_each = (google.calls["GetEntry"] - gets) / ENTRIES_IN_BURST
            report.figure(
                f"  Gets for each of its {ENTRIES_IN_BURST:,} entries", gets_each, "", at_most=1, decimals=3
            )
