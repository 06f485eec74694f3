"""Search, type-ahead, owner look-ups and entry pages, one request at a time over HTTP."""

import http.client
import random
import statistics
import time
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import orjson
import requests

from benchmarks import queries
from benchmarks.estate import wide_table, write_export
from benchmarks.measuring import Report
from benchmarks.mirror import query, timed, wait_for_workers
from benchmarks.queries import Table
from tests.end_to_end.running_portal import Portal

_SEARCHES_OF_EACH_KIND = 150
_LOOK_UPS = 400
_JUDGED = 400
_WIDE = 5000


class Client:
    def __init__(self, portal: Portal, role: str = "viewer") -> None:
        self._connection = http.client.HTTPConnection(urlsplit(portal.url).netloc)
        self._last_used = 0.0
        token = portal.command("token", "--role", role, "--user", f"reading-{role}").stdout.strip()
        self._token = {"Authorization": f"Bearer {token}"}
        browser = requests.Session()
        browser.get(portal.command("user", "link", f"reading-{role}").stdout.split()[-1]).raise_for_status()
        self._cookies = {"Cookie": "; ".join(f"{name}={value}" for name, value in browser.cookies.items())}

    def get(self, path: str, **parameters: object) -> tuple[float, bytes]:
        """Milliseconds from sending to the last byte, on a connection that stays open, and the body."""
        connection = self._connection
        # The server closes a connection that has been idle.
        if time.perf_counter() - self._last_used > 1:
            connection.close()
        started = time.perf_counter()
        connection.request(
            "GET",
            f"{path}?{urlencode(parameters, doseq=True)}",
            headers=self._token if "/api/" in path else self._cookies,
        )
        reply = connection.getresponse()
        body = reply.read()
        self._last_used = time.perf_counter()
        if reply.status != 200:
            raise SystemExit(f"{path} {parameters} answered {reply.status}: {body[:300]!r}")
        return (time.perf_counter() - started) * 1000, body


def p95(times: list[float]) -> float:
    return statistics.quantiles(times, n=20)[-1]


def load_estate(portal: Portal, scratch: Path, tables: int, report: Report) -> None:
    loaded, export = scratch / f"loaded-{tables}", scratch / "export.jsonl"
    if not loaded.exists():
        entries = write_export(export, tables)
        report.figure(
            f"Import of {entries:,} entries",
            entries / timed(portal, "import_entries", str(export)),
            "entries/s",
        )
        export.write_bytes(orjson.dumps(wide_table(_WIDE)))
        portal.command("import_entries", str(export))
        wait_for_workers(portal)
        # Measures the portal at rest, and not while PostgreSQL is still clearing up after the import.
        for statement in ("VACUUM", "CHECKPOINT"):
            query(portal, statement)
        loaded.touch()


def measure_search(scratch: Path, tables: int, report: Report) -> None:
    with Portal(scratch / "search", PORTAL_TICK_SECONDS="").start() as portal:
        load_estate(portal, scratch, tables, report)
        rows = query(
            portal,
            "SELECT id, project, dataset, short_name, column_count FROM catalog_app_entry "
            "WHERE kind = 'table' ORDER BY id",
        )
        known = [Table(*row[:4]) for row in rows if row[4] < _WIDE]
        client, is_goal = Client(portal), tables <= 100_000
        # Other searches than the timed ones, to load the code and open the connections.
        for make in queries.timing_mix(random.Random(0), known).values():
            for _ in range(10):
                client.get("/api/v1/search", q=make())
                client.get(f"/entries/{known[0].id}")
        dice = random.Random(1)
        _time_searches(client, dice, known, report, 40 if is_goal else 150)
        some = dice.sample(known, _LOOK_UPS)
        typed = [
            table.name[: dice.randint(2, len(table.name))].replace("_", dice.choice("_ ")) for table in some
        ]
        for name, goal, times in (
            (
                "Type-ahead",
                20,
                [client.get("/api/v1/search/suggestions", q=text)[0] for text in dict.fromkeys(typed)],
            ),
            (
                "Owner look-up",
                15,
                [
                    client.get("/api/v1/owner", table=dice.choice(["{1}.{2}.{3}", "{2}.{3}"]).format(*table))[
                        0
                    ]
                    for table in some
                ],
            ),
            (
                "Entry page",
                60,
                [client.get(f"/entries/{table.id}")[0] for table in dice.sample(known, _LOOK_UPS)],
            ),
        ):
            report.figure(f"{name}, p95", p95(times), "ms", at_most=goal if is_goal else None)
        page = [
            client.get("/search", **each)[0]
            for make in queries.timing_mix(dice, known).values()
            for each in queries.distinct(dice, make, 30)
        ]
        report.figure("Search as a page, p95", p95(page), "ms")
        phrases = [
            client.get("/api/v1/search", q='"{} {}"'.format(*dice.sample(queries.NOUNS, 2)))[0]
            for _ in range(3)
        ]
        report.figure("A phrase of two common words, median", statistics.median(phrases), "ms")
        [wide] = [f"/entries/{row[0]}" for row in rows if row[4] == _WIDE]
        for name, path, parameters in (
            (f"A table of {_WIDE:,} columns", wide, {}),
            ("  filtered", wide, {"column": "refund"}),
            ("Home page", "/", {}),
            ("Browsing the whole catalog", "/search", {}),
            ("Coverage page", "/coverage", {}),
        ):
            report.figure(
                f"{name}, median",
                statistics.median(client.get(path, **parameters)[0] for _ in range(3)),
                "ms",
            )
        _judge_ranking(client, known, report)


def _time_searches(
    client: Client, dice: random.Random, known: list[Table], report: Report, goal: int
) -> None:
    mix = queries.timing_mix(dice, known)
    asked = [
        (kind, each)
        for kind, make in mix.items()
        for each in queries.distinct(dice, make, _SEARCHES_OF_EACH_KIND)
    ]
    dice.shuffle(asked)
    times = defaultdict(list)
    for kind, parameters in asked:
        times[kind].append(client.get("/api/v1/search", **parameters)[0])
    every = [each for kind in times.values() for each in kind]
    report.figure(f"Search with facets, p95 of {len(every)}", p95(every), "ms", at_most=goal)
    report.figure("  median", statistics.median(every), "ms")
    for kind in mix:
        report.figure(f"  p95 of {kind}", p95(times[kind]), "ms")


def _judge_ranking(client: Client, known: list[Table], report: Report) -> None:
    first = defaultdict(list)
    for kind, text, table in queries.searches_for(random.Random(2), known, _JUDGED):
        results = orjson.loads(client.get("/api/v1/search", q=text)[1])["results"]
        first[kind].append(100 * (bool(results) and results[0]["id"] == table.id))
    every = [each for kind in first.values() for each in kind]
    report.figure(f"Intended table first, of {len(every)}", statistics.mean(every), "%", at_least=95)
    for kind, hits in first.items():
        report.figure(f"  by {kind}", statistics.mean(hits), "%")
