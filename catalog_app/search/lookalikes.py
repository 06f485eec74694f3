"""Tells which of several tables with nearly one name people most likely want."""

import functools
import re

from catalog_app.entries.models import CERTIFIED, DEPRECATED

_VERSION = re.compile(r"_v(\d{1,4})$")
_UNFINISHED = re.compile(
    r"(^|_)(stg|staging|raw|tmp|temp|scratch|sandbox|backup|bak|old|nonprod|dev|derived|external)(_|$)"
)
_UNFINISHED_NAME = re.compile(
    r"^(stg|staging|raw|tmp|temp|int|base|nonprod)_|_(tmp|temp|backup|bak|old|copy|staging)$"
)


@functools.lru_cache(maxsize=10_000)
def without_version(name: str) -> tuple[str, int | None]:
    found = _VERSION.search(name)
    return (name[: found.start()], int(found[1])) if found else (name, None)


@functools.lru_cache(maxsize=10_000)
def drawbacks(name: str, dataset: str, lifecycle: str, said: frozenset[str]) -> int:
    """Counts what speaks against a table. A layer or a version that the search has `said` does not."""
    marks = [_UNFINISHED.search(dataset.lower()), _UNFINISHED_NAME.search(name), _VERSION.search(name)]
    count = sum(mark[0].strip("_") not in said for mark in marks if mark)
    return count + {DEPRECATED: 0 if DEPRECATED in said else 4, CERTIFIED: -1}.get(lifecycle, 0)
