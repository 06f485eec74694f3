"""Learns how large a table's loads are.

It works on logarithms, where growth is a line, and the hour, the weekday and the month's end each add
something.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from quality_app.learning.calendars import places_at_month_end, weekday_of
from quality_app.learning.schedules import Schedule

_FEWEST_SIZES, _FEWEST_SPARSE = 7, 3
_DAYS_FITTED, _FEWEST_FITTED = 63, 26
_ROUNDS = 4
# A day at the turn of a month is special if its logarithm is this far off.
_SPECIAL = 0.27
# The first end of a month may be this many times as large as another day.
_UNKNOWN_MONTH_END = math.log(10)
_USUAL_EMPTY_SHARE = 0.03


class Band(NamedTuple):
    """The logarithms between which the expected size lies. They differ where the past leaves it open."""

    low: float
    high: float


@dataclass(frozen=True)
class Volume:
    # What a slot of the week is expected to have, at the slot `anchor`. None until it was seen twice.
    weekly: list[float | None]
    # Where a slot of the week was seen only twice: how far it then lay from that.
    doubts: list[float]
    anchor: int
    growth: float
    noise: float
    samples: int
    # By the names of a day at the end of a month, how far its loads have been off in each month.
    month_ends: dict[str, list[float]]
    may_be_empty: bool
    smallest: float

    def band(self, schedule: Schedule, slot: int) -> Band | None:
        place = slot % len(self.weekly)
        if (usual := self.weekly[place]) is None:
            return None
        usual += self.growth * (slot - self.anchor)
        low, high = self._at_month_end(schedule, slot)
        return Band(usual + low + min(0, self.doubts[place]), usual + high + max(0, self.doubts[place]))

    def _at_month_end(self, schedule: Schedule, slot: int) -> tuple[float, float]:
        """The last day is often the last working day too, so it takes months to tell which of them counts."""
        if schedule.monthly or not (places := places_at_month_end(schedule.day_of(slot))):
            return 0, 0
        same = self.month_ends.get("+".join(places), [])
        if len(same) > 1 and (min(same) > 0 or max(same) < 0):
            return (mean := sum(same) / len(same)), mean
        by_place = [
            [off for key, offs in self.month_ends.items() if place in key.split("+") for off in offs]
            for place in places
        ]
        known = [0, *(off for offs in by_place for off in offs)]
        is_new = not all(by_place) and sum(schedule.weekly) > 1
        return min(known), max(_UNKNOWN_MONTH_END if is_new else 0, *known)

    def tolerance(self, size: float) -> float:
        """Returns how far a load's logarithm may lie outside its band. Small counts vary more by chance."""
        doubt = 1 + 5 / self.samples if self.noise > 0.15 else 1
        steady = min(0.49, max(0.35 + 1 / self.samples, 8 * self.noise))
        return max(steady, 5.5 * self.noise * doubt - 0.22, 5 / math.sqrt(max(size, 1)))


def learn_volume(schedule: Schedule, slots: Any, sizes: Any) -> Volume | None:
    """Takes the slots that had a sound load, and their sizes."""
    is_sparse = bool(schedule.monthly) or sum(schedule.weekly) == 1
    may_be_empty = bool((sizes <= 0).sum() > max(1, _USUAL_EMPTY_SHARE * len(sizes)))
    slots, logs = slots[sizes > 0], np.log(sizes[sizes > 0])
    if len(slots) < (_FEWEST_SPARSE if is_sparse else _FEWEST_SIZES):
        return None
    in_a_week, anchor = 1 if schedule.monthly else 7 * schedule.slots_in_a_day, int(slots[-1])
    days = schedule.day_of(slots)
    at_month_end = np.isin(days, [day for day in range(days[0], days[-1] + 1) if places_at_month_end(day)])
    at_month_end &= not is_sparse and at_month_end.mean() < 0.4
    is_recent = (days > days[-1] - _DAYS_FITTED) | (np.arange(len(slots)) >= len(slots) - _FEWEST_FITTED)
    fit = _Fit(schedule, slots - anchor, slots % in_a_week, logs, in_a_week)
    fit.refine(is_recent & ~at_month_end)
    # Most tables take no notice of the month's end, and those days then count like others.
    month_ends = _month_ends(schedule, slots, fit.residuals(), fit.noise)
    if not any(any(each) for each in month_ends.values()):
        fit.refine(is_recent)
    seen = np.bincount(slots % in_a_week, minlength=in_a_week)
    return Volume(
        weekly=[
            round(each, 3) if count > 1 else None
            for each, count in zip(fit.weekly.tolist(), seen.tolist(), strict=True)
        ],
        doubts=np.where(seen < 3, fit.left_over(), 0).round(3).tolist(),
        anchor=anchor,
        growth=fit.growth,
        noise=fit.noise,
        samples=int(fit.used.sum()),
        month_ends=month_ends,
        may_be_empty=may_be_empty,
        smallest=float(np.exp(logs.min())),
    )


