"""Times every page and API route that can be read, and every command, at one size and at ten times that.

Routes come from the URL table and commands from the help's, so a new one is swept or named as left out.
The catalog is the demo, with the generated estate and the shared real catalog beside it.
"""

import gzip
import json
import re
import shutil
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.estate import write_export
from benchmarks.measuring import Report, run_process
from portal.usage import COMMANDS_BY_JOB
from tests.end_to_end.running_portal import ROOT, Portal

_REAL_CATALOG = ROOT.parent / "shared/corpus/catalog/bigquery_etl.jsonl.gz"
_ROUNDS, _WORST_SHOWN, _MOST_PAGES_CRAWLED = 7, 25, 400
_TABLE = "larkspur-analytics.sales.fct_orders"
# What the routes need that do nothing without a query.
_QUERIES = {"node": _TABLE, "table": _TABLE, "q": "customer order"}
_COMMANDS = {
    "source": "list",
    "sync": "lake",
    "import_entries": "$EXAMPLE/export --source retail",
    "import_dataform": f"{ROOT}/tests/lineage_app/dbt/dataform_project/graph.json --name shop",
    "import_dbt": f"{ROOT.parent}/shared/corpus/dbt/v12_dbt1.9_elementary",
    "discover": "$HOME/lake --dry-run",
    "zone": "list",
    "assign_owners": "$EXAMPLE/lake_owners.csv",
    "import_glossary": "$EXAMPLE/proposals.csv --glossary retail --dry-run",
    "export_glossary": "$HOME/terms.csv --glossary retail",
    "export": "$HOME/exported",
    "apply": "$HOME/exported --dry-run",
    "scan": "$EXAMPLE/scans/orders-dq.yaml --lint",
    "profile": "--data $HOME/lake/curated/deliveries",
    "classify": "--data $HOME/lake/curated/deliveries",
    "scans": "list",
    "gate": "deliveries-dq",
    "trace": "$EXAMPLE/sql --project larkspur-analytics",
    "impact": _TABLE,
    "lineage": "jobs",
    "user": "list",
    "token": "--role viewer",
    "scope": "list",
    "migrate": "",
}


class Cost(NamedTuple):
    milliseconds: float
    queries: int
    megabytes: float


def _load(portal: Portal, scratch: Path, tables: int, copies: range) -> None:
    write_export(export := scratch / "sweep.jsonl", tables)
    with export.open("ab") as file:
        real = gzip.decompress(_REAL_CATALOG.read_bytes())
        file.writelines(real.replace(b"moz-fx-", f"moz{number}-".encode()) for number in copies)
    portal.command("import_entries", str(export), timeout=7200)


def _command_costs(portal: Portal) -> Iterator[tuple[str, Cost]]:
    shutil.rmtree(portal.home / "exported", ignore_errors=True)
    for name, words in _COMMANDS.items():
        own = words.replace("$EXAMPLE", str(ROOT / "examples/retail")).replace("$HOME", str(portal.home))
        ended = run_process(
            [*map(str, portal.program), name, *own.split()], environment=portal.environment, must_print=False
        )
        yield f"portal {name}", Cost(1000 * ended.seconds, 0, ended.megabytes)


