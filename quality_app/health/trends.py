"""What a scan's past says: whether a rule slides, and when the next run is late. It needs no Django."""

import itertools
import statistics
from collections import defaultdict
from datetime import date, datetime, timedelta
from typing import NamedTuple

from portal.cron import next_time

SLIDE_DAYS, RHYTHM_DAYS = 30, 15
_LEAST_POINTS, _RECENT = 7, 3
_NOTABLE_DROP, _NOTABLE_GROWTH = 0.005, 3
_LEAST_GRACE, _MOST_GRACE = timedelta(minutes=20), timedelta(hours=3)


class Slide(NamedTuple):
    before: float
    now: float


def slide_in(points: list[tuple[datetime, float]], threshold: float) -> Slide | None:
    """Pass ratios in order. A day is one point, unless there are few days."""
    if not points or points[-1][1] < threshold:
        return None
    # Failures have had their alert, and would make a recovery look like a slide.
    points = [each for each in points if each[1] >= threshold]
    by_day: dict[date, list[float]] = defaultdict(list)
    for at, ratio in points:
        by_day[at.date()].append(ratio)
    ratios = (
        [*map(statistics.fmean, by_day.values())]
        if len(by_day) >= _LEAST_POINTS
        else [each for _, each in points]
    )
    if len(ratios) < _LEAST_POINTS:
        return None
    early, recent = ratios[: max(_RECENT, len(ratios) // 3)], ratios[-_RECENT:]
    before, now = statistics.median(early), statistics.median(recent)
    # One bad day early on must not hide it, and one lately must not make it.
    is_steady = max(recent) < sorted(early)[len(early) // 5]
    has_grown = before - now >= _NOTABLE_DROP and 1 - now >= _NOTABLE_GROWTH * (1 - before)
    is_half_way = before - now >= (before - threshold) / 2 > 0
    return Slide(before, recent[-1]) if is_steady and (has_grown or is_half_way) else None


def due_by(cron: str, clocks: list[datetime], created_at: datetime) -> datetime | None:
    """`clocks` are of the recent runs, in order. Without a schedule, a week's rhythm stands for one."""
    if cron:
        try:
            due = next_time(cron, clocks[-1] if clocks else created_at)
            return due + min(max((next_time(cron, due) - due) / 8, _LEAST_GRACE), _MOST_GRACE)
        except Exception:  # Dataplex may take a schedule that the library does not
            return due_by("", clocks, created_at)
    if len({each.date() for each in clocks}) < _LEAST_POINTS:
        return None
    return clocks[-1] + 2 * max(later - earlier for earlier, later in itertools.pairwise(clocks))
