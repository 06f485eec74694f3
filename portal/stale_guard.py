"""Brings together two people's changes to one term."""

from collections.abc import Mapping
from typing import Any


def same(one: Any, other: Any) -> bool:
    """The order of a list means nothing."""
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(item in other for item in one)
    return bool(one == other or not (one or other))


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in after.items() if not same(value, before.get(name))}


def merge(
    base: Mapping[str, Any], changes: Mapping[str, Any], current: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """The changes as they apply now, and the fields in which they would overwrite somebody else's.

    Lists never clash: what was added is added, and what was removed is removed.
    """
    merged, clashes = {}, []
    for name, ours in differences(base, changes).items():
        was, theirs = base.get(name), current[name]
        if isinstance(ours, list) and not same(was, theirs):
            kept = [item for item in theirs if item in ours or item not in (was or [])]
            ours = kept + [item for item in ours if item not in (was or []) and item not in kept]
        elif not same(was, theirs) and not same(ours, theirs):
            clashes.append(name)
        merged[name] = ours
    return differences(current, merged), clashes
