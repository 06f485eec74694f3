"""Clock changes and the ends of months. A time is in seconds since 1970, and a day in days since then."""

import functools
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

HOUR, DAY = 3600, 86_400
# One zone for each set of dates on which clocks change. Nothing else about a table's zone matters.
CLOCK_RULES = ("Europe/Berlin", "America/New_York", "Australia/Sydney")
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
LAST_DAY, LAST_WORKDAY, FIRST_WORKDAY = "the last day", "the last working day", "the first working day"
_FIRST_DAY = date(1970, 1, 1)


@functools.lru_cache(maxsize=100_000)
def _summer_shift(zone: str, hour: int) -> int:
    shift = datetime.fromtimestamp(hour * HOUR, ZoneInfo(zone)).dst()
    return int(shift.total_seconds()) if shift else 0


def summer_shift(zone: str, time: float) -> int:
    """Returns how far summer time has put the clock forward. An empty zone has no summer time."""
    return _summer_shift(zone, int(time // HOUR)) if zone else 0


def recent_clock_changes(time: float, days: int) -> set[int]:
    """Returns by how much any clocks have been moved in these last days."""
    return {
        summer_shift(zone, time + DAY / 2) - summer_shift(zone, time - days * DAY) for zone in CLOCK_RULES
    } - {0}


def weekday_of(day: int) -> int:
    return (day + 3) % 7


@functools.lru_cache(maxsize=4000)
def places_in_month(day: int) -> tuple[str, ...]:
    """Returns the ways to name a day within its month, such as "day 31" and "the last day"."""
    own = _FIRST_DAY + timedelta(days=day)
    names = [f"day {own.day}"]
    for name, step, only_workdays in (
        (LAST_DAY, 1, False),
        (LAST_WORKDAY, 1, True),
        (FIRST_WORKDAY, -1, True),
    ):
        further = (own + timedelta(days=step * each) for each in (1, 2, 3))
        beyond = next(each for each in further if not only_workdays or each.weekday() < 5)
        if beyond.month != own.month and (not only_workdays or own.weekday() < 5):
            names.append(name)
    return tuple(names)


@functools.lru_cache(maxsize=4000)
def places_at_month_end(day: int) -> tuple[str, ...]:
    """Names a day around the turn of a month. Any other day has no such name."""
    own, *others = places_in_month(day)
    before = [f"{ahead} before the end" for ahead in (1, 2) if LAST_DAY in places_in_month(day + ahead)]
    return (*others, *before, *([own] if own in ("day 1", "day 2") else []))
