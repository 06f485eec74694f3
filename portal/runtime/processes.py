"""Starting and stopping processes, and recognising them after the portal itself was killed."""

import contextlib
import fcntl
import os
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _identity(process: psutil.Process) -> str:
    # Counted from boot, a start time does not move when the clock is set.
    return f"{process.pid} {process.create_time() - psutil.boot_time():.2f}"


class ProcessRecord:
    """A file with a process id and its start time, so a reused id is never mistaken for ours."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, pid: int) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            self.path.write_text(_identity(psutil.Process(pid)))

    def living(self) -> psutil.Process | None:
        try:
            recorded = self.path.read_text()
            process = psutil.Process(int(recorded.split()[0]))
            return process if _identity(process) == recorded and is_alive(process) else None
        except (OSError, ValueError, IndexError, psutil.Error):
            return None

    def send(self, number: int) -> None:
        if process := self.living():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def stop(self, number: int = signal.SIGTERM, patience: float = 5) -> None:
        """Ask the process to end, then kill what is left of it and its children."""
        if process := self.living():
            family = [process]
            with contextlib.suppress(psutil.NoSuchProcess):
                family += process.children(recursive=True)
            self.send(number)
            wait_until(lambda: not is_alive(process), patience)
            for member in filter(is_alive, family):
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
            wait_until(lambda: not any(map(is_alive, family)), 5)
            with contextlib.suppress(ChildProcessError):
                os.waitpid(process.pid, os.WNOHANG)
        self.path.unlink(missing_ok=True)


@contextlib.contextmanager
def exclusively(path: Path) -> Iterator[None]:
    with path.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def last_lines(log: Path, count: int = 8) -> str:
    try:
        with log.open("rb") as file:
            file.seek(max(0, log.stat().st_size - 8192))
            return "\n".join(file.read().decode(errors="replace").splitlines()[-count:])
    except OSError:
        return ""
