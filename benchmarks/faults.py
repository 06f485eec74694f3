"""Edits, a sync, a change feed and alerts while processes die and Google fails. It counts what is lost."""

import contextlib
import itertools
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psutil
import redis
import requests

from benchmarks.alerts import add_scans, checks_told, end_job
from benchmarks.measuring import Report
from benchmarks.mirror import query
from benchmarks.search import p95
from portal.home import socket_folder
from portal.runtime.broker import PrivateRedis
from tests.end_to_end.running_portal import Portal, eventually
from tests.google_stand_in import StandIn, templates
from tests.google_stand_in.pubsub_service import Subscription
from tests.quality_app.receivers import webhook

TABLES, EDITS, SCANS, READERS = 3000, 1000, 50, 50
_OWNERSHIP = "acme.global.ownership"
_PAGES = [
    "/",
    "/search?q=t12",
    "/quality",
    "/glossary",
    "/sources",
    "/api/v1/search?q=t1",
    "/api/v1/owner?table=d.t7",
]
Api = Callable[..., requests.Response]


def _until_answered(api: Api, method: str, path: str, **body: Any) -> Any:
    def answered() -> list[requests.Response]:
        with contextlib.suppress(requests.ConnectionError):
            if (reply := api(method, path, **body)).status_code < 500:
                if reply.status_code != 409:
                    reply.raise_for_status()
                return [reply]
        return []

    return eventually(answered, 120)[0]


def sync_and_wait(api: Api, *, full: bool) -> float:
    """Returns the seconds that it took."""
    started = time.monotonic()
    run = _until_answered(api, "POST", "sources/acme/sync", full=full).json()["id"]
    while not api("GET", f"sync-runs/{run}").json()["finished_at"]:
        time.sleep(0.5)
    return time.monotonic() - started


