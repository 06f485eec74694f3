"""Finds an API token by its secret. Only a digest of the secret is stored."""

import functools
import hashlib
from datetime import timedelta

from django.utils import timezone

from portal.accounts.models import ApiToken
from portal.db.compiled import CompiledQuery


def digest_of(secret: str) -> str:
    # The secrets are 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def find_token(secret: str) -> ApiToken | None:
    return next(iter(_by_digest().rows(digest_of(secret))), None)


@functools.cache
def _by_digest() -> CompiledQuery[ApiToken]:
    return CompiledQuery(ApiToken, "own.digest = %s", related=["user"])


def note_use(token: ApiToken) -> None:
    now = timezone.now()
    # At most once a minute, so reading does not turn into writing.
    if token.last_used_at is None or now - token.last_used_at > timedelta(minutes=1):
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
