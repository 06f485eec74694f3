"""Runs the web server, the workers and the scheduler as one unit."""

import contextlib
import ctypes
import errno
import fcntl
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from portal.errors import PortalError
from portal.home import make_home
from portal.runtime.processes import ProcessRecord, last_lines, wait_until
from portal.runtime.programs import child_environment

LOOPBACK = "127.0.0.1"
# This many queries of rows run at once in a process.
ROW_QUERIES = 2
# This many change feeds are read at once in a process. Further ones take turns.
FEEDS_AT_ONCE = 4
_CRASHES_TOLERATED_PER_MINUTE = 3
_LARGEST_LOG = 20_000_000
_PR_SET_PDEATHSIG = 1
# A process that has grown past this is replaced between two tasks, which gives its memory back.
_KILOBYTES_KEPT_BY_A_WORKER = 160_000


def celery_commands(sync_workers: int, scan_workers: int) -> dict[str, list[str]]:
    celery = [sys.executable, "-m", "celery", "--quiet", "--app", "portal.celery"]
    worker = [*celery, "worker", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    # Scans, gates, row queries, feeds and the model get their share in portal.tasks. Six are for quick work.
    threads = 6 + 1 + 2 * scan_workers + ROW_QUERIES + FEEDS_AT_ONCE
    return {
        "worker": [
            *worker,
            "--queues=sync",
            f"--concurrency={sync_workers}",
            f"--max-memory-per-child={_KILOBYTES_KEPT_BY_A_WORKER}",
            "--hostname=sync@%h",
        ],
        # Its own process, so an edit never waits behind a long sync. A scan's thread only watches a child.
        "outbox": [
            *worker,
            "--queues=quick,scans",
            "--pool=threads",
            f"--concurrency={threads}",
            "--hostname=quick@%h",
        ],
        "beat": [*celery, "beat"],
    }


def web_command(listener: socket.socket, workers: int) -> list[str]:
    options = [f"--bind=fd://{listener.fileno()}", f"--workers={workers}", "--threads=8", "--preload"]
    options += ["--graceful-timeout=2", "--no-control-socket", "--log-level=warning"]
    options += ["--config=python:portal.runtime.gunicorn_config"]
    return [sys.executable, "-m", "gunicorn", *options, "portal.wsgi"]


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
        command: list[str],
        descriptors: tuple[int, ...] = (),
        *,
        keeps_log: bool = True,
    ) -> None:
        self.keeps_log = keeps_log
        self.name = name
        self.command = command
        self.descriptors = descriptors
        self.log = home / "logs" / f"{name}.log"
        self.record = ProcessRecord(home / f"{name}.child.pid")
        self.process: subprocess.Popen[bytes] | None = None
        self._crashes: list[float] = []

    def start(self) -> None:
        if self.log.exists() and self.log.stat().st_size > _LARGEST_LOG:
            self.log.replace(self.log.with_suffix(".log.1"))
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log if self.keeps_log else None,
                stderr=log if self.keeps_log else None,
                cwd=self.log.parent,
                # Celery objects to root because of pickle, which the portal does not accept.
                env={**child_environment(), "C_FORCE_ROOT": "1"},
                pass_fds=self.descriptors,
                start_new_session=True,
                preexec_fn=_end_with_parent,
            )
        self.record.write(self.process.pid)

    def revive(self) -> None:
        if self.process is None or self.process.poll() is None:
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
        return self.process is None or self.process.poll() is not None

    def finish(self) -> None:
        self.record.stop(patience=0)
        self._kill_group()

    def _kill_group(self) -> None:
        if self.process:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)


@contextlib.contextmanager
def running(children: list[Child]) -> Iterator[None]:
    try:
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


def _end_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
