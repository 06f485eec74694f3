"""What one request of the sweep costs. Django is imported late, since the sweep's own process lacks it."""

import time
import tracemalloc
from collections.abc import Callable
from typing import Any, NamedTuple

TABLE = "larkspur-analytics.sales.fct_orders"
# Two tables that the sweep adds to the demo's lake, with the same columns.
TWINS = ("countries", "currencies")
_ROUNDS = 7
Request = Callable[[], Any]


class Cost(NamedTuple):
    milliseconds: float
    queries: int
    megabytes: float


def undone(send: Request) -> Any:
    from django.db import transaction

    with transaction.atomic():
        reply = send()
        transaction.set_rollback(True)
    return reply


def cost_of(send: Request) -> Cost:
    """The time is the second longest of a few rounds. Memory is the peak of what Python allocates."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    times: list[float] = []
    while len(times) < _ROUNDS and (len(times) < 2 or sum(times) < 3000):
        started = time.perf_counter()
        send().getvalue()
        times.append(1000 * (time.perf_counter() - started))
    if min(times) > 3000:
        return Cost(min(times), 0, 0)
    tracemalloc.start()
    with CaptureQueriesContext(connection) as queries:
        send().getvalue()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Cost(sorted(times)[-2], len(queries), peak / 1e6)
