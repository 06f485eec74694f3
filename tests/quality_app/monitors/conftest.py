from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone


class Clock:
    """The portal's time. Day 0 is a Monday."""

    def __init__(self):
        self.set(0)

    def set(self, day, hour=0):
        self.now = datetime(2026, 6, 1, tzinfo=UTC) + timedelta(days=day, hours=hour)
        return self.now


@pytest.fixture
def clock(monkeypatch):
    own = Clock()

    def now(tz):
        own.now += timedelta(microseconds=1)
        return own.now

    monkeypatch.setattr(timezone, "datetime", type("datetime", (datetime,), {"now": now}))
    return own
