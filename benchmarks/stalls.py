"""A page, an edit and a lineage event, while each of the long operations runs."""

import itertools
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import orjson

from benchmarks.measuring import Report
from benchmarks.mirror import query
from benchmarks.search import Client, load_estate, p95
from tests.end_to_end.running_portal import Portal

TABLES, DBT_MODELS = 10_000, 3000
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


def _write_dbt_project(folder: Path) -> None:
    nodes = {
        f"model.shop.m{number}": {
            "resource_type": "model",
            "name": f"m{number}",
            "database": "shop",
            "schema": f"d{number // 100}",
            "config": {"materialized": "table"},
            "depends_on": {"nodes": [f"model.shop.m{number // 2}"] if number else []},
            "compiled_code": f"SELECT id, amount FROM shop.d{number // 200}.m{number // 2}" if number else "",
        }
        for number in range(DBT_MODELS)
    }
    about = {
        "dbt_schema_version": "https://example.com/dbt/manifest/v12.json",
        "project_name": "shop",
        "generated_at": "2026-03-01T00:00:00Z",
    }
    (folder / "target").mkdir(parents=True)
    (folder / "target/manifest.json").write_bytes(orjson.dumps({"metadata": about, "nodes": nodes}))


def measure_stalls(scratch: Path, tables: int, report: Report) -> None:
    with Portal(scratch / "stalls", PORTAL_TICK_SECONDS="").start() as portal:
        load_estate(portal, scratch, TABLES, report)
        (entry, _), *others = query(portal, "SELECT id, table_id FROM catalog_app_entry WHERE kind = 'table'")
        owners, metadata, project = scratch / "owners.csv", scratch / "metadata", scratch / "dbt"
        owners.write_text("table,team\n" + "".join(f"{name},first team\n" for _, name in others))
        _write_dbt_project(project)
        probes = _probes(portal, entry)
        idle = _times_during(lambda: time.sleep(_IDLE_SECONDS), probes)
        for name, times in idle.items():
            report.figure(f"Idle, p95 of {name}", p95(times), "ms")

        def measure(title: str, *command: object) -> None:
            started = time.monotonic()
            busy = _times_during(lambda: portal.command(*map(str, command), timeout=3600), probes)
            report.figure(title, time.monotonic() - started, "s")
            for name, times in busy.items():
                label = f"  p95 of {name} (longest {max(times):,.0f} ms)"
                report.figure(label, p95(times) / p95(idle[name]), "x idle", at_most=2)

        measure("assign_owners --dry-run", "assign_owners", owners, "--dry-run")
        measure("assign_owners", "assign_owners", owners)
        portal.command("export", str(metadata))
        for path in metadata.glob("entries/**/*.yaml"):
            path.write_text(path.read_text().replace("first team", "second team"))
        measure("apply --dry-run", "apply", metadata / "entries", "--dry-run")
        measure("apply", "apply", metadata / "entries")
        measure("import_dbt", "import_dbt", project)
