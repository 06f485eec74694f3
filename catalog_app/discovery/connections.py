"""Opens DuckDB in UTC, with extension downloads turned off. It is imported only when it is needed."""

import functools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_opened_ahead: list[Future["DuckDBPyConnection"]] = []


def connect() -> "DuckDBPyConnection":
    connection = _opened_ahead.pop().result() if _opened_ahead else _opener()()
    return connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


def open_ahead() -> None:
    """Opens the next connection on another core, while a process that has just started does its imports."""
    thread = ThreadPoolExecutor(1)
    _opened_ahead.append(thread.submit(_opener()))
    thread.shutdown(wait=False)


def _opener() -> Callable[[], "DuckDBPyConnection"]:
    import duckdb

    return functools.partial(
        duckdb.connect, config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
