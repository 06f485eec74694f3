"""Runs work on rows in a child process, which can be killed and cannot take its parent's memory."""

import contextlib
import gc
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import psutil

from catalog_app.discovery.connections import open_ahead
from catalog_app.discovery.tables import TableFiles
from portal.errors import PortalError
from portal.google.queries import QueryRunner
from portal.runtime.priority import put_last
from portal.runtime.programs import child_environment
from quality_app.engine.bigquery import BigQuery
from quality_app.engine.profiles import run_profile
from quality_app.engine.scans import run_scan
from quality_app.engine.warehouse import Warehouse
from quality_app.specs.model import Spec
from quality_app.specs.shapes import Json

_LOOK_SECONDS = 0.1
# Work that has had this much processor time is long, and gets the lowest priority.
_SHORT_SECONDS = 1.5
# The imports take a while too, so the priority is lowered first. The collector would add a fifth to them.
_CHILD = (
    "import gc; gc.disable(); import portal.runtime.priority as own; own.give_way(); "
    f"import {__name__} as own; own._serve()"
)
# The rest is for Python, and for what DuckDB does not count.
_DUCKDB_SHARE = 0.6


class Limits(NamedTuple):
    seconds: float
    megabytes: int


@dataclass
class InFiles:
    # The first is the one that is scanned.
    tables: dict[str, TableFiles]
    other_names: dict[str, str]

    def opened(self, limits: Limits) -> contextlib.AbstractContextManager[Warehouse]:
        from quality_app.engine.files import files_warehouse

        megabytes = int(limits.megabytes * _DUCKDB_SHARE)
        return files_warehouse(self.tables, other_names=self.other_names, megabytes=megabytes)


@dataclass
class InBigQuery:
    table_id: tuple[str, str, str]
    billing_project: str
    endpoint: str
    most_bytes: int

    @contextlib.contextmanager
    def opened(self, limits: Limits) -> Iterator[Warehouse]:
        runner = QueryRunner(self.endpoint, self.billing_project, cap=self.most_bytes, seconds=limits.seconds)
        yield BigQuery(runner, self.table_id)


class Stopped(Exception):
    """Its answer is no longer wanted."""


def scanned(
    warehouse: Warehouse, definition: Json, clock: datetime, start: str, end: str = ""
) -> tuple[Json, str]:
    """Returns the result, and where the next window starts."""
    spec = Spec(definition)
    if spec.is_profile:
        outcome = run_profile(spec, warehouse, clock=clock, start=start)
    else:
        outcome = run_scan(spec, warehouse, clock=clock, start=start, end=end)
    return outcome.result, outcome.next_start


def run_apart(
    place: InFiles | InBigQuery,
    limits: Limits,
    work: Callable[..., Any],
    *arguments: Any,
    is_wanted: Callable[[], bool] = lambda: True,
) -> Any:
    """Returns work(warehouse, *arguments). `work` is a function of a module that needs no Django."""
    with tempfile.TemporaryDirectory(prefix="portal-scan-", ignore_cleanup_errors=True) as scratch:
        child = subprocess.Popen(
            [sys.executable, "-c", _CHILD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=child_environment() | {"TMPDIR": scratch},
            # Ctrl-C is for the parent.
            start_new_session=True,
        )
        answer: list[bytes] = []
        talking = threading.Thread(target=_talk, args=(child, (place, limits, work, arguments), answer))
        try:
            talking.start()
            _watch(child, talking, limits, is_wanted)
        finally:
            child.kill()
            talking.join()
            with contextlib.suppress(BrokenPipeError):
                child.__exit__(None, None, None)
    if not answer[0]:
        how = "was killed, perhaps for lack of memory" if child.returncode == -signal.SIGKILL else "crashed"
        raise PortalError(f"The process that read the rows {how}.")
    value, problem = pickle.loads(answer[0])
    if problem:
        raise PortalError(problem)
    return value


def _talk(child: subprocess.Popen[bytes], task: Any, answer: list[bytes]) -> None:
    assert child.stdin and child.stdout
    with contextlib.suppress(BrokenPipeError):
        child.stdin.write(pickle.dumps(task))
        child.stdin.flush()
    answer.append(child.stdout.read())


def _watch(
    child: subprocess.Popen[bytes], talking: threading.Thread, limits: Limits, is_wanted: Callable[[], bool]
) -> None:
    deadline = time.monotonic() + limits.seconds
    while True:
        talking.join(_LOOK_SECONDS)
        if not talking.is_alive():
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(1)
            return
        if not is_wanted():
            raise Stopped
        if time.monotonic() > deadline:
            raise PortalError(
                f"It was stopped after {limits.seconds:g} seconds, which is PORTAL_SCAN_SECONDS."
            )
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(child.pid)
            used = process.cpu_times()
            if used.user + used.system > _SHORT_SECONDS:
                put_last(child.pid)
            if process.memory_info().rss > limits.megabytes * 10**6:
                raise PortalError(
                    f"It was stopped at {limits.megabytes:,} MB, which is PORTAL_SCAN_MEGABYTES."
                )


def _serve() -> None:
    place, limits, work, arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    # Nothing that a library prints may get into the answer.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    answer: tuple[Any, str]
    try:
        if isinstance(place, InFiles):
            open_ahead()
        opening = place.opened(limits)
        gc.freeze()
        gc.enable()
        with opening as warehouse:
            answer = work(warehouse, *arguments), ""
    except PortalError as error:
        answer = None, str(error)
    except Exception as error:
        import traceback

        # Without the error's own text, which may quote a cell.
        print(*traceback.format_tb(error.__traceback__), type(error).__name__, sep="", file=sys.stderr)
        answer = None, f"The portal hit a fault of its own ({type(error).__name__}). Its log has the place."
    answers.write(pickle.dumps(answer))
    answers.close()
    os._exit(0)


def _end_with_the_parent() -> None:
    os.read(0, 1)
    shutil.rmtree(os.environ["TMPDIR"], ignore_errors=True)
    os._exit(1)
