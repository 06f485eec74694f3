"""Seeded histories of loads, in each rhythm that monitors learn, with faults put in."""

import math
import random
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

HOUR, DAY = 3600, 86_400
RHYTHMS = (
    "hourly",
    "office hours",
    "daily",
    "weekdays",
    "weekly",
    "month ends",
    "monthly",
    "growth",
    "clock changes",
    "none",
)
FAULTS = ("missed", "halved", "doubled", "empty", "repeated")
_FACTORS = {"halved": 0.5, "doubled": 2, "empty": 0}
_ZONES = ("Europe/London", "Europe/Paris", "America/Los_Angeles", "America/New_York")
Load = tuple[float, float]


class Fault(NamedTuple):
    kind: str
    time: float
    # It must be found within this many seconds.
    limit: float


class Case(NamedTuple):
    rhythm: str
    loads: list[Load]
    faults: list[Fault]
    start: float
    end: float


def _is_last(day: date, counts: Callable[[date], bool] = lambda day: True) -> bool:
    later = (day + timedelta(days=each) for each in range(1, 5))
    return counts(day) and next(filter(counts, later)).month != day.month


def _planned(dice: random.Random, rhythm: str, first: date, days: int) -> Iterator[Load]:
    """Yields each load's planned time, and its size as a share of the table's usual one."""
    is_local = rhythm in ("clock changes", "office hours") or dice.random() < 0.3
    zone = ZoneInfo(dice.choice(_ZONES) if is_local else "UTC")
    hour, minute, weekday = dice.randrange(24), dice.randrange(60), dice.randrange(7)
    weekend, swing = dice.choice([1, 1, 0.75, 0.4]), dice.uniform(0, 0.7)
    growth = dice.uniform(0.003, 0.02) if rhythm == "growth" else dice.uniform(-0.001, 0.002)
    peak = dice.uniform(1.8, 4) if rhythm == "month ends" else 1
    is_peak = dice.choice(
        [_is_last, lambda day: day.day == 1, lambda day: _is_last(day, lambda each: each.weekday() < 5)]
    )
    for number in range(days):
        day = first + timedelta(days=number)
        is_due = {
            "weekdays": day.weekday() < 5,
            "office hours": day.weekday() < 5,
            "weekly": day.weekday() == weekday,
            "monthly": is_peak(day),
        }
        share = (
            (weekend if day.weekday() > 4 and rhythm != "monthly" else 1)
            * (peak if is_peak(day) else 1)
            * (1 + growth) ** number
        )
        midnight = datetime(day.year, day.month, day.day, tzinfo=zone)
        if not is_due.get(rhythm, True):
            continue
        if rhythm in ("hourly", "office hours"):
            for time in range(
                int(midnight.timestamp()), int((midnight + timedelta(days=1)).timestamp()), HOUR
            ):
                own = datetime.fromtimestamp(time, zone).hour
                if rhythm == "hourly" or 7 <= own < 19:
                    yield time + 60 * minute, share * (1 + swing * math.sin((own - 8) * math.pi / 12))
        else:
            yield midnight.replace(hour=hour, minute=minute).timestamp(), share


def seed_faults(
    dice: random.Random, loads: list[Load], after: float, limit: float, count: int
) -> tuple[list[Load], list[Fault]]:
    """A repeated fault is one of the others, which comes again two to four loads later."""
    first = next(place for place, (time, _) in enumerate(loads) if time > after)
    places = range(first, len(loads) - 1, 8)
    kinds: dict[int, tuple[str, str]] = {}
    for place in dice.sample(places, min(count, len(places))):
        name = dice.choice(FAULTS)
        kinds[place] = name, dice.choice(FAULTS[:-1]) if name == "repeated" else name
        if name == "repeated" and place + 5 < len(loads):
            kinds[place + dice.randint(2, 4)] = kinds[place]
    faults = [Fault(name, loads[place][0], limit) for place, (name, _) in sorted(kinds.items())]
    done = {place: kind for place, (_, kind) in kinds.items()}
    changed = [
        (time, round(size * _FACTORS.get(done.get(place, ""), 1)))
        for place, (time, size) in enumerate(loads)
        if done.get(place) != "missed"
    ]
    return list(changed), faults


def case_of(rhythm: str, seed: int) -> Case:
    dice = random.Random(f"{rhythm} {seed}")
    days, learning = {"weekly": (280, 70), "monthly": (730, 200), "month ends": (180, 70)}.get(
        rhythm, (120, 35)
    )
    first = date(2025, 1, 1) + timedelta(days=dice.randrange(365))
    first = date(2025, dice.choice([1, 8]), dice.randint(5, 28)) if rhythm == "clock changes" else first
    start = datetime(first.year, first.month, first.day, tzinfo=UTC).timestamp()
    usual, noise = 10 ** dice.uniform(3, 7), dice.uniform(0.01, 0.1)
    if rhythm == "none":
        count = round(days * 10 ** dice.uniform(-1, 1))
        times = sorted(start + dice.uniform(0, days * DAY) for _ in range(count))
        return Case(
            rhythm,
            [(time, round(usual * dice.lognormvariate(0, 1))) for time in times],
            [],
            start,
            start + days * DAY,
        )
    is_hourly = rhythm in ("hourly", "office hours")
    delay = dice.uniform(60, 300 if is_hourly else 1500)
    loads = [
        (time + dice.gammavariate(3, delay / 2), usual * share * max(0.1, dice.gauss(1, noise)))
        for time, share in _planned(dice, rhythm, first, days)
    ]
    changed, faults = seed_faults(dice, loads, start + learning * DAY, (2 if is_hourly else 6) * HOUR, 4)
    return Case(rhythm, changed, faults, start, loads[-1][0])
