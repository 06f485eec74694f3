import os
import pty
import re
import subprocess
import sys

from tests.end_to_end.running_portal import ROOT

SCRIPT = """
import time
from portal import progress
progress._QUIET_SECONDS = 0
progress._SECONDS_BETWEEN_REDRAWS = progress._SECONDS_BETWEEN_LOG_LINES = 0.02
with progress.shown("portal slow"):
    time.sleep(0.3)
    progress.report("Checking \\x1b[31m rows", 1, 4)
    time.sleep(0.3)
    print("The result")
"""


def test_a_terminal_gets_one_line_that_makes_way_for_the_output():
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "-c", SCRIPT], stdout=theirs, stderr=theirs, cwd=ROOT, check=True)
    drawn = os.read(ours, 100_000).decode().split("\r\x1b[K")
    assert {"portal slow", "Checking \ufffd[31m rows, 25%"} <= {
        re.sub(r"^0:0\d ", "", each) for each in drawn
    }
    assert "The result\r\n" in drawn


def test_a_log_gets_only_what_is_reported_and_the_output_stays_clean():
    ran = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, cwd=ROOT, check=True)
    assert ran.stdout == "The result\n"
    assert set(ran.stderr.splitlines()) == {"Checking \ufffd[31m rows, 25% so far"}
