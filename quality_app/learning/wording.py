"""Says what is usual for a table, in the words of a finding. Times are in UTC."""

import math
from datetime import UTC, datetime

from quality_app.learning.calendars import DAY, HOUR, WEEKDAYS, weekday_of
from quality_app.learning.schedules import Schedule

ROWS, BYTES = "rows", "bytes"
_SCALES = {
    ROWS: ((10**9, " billion rows"), (10**6, " million rows"), (1, " rows")),
    BYTES: ((10**9, " GB"), (10**6, " MB"), (10**3, " kB"), (1, " bytes")),
}


def amount(unit: str, *sizes: float) -> str:
    """Writes one size, or a range such as "2.2 to 2.6 million rows"."""
    scale, name = next((each for each in _SCALES[unit] if max(sizes) >= each[0]), _SCALES[unit][-1])
    digits = 2 if len(sizes) > 1 else 3

    def rounded(size: float) -> str:
        if scale == 1 and len(sizes) == 1:
            return f"{size:,.0f}"
        value = float(f"{size / scale:.{digits}g}")
        return f"{value:,.0f}" if value >= 100 or scale == 1 else f"{value:g}"

    text = " to ".join(dict.fromkeys(map(rounded, sizes))) + name
    return text.removesuffix("s") if text in ("1 rows", "1 bytes") else text


def clock(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%H:%M} UTC"


def moment(time: float, now: float) -> str:
    """Names a time in the past as a colleague would, such as "Thursday 05:02 UTC"."""
    days = int(now // DAY - time // DAY)
    day = (
        ""
        if not days
        else WEEKDAYS[weekday_of(int(time // DAY))]
        if days < 7
        else f"{datetime.fromtimestamp(time, UTC):%-d %B %Y}"
    )
    return f"{day} {clock(time)}".strip()


def rhythm(schedule: Schedule, slot: int) -> str:
    """Ends the sentence "Usually loaded ...", for the time of year of this slot."""
    by = f"by {clock(math.ceil(schedule.time_in(slot, schedule.done) / 300) * 300)}"
    if schedule.monthly:
        return f"{by} on {schedule.monthly} of the month"
    days = sorted(
        {weekday_of(schedule.day_of(each)) for each, is_due in enumerate(schedule.weekly) if is_due}
    )
    named = " and ".join(", ".join(f"{WEEKDAYS[each]}s" for each in days).rsplit(", ", 1))
    on = "" if len(days) == 7 else " on weekdays" if days == [0, 1, 2, 3, 4] else f" on {named}"
    if schedule.period == DAY:
        return f"{by}{on or ' every day'}"
    hours, minutes = divmod(schedule.period // 60, 60)
    every = (
        "every hour"
        if schedule.period == HOUR
        else f"every {hours} hours"
        if hours
        else f"every {minutes} minutes"
    )
    is_all_day = sum(schedule.weekly) >= 0.9 * len(days) * schedule.slots_in_a_day
    return f"{every}{'' if is_all_day else ' for a part of the day'}{on}"


def slots_like(schedule: Schedule, slot: int) -> str:
    """Says when the loads come that have the usual size of this slot."""
    day = f"on {WEEKDAYS[weekday_of(schedule.day_of(slot))]}s"
    return day if schedule.period == DAY else f"{day} around {clock(schedule.time_in(slot, schedule.usual))}"