def measure_sweep(scratch: Path, tables: int, report: Report) -> None:
    if not _REAL_CATALOG.exists():
        raise SystemExit(f"This benchmark needs {_REAL_CATALOG}.")
    portal, sweeps = Portal(scratch / "sweep", PORTAL_TICK_SECONDS="", PORTAL_SEARCH_MODEL="none"), []
    for size, copies in ((tables // 10, range(1)), (tables, range(1, 10))):
        with portal.start("demo"):
            _load(portal, scratch, size, copies)
            commands = dict(_command_costs(portal))
        # With the workers stopped, nothing else takes the cores.
        swept = subprocess.run(
            [sys.executable, "-m", __name__],
            env=portal.environment,
            cwd=ROOT,
            check=True,
            stdout=subprocess.PIPE,
        )
        found = json.loads(swept.stdout)
        sweeps.append(({name: Cost(*each) for name, each in found["costs"].items()}, commands))
    for place, goal in ((0, 150 if tables <= 100_000 else 400), (1, None)):
        small, large = (each[place] for each in sweeps)
        worst = sorted(large, key=lambda name: -large[name].milliseconds)
        print(f"{len(large)} {'commands' if place else 'routes'}, the slowest first:")
        for name in worst[:_WORST_SHOWN]:
            cost, before = large[name], small.get(name, large[name])
            said = f"{name[:46]:<48}{cost.queries or '':>4} queries {cost.megabytes:6.1f} MB"
            growth = f"{cost.milliseconds / before.milliseconds:5.1f} x a tenth"
            report.figure(f"{said} {growth}", cost.milliseconds, "ms", at_most=goal)
        steepest = max(
            large[name].milliseconds / each.milliseconds for name, each in small.items() if name in large
        )
        report.figure("The steepest growth", steepest, "x", at_most=10)
    every = [name for commands in COMMANDS_BY_JOB.values() for name in commands]
    print("Commands left out:", ", ".join(name for name in every if name not in _COMMANDS))
    print("Routes that were not read:", ", ".join(found["unread"]))


def _routes(patterns: list[Any]) -> Iterator[Any]:
    for each in patterns:
        # Django's own admin pages are left out.
        if not getattr(each, "namespace", None):
            yield from _routes(each.url_patterns) if hasattr(each, "url_patterns") else [each]


def _addresses(client: Any) -> dict[str, str]:
    """Finds for each route and each tab an address that answers: by links from the pages, or else by ids."""
    from django.urls import NoReverseMatch, Resolver404, get_resolver, resolve, reverse
    from django.utils.http import urlencode

    from catalog_app.entries.models import Entry

    def answer_to(address: str) -> str | None:
        reply = client.get(address)
        return reply.getvalue().decode(errors="replace") if reply.status_code == 200 else None

    tables = Entry.objects.filter(kind="table")
    ids = [tables.filter(table_id=_TABLE).first() or tables[0], tables.order_by("-column_count")[0]]
    found, waiting = dict[str, str](), [f"/entries/{each.pk}" for each in ids] + ["/", "/search"]
    crawled = set[str]()
    while waiting and len(crawled) < _MOST_PAGES_CRAWLED:
        path, _, query = (address := waiting.pop(0)).partition("?")
        try:
            variant = re.findall(r"\b(?:tab|view|by)=\w+", query) or (["q"] if "q=" in query else [])
            name = " ".join([str(resolve(path).view_name), *variant])
        except Resolver404:
            continue
        if name in crawled or name.startswith("admin"):
            continue
        crawled.add(name)
        if page := answer_to(address):
            found[name] = address
            links = re.findall(r'(?:href|hx-get)="([/?][^"#]*)', page.replace("&amp;", "&"))
            waiting += [path + each if each.startswith("?") else each for each in links]
    guesses: list[list[Any]] = [
        [],
        [ids[0].pk],
        [1],
        [1, 1],
        ["lake"],
        *([int(each)] for each in set(re.findall(r"/(\d+)", " ".join(found.values())))),
    ]
    for route in (each for each in _routes(get_resolver().url_patterns) if each.name not in found):
        for arguments in guesses:
            try:
                path = reverse(route.name, args=arguments)
            except NoReverseMatch:
                continue
            asked = (f"{path}{each}" for each in ("", f"?{urlencode(_QUERIES)}"))
            if address := next((each for each in asked if answer_to(each) is not None), ""):
                found[route.name] = address
                break
    return found | {
        "entry, the widest": f"/entries/{ids[1].pk}",
        "api-search q": "/api/v1/search?q=customer+order",
    }


def _cost_of(client: Any, address: str) -> Cost:
    """The time is the second longest of a few rounds. Memory is the peak of what Python allocates."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    times: list[float] = []
    while len(times) < _ROUNDS and (len(times) < 2 or sum(times) < 3000):
        started = time.perf_counter()
        client.get(address).getvalue()
        times.append(1000 * (time.perf_counter() - started))
    if min(times) > 3000:
        return Cost(min(times), 0, 0)
    tracemalloc.start()
    with CaptureQueriesContext(connection) as queries:
        client.get(address).getvalue()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Cost(sorted(times)[-2], len(queries), peak / 1e6)


def _sweep_routes() -> dict[str, Any]:
    from django.conf import settings
    from django.test import Client
    from django.urls import get_resolver

    from portal.people.services import local_admin

    settings.PORTAL_REQUESTS_A_MINUTE = 0
    client = Client(headers={"host": "127.0.0.1"})
    client.force_login(local_admin())
    addresses = _addresses(client)
    read = {name.partition(" ")[0] for name in addresses}
    return {
        "costs": {name: _cost_of(client, address) for name, address in addresses.items()},
        "unread": [each.name for each in _routes(get_resolver().url_patterns) if each.name not in read],
    }


if __name__ == "__main__":
    from portal.cli import database

    with database():
        print(json.dumps(_sweep_routes()))
