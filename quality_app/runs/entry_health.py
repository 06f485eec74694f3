"""Puts statuses on entries, and groups incidents under the failing tables upstream of them."""

import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from django.db import transaction
from django.db.models import OuterRef, Q, Subquery

from catalog_app.derived import REFRESH_BATCH, refresh_entries
from catalog_app.entries.models import Entry
from lineage_app.graph.cards import cards_for
from lineage_app.graph.nodes import known_node_ids
from lineage_app.impact.causes import ALL_ROWS, causes_of
from portal.db.locks import Lock, held_if_free, lock_catalog
from portal.db.rows import in_batches
from portal.work.jobs import JobContext
from portal.work.leases import from_now
from portal.work.models import Job
from quality_app.definitions.services import entry_scanned
from quality_app.health.models import UpstreamFailure
from quality_app.health.status import PUBLISH_JOB, fqn_of_scan, publish_soon
from quality_app.incidents.models import Incident
from quality_app.scans.models import Scan, Status

# Lineage changes too, and says nothing.
PUBLISHED_EVERY = timedelta(minutes=5)
_LONGEST_REST_SECONDS = 10
_RANKS = {status: rank for rank, status in enumerate(Status.values)}


def publish_health(context: JobContext) -> Iterator[None]:
    """One worker does it at a time, and then rests, so that a flood of incidents leaves the others free."""
    started = time.monotonic()
    with held_if_free(Lock.HEALTH) as is_free:
        if is_free:
            publish()
            rest = min(2 * (time.monotonic() - started), _LONGEST_REST_SECONDS)
            Job.objects.filter(kind=PUBLISH_JOB, lease_until=None).update(due_at=from_now(rest))
        elif not Job.objects.filter(kind=PUBLISH_JOB, lease_until=None).exists():
            context.pause(1)
    yield


def publish() -> None:
    _adopt_tables()
    fields = ("table", "status", "summary", "entry__fqn", "entry__fqn_key", "entry__table_id")
    scans = list(Scan.objects.judging().select_related("entry").only(*fields).order_by("id"))
    names = {scan.pk: fqn_of_scan(scan) for scan in scans}
    ids = known_node_ids(set(names.values()))
    nodes = {pk: ids[name] for pk, name in names.items() if name in ids}
    failing = [scan for scan in scans if scan.status == Status.FAILED and scan.pk in nodes]
    causes = causes_of(
        {(nodes[scan.pk], column) for scan in failing for column in scan.summary.get("columns") or [ALL_ROWS]}
    )
    _group_incidents(nodes, causes)
    first_causes = _first_causes(causes, {nodes[scan.pk]: scan.pk for scan in reversed(failing)})
    upstream = {
        card.entry_id: first_causes[pk] for pk, card in cards_for(first_causes).items() if card.entry_id
    }
    statuses: dict[int, str] = {}
    for scan in sorted(scans, key=lambda each: _RANKS[each.status], reverse=True):
        if scan.entry_id and scan.status != Status.NEVER_SCANNED:
            statuses[scan.entry_id] = scan.status
    _store_causes(upstream)
    _store(statuses, set(upstream))


def _first_causes(causes: dict[int, int], candidates: dict[int, int]) -> dict[int, int]:
    """Follows each node's causes to the furthest one that is a candidate, and returns that one's id.

    `candidates` has an id for some of the failing nodes. In a ring, the lowest id is the cause.
    """
    furthest: dict[int, int | None] = {}
    for start in causes:
        path: dict[int, None] = {}
        node: int | None = start
        while node is not None and node not in furthest and node not in path:
            path[node] = None
            node = causes.get(node)
        found = furthest.get(node) if node is not None else None
        if node in path:
            ring = list(path)[list(path).index(node) :]
            found = min((candidates[each] for each in ring if each in candidates), default=None)
        for each in reversed(path):
            furthest[each] = found = found or candidates.get(each)
    return {node: found for node in causes if (found := furthest[node]) and found != candidates.get(node)}


def follow_entries(entry_ids: list[int]) -> None:
    tables = Entry.objects.filter(pk__any=entry_ids).exclude(table_id="").values("table_id")
    if Scan.objects.live().filter(entry=None, table__in=tables).exists():
        publish_soon()


def _adopt_tables() -> None:
    """A scan may be known before its table is."""
    table = Entry.objects.filter(table_id=OuterRef("table")).exclude(table_id="")
    orphans = Scan.objects.live().filter(entry=None).annotate(found=Subquery(table.values("pk")))
    for pk in orphans.exclude(found=None).values_list("pk", flat=True):
        Scan.objects.filter(pk=pk).update(
            entry=Subquery(table.values("pk")), scope=Subquery(table.values("scope"))
        )
    # A shard, an entity or an Iceberg table does not go by its entry's id.
    for pk, name in orphans.filter(table__regex=r"/|\d{8}$").values_list("pk", "table"):
        if entry := entry_scanned(name):
            Scan.objects.filter(pk=pk).update(entry=entry, scope=entry.scope_id)


def _group_incidents(nodes: dict[int, int], causes: dict[int, int]) -> None:
    incidents = list(Incident.objects.unresolved().only("scan", "kind", "parent").order_by("-id"))
    failing = [each for each in incidents if each.kind == Status.FAILED and each.scan_id in nodes]
    parents = _first_causes(causes, {nodes[each.scan_id]: each.pk for each in failing})
    for incident in incidents:
        # One at a time, as a batch of them would lock in another order than the ends of runs do.
        if (parent := parents.get(nodes.get(incident.scan_id, 0))) != incident.parent_id:
            Incident.objects.filter(pk=incident.pk).update(parent=parent)


def _store_causes(scans_by_entry: dict[int, int]) -> None:
    stored = dict(UpstreamFailure.objects.values_list("entry", "scan"))
    UpstreamFailure.objects.filter(pk__any=list(stored.keys() - scans_by_entry.keys())).delete()
    changed = [
        UpstreamFailure(entry_id=entry, scan_id=scan)
        for entry, scan in scans_by_entry.items()
        if stored.get(entry) != scan
    ]
    UpstreamFailure.objects.bulk_create(
        changed, batch_size=5000, update_conflicts=True, unique_fields=["entry"], update_fields=["scan"]
    )


def _store(statuses: dict[int, str], tainted: set[int]) -> None:
    judged = Entry.objects.filter(~Q(scan_status="") | Q(has_failing_upstream=True))
    stored = {row[0]: row[1:] for row in judged.values_list("pk", "scan_status", "has_failing_upstream")}
    moves = defaultdict(list)
    for pk in stored.keys() | statuses.keys() | tainted:
        if (wanted := (statuses.get(pk, ""), pk in tainted)) != stored.get(pk):
            moves[wanted].append(pk)
    for (status, is_tainted), ids in moves.items():
        for batch in in_batches(ids, REFRESH_BATCH):
            with transaction.atomic():
                lock_catalog()
                Entry.objects.filter(pk__any=batch).update(
                    scan_status=status, has_failing_upstream=is_tainted
                )
                refresh_entries(batch)
