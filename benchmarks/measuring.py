"""Watching memory, and printing figures beside their goals."""

import contextlib
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import psutil

MEGABYTE = 1_000_000
# A process starts with its parent's peak RSS for its own, so the one to measure gets a small parent.
_STOPWATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.call(sys.argv[1:])
seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(f"\\n{seconds} {peak * (1 if sys.platform == 'darwin' else 1024)}", file=sys.stderr)
sys.exit(code)
"""


def family_of(pid: int) -> list[psutil.Process]:
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def pss_megabytes(processes: Iterable[psutil.Process]) -> float:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / MEGABYTE


def rss_megabytes(processes: Iterable[psutil.Process]) -> float:
    """Counts shared pages once per process, so it is an upper bound."""
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / MEGABYTE


@contextlib.contextmanager
def peak_of(measure: Callable[[], float], seconds: float = 0.5) -> Iterator[list[float]]:
    """Yields a list that fills with a sample every so many seconds."""
    samples: list[float] = []
    ended = threading.Event()

    def sample() -> None:
        while not ended.wait(seconds):
            samples.append(measure())

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        ended.set()
        thread.join()


@dataclass(frozen=True)
class Ended:
    output: str
    seconds: float
    megabytes: float


def run_process(
    command: Sequence[str],
    *,
    environment: Mapping[str, str] | None = None,
    exit_code: int = 0,
    must_print: bool = True,
) -> Ended:
    """Its time from start to exit, and its peak RSS as the kernel counted it."""
    ended = subprocess.run(
        [sys.executable, "-c", _STOPWATCH, *command], env=environment, capture_output=True, text=True
    )
    errors, _, figures = ended.stderr.rstrip().rpartition("\n")
    if ended.returncode != exit_code or (must_print and not ended.stdout):
        raise SystemExit(f"{' '.join(command)} ended with {ended.returncode}:\n{errors}")
    seconds, peak = map(float, figures.split())
    return Ended(ended.stdout, seconds, peak / MEGABYTE)


@dataclass
class Report:
    missed: bool = False

    def figure(
        self,
        name: str,
        value: float,
        unit: str,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
        decimals: int = 1,
    ) -> None:
        met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
        self.missed |= not met
        goal = (
            f"at least {at_least:,}"
            if at_least is not None
            else f"at most {at_most:,}"
            if at_most is not None
            else ""
        )
        verdict = f"({goal}: {'met' if met else 'MISSED'})" if goal else ""
        print(f"{name:<44}{value:>10,.{decimals}f} {unit:<10}{verdict}", flush=True)
