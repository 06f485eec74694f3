"""Times every page, form and API route, and every command, at one size and at ten times that.

Routes come from the URL table and commands from the help's, so a new one is swept, or stops the sweep.
The catalog is the demo, with the generated estate and the shared real catalog beside it.
"""

import gzip
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.estate import write_export
from benchmarks.measuring import Report, run_process
from benchmarks.mirror import wait_for_workers
from benchmarks.route_costs import TABLE, TWINS, Cost
from portal.usage import COMMANDS_BY_JOB
from tests.end_to_end.running_portal import ROOT, Portal

_REAL_CATALOG = ROOT.parent / "shared/corpus/catalog/bigquery_etl.jsonl.gz"
_WORST_SHOWN = 25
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
    "impact": TABLE,
    "lineage": "jobs",
    "user": "list",
    "token": "--role viewer",
    "scope": "list",
    "migrate": "",
    "monitors": "backtest $HOME/loads.csv",
    "doctor": "",
    "backup": "$HOME/portal.dump",
}
# These run until they are stopped, or ask a person.
_NOT_TIMED = ("demo", "up", "serve", "mcp", "changepassword", "test")


def _load(portal: Portal, scratch: Path, tables: int, copies: range) -> None:
    write_export(export := scratch / "sweep.jsonl", tables)
    with export.open("ab") as file:
        real = gzip.decompress(_REAL_CATALOG.read_bytes())
        file.writelines(real.replace(b"moz-fx-", f"moz{number}-".encode()) for number in copies)
    for name in TWINS:
        (portal.home / f"lake/curated/{name}.csv").write_text("id,name\n1,a\n")
    portal.command("sync", "lake")
    portal.command("import_entries", str(export), timeout=7200)
    wait_for_workers(portal)


def _cost_of(portal: Portal, *words: str) -> Cost:
    ended = run_process([*map(str, portal.program), *words], environment=portal.environment, must_print=False)
    return Cost(1000 * ended.seconds, 0, ended.megabytes)


def _command_costs(portal: Portal) -> Iterator[tuple[str, Cost]]:
    shutil.rmtree(portal.home / "exported", ignore_errors=True)
    (portal.home / "portal.dump").unlink(missing_ok=True)
    loads = (f"t{table},2026-01-{day:02}T05:00,1000\n" for table in range(100) for day in range(1, 32))
    (portal.home / "loads.csv").write_text("table,time,rows\n" + "".join(loads))
    for name, words in _COMMANDS.items():
        own = words.replace("$EXAMPLE", str(ROOT / "examples/retail")).replace("$HOME", str(portal.home))
        yield f"portal {name}", _cost_of(portal, name, *own.split())


def _cost_of_restore(backup: Path, home: Path) -> Cost:
    """It restores into a new portal, so that the sweep's own keeps the statistics that it has."""
    with Portal(home, PORTAL_SEARCH_MODEL="none") as portal:
        portal.command("migrate")
        cost = _cost_of(portal, "restore", str(backup))
    shutil.rmtree(home)
    return cost


def measure_sweep(scratch: Path, tables: int, report: Report) -> None:
    if not _REAL_CATALOG.exists():
        raise SystemExit(f"This benchmark needs {_REAL_CATALOG}.")
    every = {name for commands in COMMANDS_BY_JOB.values() for name in commands}
    if missing := every - {*_COMMANDS, "restore", *_NOT_TIMED}:
        raise SystemExit(f"The sweep has no arguments for {', '.join(sorted(missing))}.")
    portal, sweeps = Portal(scratch / "sweep", PORTAL_TICK_SECONDS="", PORTAL_SEARCH_MODEL="none"), []
    for size, copies in ((tables // 10, range(1)), (tables, range(1, 10))):
        with portal.start("demo"):
            _load(portal, scratch, size, copies)
            commands = dict(_command_costs(portal))
        commands["portal restore"] = _cost_of_restore(portal.home / "portal.dump", scratch / "restored")
        # With the workers stopped, nothing else takes the cores.
        swept = subprocess.run(
            [sys.executable, "-m", "benchmarks.route_sweep"],
            env=portal.environment,
            cwd=ROOT,
            check=True,
            stdout=subprocess.PIPE,
        )
        found = json.loads(swept.stdout)
        if missing := found["unread"]:
            raise SystemExit(f"The sweep has no request for {', '.join(sorted(missing))}.")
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
