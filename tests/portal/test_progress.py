import contextlib
import os
import pty
import re
import subprocess
import sys

from tests.end_to_end.running_portal import ROOT

CLEAR_LINE = "\r\x1b[K"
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


def on_a_terminal(script):
    ours, theirs = pty.openpty()
    written = b""
    with subprocess.Popen([sys.executable, "-c", script], stdout=theirs, stderr=theirs, cwd=ROOT) as program:
        os.close(theirs)
        # A read fails once the program has ended and all of its output has been read.
        with contextlib.suppress(OSError):
            while more := os.read(ours, 100_000):
                written += more
    os.close(ours)
    assert program.returncode == 0
    return written.decode()


def test_a_terminal_gets_one_line_that_makes_way_for_the_output():
    drawn = on_a_terminal(SCRIPT).split(CLEAR_LINE)
    assert {"portal slow", "Checking \ufffd[31m rows, 25%"} <= {
        re.sub(r"^0:0\d ", "", each) for each in drawn
    }
    assert "The result\r\n" in drawn


def test_a_redraw_never_erases_or_joins_a_line_of_output():
    script = """
from portal import progress
progress._QUIET_SECONDS = progress._SECONDS_BETWEEN_REDRAWS = 0
with progress.shown("portal slow"):
    for number in range(3000):
        print(number)
"""
    seen = [line.rpartition(CLEAR_LINE)[2] for line in on_a_terminal(script).split("\r\n")]
    assert seen == [*map(str, range(3000)), ""]


def test_a_log_gets_only_what_is_reported_and_the_output_stays_clean():
    ran = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, cwd=ROOT, check=True)
    assert ran.stdout == "The result\n"
    assert set(ran.stderr.splitlines()) == {"Checking \ufffd[31m rows, 25% so far"}
