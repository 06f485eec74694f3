"""Times in a search. Each stands for a period in UTC: 2026-03 is all of March."""

import re
from datetime import UTC, datetime, timedelta

COMPARISONS = ("<", "<=", ">", ">=")
_TIME = re.compile(
    r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?)(?:[T ](\d\d?)(?::(\d\d)(?::(\d\d))?)?Z?)?)?)?", re.I | re.A
)
_DAYS_AGO = re.compile(r"-(\d{1,5})d", re.I | re.A)


def period_of(text: str) -> tuple[datetime, datetime] | None:
    """Returns the period's start and the first moment after it."""
    if ago := _DAYS_AGO.fullmatch(text):
        start = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(int(ago[1]))
        return start, start + timedelta(1)
    given = [int(part) for part in match.groups() if part] if (match := _TIME.fullmatch(text)) else []
    try:
        year, month, day, hour, minute, second = [*given, *[0, 1, 1, 0, 0, 0][len(given) :]]
        start = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
        if len(given) == 1:
            return start, start.replace(year=year + 1)
        if len(given) == 2:
            return start, (start + timedelta(31)).replace(day=1)
        return start, start + timedelta(seconds=(86_400, 3600, 60, 1)[len(given) - 3])
    except (ValueError, OverflowError):
        return None


def bounds_of(operator: str, period: tuple[datetime, datetime]) -> list[tuple[str, datetime]]:
    start, end = period
    one_sided = {"<": ("<", start), "<=": ("<", end), ">": (">=", end), ">=": (">=", start)}
    return [one_sided[operator]] if operator in one_sided else [(">=", start), ("<", end)]
