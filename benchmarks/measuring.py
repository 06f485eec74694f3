"""Watching memory, and printing figures beside their goals."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import psutil

MEGABYTE = 1_000_000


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
def peak_of(measure: Callable[[], float]) -> Iterator[list[float]]:
    """Yields a list that fills with a sample every half second."""
    samples: list[float] = []
    ended = threading.Event()

    def sample() -> None:
        while not ended.wait(0.5):
            samples.append(measure())

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        ended.set()
        thread.join()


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
        print(f"{name:<44}{value:>10,.1f} {unit:<10}{verdict}", flush=True)
