"""Versions of stored values. A page or a program sends back the version of what it was shown."""

import hashlib
import json
from typing import Any


def version_of(values: Any) -> str:
    """Returns a short digest, which is the same for equal values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:20]
