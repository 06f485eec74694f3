"""Keeps a request or its answer in Redis for a short time. It is encrypted, since it may hold rows."""

import base64
import zlib
from typing import TYPE_CHECKING, Any, cast

import orjson
from django.utils.crypto import salted_hmac

from portal.db.redis import redis_client

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


def _cipher(name: str) -> "Fernet":
    from cryptography.fernet import Fernet

    return Fernet(base64.urlsafe_b64encode(salted_hmac(__name__, name, algorithm="sha256").digest()))


def keep(name: str, head: dict[str, Any], body: bytes, seconds: int) -> None:
    packed = zlib.compress(orjson.dumps(head) + b"\n" + body, level=1)
    redis_client().set(name, _cipher(name).encrypt(packed), ex=seconds)


def keep_longer(name: str, seconds: int) -> None:
    redis_client().expire(name, seconds)


def read(name: str, *, only_once: bool = False) -> tuple[dict[str, Any], bytes] | None:
    """Returns the head and the body, or None if they are gone."""
    stored = cast(bytes | None, redis_client().get(name))
    if stored is None or (only_once and not redis_client().delete(name)):
        return None
    head, _, body = zlib.decompress(_cipher(name).decrypt(stored)).partition(b"\n")
    return orjson.loads(head), body
