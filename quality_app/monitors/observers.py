"""Where loads are seen: in BigQuery's metadata, in discovery, and in the runs of pipelines.

No row is read.
"""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from catalog_app.aspects.current import aspects_by_entry
from catalog_app.aspects.refresh_schedule import refresh_schedule
from catalog_app.bigquery.calls import read_table
from catalog_app.entries.models import Entry
from catalog_app.lakes.models import Entity
from catalog_app.lakes.tables import entity_of, files_of
from lineage_app.graph.cards import cards_for
from lineage_app.graph.lookup import card_of_entry
from lineage_app.graph.models import Run
from portal.db.locks import Lock, hold_until_commit
from portal.db.rows import in_batches, update_rows
from portal.errors import PortalError
from portal.versions import version_of
from portal.work.jobs import JobContext
from quality_app.learning.snapshots import Snapshot
from quality_app.learning.wording import BYTES, ROWS
from quality_app.monitors.batches import Batch, batch_of
from quality_app.monitors.incidents import MATTERS
from quality_app.monitors.models import Monitor
from quality_app.monitors.partitions import DAYS_READ, start_from_partitions, waiting_for_partitions
from quality_app.monitors.selectors import key_of
from quality_app.monitors.settings import Settings

BATCH, _CALLS_AT_ONCE, _PARALLEL_CALLS = 500, 50, 4
Origin = Monitor.Origin
# These change with the rows. A change of anything else is an edit of metadata.
_OF_THE_ROWS = (
    "num",
    "lastModifiedTime",
    "streamingBuffer",
    "etag",
    "creationTime",
    "expirationTime",
    "materializedView",
)


def _origin_of(entry: Entry) -> str:
    if entry.is_discovered:
        return "" if entry.source.is_google else Origin.FILES
    return Origin.BIGQUERY if entry.source.is_google and entry.dataset else ""


def monitors_for(entry_ids: Collection[int], otherwise: str = "") -> dict[int, Monitor]:
    """Gives these tables monitors that are up to date with their entries. The caller is in a transaction.

    A table that the portal cannot look at gets one only if `otherwise` names where its loads come from.
    """
    hold_until_commit(Lock.MONITORS)
    tables = Entry.objects.live().filter(pk__any=entry_ids, kind="table", is_older_shard=False)
    by_key = {key_of(each): each for each in tables.select_related("source")}
    known = {
        each.key: each
        for each in Monitor.objects.filter(key__any=list(by_key)).defer("loads", "state", "seen")
    }
    wanted = {key: entry for key, entry in by_key.items() if key in known or _origin_of(entry) or otherwise}
    aspects, now = aspects_by_entry([each.pk for each in wanted.values()]) if wanted else {}, timezone.now()
    for key, entry in wanted.items():
        monitor, schedule = (
            known.setdefault(key, Monitor(key=key, origin=otherwise)),
            refresh_schedule(entry, aspects[entry.pk], None),
        )
        stated = schedule.text[:200] if schedule else ""
        has_changed = not monitor.looked_at or (entry.remote_updated_at or now) > monitor.looked_at
        monitor.origin = _origin_of(entry) or monitor.origin
        if stated != monitor.stated or (monitor.origin == Origin.BIGQUERY and has_changed):
            monitor.next_look_at = now
        monitor.entry, monitor.stated = entry, stated
    update_rows([each for each in known.values() if each.pk], ["entry", "origin", "stated", "next_look_at"])
    Monitor.objects.bulk_create(each for each in known.values() if not each.pk)
    return {each.entry_id: each for each in known.values()}


def follow_entries(entry_ids: list[int]) -> None:
    monitors_for(entry_ids)


def snapshot_in_bigquery(entry: Entry) -> Snapshot | PortalError:
    try:
        table = read_table(entry)
    except PortalError as error:
        return error
    if table.get("type") == "EXTERNAL" or "lastModifiedTime" not in table:
        return PortalError("BigQuery does not count the rows of an external table.")
    # Streamed rows count at once, though the table's own time changes only when they are stored.
    buffer = table.get("streamingBuffer") or {}
    modified_at = timezone.now().timestamp() if buffer else int(table["lastModifiedTime"]) / 1000
    return Snapshot(
        modified_at,
        int(table.get("numRows", 0)) + int(buffer.get("estimatedRows", 0)),
        int(table.get("numBytes", 0)),
        version_of({key: value for key, value in table.items() if not key.startswith(_OF_THE_ROWS)}),
        table.get("tableReference", {}).get("tableId", "") if entry.family or entry.is_sharded else "",
        table.get("timePartitioning", {}).get("type") == "DAY",
    )


def _look_in_bigquery(ids: list[int], own: Settings | None = None) -> bool:
    """Returns False if every call failed."""
    monitors = list(
        Monitor.objects.filter(pk__in=ids).select_related("entry").defer("loads", "state", "seen")
    )
    with ThreadPoolExecutor(_PARALLEL_CALLS) as pool:
        answers = dict(
            zip(monitors, pool.map(snapshot_in_bigquery, (each.entry for each in monitors)), strict=True)
        )
    with batch_of(Monitor.objects.filter(pk__in=ids), own) as batch:
        for monitor in batch.monitors.values():
            if isinstance(answer := answers[monitor], PortalError):
                monitor.problem = answer.message
                continue
            if not monitor.looked_at and monitor.entry.family:
                shards = Entry.objects.filter(family=monitor.entry.family).exclude(created_at=None)
                batch.add_past(
                    monitor,
                    [
                        (each.timestamp(), None)
                        for each in shards.values_list("created_at", flat=True)
                        if each
                    ],
                )
            if not monitor.looked_at and answer.has_daily_partitions and not answer.shard:
                monitor.has_unread_partitions = True
            batch.see(monitor, answer)
    return any(isinstance(each, Snapshot) for each in answers.values())


