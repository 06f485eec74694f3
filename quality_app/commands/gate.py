"""`portal gate`. Against a portal's URL it needs neither Django nor a database."""

import contextlib
import json
import signal
import time
import traceback
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

from portal.cli import database
from portal.errors import PortalError
from portal.remote import add_remote_arguments
from portal.terminal import printable
from quality_app.specs.shapes import Json, is_number

HELP = "Run a saved scan and wait. Exit 0: passed. 1: the data is bad. 2: the check did not complete."
FINAL_STATES = ("SUCCEEDED", "SUCCEEDED_WITH_ERRORS", "FAILED", "CANCELLED")
_LONGEST_PAUSE = 5


class Runner(Protocol):
    """A run is JSON, as the API gives it."""

    def start(self, scan: str, as_of: str) -> Json: ...

    def follow(self, run: Json) -> Json: ...

    def abandon(self, run: Json) -> None: ...


class TimedOut(KeyboardInterrupt):
    """Whatever is interrupted cleans up as it does for Ctrl-C."""


def _seconds(text: str) -> float:
    if not (is_number(text) and 0 < float(text) <= 7 * 86400):
        raise ArgumentTypeError(f"{text[:80]!r} is not a number of seconds, up to a week")
    return float(text)


def _hours(text: str) -> float:
    if not (is_number(text) and 0 < float(text) <= 10**5):
        raise ArgumentTypeError(f"{text[:80]!r} is not a number of hours")
    return float(text)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "scan", nargs="?", metavar="SCAN", help="its name, or projects/P/locations/L/dataScans/ID"
    )
    parser.add_argument(
        "--fresh", action="append", default=[], metavar="TABLE", help="it must have had the load that is due"
    )
    parser.add_argument(
        "--max-age", type=_hours, metavar="HOURS", help="for --fresh, in place of the table's schedule"
    )
    parser.add_argument("--timeout", type=_seconds, default=1800, metavar="S", help="by default 1800 seconds")
    add_remote_arguments(parser)
    parser.add_argument(
        "--as-of", default="", metavar="TIME", help="the clock of a scan that the portal runs"
    )
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    parser.add_argument("--json", action="store_true", help="print the run")


def run(options: dict[str, Any], say: Callable[[str], None]) -> int:
    from quality_app import reports

    name, junit, ended, tables = options["scan"], options["junit"], Json(), list[Json]()
    if not (name or options["fresh"]):
        raise PortalError("Name a scan, or a table with --fresh.")
    name = name or "freshness"
    if junit:
        # The report of an earlier run must not outlive one that is killed.
        reports.write_junit(junit, name, None, "The gate was stopped.")
    try:
        with _time_limit(options["timeout"]), _runner(options) as (runner, check_fresh):
            tables += (check_fresh(each, options["max_age"]) for each in options["fresh"])
            if runs_a_scan := options["scan"] and all(each["status"] == "fresh" for each in tables):
                _wait(runner, name, options["as_of"], ended)
        unknown = (
            f"Whether {each['table']} is fresh is not known. {each['message']}"
            for each in tables
            if each["status"] == "unknown"
        )
        problem = _why_incomplete(ended) if runs_a_scan else " ".join(unknown)
    except TimedOut:
        problem = f"It did not end within {options['timeout']:g} seconds."
    except KeyboardInterrupt:
        problem = "The gate was interrupted."
    except PortalError as error:
        problem = str(error)
    except Exception as error:
        traceback.print_exc()
        problem = f"The portal hit a fault of its own ({type(error).__name__})."
    result, link = ended.get("result") or {}, f"\n{ended['url']}" if ended.get("url") else ""
    earlier = reports.NOT_RECHECKED if ended.get("left_failures") and not problem else ""
    earlier = earlier or " ".join(
        f"{each['table']} is not fresh. {each['message']}"
        for each in tables
        if each["status"] in ("late", "awaited")
    )
    passed = not (problem or earlier) and (result.get("passed") is True or not options["scan"])
    ended |= {"fresh": tables} if tables else {}
    if junit:
        case = "Earlier rows" if ended.get("left_failures") else "Freshness"
        reports.write_junit(junit, name, result, problem, failure=(case, earlier))
    if options["json"]:
        say(json.dumps(ended | {"passed": passed} | ({"error": problem} if problem else {})))
    if problem:
        raise PortalError(f"The check {name[:300]} did not complete. {problem}{link}")
    if not options["json"]:
        text = "\n".join(f"{each['table']} is fresh. {each['message']}" for each in tables)
        if earlier or result:
            text = (
                f"{name} FAILED: {earlier}"
                if earlier
                else reports.quality_text(result, name, only_failed=True)
            )
        say(printable(text + link))
    return 0 if passed else 1


def _wait(runner: Runner, name: str, as_of: str, run: Json) -> None:
    """Keeps `run` current. It follows the run that it started, and looks at no other."""
    run |= runner.start(name, as_of)
    started = time.monotonic()
    try:
        while run["state"] not in FINAL_STATES:
            run |= runner.follow(run)
            if run["state"] not in FINAL_STATES:
                time.sleep(min(0.1 + (time.monotonic() - started) / 10, _LONGEST_PAUSE))
    except KeyboardInterrupt:
        with contextlib.suppress(Exception):
            runner.abandon(run)
        raise


def _why_incomplete(run: Json) -> str:
    if run["state"] != "SUCCEEDED":
        how = {"FAILED": "failed", "CANCELLED": "was cancelled"}.get(run["state"], "ended with errors")
        return f"Its run {how}. {run.get('message', '')}".strip()
    if not (run.get("result") or {}).get("rules"):
        return "Its run ended without a result."
    return ""


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    def ring(*_: object) -> None:
        raise TimedOut

    before = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@contextlib.contextmanager
def _runner(options: dict[str, Any]) -> Iterator[tuple[Runner, Callable[[str, float | None], Json]]]:
    """Gives what runs a scan, and what says whether a table is fresh."""
    if options["url"]:
        from quality_app.commands.remote import RemotePortal

        portal = RemotePortal(options["url"], options["token"])
        yield portal, portal.check_fresh
        return
    with contextlib.ExitStack() as stack:
        if stack.enter_context(database()):
            # Stopping the services must not be cut short.
            stack.callback(signal.setitimer, signal.ITIMER_REAL, 0)
        from portal.accounts.viewer import SYSTEM
        from quality_app.monitors.services import check_fresh
        from quality_app.runs.gates import runner_for

        yield runner_for(options["scan"] or ""), lambda table, hours: check_fresh(table, SYSTEM, hours)
