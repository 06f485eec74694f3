"""Follows deletions in the catalog, and forgets what is past its retention."""

from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from lineage_app.graph.models import OBSERVING, Assertion, Link, Process, Run
from lineage_app.graph.services import refresh_edges, refresh_edges_into
from lineage_app.openlineage.models import UnsentEvent
from portal.db.locks import Lock, hold_until_commit
from portal.db.rows import rows_of
from portal.work.jobs import JobContext

DELETIONS_JOB, RETENTION_JOB = "lineage.follow_deletions", "lineage.forget"
FORGETS_EVERY = timedelta(days=1)
_BATCH = 5000
# A retired link outlives Google's memory of it, or its edge would come back.
_ECHOES_LAST = timedelta(days=31)
_FOLLOW_DELETIONS = """
    UPDATE lineage_app_node node SET deleted_at = entry.deleted_at FROM catalog_app_entry entry
    WHERE entry.fqn_key = node.key AND {which}
    AND entry.deleted_at IS DISTINCT FROM node.deleted_at
    RETURNING node.id
"""


def follow_deletions(context: JobContext) -> Iterator[None]:
    """Ends a sync. It also finds the nodes that were made after their entries had gone."""
    with context.commit(last=True):
        _copy_deletions("entry.source_id = %s", context.run.source_id)
    yield


def follow_entries(entry_ids: list[int]) -> None:
    _copy_deletions("entry.id = ANY(%s)", entry_ids)


def _copy_deletions(which: str, parameter: object) -> None:
    hold_until_commit(Lock.LINEAGE)
    refresh_edges_into(pk for (pk,) in rows_of(_FOLLOW_DELETIONS.format(which=which), [parameter]))


def forget(context: JobContext) -> Iterator[None]:
    """A link that a definition states lasts until it is retired."""
    cut = timezone.now() - timedelta(days=settings.PORTAL_LINEAGE_DAYS)
    merely_seen = Q(origin__in=OBSERVING, process__whole_at=None)
    old = Link.objects.filter(Q(retired_at__lt=cut - _ECHOES_LAST) | merely_seen, recorded_at__lt=cut)
    is_more = True
    while is_more:
        with context.commit():
            hold_until_commit(Lock.LINEAGE)
            keys = list(old.values_list("target", "source", "process")[:500])
            Link.objects.filter(pk__in=keys).delete()
            refresh_edges((source, target) for target, source, _ in keys)
            is_more = bool(keys)
            for model in (Run, Assertion):
                ids = list(model.objects.filter(recorded_at__lt=cut).order_by().values_list("pk")[:_BATCH])
                is_more |= bool(model.objects.filter(pk__any=[pk for (pk,) in ids]).delete()[0])
        yield
    with context.commit(last=True):
        hold_until_commit(Lock.LINEAGE)
        UnsentEvent.objects.filter(received_at__lt=cut).delete()
        is_used = (Exists(model.objects.filter(process=OuterRef("pk"))) for model in (Link, Run))
        Process.objects.filter(*(~each for each in is_used)).delete()
    yield
