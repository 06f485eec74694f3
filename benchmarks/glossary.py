"""5,000 terms from a spreadsheet: preview, import and undo. Then the pages and searches that use them."""

import random
import re
import statistics
import time
from pathlib import Path

import requests

from benchmarks.estate import NOUNS, rare_word
from benchmarks.measuring import Report
from benchmarks.mirror import query, timed
from benchmarks.search import Client, load_estate, p95
from portal.files.sheet_writer import sheet_bytes
from tests.end_to_end.running_portal import Portal, eventually

TERMS = 5000
_GOAL_SECONDS = 10
_HEADER = ["term", "definition", "category", "synonyms", "related", "steward", "overview"]
_TIMED = 200


def _rows(dice: random.Random) -> list[list[str]]:
    """Every cell is filled. There are 110 categories, three deep."""
    names = dice.sample(
        [f"{one} {other}".capitalize() for one in NOUNS for other in NOUNS if one != other], TERMS
    )
    return [
        [
            name,
            "The {} of a {}, less its {}, as counted for each {} at the end of the day.".format(
                *dice.sample(NOUNS, 4)
            ),
            f"{NOUNS[number % 10]} > {NOUNS[10 + number % 50]} > {NOUNS[60 + number % 25]}",
            f"{rare_word(dice)}; {dice.choice(NOUNS)} {rare_word(dice)}",
            names[(number + dice.randrange(1, TERMS)) % TERMS],
            f"{dice.choice(NOUNS)}-team@example.com",
            "Counted **once** for each {}.\n\n- Without {}\n- With {}".format(*dice.sample(NOUNS, 3)),
        ]
        for number, name in enumerate(names)
    ]


def _imported(portal: Portal, file: Path, glossary: str) -> tuple[float, str]:
    started = time.monotonic()
    said = portal.command("import_glossary", str(file), "--glossary", glossary).stdout
    return time.monotonic() - started, re.findall(r"--undo (\d+)", said)[0]


def _check_count(portal: Portal, count: int) -> None:
    [(found,)] = query(portal, "SELECT count(*) FROM catalog_app_searchdocument WHERE kind = 'term'")
    if found != count:
        raise SystemExit(f"The search has {found:,} terms, and should have {count:,}.")


def measure_glossary(scratch: Path, tables: int, report: Report) -> None:
    with Portal(scratch / "search", PORTAL_TICK_SECONDS="").start() as portal:
        load_estate(portal, scratch, tables, report)
        rows, name, file = _rows(random.Random(0)), f"run-{int(time.time())}", scratch / "terms.csv"
        _time_upload(portal, sheet_bytes("xlsx", _HEADER, rows), f"{name}-upload", report)

        file.write_bytes(sheet_bytes("csv", _HEADER, rows))
        previewed = timed(portal, "import_glossary", str(file), "--glossary", name, "--dry-run")
        imported, first = _imported(portal, file, name)
        _check_count(portal, TERMS)
        report.figure("By command, from CSV", previewed + imported, "s", at_most=_GOAL_SECONDS)
        report.figure("  the preview alone", previewed, "s")
        report.figure("  the same file again", _imported(portal, file, name)[0], "s")
        report.figure(
            "  exported as XLSX",
            timed(portal, "export_glossary", str(scratch / "out.xlsx"), "--glossary", name),
            "s",
        )

        targets = query(
            portal, f"SELECT table_id FROM catalog_app_entry WHERE kind = 'table' ORDER BY id LIMIT {TERMS}"
        )
        file.write_bytes(
            sheet_bytes(
                "csv", ["term", "links"], [[row[0], *each] for row, each in zip(rows, targets, strict=False)]
            )
        )
        seconds, second = _imported(portal, file, name)
        report.figure(f"  {len(targets):,} links to tables", seconds, "s")
        eventually(lambda: not query(portal, "SELECT id FROM portal_job"), 600)
        query(portal, "VACUUM ANALYZE")
        _time_pages(portal, rows, report)
        portal.command("import_glossary", "--undo", second)
        report.figure("Undo of the import of terms", timed(portal, "import_glossary", "--undo", first), "s")
        _check_count(portal, 0)


def _time_upload(portal: Portal, content: bytes, glossary: str, report: Report) -> None:
    session, address = requests.Session(), f"{portal.url}/api/v1/glossary-imports"
    session.headers["Authorization"] = f"Bearer {portal.command('token', '--role', 'steward').stdout.strip()}"
    started = time.monotonic()
    preview = session.post(address, {"glossary": glossary}, files={"file": ("terms.xlsx", content)}).json()
    previewed = time.monotonic()
    session.post(f"{address}/{preview['id']}/apply").raise_for_status()
    seconds = time.monotonic() - started
    _check_count(portal, TERMS)
    report.figure(f"Preview and import of {TERMS:,} terms, by upload", seconds, "s", at_most=_GOAL_SECONDS)
    report.figure("  the preview alone", previewed - started, "s")
    session.post(f"{address}/{preview['id']}/undo").raise_for_status()


def _time_pages(portal: Portal, rows: list[list[str]], report: Report) -> None:
    client, dice = Client(portal), random.Random(1)
    ids = [pk for (pk,) in query(portal, "SELECT entry_id FROM catalog_app_term WHERE deleted_at IS NULL")]
    for pk in ids[:10]:
        client.get(f"/glossary/terms/{pk}"), client.get("/api/v1/search", q=dice.choice(NOUNS))
    some = dice.sample(rows, _TIMED)
    for name, times in (
        ("Search for a term", [client.get("/api/v1/search", q=row[0])[0] for row in some]),
        ("  for a synonym", [client.get("/api/v1/search", q=row[3].partition(";")[0])[0] for row in some]),
        (
            "Type-ahead of terms",
            [client.get("/glossary/terms/options", q=row[0][: dice.randint(2, 12)])[0] for row in some],
        ),
        ("Term page", [client.get(f"/glossary/terms/{pk}")[0] for pk in dice.sample(ids, _TIMED)]),
        ("List of terms, filtered", [client.get("/glossary", filter=noun)[0] for noun in NOUNS]),
    ):
        report.figure(f"{name}, p95", p95(times), "ms")
    steward = Client(portal, "steward")
    for name, path in (
        ("Suggested links", "/glossary/links/suggested"),
        ("Term page with suggestions", f"/glossary/terms/{ids[0]}"),
    ):
        report.figure(f"{name}, median", statistics.median(steward.get(path)[0] for _ in range(5)), "ms")