@contextlib.contextmanager
def _more_workers(portal: Portal, scratch: Path) -> Iterator[Portal]:
    sockets = socket_folder(portal.home)
    other = Portal(scratch / "more")
    other.environment = portal.environment | {
        "PORTAL_HOME": str(other.home),
        "DATABASE_URL": f"postgresql://portal@/portal?host={sockets}/postgres",
        "REDIS_URL": f"unix://{sockets}/redis/socket",
        "PORTAL_SECRET_KEY": "generated",
        "PORTAL_BASE_URL": portal.url,
    }
    command = [*other.program, "serve", "workers"]
    with subprocess.Popen(
        command, env=other.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            eventually((other.home / "outbox.child.pid").exists)
            yield other
        finally:
            process.terminate()


def _break_things(portal: Portal, other: Portal, ended: threading.Event) -> Counter[str]:
    def flush() -> None:
        with redis.Redis(unix_socket_path=str(PrivateRedis(portal.home).socket)) as broker:
            broker.flushall()

    faults: list[tuple[str, Callable[[], None]]] = [
        ("workers killed", lambda: portal.kill("outbox.child")),
        ("flushes of Redis", flush),
        ("workers killed", lambda: other.kill("worker.child")),
        ("kills of PostgreSQL", lambda: portal.kill("postgres")),
        ("workers killed", lambda: other.kill("outbox.child")),
        ("kills of Redis", lambda: portal.kill("redis")),
        ("workers killed", lambda: portal.kill("worker.child")),
    ]
    done: Counter[str] = Counter()
    for name, fault in itertools.cycle(faults):
        if ended.wait(4):
            break
        fault()
        done[name] += 1
    return done


def _edit(
    api: Api, estate: Any, ids: dict[str, int], names: list[str], scans: list[str]
) -> list[tuple[str, str, str]]:
    """Meanwhile Dataplex changes too, now and then in the field that is about to be edited."""
    edits = []
    for number in range(EDITS):
        name, field = names[number // 2], ("on_call", "retention")[number % 2]
        if number % 20 == 0:
            theirs = {"on_call" if number % 40 else "team": f"theirs {number}"}
            estate.set_aspect(name, _OWNERSHIP, estate.aspect_data(name, _OWNERSHIP) | theirs)
            estate.add_table(f"acme.d.new{number}", aspects={_OWNERSHIP: {"team": "new"}})
            estate.delete_entry(names.pop())
            end_job(estate, scans[number // 20], "1", passed=False)
        # An entry that is in conflict refuses another edit.
        if _until_answered(api, "PATCH", f"entries/{ids[name]}/owner", **{field: f"ours {number}"}).ok:
            edits.append((name, field, f"ours {number}"))
        if number == EDITS // 10:
            _until_answered(api, "POST", "sources/acme/sync", full=True)
        time.sleep(0.03)
    return edits


def _count_losses(portal: Portal, estate: Any, edits: list[tuple[str, str, str]], report: Report) -> None:
    waiting = query(
        portal,
        """SELECT entry.name, item.state, edit::text FROM catalog_app_aspectedit edit
        JOIN portal_outboxitem item ON item.id = item_id JOIN catalog_app_entry entry ON entry.id = entry_id
        WHERE item.closed_at IS NULL""",
    )
    held = {name for name, state, _ in waiting if state == "conflict"}
    absent = [
        (name, value)
        for name, field, value in edits
        if estate.aspect_data(name, _OWNERSHIP).get(field) != value
    ]
    shown = sum(
        name in held and any(name == own and f'{value}"' in text for own, _, text in waiting)
        for name, value in absent
    )
    report.figure(f"Of {EDITS:,} edits, accepted", len(edits), "", decimals=0)
    report.figure("  arrived", len(edits) - len(absent), "", decimals=0)
    report.figure("  in a conflict, or waiting behind one", shown, "", decimals=0)
    report.figure("  lost", len(absent) - shown, "", at_most=0, decimals=0)
    rows = query(
        portal,
        """SELECT entry.name, data FROM catalog_app_entry entry LEFT JOIN catalog_app_remoteaspect aspect
        ON entry.id = entry_id
        AND type_id IN (SELECT id FROM catalog_app_aspecttype WHERE type_id = 'ownership')
        WHERE entry.deleted_at IS NULL""",
    )
    ours = dict(rows)
    theirs = {
        name: estate.aspect_data(name, _OWNERSHIP) for group in estate.entries.values() for name in group
    }
    unlike = sum(ours.get(name, "absent") != theirs.get(name, "absent") for name in ours | theirs)
    report.figure(f"Of {len(theirs):,} entries, unlike the stand-in", unlike, "", at_most=0, decimals=0)


def read_pages(
    portal: Portal, cookies: Any, readers: int, goes_on: Callable[[int], bool]
) -> list[tuple[bool, float]]:
    def reader(seed: int) -> list[tuple[bool, float]]:
        dice, found = random.Random(seed), list[tuple[bool, float]]()
        while goes_on(len(found)):
            url, started, is_good = portal.url + dice.choice(_PAGES), time.perf_counter(), False
            with contextlib.suppress(requests.RequestException):
                is_good = (
                    requests.get(url, cookies=cookies, timeout=60, allow_redirects=False).status_code == 200
                )
            found.append((is_good, (time.perf_counter() - started) * 1000))
            time.sleep(dice.random())
        return found

    with ThreadPoolExecutor(readers) as pool:
        return [each for found in pool.map(reader, range(readers)) for each in found]


def _report_reads(name: str, reads: list[tuple[bool, float]], report: Report) -> None:
    report.figure(
        f"Errors in {len(reads):,} reads {name}", sum(not ok for ok, _ in reads), "", at_most=0, decimals=0
    )
    report.figure("  p95", p95([each for _, each in reads]), "ms")


def _measure_readers(portal: Portal, api: Api, google: Any, report: Report) -> None:
    cookies = requests.get(portal.link, allow_redirects=False).cookies
    with ThreadPoolExecutor(1) as pool:
        syncing = pool.submit(sync_and_wait, api, full=True)
        _report_reads(
            "in a full sync", read_pages(portal, cookies, READERS, lambda _: not syncing.done()), report
        )
        syncing.result()
    google.inject(drop="before")
    # Stopped, since `up` would start a killed one again at once.
    (broker := psutil.Process(portal.pid_of("redis"))).send_signal(signal.SIGSTOP)
    try:
        _report_reads(
            "without Google and Redis", read_pages(portal, cookies, 5, lambda done: done < 20), report
        )
    finally:
        broker.send_signal(signal.SIGCONT)


def measure_faults(scratch: Path, tables: int, report: Report) -> None:
    with StandIn() as google, webhook() as hook:
        estate, dice = google.estate, random.Random(1)
        estate.add_aspect_type(_OWNERSHIP, templates.OWNERSHIP)
        scans = add_scans(estate, SCANS)
        names = [
            estate.add_table(f"acme.d.t{n}", aspects={_OWNERSHIP: {"team": "a"}})
            for n in range(SCANS, TABLES)
        ]
        google.quotas = {}
        quick = {"PORTAL_LEASE_SECONDS": "5", "PORTAL_RETRY_SECONDS": "0.2", "PORTAL_QUOTA_PERCENT": "0"}
        with Portal(scratch / "faults", PORTAL_GOOGLE_ENDPOINT=google.url, **quick).start() as portal:
            api, ended = portal.api(), threading.Event()
            api("POST", "alert-channels", url=hook.url).raise_for_status()
            portal.command("source", "add-google", "acme", "--write-back")
            portal.command("sync")
            feed = Subscription(estate, "projects/acme/subscriptions/portal")
            estate.longest_pull_seconds = 2
            portal.command("source", "set", "acme", "--feed", "portal")
            ids = dict(query(portal, "SELECT name, id FROM catalog_app_entry"))
            hook.statuses += [dice.choices([200, 503], [4, 1])[0] for _ in range(SCANS * 2)]
            failing = [
                google.inject(**how, chance=0.072)
                for how in ({"status": 503}, {"drop": "before"}, {"drop": "after"})
            ]
            calls, started = google.calls.total(), time.monotonic()
            with _more_workers(portal, scratch) as other, ThreadPoolExecutor(1) as pool:
                breaking = pool.submit(_break_things, portal, other, ended)
                try:
                    edits = _edit(api, estate, ids, names, scans)
                finally:
                    ended.set()
                for name, count in breaking.result().items():
                    report.figure(name[0].upper() + name[1:], count, "", decimals=0)
                _settle(portal, api, hook, feed)
            share = sum(each.hits for each in failing) / (google.calls.total() - calls)
            report.figure("Calls to Google that failed", share * 100, "%")
            report.figure("Until all had settled", time.monotonic() - started, "s")
            _count_losses(portal, estate, edits, report)
            [(sent,)] = query(
                portal, "SELECT count(DISTINCT scan_id) FROM quality_app_alert WHERE state = 'sent'"
            )
            report.figure(
                f"Of {SCANS} alerts, lost", SCANS - min(sent, checks_told(hook)), "", at_most=0, decimals=0
            )
            report.figure("  sent twice", max(0, checks_told(hook) - sent), "", decimals=0)
            google.faults.clear()
            _measure_readers(portal, api, google, report)


def _settle(portal: Portal, api: Api, hook: Any, feed: Any) -> None:
    """Google goes on failing, and no sync helps the feed. What is five minutes late counts as lost."""

    def is_quiet() -> bool:
        time.sleep(1)
        next_in_lanes = (
            "SELECT DISTINCT ON (lane) state FROM portal_outboxitem WHERE closed_at IS NULL ORDER BY lane, id"
        )
        is_busy = ("sending",) in query(portal, next_in_lanes) or query(
            portal, "SELECT 1 FROM portal_syncrun WHERE finished_at IS NULL"
        )
        return not (is_busy or feed.waiting or feed.unacknowledged) and checks_told(hook) >= SCANS

    _until_answered(api, "GET", "me")
    with contextlib.suppress(AssertionError):
        eventually(is_quiet, 300)
