"""Makes ordinary incidents and alerts of findings. Callers hold Lock.MONITORS.

An incident belongs to a scan, so each gets one whose runner is the monitor. That scan is removed when the
incident closes, and so a table that is merely on time is not called checked.
"""

import uuid
from collections.abc import Collection
from datetime import datetime

from django.db.models import Q
from django.utils import timezone

from catalog_app.conversations.models import Follow
from catalog_app.entries.models import CERTIFIED, Entry
from lineage_app.graph.cards import Card, cards_for
from lineage_app.graph.lookup import card_of_entry
from lineage_app.graph.walks import Direction, walk
from portal.accounts.viewer import SYSTEM
from quality_app.alerts.models import Alert
from quality_app.alerts.routing import audience_of
from quality_app.alerts.services import queue_alerts
from quality_app.health.status import publish_soon
from quality_app.incidents import lifecycle
from quality_app.incidents.models import Incident
from quality_app.monitors.models import Finding, MonitorSetting
from quality_app.scans.models import Scan, Status
from quality_app.specs.shapes import QUALITY

# The tables that matter by themselves.
MATTERS = Q(use_count__gt=0) | Q(lifecycle=CERTIFIED) | Q(pk__in=Follow.objects.values("entry"))
_DEEPEST, _MOST_WALKED = 12, 2000


def cards_around(entry: Entry, direction: Direction, depth: int) -> list[tuple[Card, int]]:
    """Returns what feeds this entry or what it feeds, in the catalog or not, each with its distance."""
    start = card_of_entry(entry).id
    depths = walk(start, direction, depth, SYSTEM, most_nodes=_MOST_WALKED).depths if start else {}
    cards = cards_for(depths.keys() - {start})
    return [(card, abs(depths[pk])) for pk, card in cards.items() if card.entry_id != entry.pk]


def entries_around(entry: Entry, direction: Direction, depth: int = _DEEPEST) -> dict[int, int]:
    """Returns the distances of those that are in the catalog, by the ids of their entries."""
    return {card.entry_id: far for card, far in cards_around(entry, direction, depth) if card.entry_id}


def pages(entry: Entry, setting: MonitorSetting) -> bool:
    if setting.paging != MonitorSetting.Paging.AUTO:
        return setting.paging == MonitorSetting.Paging.ALWAYS
    return Entry.objects.filter(MATTERS, pk__any=[entry.pk, *entries_around(entry, "downstream")]).exists()


def _incident_of(entry: Entry, at: datetime) -> Incident:
    scans = Scan.objects.live().filter(entry=entry, runner=Scan.Runner.MONITOR).select_for_update(no_key=True)
    if (scan := scans.first()) and (incident := scan.incidents.unresolved().first()):
        return incident
    scan = Scan.objects.create(
        name="monitor",
        full_name=f"monitor:{uuid.uuid4().hex}",
        kind=Scan.Kind.QUALITY,
        runner=Scan.Runner.MONITOR,
        source_id=entry.source_id,
        scope_id=entry.scope_id,
        entry=entry,
        table=entry.label,
        definition={QUALITY: {"rules": []}},
        status=Status.FAILED,
        status_since=at,
    )
    return Incident.objects.create(scan=scan, kind=Status.FAILED, opened_at=at)


def _summarise(incident: Incident) -> None:
    """Puts the newest of the table's own findings where the dashboard reads a scan's worst rule."""
    own = list(incident.findings.open().filter(entry=incident.scan.entry_id).select_related("entry"))
    if own:
        columns = [name for each in own for name in each.columns] if all(each.columns for each in own) else []
        incident.scan.summary = {
            "headline": own[-1].title,
            "rule": own[-1].kind.capitalize(),
            "detail": own[-1].message,
            "failing": len(own),
            "columns": sorted({name.partition(".")[0].lower() for name in columns}),
        }
        incident.scan.save(update_fields=["summary"])
    publish_soon()


def report(finding: Finding, setting: MonitorSetting, *, quietly: bool = False) -> None:
    """Saves the finding. An alert goes out once for each kind of finding in an incident."""
    entry = finding.entry
    finding.incident = incident = _incident_of(entry, finding.at)
    same = incident.findings.open().filter(entry=entry, kind=finding.kind)
    is_news = bool(finding.columns) or not same.update(ended_at=timezone.now())
    finding.save()
    _summarise(incident)
    incident.note(finding.message)
    incident.last_news_at = timezone.now()
    if (is_news or not incident.told) and not quietly and pages(entry, setting):
        incident.told, scan = [Status.FAILED.value], incident.scan
        lines = [finding.message, f"Owner: {entry.owner_names or 'nobody'}."]
        queue_alerts(
            audience_of(scan),
            Status.FAILED,
            finding.title,
            lines,
            incident.get_absolute_url(),
            scan=scan,
            incident=incident,
        )
    incident.save(update_fields=["told", "last_news_at"])


def join(finding: Finding, root: Finding) -> None:
    """Adds a late table to the incident of the late table that it waits for. Nobody is told again."""
    finding.incident = root.incident
    finding.save()


def end(entry_ids: Collection[int], kinds: Collection[str], why: str) -> None:
    end_these(list(Finding.objects.open().filter(entry__any=entry_ids, kind__in=kinds)), why)


def end_these(findings: list[Finding], why: str) -> None:
    """An incident closes with the last of its findings."""
    if not findings:
        return
    Finding.objects.filter(pk__in=[each.pk for each in findings]).update(ended_at=timezone.now())
    for incident in Incident.objects.filter(pk__in={each.incident_id for each in findings}).order_by("id"):
        incident.scan = Scan.objects.locked(incident.scan_id)
        if not Incident.objects.unresolved().filter(pk=incident.pk).exists():
            continue
        if not incident.findings.open().exists():
            lifecycle.close(incident, Alert.Kind.RECOVERED, why)
        elif any(each.entry_id == incident.scan.entry_id for each in findings):
            incident.note(why)
            _summarise(incident)