def look_at_bigquery(context: JobContext) -> Iterator[None]:
    """Makes a minute's calls. Half of them go first to the tables that matter, or whose load is due.

    What is left over reads partitions.
    """
    if "left" not in context.checkpoint:
        now, calls = timezone.now(), settings.PORTAL_MONITOR_CALLS
        due = Monitor.objects.filter(
            origin=Origin.BIGQUERY, next_look_at__lte=now, entry__deleted_at=None
        ).order_by("next_look_at")
        urgent = due.filter(
            Q(entry__in=Entry.objects.filter(MATTERS)) | Q(due_at__lte=now, looked_at__lt=F("due_at"))
        )
        first = list(urgent.values_list("pk", flat=True)[: calls // 2])
        context.checkpoint["left"] = first + list(
            due.exclude(pk__in=first).values_list("pk", flat=True)[: calls - len(first)]
        )
        context.checkpoint["spare"] = calls - len(context.checkpoint["left"])
    while left := context.checkpoint["left"]:
        # A missing role should cost few calls.
        context.checkpoint["left"] = left[_CALLS_AT_ONCE:] if _look_in_bigquery(left[:_CALLS_AT_ONCE]) else []
        with context.commit():
            pass
        yield
    for monitor_id in waiting_for_partitions(context.checkpoint.get("spare", 0) // DAYS_READ):
        context.checkpoint["spare"] -= DAYS_READ
        start_from_partitions(monitor_id)
        with context.commit():
            pass
        yield


def _see_files(
    batch: Batch, monitor: Monitor, files: list[Any], modified_at: datetime, size: int, rows: int | None
) -> None:
    """`files` has the time, the size and the rows of the newest ones."""
    unit, watcher = BYTES if rows is None else ROWS, batch.watcher(monitor)
    if unit != monitor.unit and monitor.looked_at:
        watcher.start_again()
        monitor.seen = {}
    monitor.unit = watcher.unit = unit
    if not monitor.looked_at:
        batch.add_past(
            monitor, [(time, own_size if rows is None else own_rows) for time, own_size, own_rows in files]
        )
    batch.see(monitor, Snapshot(modified_at.timestamp(), size if rows is None else rows, size))


def look_at_files(context: JobContext) -> Iterator[None]:
    entities = Entity.objects.filter(
        asset=context.payload["asset"], is_gone=False, is_missing=False, is_fileset=False
    )
    own = Settings()
    for ids in in_batches(
        entities.filter(pk__gt=context.checkpoint.get("after", 0))
        .order_by("pk")
        .values_list("pk", flat=True),
        BATCH,
    ):
        context.checkpoint["after"] = ids[-1]
        with context.commit():
            found = {
                each.entry_id: each
                for each in entities.filter(pk__in=ids).exclude(entry=None).defer("found_schema")
            }
            monitors = monitors_for(list(filter(None, found)))
            with batch_of(
                Monitor.objects.filter(pk__in=[each.pk for each in monitors.values()]), own
            ) as batch:
                for monitor in batch.monitors.values():
                    if (entity := found[monitor.entry_id]).modified_at:
                        _see_files(
                            batch,
                            monitor,
                            entity.newest_files,
                            entity.modified_at,
                            entity.size or 0,
                            entity.row_count,
                        )
        yield


def look_now(monitor: Monitor) -> None:
    """Looks at one table out of turn, where that can be done."""
    entry = Entry.objects.get(pk=monitor.entry_id)
    if monitor.origin == Origin.BIGQUERY:
        _look_in_bigquery([monitor.pk])
    elif monitor.origin == Origin.FILES and (entity := entity_of(entry)):
        with contextlib.suppress(PortalError):
            table = files_of(entity).table
            modified_at = datetime.fromtimestamp(
                min(table.modified_ns / 1e9, timezone.now().timestamp()), UTC
            )
            with batch_of(Monitor.objects.filter(pk=monitor.pk)) as batch:
                _see_files(
                    batch,
                    batch.monitors[monitor.pk],
                    entity.newest_files,
                    modified_at,
                    table.size,
                    table.row_count,
                )


def runs_of(entry: Entry) -> QuerySet[Run]:
    return Run.objects.filter(
        outputs__contains=[card_of_entry(entry).id], recorded_at__gt=timezone.now() - timedelta(days=1)
    )


def follow_runs(runs: QuerySet[Run]) -> None:
    """A run is a load of a table that the portal cannot look at. For any other it is only history."""
    by_node: dict[int, list[tuple[float, float | None]]] = defaultdict(list)
    ended = runs.filter(state=Run.State.SUCCEEDED, ended_at__gt=timezone.now() - timedelta(days=400))
    for ended_at, outputs, written in ended.values_list("ended_at", "outputs", "written").iterator():
        assert ended_at is not None
        for node in outputs:
            by_node[node].append((ended_at.timestamp(), written.get(str(node))))
    own = Settings() if by_node else None
    for nodes in in_batches(by_node, BATCH):
        loads = {card.entry_id: by_node[pk] for pk, card in cards_for(nodes).items() if card.entry_id}
        with batch_of(Monitor.objects.none(), own) as batch:
            monitors = monitors_for(loads, Origin.RUNS).values()
            for monitor in batch.include(Monitor.objects.filter(pk__in=[each.pk for each in monitors])):
                told = loads.get(monitor.entry_id, [])
                if monitor.origin == Origin.RUNS:
                    batch.add_loads(monitor, told)
                    batch.add_past(monitor, told)
                    batch.look(monitor)
                elif monitor.origin == Origin.BIGQUERY:
                    batch.add_past(monitor, [(time, None) for time, _ in told])
