"""The portal's own connection to Redis, which holds only what may be lost."""

import functools
from typing import TYPE_CHECKING

from django.conf import settings

if TYPE_CHECKING:
    from redis import Redis


def redis_client() -> "Redis":
    return _client(settings.REDIS_URL)


@functools.cache
def _client(url: str) -> "Redis":
    # Imported here, because it would add a quarter of a second to every command.
    from redis import Redis

    return Redis.from_url(url, socket_timeout=2, socket_connect_timeout=2, retry=None)
