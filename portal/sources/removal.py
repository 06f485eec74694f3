"""Removes a source from the portal. Nothing is deleted in Google or in a folder."""

from collections.abc import Callable
from typing import NamedTuple

from django.db import transaction
from django.db.models import ProtectedError

from portal.accounts.viewer import Viewer
from portal.audit import log
from portal.db.locks import lock_catalog
from portal.errors import StateConflict
from portal.sources.models import Source
from portal.sources.services import settings_of


class Contents(NamedTuple):
    """What one app keeps for a source."""

    # Returns counts, by the plural that a person would use.
    summary: Callable[[Source], dict[str, int]]
    erase: Callable[[Source, Viewer], None]


# Apps add theirs. The last is erased first, since it may point to the others.
contents: list[Contents] = []


def contents_of(source: Source) -> dict[str, int]:
    """Returns what removing the source would erase."""
    counts = {name: count for each in contents for name, count in each.summary(source).items()}
    return {name: count for name, count in counts.items() if count}


def in_words(counts: dict[str, int]) -> str:
    return "; ".join(f"{name}: {count:,}" for name, count in counts.items())


@transaction.atomic
def remove_source(
    source: Source, *, actor: Viewer, with_entries: bool = False, seen: str | None = None
) -> None:
    """`seen` is the preview that the person agreed to. Restrictions stay, in case the source comes back."""
    lock_catalog()
    counts = contents_of(source)
    if with_entries and source.kind == Source.Kind.PORTAL:
        raise StateConflict("What was made in the portal exists nowhere else, so it is deleted one by one.")
    if seen is not None and seen != in_words(counts):
        raise StateConflict(f"{source.name} has changed since this preview.", remedy="Look at it again.")
    log.record("source.removed", source, source.name, actor, before=settings_of(source) | counts)
    if with_entries:
        for each in reversed(contents):
            each.erase(source, actor)
    try:
        source.delete()
    except ProtectedError:
        raise StateConflict(
            f"{source.name} holds entries, edits or scans, which removing it would erase.",
            remedy=f"`portal source remove {source.name} --with-entries` shows what would go.",
        ) from None
