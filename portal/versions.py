"""Versions of stored values. A page or a program sends back the version of what it was shown."""

import hashlib
import json
from typing import Any

from portal.errors import StateConflict


class StaleVersion(StateConflict):
    """Somebody has changed the thing since the person looked at it."""

    def __init__(self) -> None:
        super().__init__(
            "Somebody has changed this since you opened it, so nothing was saved.",
            remedy="Open it afresh, and make your change again.",
        )


def version_of(values: Any) -> str:
    """Returns a short digest, which is the same for equal values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:20]


def check_version(seen: str | None, values: Any) -> None:
    """Raises unless the values are as they were seen. A program that names no version passes."""
    if seen and seen != version_of(values):
        raise StaleVersion
