"""Jobs that come round again."""

from collections.abc import Callable
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from portal.work import jobs
from portal.work.models import Job, Turn

# By job kind. Apps add theirs.
intervals: dict[str, timedelta] = {}
# Each starts what is due by a schedule of its own.
tick_listeners: list[Callable[[], None]] = []


def start_due_jobs() -> None:
    now = timezone.now()
    last = dict(Turn.objects.values_list("kind", "at"))
    for kind, interval in intervals.items():
        if kind not in last or last[kind] <= now - interval:
            _take_turn(kind, interval)
    for listener in tick_listeners:
        listener()


@transaction.atomic
def _take_turn(kind: str, interval: timedelta) -> None:
    now = timezone.now()
    _, first = Turn.objects.get_or_create(kind=kind, defaults={"at": now})
    # Of two ticks at once, only one changes the row.
    ours = first or Turn.objects.filter(kind=kind, at__lte=now - interval).update(at=now)
    if ours and not Job.objects.filter(kind=kind).exists():
        jobs.enqueue(kind, {})
