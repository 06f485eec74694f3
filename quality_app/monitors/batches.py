"""Works on some monitors in one transaction: it wakes their watchers, reports findings, and saves them."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from catalog_app.entries.models import Entry
from portal.db.locks import Lock, hold_until_commit
from portal.db.rows import update_rows
from quality_app.learning import watcher as learning
from quality_app.learning.history import History
from quality_app.learning.snapshots import Seen, Snapshot, observe
from quality_app.learning.stated import stated_in
from quality_app.learning.watcher import State, Watcher
from quality_app.monitors import incidents
from quality_app.monitors.models import SIZE_KINDS, Finding, Monitor
from quality_app.monitors.selectors import entries_with, key_of
from quality_app.monitors.settings import Settings

_CHANGING = (
    "unit",
    "loads",
    "state",
    "seen",
    "looked_at",
    "problem",
    "next_look_at",
    "has_unread_partitions",
    "loaded_at",
    "expected_at",
    "due_at",
    "usual",
)
_OF_AN_ENTRY = ("project", "dataset", "family", "deleted_at")
# How long it may be between two looks at a table in BigQuery.
LOOKS_AT_WHAT_MATTERS, LOOKS_AT_OTHERS = timedelta(minutes=15), timedelta(hours=1)
# What was found longer ago than this is history, and opens no incident.
_NEWS_FOR = timedelta(days=1)


def moment_of(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def watcher_of(monitor: Monitor, leniency: float = 1) -> Watcher:
    history, state = History(bytes(monitor.loads)), State.from_json(monitor.state)
    return Watcher(history, state, monitor.unit, leniency, stated_in(monitor.stated))


@contextlib.contextmanager
def batch_of(monitors: QuerySet[Monitor], settings: Settings | None = None) -> Iterator["Batch"]:
    with transaction.atomic():
        hold_until_commit(Lock.MONITORS)
        batch = Batch(settings or Settings())
        batch.include(monitors)
        yield batch
        batch.finish()


class Batch:
    def __init__(self, settings: Settings) -> None:
        self.now, self._settings = timezone.now(), settings
        self.monitors: dict[int, Monitor] = {}
        self._watchers: dict[int, Watcher] = {}
        self._found: list[tuple[Monitor, learning.Finding]] = []
        # The monitors that have had a load.
        self._loaded: dict[int, Monitor] = {}

    def include(self, monitors: QuerySet[Monitor]) -> list[Monitor]:
        own = [field.name for field in Monitor._meta.concrete_fields]
        rows = monitors.select_related("entry").only(*own, *(f"entry__{name}" for name in _OF_AN_ENTRY))
        return [self.monitors.setdefault(each.pk, each) for each in rows]

    def watcher(self, monitor: Monitor) -> Watcher:
        if monitor.pk not in self._watchers:
            self._watchers[monitor.pk] = watcher_of(monitor, self._settings.of(monitor.entry).leniency)
        return self._watchers[monitor.pk]

    def _note(self, monitor: Monitor, found: Iterable[learning.Finding], last_load: float | None) -> None:
        if self.watcher(monitor).history.last_time != last_load:
            self._loaded[monitor.pk] = monitor
            # A late load has come since, so that is over.
            self._found = [
                each for each in self._found if each[0] != monitor or each[1].kind != learning.IS_LATE
            ]
        self._found += [(monitor, each) for each in found]

    def see(self, monitor: Monitor, snapshot: Snapshot) -> None:
        watcher, seen = self.watcher(monitor), Seen(**monitor.seen)
        before = watcher.history.last_time
        looked_at = monitor.looked_at.timestamp() if monitor.looked_at else None
        self._note(monitor, observe(watcher, seen, snapshot, self.now.timestamp(), looked_at), before)
        monitor.seen = vars(seen) | {"last": list(snapshot)}
        monitor.looked_at, monitor.problem = self.now, ""

    def add_loads(self, monitor: Monitor, loads: Iterable[tuple[float, float | None]]) -> None:
        """Adds those that are newer than the last one."""
        watcher = self.watcher(monitor)
        for time, size in sorted(loads, key=lambda each: each[0]):
            if (before := watcher.history.last_time) is None or before < time <= self.now.timestamp() + 3600:
                found = [each for each in watcher.look(time - 1e-3) if each.kind != learning.IS_LATE]
                self._note(monitor, found + watcher.add_load(time, size), before)

    def add_past(self, monitor: Monitor, loads: Iterable[tuple[float, float | None]]) -> None:
        """Puts loads before those that the portal has seen itself."""
        watcher = self.watcher(monitor)
        known, past = watcher.history.loads(), History()
        first = known.times[0] - 3600 if len(known.times) else self.now.timestamp()
        for time, size in sorted((each for each in loads if each[0] < first), key=lambda each: each[0]):
            past.add(time, float("nan") if size is None else size, 0)
        if len(past):
            watcher.history = History(past.packed() + watcher.history.packed())
            watcher.learn()

    def replace_past(self, monitor: Monitor, loads: list[tuple[float, float | None]]) -> None:
        """Takes these loads in place of all that is known up to the last of them."""
        watcher = self.watcher(monitor)
        known = watcher.history.loads()
        watcher.history.replace(known.where(known.times > loads[-1][0] + 3600))
        self.add_past(monitor, loads)

    def look(self, monitor: Monitor) -> None:
        """Says that no further load has come."""
        watcher = self.watcher(monitor)
        self._note(monitor, watcher.look(self.now.timestamp()), watcher.history.last_time)
        monitor.looked_at = self.now

    def finish(self) -> None:
        self._end_what_is_over()
        for monitor, found in self._found:
            self._report(monitor, found)
        in_bigquery = [
            each.entry_id for each in self.monitors.values() if each.origin == Monitor.Origin.BIGQUERY
        ]
        mattering = (
            set(Entry.objects.filter(incidents.MATTERS, pk__any=in_bigquery).values_list("pk", flat=True))
            if in_bigquery
            else set()
        )
        for monitor in self.monitors.values():
            if monitor.pk in self._watchers:
                keep(monitor, self._watchers[monitor.pk])
            monitor.next_look_at = self._next_look(monitor, matters=monitor.entry_id in mattering)
        update_rows(list(self.monitors.values()), _CHANGING)

    def _end_what_is_over(self) -> None:
        if not self._loaded:
            return
        by_key = {each.key: each for each in self._loaded.values()}
        # A finding about shards is on the one that was the newest then.
        for finding in (
            Finding.objects.open()
            .filter(kind__in=[Finding.Kind.LATE, *SIZE_KINDS], entry__in=entries_with(list(by_key)))
            .select_related("entry")
        ):
            monitor = by_key[key_of(finding.entry)]
            state, is_late = self.watcher(monitor).state, finding.kind == Finding.Kind.LATE
            is_odd_again = state.odd_kind or any(each is monitor for each, _ in self._found)
            if not state.is_late if is_late else state.is_judged and not is_odd_again:
                incidents.end_these(
                    [finding], "It has been loaded." if is_late else "A load of the usual size has come."
                )

    def _report(self, monitor: Monitor, found: learning.Finding) -> None:
        setting, at, watcher = self._settings.of(monitor.entry), moment_of(found.time), self.watcher(monitor)
        is_late = found.kind == learning.IS_LATE
        if setting.is_quiet_at(at) or monitor.entry.deleted_at:
            if is_late:
                watcher.excuse(self.now.timestamp())
            return
        if not is_late and (at < self.now - _NEWS_FOR or at < monitor.created_at - timedelta(hours=1)):
            return
        finding = Finding(
            entry=Entry.objects.get(pk=monitor.entry_id),
            kind=found.kind,
            message=found.message,
            at=min(at, self.now),
        )
        if is_late and Finding.objects.open().filter(entry=monitor.entry_id, kind=found.kind).exists():
            return
        if is_late and (root := self._late_root(finding.entry)):
            incidents.join(finding, root)
        else:
            # A table that was late before the portal knew it is no news to anyone.
            incidents.report(finding, setting, quietly=at < monitor.created_at)

    def _late_root(self, entry: Entry) -> Finding | None:
        """Returns the finding of the furthest table upstream whose load is missing too, and reports it if
        need be.
        """
        distances = incidents.entries_around(entry, "upstream")
        # What this batch has just learnt is not stored yet.
        may_be_missing = Q(expected_at__lt=self.now) | Q(pk__any=list(self._watchers))
        missing = (
            self.include(Monitor.objects.filter(may_be_missing, entry__any=distances)) if distances else []
        )
        for monitor in sorted(missing, key=lambda each: -distances[each.entry_id]):
            late, watcher = (
                Finding.objects.open().filter(entry=monitor.entry_id, kind=Finding.Kind.LATE),
                self.watcher(monitor),
            )
            awaited, setting = watcher.awaited(), self._settings.of(monitor.entry)
            is_known = monitor.origin == Monitor.Origin.RUNS or (
                monitor.looked_at and awaited and monitor.looked_at.timestamp() > awaited.expected
            )
            is_missing = awaited and awaited.expected < self.now.timestamp() and is_known
            if not late.exists() and awaited and is_missing and not setting.is_quiet_at(self.now):
                found = watcher.call_late(awaited, self.now.timestamp())
                own = Finding(
                    entry=Entry.objects.get(pk=monitor.entry_id), kind=found.kind, message=found.message
                )
                incidents.report(own, setting, quietly=moment_of(awaited.due) < monitor.created_at)
            # A root that nobody was told of must not swallow this table's alert.
            if (root := late.first()) and (
                root.incident.told or not incidents.pages(entry, self._settings.of(entry))
            ):
                return root
        return None

    def _next_look(self, monitor: Monitor, *, matters: bool) -> datetime | None:
        times = [each for each in (monitor.expected_at, monitor.due_at) if each and each > self.now]
        if monitor.origin == Monitor.Origin.BIGQUERY:
            matters |= bool(monitor.state.get("is_late"))
            schedule = monitor.state.get("schedule")
            wait = LOOKS_AT_WHAT_MATTERS if matters and not monitor.problem else LOOKS_AT_OTHERS
            # A look in each slot keeps one load apart from the next.
            return min(
                [
                    *times,
                    self.now + (min(wait, timedelta(seconds=0.9 * schedule["period"])) if schedule else wait),
                ]
            )
        if monitor.origin == Monitor.Origin.RUNS and not monitor.state.get("is_late"):
            return min(times, default=monitor.due_at)
        return None


def keep(monitor: Monitor, watcher: Watcher) -> None:
    awaited, last, state = watcher.awaited(), watcher.history.last_time, watcher.state
    monitor.loads = watcher.history.packed()
    monitor.state = {name: _plain(value) for name, value in vars(state).items()}
    monitor.loaded_at = None if last is None else moment_of(last)
    monitor.expected_at, monitor.due_at = (
        (moment_of(awaited.expected), moment_of(awaited.due)) if awaited else (None, None)
    )
    monitor.usual = watcher.what_is_usual(awaited.slot) if awaited else ""


def _plain(value: Any) -> Any:
    return vars(value) if dataclasses.is_dataclass(value) else value
