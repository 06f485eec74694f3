"""A page, an edit and a lineage event, while each of the long operations runs."""

import itertools
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests
import yaml

from benchmarks.dbt_project import write_dbt_project
from benchmarks.measuring import Report
from benchmarks.mirror import query
from benchmarks.search import Client, load_estate, p95
from tests.end_to_end.running_portal import Portal

TABLES, DBT_MODELS = 10_000, 3000
_SLOW_ROWS, _SCANS = 40_000, ("first", "second")
_IDLE_SECONDS, _PAUSE_SECONDS = 10, 0.1
Probes = dict[str, Callable[[], object]]


def _probes(portal: Portal, entry: int) -> Probes:
    reader, api, numbers = Client(portal), portal.api(), itertools.count()

    def send_event() -> None:
        event = {
            "eventType": "COMPLETE",
            "eventTime": "2026-03-01T00:00:00Z",
            "producer": "benchmark",
            "run": {"runId": str(uuid.uuid4())},
            "job": {"namespace": "benchmark", "name": "load"},
            "inputs": [{"namespace": "bigquery", "name": "probe.d.source"}],
            "outputs": [{"namespace": "bigquery", "name": "probe.d.target"}],
        }
        api("POST", "lineage", **event).raise_for_status()

    return {
        "a page": lambda: reader.get(f"/entries/{entry}"),
        "an edit": lambda: api(
            "PATCH", f"entries/{entry}/owner", on_call=f"#{next(numbers)}"
        ).raise_for_status(),
        "an event": send_event,
    }


def _times_during(operation: Callable[[], object], probes: Probes) -> dict[str, list[float]]:
    """Returns milliseconds. Each probe has a thread of its own, so that one that waits delays no other."""
    with ThreadPoolExecutor() as threads:
        running = threads.submit(operation)

        def repeat(probe: Callable[[], object]) -> list[float]:
            times: list[float] = []
            while not running.done() or len(times) < 2:
                started = time.perf_counter()
                probe()
                times.append(1000 * (time.perf_counter() - started))
                time.sleep(_PAUSE_SECONDS)
            return times

        measured = dict(zip(probes, threads.map(repeat, probes.values()), strict=True))
        running.result()
    return measured


def _keep_cores_busy() -> None:
    """Shows what it costs on this machine that its cores are in use at all."""
    loop = f"import os, time; os.nice(19); end = time.time() + {_IDLE_SECONDS}\nwhile time.time() < end: pass"
    for each in [subprocess.Popen([sys.executable, "-c", loop]) for _ in range(2)]:
        each.wait()


def _add_slow_scans(portal: Portal, folder: Path) -> None:
    """Saves two scans whose rule compares each row of a table with every other."""
    (folder / "lake/shop").mkdir(parents=True)
    (folder / "lake/shop/orders.csv").write_text("id\n" + "".join(f"{each}\n" for each in range(_SLOW_ROWS)))
    sql = "SELECT a.id FROM ${data()} a, ${data()} b WHERE a.id * b.id = 91"
    rules = {"rules": [{"sqlAssertion": {"sqlStatement": sql}}]}
    scans = [{"name": name, "table": "lake.shop.orders", "dataQualitySpec": rules} for name in _SCANS]
    (folder / "scans.yaml").write_text(yaml.safe_dump_all(scans))
    portal.command("source", "add-files", "lake", str(folder / "lake"))
    portal.command("sync", "lake")
    portal.command("apply", str(folder / "scans.yaml"))


def _open_rows(portal: Portal, run: int) -> None:
    """Asks for a rule's failing rows as a browser does, and waits for them."""
    browser, page = requests.Session(), f"{portal.url}/quality/runs/{run}/rules/1"
    browser.get(portal.command("user", "link", "admin").stdout.split()[-1]).raise_for_status()
    token = browser.get(page).text.partition('name="csrfmiddlewaretoken" value="')[2].partition('"')[0]

    def ask(number: int) -> None:
        reply = requests.post(page, {"csrfmiddlewaretoken": token}, cookies=browser.cookies)
        while "Copy SQL" not in reply.text:
            if "<progress" not in reply.text:
                raise SystemExit(f"{page} answered {reply.status_code}, without rows.")
            time.sleep(1)
            reply = requests.get(reply.url, cookies=browser.cookies)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(ask, range(8)))


def measure_stalls(scratch: Path, tables: int, report: Report) -> None:
    with Portal(scratch / "stalls", PORTAL_TICK_SECONDS="").start() as portal:
        load_estate(portal, scratch, TABLES, report)
        (entry, _), *others = query(portal, "SELECT id, table_id FROM catalog_app_entry WHERE kind = 'table'")
        owners, metadata, project = scratch / "owners.csv", scratch / "metadata", scratch / "dbt"
        owners.write_text("table,team\n" + "".join(f"{name},first team\n" for _, name in others))
        write_dbt_project(project, DBT_MODELS)
        _add_slow_scans(portal, scratch)
        probes = _probes(portal, entry)
        as_a_pipeline = [
            "--url",
            portal.url,
            "--token",
            portal.command("token", "--role", "oncall").stdout.strip(),
        ]
        idle = _times_during(lambda: time.sleep(_IDLE_SECONDS), probes)
        for name, times in idle.items():
            report.figure(f"Idle, p95 of {name}", p95(times), "ms")

        def measure(title: str, *command: object) -> None:
            measure_during(title, lambda: portal.command(*map(str, command), timeout=3600))

        def run_scans() -> None:
            with ThreadPoolExecutor() as threads:
                list(threads.map(lambda name: portal.command("gate", name, *as_a_pipeline, status=1), _SCANS))

        def measure_during(title: str, operation: Callable[[], object], goal: int | None = 2) -> None:
            started = time.monotonic()
            busy = _times_during(operation, probes)
            report.figure(title, time.monotonic() - started, "s")
            for name, times in busy.items():
                label = f"  p95 of {name} (longest {max(times):,.0f} ms)"
                report.figure(label, p95(times) / p95(idle[name]), "x idle", at_most=goal)

        measure_during("For comparison, two busy loops at a low priority", _keep_cores_busy, None)
        measure("assign_owners --dry-run", "assign_owners", owners, "--dry-run")
        measure("assign_owners", "assign_owners", owners)
        portal.command("export", str(metadata))
        for path in metadata.glob("entries/**/*.yaml"):
            path.write_text(path.read_text().replace("first team", "second team"))
        measure("apply --dry-run", "apply", metadata / "entries", "--dry-run")
        measure("apply", "apply", metadata / "entries")
        measure("import_dbt", "import_dbt", project)
        measure_during("Two long scans", run_scans)
        [(run,)] = query(portal, "SELECT max(id) FROM quality_app_scanrun")
        measure_during("Eight slow views of rows", lambda: _open_rows(portal, run))
