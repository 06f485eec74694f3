"""Whom to ask about, and where. No quota allows a question about every table in every sync."""

from datetime import timedelta

from django.db.models import Case, F, FilteredRelation, Q, QuerySet, When
from django.utils import timezone

from catalog_app.entries.models import Entry
from lineage_app.google.models import Poll
from portal.errors import PortalError
from portal.sources.models import Source
from portal.work.jobs import JobContext


def tables_of(source: Source) -> QuerySet[Entry]:
    tables = Entry.objects.live().tables().filter(source=source, is_older_shard=False)
    return tables.exclude(table_id="").exclude(dataset="")


def locations_of(source: Source) -> list[str]:
    """Returns the locations of the source's tables, in which the jobs on them run."""
    in_use = source.locations or tables_of(source).values_list("location", flat=True).distinct()
    return sorted(set(in_use) - {"global", *source.forbidden_locations})


def job_locations(source: Source) -> list[str]:
    """A project without tables runs its jobs where the other sources' tables are."""
    everywhere = (each for other in Source.objects.filter(kind=source.kind) for each in locations_of(other))
    return locations_of(source) or sorted(set(everywhere))


def due(tables: QuerySet[Entry], about: str, trusted_for: timedelta, most: int) -> list[int]:
    """Picks tables to ask about: changed ones, then new ones by use, then the longest unasked."""
    tables = tables.alias(poll=FilteredRelation("polls", condition=Q(polls__about=about)))
    has_changed = Q(poll__at__lt=F("remote_updated_at")) | Q(poll__at__lt=F("modified_at"))
    tables = tables.filter(has_changed | Q(poll__at=None) | Q(poll__at__lt=timezone.now() - trusted_for))
    turn = Case(When(has_changed, then=0), When(poll__at=None, then=1), default=2)
    return list(
        tables.order_by(turn, F("poll__at").asc(), "-use_count", "id").values_list("pk", flat=True)[:most]
    )


def note_polled(entries: list[Entry], about: str) -> None:
    Poll.objects.bulk_create(
        [Poll(entry=each, about=about, at=timezone.now()) for each in entries],
        update_conflicts=True,
        unique_fields=["entry", "about"],
        update_fields=["at"],
    )


def warn(context: JobContext, what: str, error: PortalError) -> None:
    """Reports a warning and not a failure, because the mirror still works without lineage."""
    context.report(
        PortalError(f"{what} {error.message}", detail=error.detail, remedy=error.remedy), warning=True
    )
