"""Turns looks at a table's metadata into loads, whether the table is appended to, replaced, sharded or
streamed.
"""

import itertools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from quality_app.learning import wording
from quality_app.learning.calendars import HOUR
from quality_app.learning.watcher import SHRANK, Finding, Watcher

_CHANGES_KEPT, _FEWEST_CHANGES = 12, 3
# A table is replaced, and not appended to, if it does not grow in this share of its changes.
_REPLACED_SHARE = 0.3
# Taking away less than this share is upkeep, such as a deletion on request.
_UPKEEP_SHARE = 0.02
_SHRUNK_SHARE, _SMALLEST_SHRUNK = 0.6, 100


class Snapshot(NamedTuple):
    modified_at: float
    # In the watcher's unit.
    total: int
    size: int
    # It changes with the description, the labels and the like, and not with the rows.
    metadata: str = ""
    # The name of the newest shard, if there are shards.
    shard: str = ""
    has_daily_partitions: bool = False


@dataclass
class Seen:
    """What the earlier looks have shown. It is stored as JSON."""

    last: Snapshot | None = None
    # The total after each of the last changes.
    totals: list[int] = field(default_factory=list)
    is_replaced: bool = False

    def __post_init__(self) -> None:
        self.last = self.last and Snapshot(*self.last)


def observe(
    watcher: Watcher, seen: Seen, snapshot: Snapshot, now: float, looked_at: float | None
) -> list[Finding]:
    """`looked_at` is the time of the look before this one."""
    last, seen.last, found = seen.last, snapshot, []
    time = min(now, max(snapshot.modified_at, watcher.history.last_time or 0))
    if last is None:
        seen.totals = [snapshot.total]
        if time > (watcher.history.last_time or 0) + HOUR:
            watcher.add_load(time, None, after_a_blind_spell=True)
    elif snapshot.shard != last.shard or (snapshot.total, snapshot.size) != (last.total, last.size):
        found = _follow_change(watcher, seen, last, time, _was_blind(watcher, now, looked_at))
    elif snapshot.modified_at > last.modified_at and snapshot.metadata == last.metadata:
        # It was written again with the same rows, as a small table that is replaced every night may be.
        _note_total(watcher, seen, snapshot.total)
        found = watcher.add_load(time, snapshot.total) if seen.is_replaced else []
    return found + watcher.look(now)


def _was_blind(watcher: Watcher, now: float, looked_at: float | None) -> bool:
    """Says whether several loads may have come between two looks."""
    schedule = watcher.state.schedule
    return looked_at is None or now - looked_at > (
        max(1.5 * schedule.period, HOUR / 2) if schedule else 26 * HOUR
    )


def _follow_change(
    watcher: Watcher, seen: Seen, last: Snapshot, time: float, is_blind: bool
) -> list[Finding]:
    assert seen.last is not None
    total, added = seen.last.total, seen.last.total - last.total
    if seen.last.shard:
        is_new = seen.last.shard != last.shard
        return watcher.add_load(time, total if is_new else added, after_a_blind_spell=is_blind)
    had_shrunk = len(seen.totals) > 1 and seen.totals[-1] < _SHRUNK_SHARE * seen.totals[-2]
    was_steady = all(later > _SHRUNK_SHARE * earlier for earlier, later in itertools.pairwise(seen.totals))
    _note_total(watcher, seen, total)
    if not seen.is_replaced and -_UPKEEP_SHARE * last.total < added <= 0:
        return []
    # Putting back what was lost is no load of a usual size.
    size = total if seen.is_replaced else None if had_shrunk else added
    found = watcher.add_load(time, size, after_a_blind_spell=is_blind)
    if not found and was_steady and total < _SHRUNK_SHARE * last.total and last.total >= _SMALLEST_SHRUNK:
        before, after = (wording.amount(watcher.unit, each) for each in (last.total, total))
        return [
            Finding(time, SHRANK, f"It had {before}, and has had {after} since {wording.moment(time, time)}.")
        ]
    return found


def _note_total(watcher: Watcher, seen: Seen, total: int) -> None:
    seen.totals = [*seen.totals[-_CHANGES_KEPT:], total]
    without_growth = sum(later <= earlier for earlier, later in itertools.pairwise(seen.totals))
    share = without_growth / (len(seen.totals) - 1 or 1)
    is_replaced = (
        share >= _REPLACED_SHARE / 2
        if seen.is_replaced
        else share >= _REPLACED_SHARE and without_growth >= _FEWEST_CHANGES
    )
    if is_replaced != seen.is_replaced:
        # The sizes so far measured something else.
        seen.is_replaced, loads = is_replaced, watcher.history.loads()
        watcher.history.replace(loads._replace(sizes=np.full(len(loads.sizes), math.nan)))
        watcher.state.volume, watcher.state.odd_kind = None, ""
