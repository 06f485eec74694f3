"""Schemathesis against the demo's API, as an admin. It looks for answers of 500 and above."""

import subprocess
import sys
from pathlib import Path

from benchmarks.measuring import Report
from tests.end_to_end.running_portal import Portal

# These would make the portal read this machine's folders or call other hosts, or would end the token.
_LEFT_OUT = r"^POST /api/v1/(lakes|alert-channels)$|^DELETE /api/v1/tokens/"
_EXAMPLES = 20


def measure_fuzzing(scratch: Path, tables: int, report: Report) -> None:
    with Portal(scratch / "fuzzing", PORTAL_REQUESTS_A_MINUTE="0").start("demo") as portal:
        token = portal.command("token", "--role", "admin").stdout.strip()
        command = [
            str(Path(sys.executable).with_name("schemathesis")),
            "run",
            f"{portal.url}/api/v1/schema?format=json",
        ]
        command += ["--header", f"Authorization: Bearer {token}", "--checks=not_a_server_error", "--seed=1"]
        command += [f"--max-examples={_EXAMPLES}", "--phases=coverage,fuzzing", "--no-shrink", "--workers=2"]
        command += [f"--exclude-name-regex={_LEFT_OUT}", "--continue-on-failure", "--warnings=off"]
        code = subprocess.run(command, cwd=scratch).returncode
        log = (portal.home / "logs/web.log").read_text()
        print(log[-200_000:], file=sys.stderr)
        report.figure(
            "Server errors in the log", log.count("Internal Server Error"), "", at_most=0, decimals=0
        )
        report.figure("Schemathesis's exit code", code, "", at_most=0, decimals=0)
