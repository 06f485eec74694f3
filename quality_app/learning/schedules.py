"""Learns when a table is loaded.

Time is cut into slots of equal length, such as hours or days. A schedule says which slots of the week, or
which day of the month, have a load, and how far into its slot that load has usually come.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from quality_app.learning import calendars
from quality_app.learning.calendars import DAY, HOUR, summer_shift
from quality_app.learning.history import AFTER_A_BLIND_SPELL, LATE, Loads

_PERIODS = (600, 900, 1200, 1800, *(hours * HOUR for hours in (1, 2, 3, 4, 6, 8, 12, 24)))
_FEWEST_LOADS, _FEWEST_WEEKLY, _FEWEST_MONTHLY, _FEWEST_DAYS = 6, 4, 3, 3
_LEAST_KEPT_SHARE, _MOST_STRAY_SHARE = 0.88, 0.15
# A table with this many loads in an hour is a stream, and its hours are counted whole.
_STREAM_LOADS = 10
# More outages than this are the table's way, and no longer exceptions.
_MOST_OUTAGES_EXCUSED = 4
_LONGEST_USUAL_GRACE = 4.25 * HOUR


@dataclass(frozen=True)
class Schedule:
    # The zone whose clock changes it follows, if any.
    zone: str
    period: int
    # Slots start this many seconds after a multiple of the period.
    offset: int
    # For each slot of the day, in seconds from its start: when a load usually comes, has come, and is late.
    usual: list[int]
    done: list[int]
    deadline: list[int]
    # For each slot of the week, whether it has a load. Slot 0 is one of them.
    weekly: list[bool]
    # In place of that, the day of the month on which it has one.
    monthly: str
    is_in_parts: bool

    @property
    def slots_in_a_day(self) -> int:
        return DAY // self.period

    def slot_of(self, time: float) -> int:
        return int((time + summer_shift(self.zone, time) - self.offset) // self.period)

    def start_of(self, slot: int) -> float:
        on_its_clock = slot * self.period + self.offset
        return on_its_clock - summer_shift(self.zone, on_its_clock - HOUR)

    def time_in(self, slot: int, seconds: list[int]) -> float:
        return self.start_of(slot) + seconds[slot % len(seconds)]

    def day_of(self, slot: Any) -> Any:
        """It takes an array of slots too."""
        return (slot * self.period + self.offset + self.usual[0]) // DAY

    def expects(self, slot: int) -> bool:
        if self.monthly:
            return self.monthly in calendars.places_in_month(self.day_of(slot))
        return self.weekly[slot % len(self.weekly)]

    def next_expected(self, slot: int) -> int:
        """Returns the first slot from this one on that has a load."""
        while not self.expects(slot):
            slot += 1
        return slot


def on_its_clock(times: Any, zone: str) -> Any:
    return times + np.array([summer_shift(zone, each) for each in times.tolist()]) if zone else times


def learn_schedule(loads: Loads, zone: str) -> tuple[Schedule, float] | None:
    """Returns the schedule with a measure of how badly it fits, or None if the table keeps to none."""
    if len(loads.times) < _FEWEST_MONTHLY or np.ptp(loads.times) < _FEWEST_DAYS * DAY:
        return None
    times = on_its_clock(loads.times, zone)
    gap = max(1, _quantiles(np.diff(loads.times), 0.5)[0])
    nearest = min(_PERIODS, key=lambda period: abs(math.log(period / gap)))
    for period in dict.fromkeys([nearest, *([HOUR] if nearest < HOUR else []), DAY]):
        if found := _with_period(times, loads, zone, period):
            return found
    return None


def _quantiles(values: Any, *shares: float) -> list[float]:
    in_order = np.sort(values)
    return [float(in_order[round(share * (len(in_order) - 1))]) for share in shares]


def _with_period(times: Any, loads: Loads, zone: str, period: int) -> tuple[Schedule, float] | None:
    is_punctual = (loads.marks & LATE) == 0
    is_stream = period == HOUR and loads.parts.sum() >= _STREAM_LOADS * len(np.unique(times // HOUR))
    if (offset := 0 if is_stream else _offset(times[is_punctual], period)) is None:
        return None
    slots, into = np.divmod(times - offset, period)
    slots = slots.astype(int)
    is_last = np.append(slots[1:] != slots[:-1], True)
    if not (timed := is_last & is_punctual).any():
        return None
    usual, done, deadline, spread = _timing(slots[timed], into[timed], period)
    if not is_stream and spread > min(0.65 * period, 8 * HOUR):
        return None
    shape: dict[str, Any] = {
        "zone": zone,
        "period": period,
        "offset": offset,
        "usual": usual,
        "done": done,
        "deadline": [period] * len(usual) if is_stream else deadline,
        "is_in_parts": bool(loads.parts.sum() > 1.2 * is_last.sum()),
    }
    every = np.arange(slots[0], slots[-1] + 1)
    has_load, counts = np.zeros(len(every), bool), _is_counted(every, slots, loads.marks)
    has_load[slots - slots[0]] = True
    every, has_load = every[counts], has_load[counts]
    weekly = _weekly(every, has_load, 7 * DAY // period)
    fewest = _FEWEST_WEEKLY if weekly.sum() == 1 else _FEWEST_LOADS
    if has_load.sum() >= fewest and (misfit := _misfit(weekly[every % len(weekly)], has_load)) is not None:
        return Schedule(weekly=weekly.tolist(), monthly="", **shape), misfit + spread / period
    if period == DAY and _FEWEST_MONTHLY <= has_load.sum() <= len(every) / 14:
        places = [calendars.places_in_month(int(day)) for day in (every * DAY + offset + usual[0]) // DAY]
        # Where several names fit, the one that falls latest raises no false alarm.
        names = dict.fromkeys(
            [calendars.LAST_DAY, calendars.FIRST_WORKDAY, calendars.LAST_WORKDAY, places[-1][0]]
        )
        misfits = {name: _misfit(np.array([name in each for each in places]), has_load) for name in names}
        if fitting := {name: misfit for name, misfit in misfits.items() if misfit is not None}:
            name = min(fitting, key=fitting.__getitem__)
            return Schedule(weekly=[], monthly=name, **shape), fitting[name] + spread / period
    return None


def _offset(times: Any, period: int) -> int | None:
    """Puts the start of the slots into the quietest stretch, somewhat before the loads."""
    if len(times) < _FEWEST_MONTHLY:
        return None
    angles = times % period * (2 * math.pi / period)
    centre = math.atan2(np.sin(angles).sum(), np.cos(angles).sum()) * period / (2 * math.pi)
    earliest, latest = _quantiles((times - centre + period / 2) % period - period / 2, 0.02, 0.98)
    return round(centre + earliest - 0.35 * (period - (latest - earliest))) % period


def _timing(slots: Any, into: Any, period: int) -> tuple[list[int], list[int], list[int], float]:
    """Also returns the length of time within which nearly all loads come."""
    # Loads at 06:00 and 15:00 lie at different places in their slots.
    groups = DAY // period if period > 2 * HOUR else 1
    own = slots % groups
    usual = np.array(
        [_quantiles(into[own == each] if (own == each).any() else into, 0.5)[0] for each in range(groups)]
    )
    earliest, done, late, latest = _quantiles(into - usual[own], 0.05, 0.9, 0.95, 0.995)
    # A clock that changes moves a load by an hour.
    grace = min(1.75 * HOUR + 2 * max(late, -earliest), _LONGEST_USUAL_GRACE)
    deadline = np.minimum(usual + max(grace, min(latest, 2 * late) + 1.25 * HOUR), period)
    as_lists = (np.minimum(each, period).astype(int).tolist() for each in (usual, usual + done, deadline))
    return next(as_lists), next(as_lists), next(as_lists), late - earliest


def _is_counted(every: Any, slots: Any, marks: Any) -> Any:
    """Slots that were empty during a known outage, or while nobody looked, say nothing about the schedule."""
    counts, gaps = np.ones(len(every), bool), np.diff(slots, prepend=slots[0])
    outages = np.flatnonzero((marks & LATE > 0) & (gaps > 1))
    longest = outages[np.argsort(-gaps[outages])[:_MOST_OUTAGES_EXCUSED]]
    for place in [*longest, *np.flatnonzero((marks & AFTER_A_BLIND_SPELL > 0) & (gaps > 1))]:
        counts[slots[place - 1] + 1 - slots[0] : slots[place] - slots[0]] = False
    return counts


def _weekly(slots: Any, has_load: Any, in_a_week: int) -> Any:
    seen = np.bincount(slots % in_a_week, minlength=in_a_week)
    loaded = np.bincount(slots % in_a_week, has_load, in_a_week)
    if has_load.mean() > 0.9 and not ((seen > 1) & (loaded == 0)).any():
        return loaded > 0 if seen.min() < 2 else np.ones(in_a_week, bool)
    return (loaded > 0.6 * seen) & (loaded > 1)


def _misfit(is_expected: Any, has_load: Any) -> float | None:
    """Returns the share of slots that go against the schedule, or None if too many do."""
    kept = (is_expected & has_load).sum()
    missing, stray = 1 - kept / max(1, is_expected.sum()), 1 - kept / has_load.sum()
    return float(missing + stray) if missing <= 1 - _LEAST_KEPT_SHARE and stray <= _MOST_STRAY_SHARE else None
