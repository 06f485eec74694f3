"""Finds a table's monitor, and says how fresh the table is. It needs no watcher, so pages stay quick."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Q, QuerySet
from django.utils import timezone

from catalog_app.entries.models import Entry
from catalog_app.products.presenters import BROKEN, KEPT
from catalog_app.search.cards import Fact
from portal.accounts.models import User
from portal.accounts.viewer import Viewer
from quality_app.monitors.incidents import cards_around
from quality_app.monitors.models import Finding, Monitor

FRESH, AWAITED, LATE, UNKNOWN = "fresh", "awaited", "late", "unknown"
_WORST_FIRST = (LATE, AWAITED, FRESH, UNKNOWN)


def key_of(entry: Entry) -> uuid.UUID:
    return entry.family or entry.name_key


def entries_with(keys: list[uuid.UUID]) -> QuerySet[Entry]:
    return Entry.objects.filter(Q(name_key__any=keys) | Q(family__any=keys))


@dataclass
class Freshness:
    monitor: Monitor
    # It is that of a table which this view reads.
    is_borrowed: bool = False
    findings: list[Finding] = field(default_factory=list)

    @property
    def status(self) -> str:
        """A time when the portal could not look says nothing."""
        monitor = self.monitor
        if monitor.state.get("is_late") or monitor.state.get("is_late_as_expected"):
            return LATE
        if monitor.expected_at is None:
            return UNKNOWN
        if timezone.now() < monitor.expected_at:
            return FRESH
        has_looked = monitor.origin == Monitor.Origin.RUNS or (
            monitor.looked_at and monitor.looked_at >= monitor.expected_at
        )
        return AWAITED if has_looked else UNKNOWN

    @property
    def verdict(self) -> str:
        monitor, said = (
            self.monitor,
            {FRESH: "That is normal.", AWAITED: "The next load is due now.", LATE: "It is late."},
        )
        if self.findings and not self.is_borrowed:
            return self.findings[-1].message
        if monitor.state.get("is_late_as_expected") and not monitor.state.get("is_late"):
            said[LATE] = "It is late, which was expected."
        if monitor.state.get("odd_kind"):
            said[FRESH] = "It came in time, but its size was unusual."
        if self.status != UNKNOWN:
            return f"{said[self.status]} {monitor.usual}."
        if monitor.expected_at:
            return f"The portal has not been able to look since. {monitor.usual}."
        return "It keeps to no schedule that the portal has learnt yet."

    @property
    def is_worrying(self) -> bool:
        return self.status == LATE or bool(self.findings and not self.is_borrowed)


def keys_behind(entry: Entry) -> set[uuid.UUID]:
    """Returns a table's key or, for a view, those of all tables that it reads, through other views too."""
    keys, seen, waiting = set(), {entry.pk}, [entry]
    while waiting:
        if (each := waiting.pop()).kind != "view":
            keys.add(key_of(each))
            continue
        cards = [card for card, _ in cards_around(each, "upstream", depth=1)]
        # What is not in the catalog gets a key that no monitor has, so it counts as unknown.
        keys |= {uuid.UUID(int=card.id) for card in cards if not card.entry_id}
        if read := {card.entry_id for card in cards if card.entry_id} - seen:
            seen |= read
            waiting += Entry.objects.filter(pk__any=read).only("kind", "family", "name_key")
    return keys


def monitors_behind(entry: Entry, viewer: Viewer) -> list[Monitor]:
    monitors = Monitor.objects.visible_to(viewer).filter(key__any=keys_behind(entry)).defer("loads", "seen")
    return list(monitors.select_related("entry") if entry.kind == "view" else monitors)


def freshness_of(entry: Entry, viewer: Viewer) -> Freshness | None:
    """A view is as fresh as the least fresh table that it reads."""
    if not entry.is_table or entry.deleted_at:
        return None
    known = [
        Freshness(each, entry.kind == "view") for each in monitors_behind(entry, viewer) if each.loaded_at
    ]
    if not known:
        return None
    worst = min(known, key=lambda each: (_WORST_FIRST.index(each.status), each.monitor.loaded_at))
    worst.findings = list(Finding.objects.open().filter(entry=worst.monitor.entry_id))
    return worst


def _in_words(moment: datetime | None) -> str:
    return f"{moment:%-d %b %Y, %H:%M} UTC"


def facts_on_loads(entry: Entry, user: User) -> Iterator[Fact]:
    if freshness := freshness_of(entry, user):
        monitor = freshness.monitor
        source = (
            f"{monitor.entry.label}, which it reads"
            if freshness.is_borrowed
            else str(Monitor.Origin(monitor.origin).label)
        )
        text = f"{_in_words(monitor.loaded_at)}. {freshness.verdict}"
        yield Fact(
            "Last loaded", text, source, f"{entry.get_absolute_url()}?tab=loads", freshness.is_worrying
        )


def judge_promise(entry: Entry, schedule: str, user: User) -> str:
    """Says whether a table keeps a data product's schedule. A time without a look says nothing."""
    from quality_app.learning.stated import stated_in

    if entry.deleted_at:
        return BROKEN
    if not ((stated := stated_in(schedule)) and entry.is_table):
        return UNKNOWN
    monitors = monitors_behind(entry, user)
    verdicts = {UNKNOWN} if entry.kind == "view" and len(monitors) < len(keys_behind(entry)) else set()
    for monitor in monitors:
        due = stated.next_load(monitor.loaded_at.timestamp())[1] if monitor.loaded_at else None
        looked_at = timezone.now() if monitor.origin == Monitor.Origin.RUNS else monitor.looked_at
        is_late = due and looked_at and looked_at.timestamp() > due
        verdicts.add(BROKEN if is_late else KEPT if due and due > timezone.now().timestamp() else UNKNOWN)
    return BROKEN if BROKEN in verdicts else KEPT if verdicts == {KEPT} else UNKNOWN
