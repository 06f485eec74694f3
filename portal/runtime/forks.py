"""Forks of the portal's first process. That one stays small, and uses no database and no threads."""

import contextlib
import ctypes
import gc
import importlib
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Collection, Iterable
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TypeVar

from portal.errors import PortalError

Result = TypeVar("Result")
_FORKING = multiprocessing.get_context("fork")
_PR_SET_PDEATHSIG = 1


def share_modules(names: Iterable[str]) -> None:
    for name in names:
        importlib.import_module(name)
    # A collection would write to every object, and so copy each page for each fork.
    gc.collect()
    gc.freeze()


def start(work: Callable[[], None], *, keeping: Collection[int] = ()) -> BaseProcess:
    """The fork ends with this process, and has none of its locks and sockets but those in `keeping`."""
    inherited = {int(each.name) for each in Path("/dev/fd").iterdir()} - {0, 1, 2, *keeping}
    still_open = [each for each in inherited if Path(f"/dev/fd/{each}").exists()]

    def run() -> None:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        # Objects still refer to these numbers, so they must not come free for other files.
        with Path(os.devnull).open() as nothing:
            for each in still_open:
                os.dup2(nothing.fileno(), each, inheritable=False)
        with contextlib.suppress(KeyboardInterrupt):
            work()

    (process := _FORKING.Process(target=run)).start()
    return process


def run_apart(work: Callable[[], Result], meanwhile: Callable[[], None] = lambda: None) -> Result:
    """Does the work in a fork, so that all the memory it takes is given back. Passes a PortalError on."""
    receiving, sending = _FORKING.Pipe(duplex=False)

    def answer() -> None:
        try:
            sending.send((work(), ""))
        except PortalError as error:
            sending.send((None, str(error)))

    process = start(answer, keeping=[sending.fileno()])
    try:
        while process.is_alive() and not receiving.poll(0.1):
            meanwhile()
        result, problem = receiving.recv() if receiving.poll() else (None, "The portal could not start.")
        process.join()
    finally:
        process.terminate()
        process.join()
    if problem:
        raise PortalError(problem)
    return result  # type: ignore[return-value]
