"""Discovery of generated folders, by the portal's own worker, until the run has ended."""

import itertools
import os
import shutil
import statistics
import time
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from benchmarks.measuring import Report, family_of, peak_of, rss_megabytes
from benchmarks.mirror import query, wait_for_workers
from tests.end_to_end.running_portal import Portal

_TABLES, _ZONES, _COLUMNS, _ROWS = 500, 5, 20, 1000
_CSV_BYTES = 2_000_000_000
_ROUNDS = 7


def _write_tables(root: Path, files: int) -> None:
    """Each table has a schema of its own. Its partitions hold copies of one file."""
    for table in range(_TABLES):
        columns = {
            f"t{table}_c{number}": pa.array(range(_ROWS)).cast(
                [pa.int64(), pa.float64(), pa.string()][number % 3]
            )
            for number in range(_COLUMNS)
        }
        stream = pa.BufferOutputStream()
        parquet.write_table(pa.table(columns).slice(0, _ROWS * 10_000 // files), stream)
        content = stream.getvalue()
        for number in range(files // _TABLES):
            folder = root / f"zone_{table % _ZONES}/table_{table}/day={date(2026, 1, 1) + timedelta(number)}"
            folder.mkdir(parents=True)
            (folder / "part-0.parquet").write_bytes(content)


def _write_csv(root: Path) -> None:
    root.mkdir()
    block = "".join(f"{number},customer {number},{number / 7:.2f},2026-03-01\n" for number in range(100_000))
    with (root / "large.csv").open("w") as file:
        file.write("id,name,amount,day\n")
        file.writelines(itertools.repeat(block, _CSV_BYTES // len(block) + 1))


def _discover(portal: Portal, name: str) -> tuple[float, float]:
    """The seconds of the whole `sync` command, and the most memory of the worker with its pool."""

    def memory() -> float:
        return rss_megabytes(family_of(portal.pid_of("worker.child")))

    with peak_of(memory) as samples:
        started = time.monotonic()
        portal.command("sync", name, timeout=3600)
        seconds = time.monotonic() - started
    return seconds, max([*samples, memory()])


def _add(portal: Portal, name: str, folder: Path) -> None:
    os.sync()
    portal.command("source", "add-files", name, str(folder))


def _expect(portal: Portal, name: str, tables: int, files: int) -> None:
    [found] = query(
        portal,
        "SELECT count(*), sum(file_count) FROM catalog_app_entity JOIN catalog_app_entry entry "
        f"ON entry.id = entry_id WHERE entry.project = '{name}'",
    )
    if tuple(found) != (tables, files):
        raise SystemExit(f"Discovery found {found} tables and files in {name}, and not {tables} and {files}.")


def times_of_discovery(portals: Sequence[Portal], folder: Path) -> dict[str, list[float]]:
    """Returns each portal's median. They take turns at sources with the same files."""
    _write_tables(folder / "tables", 10_000)
    _write_csv(folder / "csv")
    steps = {
        "Discovery of 10,000 Parquet files": "tables",
        "  again, with nothing changed": "tables",
        "A CSV file of 2 GB": "csv",
    }
    times = {title: [list[float]() for _ in portals] for title in steps}
    for number, (place, portal) in itertools.product(range(_ROUNDS), enumerate(portals)):
        for name in ("tables", "csv"):
            shutil.copytree(folder / name, own := folder / f"{name}{number}-{place}", copy_function=os.link)
            _add(portal, f"{name}{number}", own)
        for title, name in steps.items():
            times[title][place].append(_discover(portal, f"{name}{number}")[0])
        _expect(portal, f"tables{number}", _TABLES, 10_000)
        wait_for_workers(portal)
    return {title: list(map(statistics.median, own)) for title, own in times.items()}


def measure_discovery(scratch: Path, tables: int, report: Report) -> None:
    with Portal(scratch / "discovery", PORTAL_TICK_SECONDS="").start() as portal:
        for name, files, goals in (("small", 10_000, (15, 3)), ("large", 100_000, (None, None))):
            _write_tables(scratch / name, files)
            _add(portal, name, scratch / name)
            seconds, memory = _discover(portal, name)
            _expect(portal, name, _TABLES, files)
            report.figure(f"{files:,} Parquet files in {_TABLES} tables", seconds, "s", at_most=goals[0])
            report.figure("  peak RSS of the worker and its pool", memory, "MB", at_most=500)
            report.figure("  again, with nothing changed", _discover(portal, name)[0], "s", at_most=goals[1])
        _write_csv(scratch / "csv")
        _add(portal, "csv", scratch / "csv")
        seconds, memory = _discover(portal, "csv")
        _expect(portal, "csv", 1, 1)
        report.figure("A CSV file of 2 GB", seconds, "s")
        report.figure("  peak RSS of the worker and its pool", memory, "MB", at_most=500)
