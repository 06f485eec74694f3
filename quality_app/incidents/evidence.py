"""What an incident's reader needs beside its rules: what may have caused it, and whom it reaches."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from catalog_app.entries.models import Entry
from catalog_app.entry_page.timeline import event_for
from lineage_app.graph.cards import Card, cards_for
from lineage_app.graph.jobs import writers_of
from lineage_app.graph.lookup import card_of_entry
from lineage_app.graph.nodes import known_node_ids
from lineage_app.graph.walks import walk
from lineage_app.impact.reports import headline
from lineage_app.impact.services import impacts_of
from portal.accounts.models import User
from portal.audit.models import AuditRecord
from quality_app.health.columns import failing_columns
from quality_app.health.status import fqn_of_scan
from quality_app.incidents.models import Incident
from quality_app.scans.models import Scan, Status
from quality_app.specs.model import Rule

_CHANGES_SINCE = timedelta(days=14)
_MOST_COLUMNS, _LISTED = 3, 8


def card_of_scan(scan: Scan) -> Card:
    if scan.entry:
        return card_of_entry(scan.entry)
    pk = known_node_ids([fqn := fqn_of_scan(scan)]).get(fqn)
    return cards_for([pk])[pk] if pk else Card(0, fqn)


def columns_at_fault(incident: Incident) -> list[str]:
    """The list is empty where the whole table is in question, or too many columns to report on."""
    tracks = incident.scan.tracks.filter(pk__in=incident.failed_rules).order_by("id")
    columns = failing_columns(Rule(body, "") for body in tracks.values_list("body", flat=True))
    columns = incident.scan.summary.get("columns", []) if incident.scan.is_monitor else columns
    return columns if incident.kind == Status.FAILED and len(columns) <= _MOST_COLUMNS else []


def evidence_for(incident: Incident, user: User) -> dict[str, Any]:
    card, viewer, run = card_of_scan(incident.scan), user, incident.run
    columns = columns_at_fault(incident)
    impacts = impacts_of(card, columns or [""], viewer, listed=_LISTED)
    feeding = cards_for(walk(card.id, "upstream", 1, viewer, most_nodes=50).depths)
    tables = Entry.objects.visible_to(user).in_bulk([each.entry_id for each in (card, *feeding.values())])
    changes = AuditRecord.objects.filter(
        subject_type=Entry._meta.label_lower,
        subject_id__in=tables,
        action__in=["schema.changed", "entry.recreated"],
        at__gt=incident.opened_at - _CHANGES_SINCE,
        at__lte=incident.resolved_at or timezone.now(),
    ).order_by("-at")
    return {
        "card": card,
        "column": next(iter(columns), ""),
        "writers": writers_of(card, viewer, until=run.clock if run else None)[:3],
        "changes": [(each, event_for(each, tables[each.subject_id], user)) for each in changes[:5]],
        "impacts": [(headline(each), each) for each in impacts],
    }
