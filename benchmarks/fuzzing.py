"""Schemathesis against the demo's API, as an admin. It looks for answers of 500 and above."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import requests
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.measuring import Report
from benchmarks.mirror import query
from tests.end_to_end.running_portal import Portal

# These would make the portal read this machine's folders or call other hosts, or would end the token.
_LEFT_OUT = r"^POST /api/v1/(lakes|alert-channels)$|^DELETE /api/v1/tokens/"
_OPTIONS = "--checks=not_a_server_error --seed=1 --max-examples=20 --phases=coverage,fuzzing --workers=2"


def measure_fuzzing(scratch: Path, tables: int, report: Report) -> None:
    with Portal(scratch / "fuzzing", PORTAL_REQUESTS_A_MINUTE="0").start("demo") as portal:
        bearer = f"Bearer {portal.command('token', '--role', 'admin').stdout.strip()}"
        [(table, term)] = query(
            portal,
            "SELECT min(id), (SELECT min(entry_id) FROM catalog_app_term) "
            "FROM catalog_app_entry WHERE kind = 'table'",
        )
        # A generated id seldom names anything, so later rounds take ids that exist and delete nothing.
        for known in (None, 1, table):
            ids = f'"path.id" = {known}\n"path.entry" = {term}\n"path.number" = 1\n"path.name" = "retail"\n'
            (scratch / "schemathesis.toml").write_text(f"[parameters]\n{ids}" if known else "")
            command = [
                sys.executable,
                "-m",
                "schemathesis.cli",
                "run",
                f"{portal.url}/api/v1/schema?format=json",
            ]
            command += [*_OPTIONS.split(), "--no-shrink", "--continue-on-failure", "--warnings=off"]
            command += [
                f"--header=Authorization: {bearer}",
                f"--exclude-name-regex={_LEFT_OUT}{'|^DELETE' * bool(known)}",
            ]
            report.figure(
                "Exit code", subprocess.run(command, cwd=scratch).returncode, "", at_most=0, decimals=0
            )
        print((portal.home / "logs/web.log").read_text()[-100_000:], file=sys.stderr)
        metrics = requests.get(f"{portal.url}/metrics", headers={"Authorization": bearer}, timeout=60).text
        answers = Counter[str]()
        for sample in (each for family in text_string_to_metric_families(metrics) for each in family.samples):
            if sample.name == "portal_request_seconds_count":
                answers[sample.labels["status"]] += int(sample.value)
        report.figure("Answers of 2xx", answers["2xx"], "", at_least=1000, decimals=0)
        report.figure("Answers of 4xx", answers["4xx"], "", decimals=0)
        report.figure("Answers of 5xx", answers["5xx"], "", at_most=0, decimals=0)
