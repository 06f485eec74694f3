"""A table's loads as its page and the API show them, and how much of the catalog is watched."""

import math
from collections import Counter
from typing import Any

from django.db.models import Count, Q

from catalog_app.entries.models import Entry
from catalog_app.index.models import DocumentCount
from catalog_app.ownership.models import Owner
from catalog_app.ownership.permissions import maintains
from portal.accounts.access import PageRequest
from portal.accounts.models import User
from quality_app.monitors.models import Finding, Monitor
from quality_app.monitors.selectors import freshness_of, key_of
from quality_app.monitors.settings import Settings, tables_turned_off
from quality_app.specs.shapes import Json

_MOST_CHARTED, _MOST_TEAMS = 400, 30


def freshness_line(request: PageRequest, entry: Entry) -> dict[str, Any]:
    return {"freshness": freshness_of(entry, request.user)}


def loads_tab(request: PageRequest, entry: Entry) -> dict[str, Any]:
    findings = Finding.objects.filter(entry=entry).order_by("-id")[:10]
    return {
        "monitor": Monitor.objects.filter(key=key_of(entry)).defer("loads", "state").first(),
        "findings": findings,
        "setting": Settings().of(entry),
        "may_set": maintains(request.user, entry),
    }


def loads_of(entry: Entry) -> Json:
    """Each load has the range that is usual for its slot, as far as that is known today."""
    from quality_app.learning.history import LATE, ODD_SIZE
    from quality_app.monitors.batches import moment_of, watcher_of

    if not (monitor := Monitor.objects.filter(key=key_of(entry)).first()):
        return {"unit": "rows", "usual": "", "expected_at": None, "due_at": None, "loads": []}
    watcher, loads = watcher_of(monitor), []
    schedule = watcher.state.schedule
    for time, size, marks, _ in zip(
        *(each[-_MOST_CHARTED:].tolist() for each in watcher.history.loads()), strict=True
    ):
        slot = schedule.slot_of(time) if schedule else 0
        low, high = (schedule and not schedule.is_in_parts and watcher.usual_sizes(slot)) or (None, None)
        loads.append(
            {
                "time": moment_of(time),
                "size": None if math.isnan(size) else size,
                "low": low and round(low),
                "high": high and round(high),
                "due_at": moment_of(schedule.time_in(slot, schedule.deadline))
                if schedule and schedule.expects(slot)
                else None,
                "was_late": bool(marks & LATE),
                "had_odd_size": bool(marks & ODD_SIZE),
            }
        )
    return {
        "unit": monitor.unit,
        "usual": monitor.usual,
        "expected_at": monitor.expected_at,
        "due_at": monitor.due_at,
        "loads": loads,
    }


def watched_by_team(user: User) -> list[dict[str, Any]]:
    """Counts each team's stored tables, those whose loads are seen, and those with a schedule.

    The largest come first.
    """
    documents = DocumentCount.objects.visible_to(user).filter(kind="table", is_older_shard=False)
    tables = Counter(dict(documents.summed_by("team_id")))
    seen = Monitor.objects.visible_to(user).filter(entry__deleted_at=None).exclude(loaded_at=None)
    watched = Count("due_at", filter=~Q(entry__any=tables_turned_off()))
    counts = {
        row[0]: row[1:]
        for row in seen.values_list("entry__team").annotate(Count("pk"), watched=watched).order_by()
    }
    names = dict(
        Owner.objects.filter(pk__in=[pk for pk, _ in tables.most_common(_MOST_TEAMS) if pk]).values_list(
            "pk", "name"
        )
    )
    rows = [
        (names.get(pk, "No owner"), count, *counts.get(pk, (0, 0)))
        for pk, count in tables.most_common(_MOST_TEAMS)
    ]
    everything = (
        "All tables",
        tables.total(),
        *(sum(each[place] for each in counts.values()) for place in (0, 1)),
    )
    return [
        dict(zip(("team", "tables", "seen", "watched"), each, strict=True)) for each in (everything, *rows)
    ]
