"""Cron schedules as Dataplex writes them: in UTC, or after CRON_TZ=zone."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo


def _zone_and_cron(schedule: str) -> tuple[str, str]:
    named = re.fullmatch(r"(?:CRON_)?TZ=(\S+)\s+(.*)", schedule)
    return (named[1], named[2]) if named else ("UTC", schedule)


def next_time(schedule: str, after: datetime) -> datetime:
    from cronsim import CronSim

    zone, cron = _zone_and_cron(schedule)
    return next(CronSim(cron, after.astimezone(ZoneInfo(zone))))


def in_words(schedule: str) -> str:
    """Spells a schedule out, as in "At 05:00 every day (UTC)". One that cannot be read stays as it is."""
    from cronsim import CronSim, CronSimError

    zone, cron = _zone_and_cron(schedule)
    try:
        return f"{CronSim(cron, datetime.now(UTC)).explain()} ({zone})"
    except CronSimError:
        return schedule


def checked_schedule(text: str) -> str:
    """Raises ValueError with the cause."""
    from cronsim import CronSimError

    schedule = " ".join(text[:200].split())
    try:
        next_time(schedule, datetime.now(UTC))
    except (CronSimError, LookupError, StopIteration, OSError, ValueError) as error:
        raise ValueError(
            f"Give a cron schedule such as `0 * * * *`, or `CRON_TZ=Europe/Paris 0 6 * * *`. {error}"
        ) from None
    return schedule
