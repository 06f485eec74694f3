"""Runs the web server, the workers and the scheduler as one unit.

They are forks, so they share its memory.
"""

import contextlib
import errno
import fcntl
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import psutil
from setproctitle import setproctitle

from portal.errors import PortalError
from portal.home import make_home
from portal.runtime import forks
from portal.runtime.priority import give_way
from portal.runtime.processes import ProcessRecord, last_lines, wait_until

LOOPBACK = "127.0.0.1"
# This many queries of rows run at once in a process.
ROW_QUERIES = 2
# This many change feeds are read at once in a process. Further ones take turns.
FEEDS_AT_ONCE = 4
_CRASHES_TOLERATED_PER_MINUTE = 3
_LARGEST_LOG = 20_000_000
# A process that has grown by this much is replaced between two tasks, which gives its memory back.
_KILOBYTES_OF_GROWTH = 10_000
# Several of the processes need these.
_SHARED_MODULES = (
    *("portal.tasks", "celery.apps.worker", "celery.worker.consumer"),
    *("kombu.transport.redis", "catalog_app.ranking.indexes", "numpy"),
)
Program = Callable[[], None]


def _work(name: str, *, is_quick: bool = False, **options: Any) -> None:
    from celery.beat import Scheduler, Service

    from portal.celery import app

    # Celery objects to root because of pickle, which the portal does not accept.
    os.environ["C_FORCE_ROOT"] = "1"
    alone = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True, "quiet": True}
    worker = app.Worker(hostname=f"{name}@{socket.gethostname()}", **alone, **options)
    if not is_quick:
        give_way()
    else:
        threading.Thread(target=Service(app, scheduler_cls=Scheduler).start, daemon=True).start()
    worker.start()


def worker_programs(sync_workers: int, scan_workers: int) -> dict[str, Program]:
    # Scans, gates, row queries, feeds and the model get their share in portal.tasks. Six are for quick work.
    threads = 6 + 1 + 2 * scan_workers + ROW_QUERIES + FEEDS_AT_ONCE
    return {
        "worker": lambda: _work(
            "sync",
            queues=["sync"],
            concurrency=sync_workers,
            max_memory_per_child=psutil.Process().memory_info().rss // 1024 + _KILOBYTES_OF_GROWTH,
        ),
        # Its own process, so an edit never waits behind a long sync. A scan's thread only watches a child.
        "outbox": lambda: _work(
            "quick", queues=["quick", "scans"], pool_cls="threads", concurrency=threads, is_quick=True
        ),
    }


def web_program(listener: socket.socket, workers: int) -> Program:
    def serve() -> None:
        from gunicorn.app.wsgiapp import run

        options = [f"--bind=fd://{listener.fileno()}", f"--workers={workers}", "--threads=8", "--preload"]
        options += ["--graceful-timeout=2", "--no-control-socket", "--log-level=warning"]
        sys.argv = ["gunicorn", *options, "--config=python:portal.runtime.gunicorn_config", "portal.wsgi"]
        run()

    return serve


def listen(port: int, host: str = LOOPBACK) -> socket.socket:
    if not 0 <= port <= 65535:
        raise PortalError(f"{port} is not a port.", remedy="Give a number from 1 to 65535, or 0 for any.")
    try:
        return socket.create_server((host, port), backlog=512)
    except OSError as error:
        cause = "is in use by another program" if error.errno == errno.EADDRINUSE else "is not allowed"
        raise PortalError(f"Port {port} {cause}.", remedy="Choose another with --port.") from error


@contextlib.contextmanager
def only_portal_of(home: Path, *, remedy: str = "") -> Iterator[Path]:
    """Refuses a second portal on one home. Yields the file in which to leave the address."""
    make_home(home)
    path = home / "up.lock"
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            address = path.read_text().strip()
            raise PortalError(
                f"The portal of {home} is already {f'running at {address}' if address else 'starting'}.",
                remedy=remedy or "Use that one, stop it, or set PORTAL_HOME to another folder.",
            ) from None
        path.write_text("")
        for left_behind in home.glob("*.child.pid"):
            ProcessRecord(left_behind).stop(patience=2)
        yield path


class Child:
    def __init__(
        self,
        home: Path,
        name: str,
        program: Program,
        descriptors: tuple[int, ...] = (),
        *,
        keeps_log: bool = True,
    ) -> None:
        self.keeps_log = keeps_log
        self.name = name
        self.program = program
        self.descriptors = descriptors
        self.log = home / "logs" / f"{name}.log"
        self.record = ProcessRecord(home / f"{name}.child.pid")
        self.process: BaseProcess | None = None
        self._crashes: list[float] = []

    def start(self) -> None:
        if self.log.exists() and self.log.stat().st_size > _LARGEST_LOG:
            self.log.replace(self.log.with_suffix(".log.1"))
        self.process = forks.start(self._run, keeping=self.descriptors)
        self.record.write(self.process.pid or 0)

    def _run(self) -> None:
        os.setsid()
        setproctitle(f"portal {self.name}")
        os.chdir(self.log.parent)
        if self.keeps_log:
            with self.log.open("a") as log:
                for stream in (sys.stdout, sys.stderr):
                    os.dup2(log.fileno(), stream.fileno())
        self.program()

    def revive(self) -> None:
        if self.process is None or self.process.is_alive():
            return
        self._kill_group()
        now = time.monotonic()
        self._crashes = [moment for moment in self._crashes if now - moment < 60] + [now]
        if len(self._crashes) > _CRASHES_TOLERATED_PER_MINUTE:
            log = f"{self.log} ends:\n{last_lines(self.log)}" if self.keeps_log else ""
            raise PortalError(f"The {self.name} process keeps stopping.", detail=log)
        hint = f" See {self.log}" if self.keeps_log else ""
        print(f"The {self.name} process stopped; starting it again.{hint}", file=sys.stderr)
        self.start()

    def has_ended(self) -> bool:
        return self.process is None or not self.process.is_alive()

    def finish(self) -> None:
        self.record.stop(patience=0)
        self._kill_group()

    def _kill_group(self) -> None:
        if self.process and self.process.pid:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)


@contextlib.contextmanager
def running(children: list[Child]) -> Iterator[None]:
    try:
        forks.share_modules(_SHARED_MODULES)
        for child in children:
            child.start()
        yield
    finally:
        for child in children:
            child.record.send(signal.SIGTERM)
        # A worker that is cut short loses nothing: its work is a row with a lease.
        wait_until(lambda: all(child.has_ended() for child in children), 4)
        for child in children:
            child.finish()