class _Fit:
    """Fits growth and a pattern over the week, leaving out the loads that lie far from both."""

    def __init__(self, schedule: Schedule, ages: Any, places: Any, logs: Any, in_a_week: int) -> None:
        self._ages, self._places, self._logs = ages.astype(float), places, logs
        every = np.arange(in_a_week)
        weekdays = weekday_of(schedule.day_of(every))
        # Ways to group the slots of a week, the coarsest first.
        self._groupings: list[Any] = [weekdays // 5, weekdays]
        if schedule.slots_in_a_day > 1:
            hours = every % schedule.slots_in_a_day
            self._groupings = [hours, *self._groupings, 2 * hours + weekdays // 5, every]
        self.weekly, self.growth, self.noise = np.zeros(in_a_week), 0.0, 0.0
        self.used = np.ones(len(logs), bool)

    def residuals(self) -> Any:
        return self._logs - self.weekly[self._places] - self.growth * self._ages

    def left_over(self) -> Any:
        """Returns the mean residual of each slot of the week."""
        counts = np.bincount(self._places, minlength=len(self.weekly))
        return np.bincount(self._places, self.residuals(), len(self.weekly)) / counts.clip(min=1)

    def refine(self, allowed: Any) -> None:
        self.used = allowed
        for number in range(_ROUNDS):
            free = self._fit_once()
            off = np.abs(self.residuals())
            spread = 1.48 * float(np.sort(off[allowed])[allowed.sum() // 2])
            used = allowed & (off <= max(0.38, 4 * spread))
            if number and (used == self.used).all():
                break
            self.used = used
        self.noise = math.sqrt(float((off[self.used] ** 2).sum()) / max(1, self.used.sum() - free))

    def _fit_once(self) -> float:
        """Returns how many numbers were fitted."""
        ages, places, logs = self._ages[self.used], self._places[self.used], self._logs[self.used]
        # Growth is measured between loads of the same slot of the week, so that the pattern cannot bend it.
        counts = np.bincount(places, minlength=len(self.weekly)).clip(min=1)
        older, larger = (
            each - (np.bincount(places, each, len(counts)) / counts)[places] for each in (ages, logs)
        )
        span, spare = float(older @ older), len(logs) - len(np.unique(places)) - 1
        slope = float(older @ larger) / span if span else 0
        variance = float(((larger - slope * older) ** 2).sum()) / spare if spare > 2 else 0.01
        self.growth = slope * slope**2 / (slope**2 + variance / span + 1e-18) if span else 0.0
        rest = logs - self.growth * ages
        self.weekly, free = np.full(len(counts), rest.mean()), 2.0
        rest = rest - rest.mean()
        for grouping in self._groupings:
            groups = grouping[places]
            sizes = np.bincount(groups, minlength=grouping.max() + 1)
            means = np.bincount(groups, rest, len(sizes)) / sizes.clip(min=1)
            # A group's own mean counts as far as the groups differ by more than chance would have them.
            by_chance = variance / sizes.clip(min=1) + 1e-9
            real = max(0.0, float((means**2 - by_chance)[sizes > 0].mean()))
            trust = np.where(means**2 > 9 * by_chance, 1, real / (real + by_chance)) * (sizes > 0)
            self.weekly += (trust * means)[grouping]
            rest = rest - (trust * means)[groups]
            free += float(trust.sum()) * (1 - 1 / len(sizes))
        return min(free, len(np.unique(places)) + 1.0)


def _month_ends(schedule: Schedule, slots: Any, residuals: Any, noise: float) -> dict[str, list[float]]:
    """A day that was not special has a zero."""
    days, firsts, counts = np.unique(schedule.day_of(slots), return_index=True, return_counts=True)
    means, found = np.add.reduceat(residuals, firsts) / counts, defaultdict(list)
    for day, count, mean in zip(days.tolist(), counts.tolist(), means.tolist(), strict=True):
        if places_at_month_end(day) and not schedule.monthly:
            is_special = abs(mean) > max(_SPECIAL, 3.2 * noise / math.sqrt(count))
            found["+".join(places_at_month_end(day))].append(round(mean, 3) if is_special else 0.0)
    return dict(found)
