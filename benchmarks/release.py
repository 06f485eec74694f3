"""Does the same work with the released commit and with this one, in one run, and gives the ratios."""

import gzip
import itertools
import json
import random
import shutil
import statistics
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import requests

from benchmarks import faults
from benchmarks.dbt_project import write_dbt_project
from benchmarks.discovery import times_of_discovery
from benchmarks.estate import NOUNS, write_numbered_tables
from benchmarks.lineage import load_graph
from benchmarks.measuring import Report, family_of, peak_of, pss_megabytes, rss_megabytes
from benchmarks.mirror import query, stand_in_for, timed, wait_for_workers
from benchmarks.quality import scan_many_rules
from benchmarks.search import Client, load_estate, p95
from catalog_app.discovery.connections import connect
from catalog_app.discovery.tables import literal
from tests.end_to_end.released import released_portal
from tests.end_to_end.running_portal import Portal


class Figure(NamedTuple):
    value: float
    unit: str
    # The goal is a ratio to the release, or else a value.
    times_better: float | None = None
    at_most: float | None = None


Figures = dict[str, Figure]
# It gets a portal that has not been started, a folder of its own, and the number of tables.
Work = Callable[[Portal, Path, int], Figures]
_DBT_MODELS, _OWNED_TABLES, _IDLE_SECONDS = 3000, 10_000, 30
_SCAN_ROUNDS = 15
_TEXT_ROWS = """
    SELECT i AS id, 'customer ' || hash(i) % 90000 AS name,
        (hash(i + 1) % 100000 / 100)::DECIMAL(9, 2) AS amount,
        DATE '2026-01-01' + (i % 300)::INT AS day, TIMESTAMP '2026-01-01' + to_seconds(i * 7) AS created,
        ['new', 'paid', 'sent'][1 + i % 3] AS status, hash(i + 2) % 9 AS quantity, i % 2 = 0 AS is_gift
"""


def _dbt(portal: Portal, folder: Path, tables: int) -> Figures:
    portal.start()
    write_dbt_project(folder, _DBT_MODELS)
    first = timed(portal, "import_dbt", str(folder))
    write_dbt_project(folder, _DBT_MODELS, day=2)
    again = timed(portal, "import_dbt", str(folder))
    return {
        "import_dbt, 3,000 models and 6,000 tests": Figure(first, "s", 10),
        "  its next build": Figure(again, "s", 10),
    }


def _manifest(portal: Portal, folder: Path, tables: int) -> Figures:
    """The file is gzipped, or the release would refuse it."""
    write_dbt_project(folder, _DBT_MODELS, megabytes=150)
    files = {"manifest": gzip.compress((folder / "target/manifest.json").read_bytes(), 1)}
    token = portal.start().command("token", "--role", "steward").stdout.strip()

    def largest(name: str) -> Callable[[], float]:
        return lambda: max(rss_megabytes([each]) for each in family_of(portal.pid_of(f"{name}.child")))

    with peak_of(largest("web"), 0.02) as web, peak_of(largest("worker"), 0.02) as worker:
        headers = {"Authorization": f"Bearer {token}"}
        requests.post(f"{portal.url}/api/v1/lineage/dbt", files=files, headers=headers).raise_for_status()
        wait_for_workers(portal)
    return {
        "A 150 MB manifest: peak RSS of a web process": Figure(max(web), "MB", at_most=600),
        "  and of a worker": Figure(max(worker), "MB", at_most=600),
    }


def _owners(portal: Portal, folder: Path, tables: int) -> Figures:
    load_estate(portal.start(), folder, _OWNED_TABLES, Report())
    names = query(portal, "SELECT table_id FROM catalog_app_entry WHERE kind = 'table'")
    (file := folder / "owners.csv").write_text(
        "table,team\n" + "".join(f"{each},first\n" for (each,) in names)
    )
    wait_for_workers(portal)
    assigned = timed(portal, "assign_owners", str(file))
    portal.command("export", str(folder / "metadata"))
    for path in folder.glob("metadata/entries/**/*.yaml"):
        path.write_text(path.read_text().replace("team: first", "team: second"))
    wait_for_workers(portal)
    applied = timed(portal, "apply", str(folder / "metadata/entries"))
    return {
        "assign_owners, 10,000 rows": Figure(assigned, "s", 5),
        "apply, 10,000 changes": Figure(applied, "s", 5),
    }


def _pages(portal: Portal, folder: Path, tables: int) -> Figures:
    load_estate(portal.start(), folder, tables, Report())
    nodes = load_graph(portal)
    wait_for_workers(portal)
    client, dice = Client(portal), random.Random(1)

    def median(path: str, asked: list[dict[str, str]]) -> float:
        return statistics.median(client.get(path, **each)[0] for each in asked)

    phrases = [{"q": '"{} {}"'.format(*dice.sample(NOUNS, 2))} for _ in range(7)]
    return {
        "A rare phrase of common words": Figure(median("/api/v1/search", phrases), "ms", 10),
        "Home page": Figure(median("/", [{}] * 7), "ms", 10 if tables >= 1_000_000 else None),
        "Browsing": Figure(median("/search", [{}] * 7), "ms", 10 if tables >= 1_000_000 else None),
        "Impact on 50,000 tables": Figure(
            median("/api/v1/lineage/impact", [{"node": nodes[0]}] * 7), "ms", 3
        ),
    }


def _rules(portal: Portal, folder: Path, tables: int) -> Figures:
    return {
        "1,000 rules on 2,400,000 rows": Figure(scan_many_rules(folder, portal.program[-1]).seconds, "s", 5)
    }


