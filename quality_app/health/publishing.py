"""Puts standings on entries, and groups incidents under the failing tables upstream of them."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from django.db import transaction
from django.db.models import OuterRef, Q, Subquery

from catalog_app.entries.derived import REFRESH_BATCH, refresh_entries
from catalog_app.entries.models import Entry
from lineage_app.graph.cards import Sight, cards_for
from lineage_app.graph.lookup import fqn_of_entry
from lineage_app.graph.names import canonical, fqn_of_table
from lineage_app.graph.nodes import known_node_ids
from lineage_app.graph.walking import walk
from portal.bulk import in_batches
from portal.locks import Lock, hold_until_commit
from portal.work import jobs
from portal.work.jobs import JobContext
from quality_app.incidents.models import Incident
from quality_app.scans.models import Scan, Standing

JOB = "quality.publish_health"
# Lineage and the catalog change too, and say nothing.
PUBLISHED_EVERY = timedelta(minutes=5)
MOST_DOWNSTREAM, _DEEPEST = 2000, 20


def publish_soon() -> None:
    """Apart, so that a run's end and its alert never wait for the catalog's lock."""
    jobs.enqueue_once(JOB, {})


def fqn_of_scan(scan: Scan) -> str:
    return fqn_of_entry(scan.entry) if scan.entry else canonical(fqn_of_table(scan.table) or scan.table)


def publish_health(context: JobContext) -> Iterator[None]:
    publish()
    yield


def publish() -> None:
    _adopt_tables()
    scans = list(Scan.objects.judging().select_related("entry").defer("definition", "applied"))
    names = {scan.pk: fqn_of_scan(scan) for scan in scans}
    ids = known_node_ids(set(names.values()))
    nodes = {pk: ids[name] for pk, name in names.items() if name in ids}
    failing = {nodes[each.pk] for each in scans if each.standing == Standing.FAILED and each.pk in nodes}
    below = {node: _downstream_of(node) for node in failing}
    _group_incidents(nodes, below)
    tainted = {card.entry_id for card in cards_for(set().union(*below.values())).values() if card.entry_id}
    standings: dict[int, str] = {}
    for scan in sorted(scans, key=lambda each: Standing.values.index(each.standing), reverse=True):
        if scan.entry_id and scan.standing != Standing.NEVER_SCANNED:
            standings[scan.entry_id] = scan.standing
    _store(standings, tainted)


def _downstream_of(node: int) -> set[int]:
    found = walk(
        node, "downstream", _DEEPEST, Sight(None), most_nodes=MOST_DOWNSTREAM, most_edges=10 * MOST_DOWNSTREAM
    )
    return set(found.depths) - {node}


def _adopt_tables() -> None:
    """A scan may be known before its table is."""
    table = Entry.objects.filter(table_id=OuterRef("table")).exclude(table_id="")
    orphans = Scan.objects.live().filter(entry=None).annotate(found=Subquery(table.values("pk")))
    for pk in orphans.exclude(found=None).values_list("pk", flat=True):
        Scan.objects.filter(pk=pk).update(
            entry=Subquery(table.values("pk")), scope=Subquery(table.values("scope"))
        )


def _group_incidents(nodes: dict[int, int], below: dict[int, set[int]]) -> None:
    incidents = list(Incident.objects.unresolved().order_by("id"))
    causes = [each for each in incidents if each.kind == Standing.FAILED and nodes.get(each.scan_id) in below]
    above: dict[int, list[Incident]] = defaultdict(list)
    for incident in incidents:
        own = nodes.get(incident.scan_id, 0)
        for cause in causes:
            # In a ring, the older one is the cause.
            is_mutual = incident in causes and nodes[cause.scan_id] in below[own] and incident.pk < cause.pk
            if own in below[nodes[cause.scan_id]] and not is_mutual:
                above[incident.pk].append(cause)
    for incident in incidents:
        parent = next((each.pk for each in above[incident.pk] if not above[each.pk]), None)
        if parent != incident.parent_id:
            Incident.objects.filter(pk=incident.pk).update(parent=parent)


def _store(standings: dict[int, str], tainted: set[int]) -> None:
    judged = Entry.objects.filter(~Q(scan_standing="") | Q(has_failing_upstream=True))
    stored = {row[0]: row[1:] for row in judged.values_list("pk", "scan_standing", "has_failing_upstream")}
    moves = defaultdict(list)
    for pk in stored.keys() | standings.keys() | tainted:
        if (wanted := (standings.get(pk, ""), pk in tainted)) != stored.get(pk):
            moves[wanted].append(pk)
    for (standing, is_tainted), ids in moves.items():
        for batch in in_batches(ids, REFRESH_BATCH):
            with transaction.atomic():
                hold_until_commit(Lock.CATALOG)
                Entry.objects.filter(pk__any=batch).update(
                    scan_standing=standing, has_failing_upstream=is_tainted
                )
                refresh_entries(batch)
