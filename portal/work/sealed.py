"""Keeps a request or its answer in Redis for a short time. It is encrypted, since it may hold rows."""

import base64
import itertools
import tempfile
import zlib
from collections.abc import Iterable
from typing import IO, TYPE_CHECKING, Any, cast

import orjson
from django.utils.crypto import salted_hmac

from portal.db.redis import redis_client

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

_BYTES_IN_MEMORY = 30_000_000


def _cipher(name: str) -> "Fernet":
    from cryptography.fernet import Fernet

    return Fernet(base64.urlsafe_b64encode(salted_hmac(__name__, name, algorithm="sha256").digest()))


def keep(name: str, head: dict[str, Any], body: Iterable[bytes], seconds: int) -> None:
    """Stores the body piece by piece, so that a large one is never in memory whole."""
    cipher, redis, draft = _cipher(name), redis_client(), f"{name}:draft"
    redis.delete(draft)
    for piece in itertools.chain([orjson.dumps(head)], body):
        with redis.pipeline() as both:
            both.rpush(draft, cipher.encrypt(zlib.compress(piece, level=1)))
            both.expire(draft, seconds)
            both.execute()
    redis.rename(draft, name)


def keep_longer(name: str, seconds: int) -> None:
    redis_client().expire(name, seconds)


def read(name: str, *, only_once: bool = False) -> tuple[dict[str, Any], IO[bytes]] | None:
    """Returns the head and the body, or None if they are gone."""
    cipher, redis, head = _cipher(name), redis_client(), None
    body = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
    for place in range(redis.llen(name)):
        if (stored := cast(bytes | None, redis.lindex(name, place))) is None:
            return None
        piece = zlib.decompress(cipher.decrypt(stored))
        if head is None:
            head = orjson.loads(piece)
        else:
            body.write(piece)
    body.seek(0)
    return None if head is None or (only_once and not redis.delete(name)) else (head, body)
