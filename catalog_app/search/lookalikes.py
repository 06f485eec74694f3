"""Tells which of several tables with nearly one name people most likely want."""

import functools
import re

from catalog_app.entries.models import CERTIFIED, DEPRECATED

_VERSION = re.compile(r"_v(\d{1,4})$")
_UNFINISHED = re.compile(
    r"(^|_)(stg|staging|raw|tmp|temp|scratch|sandbox|backup|bak|old|nonprod|dev|derived|external)(_|$)"
)
_UNFINISHED_STARTS = frozenset({"stg", "staging", "raw", "tmp", "temp", "int", "base", "nonprod"})
_UNFINISHED_ENDS = frozenset({"tmp", "temp", "backup", "bak", "old", "copy", "staging"})


@functools.lru_cache(maxsize=10_000)
def without_version(name: str) -> tuple[str, int | None]:
    found = _VERSION.search(name)
    return (name[: found.start()], int(found[1])) if found else (name, None)


@functools.lru_cache(maxsize=10_000)
def _layer_of(dataset: str) -> str | None:
    found = _UNFINISHED.search(dataset.lower())
    return found[2] if found else None


def drawbacks(name: str, dataset: str, lifecycle: str, said: frozenset[str]) -> int:
    """Counts what speaks against a table. A layer or a version that the search has `said` does not."""
    layer, words = _layer_of(dataset), name.split("_")
    count = int(layer is not None and layer not in said)
    if len(words) > 1:
        if words[0] in _UNFINISHED_STARTS:
            count += words[0] not in said
        elif words[-1] in _UNFINISHED_ENDS:
            count += words[-1] not in said
        if without_version(name)[1] is not None:
            count += words[-1] not in said
    if lifecycle == DEPRECATED and DEPRECATED not in said:
        return count + 4
    return count - (lifecycle == CERTIFIED)
