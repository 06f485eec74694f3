"""Gives a new monitor the past of a table that is partitioned by day, from free calls of `tables.get`."""

import contextlib
import itertools
from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.utils import timezone

from catalog_app.bigquery.calls import read_partition
from catalog_app.entries.models import Entry
from portal.errors import PortalError
from quality_app.learning.calendars import DAY, HOUR
from quality_app.monitors.batches import batch_of
from quality_app.monitors.incidents import MATTERS
from quality_app.monitors.models import Monitor

# Sizes count once each weekday has been seen twice.
DAYS_READ = 16
Load = tuple[float, float | None]


def waiting_for_partitions(most: int) -> list[int]:
    """Returns the ids of the monitors that have yet to get them. Those that matter come first."""
    matters = Exists(Entry.objects.filter(MATTERS, pk=OuterRef("entry")))
    waiting = Monitor.objects.filter(has_unread_partitions=True, entry__deleted_at=None)
    return list(waiting.order_by(matters.desc(), "pk").values_list("pk", flat=True)[:most])


def _loads_in_partitions(entry: Entry) -> list[Load]:
    """A partition stands for a load only if the table gets one at a time, and writes it once."""
    today, loads = timezone.now().date(), list[Load]()
    for back in range(DAYS_READ):
        body = read_partition(entry, today - timedelta(days=back)) or {}
        if rows := int(body.get("numRows", 0)):
            created, modified = (int(body[key]) / 1000 for key in ("creationTime", "lastModifiedTime"))
            if modified - created > HOUR:
                return []
            # Where old partitions expire, the table grows by less than a load.
            loads.append((modified, None if body["timePartitioning"].get("expirationMs") else rows))
    loads.sort(key=lambda each: each[0])
    are_apart = all(later[0] - earlier[0] > DAY / 2 for earlier, later in itertools.pairwise(loads))
    return loads if are_apart else []


def start_from_partitions(monitor_id: int) -> None:
    """It is tried once. Without them the monitor only takes longer to learn."""
    own, loads = Monitor.objects.filter(pk=monitor_id), []
    for entry in Entry.objects.filter(pk__in=own.values("entry")):
        with contextlib.suppress(PortalError):
            loads = _loads_in_partitions(entry)
    with batch_of(own) as batch:
        for monitor in batch.monitors.values():
            monitor.has_unread_partitions = False
            if loads:
                batch.replace_past(monitor, loads)
