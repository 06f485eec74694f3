"""What people ask of monitors, and tell them."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from catalog_app.entries.lookup import entry_for_each
from catalog_app.entries.models import Entry
from portal.accounts.models import User
from portal.accounts.viewer import Viewer
from portal.audit import log
from portal.errors import InvalidFields, PortalError, StateConflict
from quality_app.alerts.models import Alert
from quality_app.incidents import lifecycle, services
from quality_app.incidents.models import Incident
from quality_app.monitors.models import Finding, Monitor
from quality_app.monitors.selectors import (
    FRESH,
    LATE,
    UNKNOWN,
    freshness_of,
    key_of,
    keys_behind,
    monitors_behind,
)
from quality_app.specs.shapes import Json

EXPECTED, NEW_NORMAL = "expected", "new normal"
_SAID = {EXPECTED: "This was expected.", NEW_NORMAL: "This is the new normal."}


def answer(
    incident: Incident, choice: str, text: str = "", seen_at: datetime | None = None, *, actor: User
) -> None:
    """Resolves a monitor's incident.

    What was expected stays out of the baseline, and a new normal replaces it.
    """
    from quality_app.monitors.batches import batch_of

    if choice not in _SAID:
        raise InvalidFields({"answer": f"Give {EXPECTED} or {NEW_NORMAL}."})
    if not incident.scan.is_monitor:
        raise StateConflict("A monitor did not open this incident.", remedy="Resolve it.")
    with batch_of(Monitor.objects.none()) as batch:
        own, comment = services.still_as_seen(incident, text, seen_at)
        findings = list(own.findings.open().select_related("entry"))
        for finding in findings:
            for monitor in batch.include(Monitor.objects.filter(key=key_of(finding.entry))):
                watcher, is_own = batch.watcher(monitor), finding.entry_id == own.scan.entry_id
                if finding.kind == Finding.Kind.LATE:
                    watcher.excuse(batch.now.timestamp())
                    watcher.state.is_late_as_expected = True
                if choice == NEW_NORMAL and is_own:
                    watcher.start_again() if finding.kind == Finding.Kind.LATE else watcher.accept_size()
            if choice == NEW_NORMAL and finding.kind == Finding.Kind.NULLS:
                Finding.objects.filter(pk=finding.pk).update(is_new_normal=True)
        own.findings.open().update(ended_at=batch.now)
        lifecycle.close(own, Alert.Kind.ACCEPTED, said := f"{_SAID[choice]} {comment}".strip(), actor)
        log.record("incident.resolved", own, own.scan.table_id, actor, after={"said": said})


def check_fresh(name: str, viewer: Viewer, most_hours: float | None = None) -> Json:
    """Looks at the table now. With `most_hours` its last load may be that old, whatever its schedule."""
    from quality_app.monitors import observers

    entry = entry_for_each(Entry.objects.visible_to(viewer).live().tables(), [name])[name]
    if isinstance(entry, PortalError):
        raise entry
    with transaction.atomic():
        observers.monitors_for([entry.pk])
    started = timezone.now()
    observers.follow_runs(observers.runs_of(entry))
    for monitor in monitors_behind(entry, viewer):
        observers.look_now(monitor)
    if not (freshness := freshness_of(entry, viewer)) or not (loaded_at := freshness.monitor.loaded_at):
        return {
            "table": entry.label,
            "status": UNKNOWN,
            "loaded_at": None,
            "message": "The portal has seen no load of it.",
        }
    status, verdict, monitor = freshness.status, freshness.verdict, freshness.monitor
    if most_hours is not None:
        oldest = min(each.loaded_at or started for each in monitors_behind(entry, viewer))
        has_looked = monitor.origin == Monitor.Origin.RUNS or (monitor.looked_at or loaded_at) >= started
        status = FRESH if started - oldest <= timedelta(hours=most_hours) else LATE if has_looked else UNKNOWN
        verdict, loaded_at = (
            f"It may be {most_hours:g} hours old."
            if has_looked or status == FRESH
            else "The portal could not look.",
            oldest,
        )
    known = [
        each for each in monitors_behind(entry, viewer) if each.loaded_at and (each.due_at or most_hours)
    ]
    if status == FRESH and len(known) < len(keys_behind(entry)):
        status, verdict = UNKNOWN, "That is not known of every table that it reads."
    message = f"It was last loaded on {loaded_at:%-d %b at %H:%M} UTC. {verdict} {monitor.problem}".strip()
    return {"table": entry.label, "status": status, "loaded_at": loaded_at.isoformat(), "message": message}