def _until_done(work: Future[float]) -> Callable[[int], bool]:
    return lambda _: not work.done()


def _readers(portal: Portal, folder: Path, tables: int) -> Figures:
    write_numbered_tables(export := folder / "export.jsonl", "acme", faults.TABLES)
    with stand_in_for(export) as url, ThreadPoolExecutor(1) as pool:
        portal.environment |= {"PORTAL_GOOGLE_ENDPOINT": url, "PORTAL_QUOTA_PERCENT": "0"}
        portal.start().command("source", "add-google", "acme")
        portal.command("sync")
        cookies, api = requests.get(portal.link, allow_redirects=False).cookies, portal.api()
        faults.read_pages(portal, cookies, 8, lambda done: done < 10)
        reads: list[tuple[bool, float]] = []
        while len(reads) < 1000:
            syncing = pool.submit(faults.sync_and_wait, api, full=True)
            reads += faults.read_pages(portal, cookies, faults.READERS, _until_done(syncing))
            synced = syncing.result()
        alone = faults.read_pages(portal, cookies, faults.READERS, lambda done: done < 30)
    if not all(is_good for is_good, _ in reads + alone):
        raise SystemExit("A reader got an error.")
    return {
        "50 readers during a sync, p95": Figure(p95([each for _, each in reads]), "ms", 3),
        "  that sync": Figure(synced, "s"),
        "  the same readers without a sync, p95": Figure(p95([each for _, each in alone]), "ms"),
    }


def _memory(portal: Portal, folder: Path, tables: int) -> Figures:
    """The release has no search model, so its figures with and without one differ only by chance."""
    figures: Figures = {}
    for title, model, goal in (
        ("after the demo's first start", "none", 400),
        ("after a restart", "none", 400),
        ("with the search model", "", 550),
    ):
        portal.environment["PORTAL_SEARCH_MODEL"] = model
        browser = requests.Session()
        browser.get(portal.start("demo").link)
        for word in NOUNS[:40]:
            browser.get(
                f"{portal.url}/search", params={"q": f"which table has the {word}"}
            ).raise_for_status()
        wait_for_workers(portal)
        time.sleep(_IDLE_SECONDS)
        figures[f"Idle PSS {title}"] = Figure(pss_megabytes(portal.processes()), "MB", at_most=goal)
        portal.stop()
    return figures


WORK: dict[str, Work] = {
    each.__name__[1:]: each for each in (_dbt, _manifest, _owners, _pages, _rules, _readers, _memory)
}


def measure_against_release(work: Work, scratch: Path, tables: int, report: Report) -> None:
    theirs, ours = (scratch / f"{side}{work.__name__}" for side in ("released", "current"))
    shutil.rmtree(code := scratch / "released-code", ignore_errors=True)
    measured = []
    for folder, portal in (
        (theirs, released_portal(code, theirs / "home", PORTAL_TICK_SECONDS="")),
        (ours, Portal(ours / "home", PORTAL_TICK_SECONDS="")),
    ):
        # Only the estate is worth keeping from an earlier run.
        if work is not _pages:
            shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
        with portal:
            measured.append(work(portal, folder, tables))
    for name, now in measured[1].items():
        released = measured[0][name].value
        said = f"{name}: {released:,.1f} {now.unit} released, {now.value:,.1f} now"
        report.figure(f"{said:<80}", released / now.value, "times", at_least=now.times_better)
        if now.at_most:
            report.figure(f"{'':<80}", now.value, now.unit, at_most=now.at_most)


def measure_scans_against_release(scratch: Path, tables: int, report: Report) -> None:
    """The two commits take turns, since they differ by less than the machine's speed does."""
    rules = [
        {"column": "id", "nonNullExpectation": {}},
        {"column": "amount", "rangeExpectation": {"minValue": "0"}},
        {"column": "status", "setExpectation": {"values": ["new", "paid", "sent"]}},
    ]
    spec = scratch / "spec.json"
    spec.write_text(json.dumps({"rules": [each | {"dimension": "VALIDITY"} for each in rules]}))
    shutil.rmtree(code := scratch / "released-code", ignore_errors=True)
    portals = released_portal(code, scratch / "released"), Portal(scratch / "current")
    for rows, ending in itertools.product((1000, 2_000_000), ("parquet", "csv", "jsonl")):
        data = scratch / f"orders.{ending}"
        connect().execute(f"COPY ({_TEXT_ROWS} FROM range({rows}) AS numbers(i)) TO {literal(str(data))}")
        rounds = [
            [1000 * timed(each, "scan", str(spec), "--data", str(data)) for each in portals]
            for _ in range(_SCAN_ROUNDS)
        ]
        released, now = map(statistics.median, zip(*rounds, strict=True))
        said = f"3 rules on {rows:,} rows of {ending}: {released:,.0f} ms released, {now:,.0f} now"
        report.figure(f"{said:<80}", released / now, "times", at_least=1, decimals=2)


def measure_discovery_against_release(scratch: Path, tables: int, report: Report) -> None:
    shutil.rmtree(folder := scratch / "both-discovery", ignore_errors=True)
    folder.mkdir()
    with (
        released_portal(folder / "code", folder / "released", PORTAL_TICK_SECONDS="").start() as theirs,
        Portal(folder / "current", PORTAL_TICK_SECONDS="").start() as ours,
    ):
        for title, (released, now) in times_of_discovery([theirs, ours], folder).items():
            said = f"{title}: {released:.2f} s released, {now:.2f} now"
            report.figure(f"{said:<80}", released / now, "times", at_least=1, decimals=2)
