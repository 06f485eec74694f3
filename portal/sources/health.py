"""Whether a source's mirror can be trusted."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from django.contrib.humanize.templatetags.humanize import naturaltime
from django.utils import timezone

from portal.accounts.models import User
from portal.db.compiled import CompiledQuery
from portal.sources.models import Source
from portal.work.runs import SyncRun


@dataclass(frozen=True)
class Health:
    source: Source
    status: str  # fresh, imported, local, waiting, held, stale or failing
    message: str = ""

    @property
    def needs_saying(self) -> bool:
        return bool(self.message)


def stale_after(source: Source) -> timedelta:
    if not source.sync_minutes:
        return timedelta(days=1)
    return max(timedelta(minutes=3 * source.sync_minutes), timedelta(hours=1))


def health_of(source: Source) -> Health:
    if source.kind == Source.Kind.PORTAL:
        return Health(source, "local")
    run = source.last_run
    synced = source.last_success_at
    age = f"The last good sync was {naturaltime(synced)}." if synced else "No sync has succeeded yet."
    if run and run.state == SyncRun.State.FAILED:
        if source.is_imported:
            return Health(
                source, "failing", "Part of the last import could not be read, so entries may be missing."
            )
        problem = run.problems.first()
        return Health(source, "failing", f"{problem.message if problem else 'The last sync failed.'} {age}")
    if run is None or synced is None:
        return Health(source, "waiting", "Its first sync has not finished, so entries may be missing.")
    if source.is_imported:
        return Health(source, "imported")
    if source.is_google and timezone.now() - synced > stale_after(source):
        return Health(source, "stale", age)
    if source.has_unread_scans:
        return Health(source, "failing", "Some of its scans cannot be read, so bad data may go unnoticed.")
    if run.held_deletions:
        message = f"{run.held_deletions:,} entries are no longer listed, and stay until an admin approves."
        return Health(source, "held", message)
    return Health(source, "fresh")


@functools.cache
def _visible_sources() -> CompiledQuery[Source]:
    """Nearly every page asks."""
    condition = "own.scope_id <> ALL(%s::bigint[]) AND (%s OR own.id = ANY(%s::bigint[])) ORDER BY own.name"
    return CompiledQuery(Source, condition, related=["last_run"])


def troubled_sources(user: User, source_ids: Iterable[int] | None = None) -> list[Health]:
    sources = _visible_sources().rows(user.hidden_scope_ids, source_ids is None, list(source_ids or ()))
    return [health for health in map(health_of, sources) if health.needs_saying]
