"""From a Dataplex job's end to its alert, for 500 scans, with real workers and the quota limiter on."""

import random
import time
from pathlib import Path
from typing import Any

from benchmarks.measuring import Report
from benchmarks.mirror import query
from quality_app.engine.results import quality_result
from tests.end_to_end.running_portal import Portal, eventually
from tests.google_stand_in import StandIn
from tests.quality_app.receivers import webhook

SCANS = 500
_RULE = {"column": "id", "dimension": "COMPLETENESS", "nonNullExpectation": {}}


def add_scans(estate: Any, count: int) -> list[str]:
    """Each with a table of its own."""
    scans = []
    for number in range(count):
        estate.add_table(f"acme.d.t{number}")
        data = {"resource": f"//bigquery.googleapis.com/projects/acme/datasets/d/tables/t{number}"}
        scans.append(estate.add_scan(f"s{number}", data=data, dataQualitySpec={"rules": [_RULE]}))
    return scans


def end_job(estate: Any, scan: str, job_id: str, *, passed: bool) -> None:
    rule = {"rule": _RULE, "passed": passed, "evaluatedCount": "9", "passedCount": str(8 + passed)}
    times = dict.fromkeys(["startTime", "endTime"], estate.now())
    estate.add_job(scan, job_id, state="SUCCEEDED", dataQualityResult=quality_result([rule], 9), **times)


def checks_told(hook: Any) -> int:
    """A message tells of one check, unless its title starts with a number."""
    first_words = [body["title"].split()[0].replace(",", "") for _, body in hook.received]
    return sum(int(word) if word.isdigit() else 1 for word in first_words)


def measure_alerts(scratch: Path, tables: int, report: Report) -> None:
    with StandIn() as google, webhook() as hook:
        estate, google.quotas["scan reads"] = google.estate, 600
        scans = add_scans(estate, SCANS)
        variables = {"PORTAL_GOOGLE_ENDPOINT": google.url, "PORTAL_TICK_SECONDS": ""}
        with Portal(scratch / "alerts", **variables).start() as portal:
            portal.api()("POST", "alert-channels", url=hook.url).raise_for_status()
            portal.command("source", "add-google", "acme")
            polled = "SELECT 1 FROM quality_app_watch WHERE polled_at IS NOT NULL"
            eventually(lambda: query(portal, polled), 900)

            def seconds_to_tell(some: list[str]) -> float:
                expected, started = checks_told(hook) + len(some), time.monotonic()
                for scan in some:
                    end_job(estate, scan, "first", passed=False)
                eventually(lambda: checks_told(hook) >= expected, 900)
                return time.monotonic() - started

            random.Random(1).shuffle(scans)
            alone = [seconds_to_tell([each]) for each in scans[:5]]
            report.figure("One job ends: the longest of five waits", max(alone), "s", at_most=120)
            some = seconds_to_tell(scans[5:105])
            report.figure("100 end at once: the last alert", some, "s", at_most=120)
            # A minute's quota is whole again.
            time.sleep(60)
            everything = time.monotonic()
            for scan in scans[:105]:
                end_job(estate, scan, "again", passed=False)
            seconds_to_tell(scans[105:])
            done = "SELECT 1 FROM quality_app_scanrun HAVING count(ended_at) = 605"
            eventually(lambda: query(portal, done), 900)
            report.figure(f"All {SCANS} end at once", time.monotonic() - everything, "s", at_most=120)
            report.figure("Calls that went over a quota", google.refusals[429], "", at_most=0, decimals=0)
