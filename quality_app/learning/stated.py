"""Reads a refresh schedule that somebody has stated, such as "daily", "every 15 minutes" or a cron line."""

import functools
import re
from datetime import UTC, datetime
from typing import NamedTuple

from portal.cron import checked_schedule, next_time
from quality_app.learning.calendars import DAY, HOUR

_UNITS = {
    "minute": 60,
    "min": 60,
    "hour": HOUR,
    "day": DAY,
    "dai": DAY,
    "night": DAY,
    "week": 7 * DAY,
    "month": 31 * DAY,
}
_PERIOD = re.compile(rf"(?:(?:every|each|once an?) ?(\d{{1,3}})? ?)?({'|'.join(_UNITS)})(?:ly|s)?")
_TIME_OF_DAY = re.compile(r"(?:(?:at|by) )?(\d\d?):(\d\d)(?: utc)?")
_CRON = re.compile(r"((?:CRON_)?TZ=\S+ )?[\d*][\d*/,-]*( [\w*/,?-]+){4}")


class Stated(NamedTuple):
    text: str
    # One of the two is set.
    cron: str = ""
    period: int = 0

    def next_load(self, last: float) -> tuple[float, float]:
        """Returns when the load after this one should have come, and when it is late."""
        if not self.cron:
            return last + 1.1 * self.period, last + self.period + min(
                max(0.75 * self.period, HOUR / 2), max(4 * HOUR, self.period / 10)
            )
        first = self._after(last)
        gap = self._after(first) - first
        # A load that comes a little early counts for that time.
        first = first + gap if first - last < min(gap / 4, 3 * HOUR) else first
        return first + min(gap / 4, HOUR), first + min(max(0.9 * gap, HOUR / 2), 3 * HOUR)

    def _after(self, time: float) -> float:
        return next_time(self.cron, datetime.fromtimestamp(time, UTC)).timestamp()


@functools.lru_cache(maxsize=1000)
def stated_in(text: str) -> Stated | None:
    """Returns None for text that promises no time, such as "on demand"."""
    if cron := _CRON.search(text):
        try:
            return Stated(text, cron=checked_schedule(cron[0]))
        except ValueError:
            return None
    words, _, rest = re.sub(r"[_@-]", " ", text.lower()).strip().partition(",")
    at = _TIME_OF_DAY.search(words) or _TIME_OF_DAY.fullmatch(rest.strip())
    words = _TIME_OF_DAY.sub("", words).strip()
    if words in ("weekdays", "on weekdays") and at and int(at[1]) < 24 and int(at[2]) < 60:
        return Stated(text, cron=f"{int(at[2])} {int(at[1])} * * 1-5")
    if not (found := _PERIOD.fullmatch(words)) or not (period := int(found[1] or 1) * _UNITS[found[2]]):
        return None
    if period == DAY and at and int(at[1]) < 24 and int(at[2]) < 60:
        return Stated(text, cron=f"{int(at[2])} {int(at[1])} * * *")
    return Stated(text, period=period)
