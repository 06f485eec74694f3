"""New owners for a tenth of the estate, from a file: preview, apply and undo. Then export and apply."""

import re
import time
from pathlib import Path

from benchmarks.measuring import Report
from benchmarks.mirror import query, timed
from benchmarks.search import load_estate
from tests.end_to_end.running_portal import Portal


def measure_bulk(scratch: Path, tables: int, report: Report) -> None:
    with Portal(scratch / "search", PORTAL_TICK_SECONDS="").start() as portal:
        load_estate(portal, scratch, tables, report)
        names = query(
            portal,
            f"SELECT table_id FROM catalog_app_entry WHERE kind = 'table' ORDER BY id LIMIT {tables // 10}",
        )
        file = scratch / "owners.csv"
        file.write_text(
            "table,team\n"
            + "".join(f"{name},new team {number % 7}\n" for number, (name,) in enumerate(names))
        )
        report.figure(
            f"Preview of {len(names):,} rows", timed(portal, "assign_owners", str(file), "--dry-run"), "s"
        )
        started = time.monotonic()
        said = portal.command("assign_owners", str(file), timeout=3600).stdout
        report.figure("  previewed and applied", time.monotonic() - started, "s")
        report.figure(
            "  undone", timed(portal, "assign_owners", "--undo", re.findall(r"--undo (\d+)", said)[0]), "s"
        )
        report.figure("Export as YAML", timed(portal, "export", str(scratch / "metadata")), "s")
        report.figure("  applied again", timed(portal, "apply", str(scratch / "metadata")), "s")
