"""Has a sample of a table's values looked through for personal data: by itself in folders, and on request."""

from collections.abc import Iterator
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, F, OuterRef
from django.utils import timezone

from catalog_app.entries.models import Entry
from lineage_app.personal_data.models import Sampled
from lineage_app.personal_data.suspects import find_suspects
from portal.accounts.models import User
from portal.audit import log
from portal.errors import PortalError
from portal.sources.models import Source
from portal.work.jobs import JobContext

JOB, SAMPLED_EVERY = "quality.sample_files", timedelta(minutes=5)
_TABLES_A_TURN, _TRUSTED_FOR, _LEFT_ALONE_FOR = 20, timedelta(days=30), timedelta(minutes=3)


def sample_values(entry: Entry, *, actor: User | None = None) -> int:
    """Returns how many columns look personal. On BigQuery it is billed, under PORTAL_ROWS_MAX_BYTES."""
    from quality_app.engine.samples import personal_columns
    from quality_app.rows.services import ask
    from quality_app.scans.tables import place_of
    from quality_app.specs.model import PROFILE, Spec

    found = ask(place_of(Spec({PROFILE: {}}), entry), personal_columns, personal_columns)
    with transaction.atomic():
        find_suspects([entry.pk], {name.lower(): guess for name, guess in found.items()})
        if actor:
            log.record("values.sampled", entry, entry.label, actor)
    return len(found)


def sample_files(context: JobContext) -> Iterator[None]:
    """Each takes a process, so only a few are read in a turn: the newest first."""
    tables = Entry.objects.live().tables().filter(source__kind=Source.Kind.FILES).select_related("source")
    # A start and a first discovery have enough to do.
    tables = tables.filter(first_seen_at__lt=timezone.now() - _LEFT_ALONE_FOR)
    known = Sampled.objects.filter(columns=F("entry__column_count"), at__gt=timezone.now() - _TRUSTED_FOR)
    waiting = tables.exclude(Exists(known.filter(entry=OuterRef("pk"))))
    for entry in waiting.order_by("-id")[:_TABLES_A_TURN]:
        at = timezone.now()
        try:
            sample_values(entry)
        except PortalError:
            # It is tried again in an hour. Discovery has an action for a table that cannot be read.
            at -= _TRUSTED_FOR - timedelta(hours=1)
        Sampled.objects.update_or_create(entry=entry, defaults={"columns": entry.column_count, "at": at})
        yield
