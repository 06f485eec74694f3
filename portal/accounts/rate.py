"""Stops a program that has run away. Each web process counts for itself, which costs no round trip."""

import functools
import time
from collections import Counter

from django.conf import settings

from portal.accounts.models import User


@functools.lru_cache(maxsize=1)
def _counts_in(minute: int) -> Counter[tuple[int, int]]:
    return Counter()


def seconds_to_wait(user: User, *, allowance: int = 1) -> int:
    """Counts a request. A route with a larger `allowance` is counted apart."""
    minute, second = divmod(int(time.time()), 60)
    counts = _counts_in(minute)
    counts[user.pk, allowance] += 1
    return (
        60 - second if 0 < settings.PORTAL_REQUESTS_A_MINUTE * allowance < counts[user.pk, allowance] else 0
    )
