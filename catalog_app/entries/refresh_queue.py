"""Asks for entries to be derived again in the background. catalog_app.derived does it."""

from collections.abc import Iterable
from typing import NamedTuple

from portal.accounts.viewer import Viewer
from portal.db.rows import in_batches
from portal.work import jobs

REFRESH_JOB = "catalog.refresh_entries"
_ENTRIES_PER_JOB = 20_000


class Cause(NamedTuple):
    """Why entries are derived again. It goes on record for each one whose owners then change."""

    # Empty if only the portal's reading changes, as in an upgrade. Then nothing is recorded.
    how: str = "sync"
    by: str = ""
    # A person has reassigned them, so a former team's on-call goes with it.
    drops_pagers: bool = False

    @classmethod
    def of(cls, how: str, actor: Viewer, *, drops_pagers: bool = False) -> "Cause":
        return cls(how, actor.username or "a command", drops_pagers)


SYNC = Cause()


def refresh_later(entry_ids: Iterable[int], cause: Cause = SYNC) -> None:
    for batch in in_batches(sorted(set(entry_ids)), _ENTRIES_PER_JOB):
        jobs.enqueue(REFRESH_JOB, {"entries": batch, "cause": cause._asdict()})
