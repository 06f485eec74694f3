"""Calls Google within a quota, with a timeout, retries and explained errors. SQL goes through queries.py."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from django.conf import settings

from portal.errors import PassingError
from portal.google import limiter
from portal.google.clients import place_of
from portal.google.errors import READ_ROLE, explain

Reply = TypeVar("Reply")
_TRIES = 4


def call(
    method: Callable[..., Reply],
    request: Any,
    *,
    resource: str,
    quota: limiter.Quota,
    role: str = READ_ROLE,
    tries: int = _TRIES,
) -> Reply:
    """`resource` starts with projects/P, and says whose quota and roles apply."""
    from google.api_core.retry import exponential_sleep_generator

    project, location = place_of(resource)
    pauses = exponential_sleep_generator(settings.PORTAL_RETRY_SECONDS, 30)
    while True:
        tries -= 1
        limiter.wait_for_turn(quota, project, location)
        try:
            # The clients' own retries skip the limiter, and do not cover 429.
            return method(request=request, retry=None, timeout=settings.PORTAL_GOOGLE_TIMEOUT)
        except Exception as error:
            explained = explain(error, project=project, role=role)
            if explained is None:
                raise
            if tries <= 0 or not isinstance(explained, PassingError):
                raise explained from error
        time.sleep(next(pauses))
