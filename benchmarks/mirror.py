"""Import and sync, through the commands and workers that users run."""

import contextlib
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil
import psycopg
import requests

from benchmarks.estate import PROJECTS, write_export
from benchmarks.measuring import Report, family_of, peak_of, rss_megabytes
from portal.runtime.postgres import DATABASE, USER, PrivatePostgres
from tests.end_to_end.running_portal import ROOT, Portal

_MIRROR_TABLES = ("catalog_app_entry", "catalog_app_remoteaspect", "catalog_app_searchdocument")
_AN_HOUR = 3600


def connected(portal: Portal) -> psycopg.Connection[Any]:
    sockets = str(PrivatePostgres(portal.home).sockets)
    return psycopg.connect(host=sockets, user=USER, dbname=DATABASE, autocommit=True)


def query(portal: Portal, sql: str) -> list[tuple[Any, ...]]:
    with connected(portal) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else []


def wait_for_workers(portal: Portal) -> None:
    """Jobs that follow changes start with the next tick, and those that come round again may wait."""
    time.sleep(6)
    due = "SELECT 1 FROM portal_job WHERE due_at < now() OR kind = 'catalog.follow_changes'"
    while query(portal, due):
        time.sleep(1)


def _check_mirrored(portal: Portal, entries: int) -> None:
    [(stored,)] = query(portal, "SELECT count(*) FROM catalog_app_entry")
    if stored != entries:
        raise SystemExit(f"The mirror has {stored:,} entries, and should have {entries:,}.")


def timed(portal: Portal, *arguments: str) -> float:
    started = time.monotonic()
    portal.command(*arguments, timeout=_AN_HOUR)
    return time.monotonic() - started


def measure_import(scratch: Path, tables: int, report: Report) -> None:
    export = scratch / "export.jsonl"
    entries = write_export(export, tables)

    def importer() -> float:
        return rss_megabytes(each for each in psutil.Process().children() if each.pid != portal.process.pid)

    with Portal(scratch / "import", PORTAL_TICK_SECONDS="").start() as portal:
        with peak_of(importer) as memory:
            seconds = timed(portal, "import_entries", str(export))
        _check_mirrored(portal, entries)
        report.figure(f"Import of {entries:,} entries", entries / seconds, "entries/s", at_least=1000)
        report.figure("  peak RSS of the command", max(memory), "MB", at_most=500)
        report.figure(
            "  the same file again", entries / timed(portal, "import_entries", str(export)), "entries/s"
        )


@contextlib.contextmanager
def stand_in_for(export: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "tests.google_stand_in", "--port=0", "--no-quotas", f"--export={export}"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[0] for line in server.stdout or [] if (found := re.search(r"http://\S+", line)))
        finally:
            server.kill()


def measure_sync(scratch: Path, tables: int, report: Report) -> None:
    export = scratch / "export.jsonl"
    entries = write_export(export, tables)
    with stand_in_for(export) as url:
        variables = {"PORTAL_GOOGLE_ENDPOINT": url, "PORTAL_QUOTA_PERCENT": "0", "PORTAL_TICK_SECONDS": ""}
        with Portal(scratch / "sync", **variables) as portal:
            # On demand only, so the timed command does the one and only sync.
            portal.command("source", "add-google", *PROJECTS)
            for project in PROJECTS:
                portal.command("source", "set", project, "--sync-minutes=0")
            portal.start()
            with peak_of(lambda: rss_megabytes(family_of(portal.pid_of("worker.child")))) as memory:
                seconds = timed(portal, "sync")
            _check_mirrored(portal, entries)
            report.figure(f"API sync of {entries:,} entries", entries / seconds, "entries/s", at_least=150)
            report.figure("  peak RSS of the worker and its pool", max(memory), "MB", at_most=500)
            _measure_unchanged_sync(portal, url, report)


def _measure_unchanged_sync(portal: Portal, url: str, report: Report) -> None:
    def gets() -> int:
        return requests.get(f"{url}/calls", timeout=10).json()["GetEntry"]

    gets_before = gets()
    [(last_transaction,)] = query(portal, "SELECT txid_current()")
    report.figure("Sync with nothing changed", timed(portal, "sync"), "s")
    # A row's xmin is the transaction that wrote this version of it.
    written = (
        f"SELECT count(*) FROM {table} WHERE xmin::text::bigint > {last_transaction}"
        for table in _MIRROR_TABLES
    )
    report.figure("  Gets of an entry", gets() - gets_before, "", at_most=0)
    report.figure("  rows rewritten", sum(query(portal, sql)[0][0] for sql in written), "", at_most=0)
