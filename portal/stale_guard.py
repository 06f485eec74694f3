"""Keeps a change that was made from an older page or reply from erasing a newer one. It needs no Django.

A form or a service gives what the person saw, what they want and what is stored now.
"""

from collections.abc import Callable, Mapping
from typing import Any

from portal.errors import ChangedMeanwhile, StateConflict
from portal.versions import version_of

Fields = Mapping[str, Any]
_BLANK: tuple[Any, ...] = (None, "", [], {})


class StaleVersion(StateConflict):
    """Somebody has changed the thing since the person looked at it."""

    def __init__(self, remedy: str = "Open it afresh, and make your change again.") -> None:
        super().__init__(
            "Somebody has changed this since you opened it, so nothing was saved.", remedy=remedy
        )


def same(one: Any, other: Any) -> bool:
    """The order of a list means nothing, and neither does the way in which a value is empty."""
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(item in other for item in one)
    return bool(one == other or (one in _BLANK and other in _BLANK))


def differences(before: Fields, after: Fields) -> dict[str, Any]:
    return {name: value for name, value in after.items() if not same(value, before.get(name))}


def merge(seen: Fields, wanted: Fields, stored: Fields) -> tuple[dict[str, Any], list[str]]:
    """Returns the changes as they apply now, and the fields in which they would overwrite somebody else's.

    Lists never clash: what was added is added, and what was removed is removed.
    """
    merged, clashes = {}, []
    for name, ours in differences(seen, wanted).items():
        was, theirs = seen.get(name), stored[name]
        if isinstance(ours, list) and not same(was, theirs):
            was = was if isinstance(was, list) else []
            kept = [item for item in theirs if item in ours or item not in was]
            ours = kept + [item for item in ours if item not in was and item not in kept]
        elif not same(was, theirs) and not same(ours, theirs):
            clashes.append(name)
        merged[name] = ours
    return differences(stored, merged), clashes


def check_as_seen(seen: Fields, stored: Fields, as_text: Callable[[Any], str] = str) -> None:
    """Raises if any of the seen fields reads differently now."""
    now = {name: as_text(stored.get(name)) for name in seen}
    if moved := [name for name in seen if as_text(seen[name]) != now[name]]:
        told = " and ".join(f"{name} was changed to {now[name][:300] or 'nothing'!r}" for name in moved)
        raise ChangedMeanwhile(told, fields=tuple(moved))


def check_version(seen: str | None, stored: Any) -> None:
    """Guards a whole that cannot be merged by field. A program that names no version passes."""
    if seen and seen != version_of(stored):
        raise StaleVersion
