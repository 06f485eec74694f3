"""Opens, updates and closes a scan's incident as its runs end. Callers hold the scan's lock."""

from django.utils import timezone

from quality_app.alerts import raising
from quality_app.health import publishing
from quality_app.health.models import RuleTrack
from quality_app.incidents.models import Incident, headline
from quality_app.scans.models import Scan, ScanRun, Standing

_NOTES = {
    Standing.FAILED.value: "A run found bad data.",
    Standing.COULD_NOT_RUN.value: "A run did not complete.",
    Standing.OVERDUE.value: "No run has come in time.",
}


def failing_places(run: ScanRun, *, with_muted: bool = False) -> list[int]:
    """Of the rules in its result."""
    muted = RuleTrack.objects.filter(scan=run.scan_id, muted_until__gt=timezone.now()).values_list(
        "pk", flat=True
    )
    left_out = set() if with_muted else set(muted)
    return [
        place
        for place, (each, track) in enumerate(zip(run.result.get("rules", []), run.tracks, strict=True))
        if not (each.get("passed") or each.get("rule", {}).get("suspended") or track in left_out)
        and each.get("outcome", "failed") == "failed"
    ]


def follow(scan: Scan, run: ScanRun, *, quietly: bool) -> None:
    is_muted = (
        run.standing == Standing.FAILED and not failing_places(run) and failing_places(run, with_muted=True)
    )
    if run.standing in _NOTES and not is_muted:
        _raise(scan, run.standing, run, quietly=quietly)
        return
    incident = scan.incidents.unresolved().first()
    # No new rows say nothing of the bad ones.
    if incident and not (
        run.row_count == 0 and incident.kind == Standing.FAILED and not _is_all_muted(incident)
    ):
        said = (
            "Only muted rules fail now."
            if is_muted
            else "A run passed."
            if run.row_count != 0
            else "A run completed."
        )
        close(scan, said)
        if incident.told:
            raising.tell_of_recovery(incident, said, is_muted=bool(is_muted))


def _is_all_muted(incident: Incident) -> bool:
    return bool(incident.run and not failing_places(incident.run))


def follow_overdue(scan: Scan, *, quietly: bool) -> None:
    _raise(scan, Standing.OVERDUE, None, quietly=quietly)


def follow_unmuted(scan: Scan, track: RuleTrack) -> None:
    run = scan.last_run
    if run is None or scan.deleted_at or run.standing != Standing.FAILED:
        return
    if track.pk in (run.tracks[place] for place in failing_places(run)):
        _raise(scan, Standing.FAILED, run, quietly=False)


def _raise(scan: Scan, standing: str, run: ScanRun | None, *, quietly: bool) -> None:
    incident = scan.incidents.unresolved().first()
    is_new = incident is None
    if incident is None:
        opened_at = run.clock if run and quietly else timezone.now()
        incident = Incident.objects.create(scan=scan, kind=standing, opened_at=opened_at)
        publishing.publish_soon()
    if is_new or standing != incident.kind:
        incident.note(_NOTES[standing])
    if Standing.values.index(standing) <= Standing.values.index(incident.kind):
        incident.kind, incident.run = standing, run
    if not quietly and (standing not in incident.told or raising.went_unheard(incident, standing)):
        incident.told = list(dict.fromkeys([*incident.told, standing]))
        places = failing_places(run) if run and standing == Standing.FAILED else []
        raising.tell_of_trouble(incident, standing, headline(standing, scan), run, places)
    incident.save(update_fields=["kind", "run", "told"])


def close(scan: Scan, why: str) -> None:
    for incident in scan.incidents.unresolved():
        Incident.objects.filter(pk=incident.pk).update(resolved_at=timezone.now())
        incident.note(f"Resolved. {why}")
        publishing.publish_soon()
