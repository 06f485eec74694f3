"""Keeps all workers together inside Google's quotas."""

import enum
import time

from django.conf import settings

from portal.db.redis import redis_client
from portal.google.unverified import (
    ENTITY_READS_A_MINUTE,
    LAKE_READS_A_MINUTE,
    LINK_WRITES_A_MINUTE,
)

_BURST_SHARE = 0.05
# Each caller books the next free moment, and is told how long to wait for it.
_BOOK = """
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local booked = math.max(tonumber(redis.call('GET', KEYS[1]) or 0), now - ARGV[2])
redis.call('SET', KEYS[1], string.format('%.6f', booked + ARGV[1]), 'EX', 600)
return string.format('%.6f', math.max(0, booked - now))
"""


class Quota(enum.Enum):
    """Calls a minute, per project and region, for one account."""

    ENTRY_READS = 6000
    ENTRY_WRITES = 1500
    TYPE_READS = 100
    TYPE_WRITES = 10
    GLOSSARY_READS = 200
    GLOSSARY_WRITES = 100  # noqa: PIE796
    LINK_READS = 400
    LINK_WRITES = LINK_WRITES_A_MINUTE
    SCAN_READS = 600
    SCAN_RUNS = 30
    SCAN_WRITES = 30  # noqa: PIE796
    LAKE_READS = LAKE_READS_A_MINUTE
    ENTITY_READS = ENTITY_READS_A_MINUTE
    # Twice this in a single region.
    LINEAGE_READS = 1000
    LINEAGE_WRITES = 1000  # noqa: PIE796
    BIGQUERY_READS = 3000
    # Pub/Sub counts bytes, and a feed's are few.
    FEED_READS = 60_000

    _calls: int

    def __new__(cls, calls: int) -> "Quota":
        # Numbered apart, because an enum would make two quotas of one size the same member.
        quota = object.__new__(cls)
        quota._value_, quota._calls = len(cls.__members__), calls
        return quota

    @enum.property
    def value(self) -> int:
        return self._calls


def book(quota: Quota, project: str, location: str) -> float:
    """Book one call. Returns the seconds until it may be made."""
    # Imported here, because it would add a quarter of a second to every command.
    from redis import RedisError

    if not settings.PORTAL_QUOTA_PERCENT:
        return 0
    interval = 60 / (quota.value * settings.PORTAL_QUOTA_PERCENT / 100)
    key = f"portal:quota:{quota.name}:{project}:{location}"
    try:
        wait = redis_client().eval(_BOOK, 1, key, str(interval), str(60 * _BURST_SHARE))
    except RedisError:
        # Unshared pacing may run over, and then Google's 429 and the retry take it from there.
        return interval
    return float(wait)


def wait_for_turn(quota: Quota, project: str, location: str) -> None:
    if seconds := book(quota, project, location):
        time.sleep(seconds)
