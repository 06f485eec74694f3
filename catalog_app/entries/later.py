"""Asks for entries to be derived again in the background. catalog_app.entries.derived does it."""

from collections.abc import Iterable

from portal.bulk import in_batches
from portal.work import jobs

REFRESH_JOB = "catalog.refresh_entries"
_ENTRIES_PER_JOB = 20_000


def refresh_later(entry_ids: Iterable[int]) -> None:
    for batch in in_batches(sorted(set(entry_ids)), _ENTRIES_PER_JOB):
        jobs.enqueue(REFRESH_JOB, {"entries": batch})
