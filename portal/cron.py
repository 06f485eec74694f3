"""Cron schedules as Dataplex writes them: in UTC, or after CRON_TZ=zone."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo


def next_time(schedule: str, after: datetime) -> datetime:
    from cronsim import CronSim

    named = re.fullmatch(r"(?:CRON_)?TZ=(\S+)\s+(.*)", schedule)
    zone, cron = named.groups() if named else ("UTC", schedule)
    return next(CronSim(cron, after.astimezone(ZoneInfo(zone))))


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
