"""Opens, updates and closes a scan's incident. Callers hold the scan's lock."""

from django.utils import timezone

from portal.accounts.viewer import SYSTEM, Viewer
from quality_app.alerts.models import Alert
from quality_app.health.failures import Changes, failing_runs, muted_rules
from quality_app.health.models import RuleTrack
from quality_app.health.status import publish_soon
from quality_app.incidents.alerts import tell_of_bad_data, tell_of_check, tell_of_ending, went_unheard
from quality_app.incidents.models import Incident
from quality_app.scans.models import Scan, ScanRun, Status

_RULES_NAMED = 5


def follow_run(scan: Scan, run: ScanRun, changes: Changes, failing: list[ScanRun], *, quietly: bool) -> None:
    """`failing` has the runs whose failures are open now, the newest first."""
    incident, muted = scan.incidents.unresolved().first(), muted_rules(scan) if failing else set()
    if incident:
        _note_outcome(incident, run)
    if rules := changes.new - muted:
        incident = _report_bad_data(
            scan, incident, run, rules, _what_is_new(incident, rules), quietly=quietly
        )
    elif rules := set(run.open_failures) - muted:
        incident = _report_bad_data(scan, incident, run, rules, "", quietly=quietly)
    elif run == scan.last_run and run.status == Status.COULD_NOT_RUN:
        incident = _report_check(scan, incident, Status.COULD_NOT_RUN, run, quietly=quietly)
    if incident is None:
        return
    unmuted = [each for each in failing if set(each.open_failures) - muted]
    if unmuted or (failing and incident.kind == Status.FAILED and run.row_count == 0):
        # Only a run with rows can show that nothing but muted rules fail.
        _keep_open(incident, Status.FAILED, (unmuted or failing)[0])
    elif changes.dropped and not failing:
        _close_unless_broken(
            incident, Alert.Kind.UNCHECKED, "The failing rule is no longer checked.", failing
        )
    else:
        said = "The rows that failed pass now." if run.is_recheck else "A run passed."
        _close_unless_broken(
            incident, Alert.Kind.RECOVERED, said if changes.mended else "A run completed.", failing
        )


def follow_overdue(scan: Scan, *, quietly: bool) -> None:
    _report_check(scan, scan.incidents.unresolved().first(), Status.OVERDUE, None, quietly=quietly)


def follow_reading(scan: Scan, failing: list[ScanRun]) -> None:
    """Follows a scan whose jobs can no longer be read from Dataplex, or can be again."""
    incident, said = scan.incidents.unresolved().first(), "Its results can be read again."
    if scan.read_problem:
        _report_check(scan, incident, Status.COULD_NOT_RUN, None, quietly=False)
    elif incident and incident.kind == Status.FAILED:
        incident.note(said)
        _keep_open(incident, incident.kind, incident.run)
    elif incident:
        _close_unless_broken(incident, Alert.Kind.RECOVERED, said, failing)


def follow_unmuted(scan: Scan, track: RuleTrack) -> None:
    run = next((each for each in failing_runs(scan) if track.pk in each.open_failures), None)
    if run and not scan.deleted_at:
        incident, news = scan.incidents.unresolved().first(), "A mute has ended, and its rule still fails."
        _report_bad_data(scan, incident, run, {track.pk}, news, quietly=False)


def close(incident: Incident, ending: Alert.Kind, why: str, actor: Viewer = SYSTEM) -> None:
    incident.resolved_at = timezone.now()
    incident.save(update_fields=["resolved_at"])
    if incident.scan.is_monitor:
        Scan.objects.filter(pk=incident.scan_id).update(deleted_at=incident.resolved_at)
    incident.note(f"Resolved. {why}".strip(), actor)
    tell_of_ending(incident, ending, f"Resolved by {actor.username}. {why}" if actor.person else why)
    publish_soon()


def _note_outcome(incident: Incident, run: ScanRun) -> None:
    """Says in Activity why a run that looks good, or a recheck, leaves the incident open."""
    if run.is_recheck and run.status != Status.PASSED:
        outcomes = {
            Status.FAILED.value: "The rows were checked again, and still fail.",
            Status.NO_ROWS.value: "The window has no rows now, so nothing shows that it is mended.",
        }
        incident.note(outcomes.get(run.status, f"The rows could not be checked again. {run.message}"))
    elif run.is_recheck and incident.scan.status == Status.FAILED:
        incident.note("A window was checked again, and passes now.")
    elif run.left_failures and run.status != Status.COULD_NOT_RUN and incident.kind == Status.FAILED:
        what = "A run found no rows" if run.row_count == 0 else "A later run passed"
        text = f"{what}. The rows that failed earlier were not rechecked."
        if incident.events.values_list("text", flat=True).last() != text:
            incident.note(text)


def _what_is_new(incident: Incident | None, rules: set[int]) -> str:
    if incident is None or incident.kind != Status.FAILED:
        return "A run found bad data."
    return "More rows fail." if rules <= set(incident.failed_rules) else "Another rule fails."


def _open(scan: Scan, kind: str, run: ScanRun | None, *, quietly: bool) -> Incident:
    publish_soon()
    opened_at = run.clock if run and quietly else timezone.now()
    return Incident.objects.create(scan=scan, kind=kind, run=run, opened_at=opened_at)


def _is_untold(incident: Incident, kind: str) -> bool:
    return kind not in incident.told or went_unheard(incident, kind)


def _report_bad_data(
    scan: Scan, incident: Incident | None, run: ScanRun, rules: set[int], news: str, *, quietly: bool
) -> Incident:
    """Without news, an alert goes out only if nobody has heard of the bad data yet."""
    is_first = incident is None or incident.kind != Status.FAILED
    incident = incident or _open(scan, Status.FAILED, run, quietly=quietly)
    if is_first:
        incident.note(news or "A run found bad data.")
    elif news:
        titles = [each.title for each in scan.tracks.filter(pk__in=rules).order_by("id")[:_RULES_NAMED]]
        incident.note(f"{news.removesuffix('.')}: {', '.join(titles)}.")
    if news or is_first:
        incident.last_news_at = timezone.now()
    incident.kind, incident.run = Status.FAILED, run
    incident.failed_rules = sorted({*incident.failed_rules, *rules})
    if not quietly and (news or _is_untold(incident, Status.FAILED)):
        incident.told = list(dict.fromkeys([*incident.told, Status.FAILED]))
        tell_of_bad_data(incident, run, rules, "" if is_first else news)
    incident.save(update_fields=["kind", "run", "told", "failed_rules", "last_news_at"])
    return incident


def _report_check(
    scan: Scan, incident: Incident | None, kind: str, run: ScanRun | None, *, quietly: bool
) -> Incident:
    """Reports a check that broke, is overdue or cannot be read."""
    is_noted = incident is not None and kind in (incident.kind, *incident.told)
    incident = incident or _open(scan, kind, run, quietly=quietly)
    if not is_noted:
        broken = "A run did not complete." if run else "Its results cannot be read from Dataplex."
        incident.note("No run has come in time." if kind == Status.OVERDUE else broken)
    if Status.values.index(kind) <= Status.values.index(incident.kind):
        incident.kind, incident.run = kind, run
    if not quietly and _is_untold(incident, kind):
        incident.told = list(dict.fromkeys([*incident.told, kind]))
        tell_of_check(incident, kind)
    incident.save(update_fields=["kind", "run", "told"])
    return incident


def _keep_open(incident: Incident, kind: str, run: ScanRun | None) -> None:
    """Forgets the alerts whose cause is over, so that the same trouble is told again if it returns."""
    told = incident.told if incident.scan.check_problem else [Status.FAILED.value]
    told = [each for each in incident.told if each in told and (each != Status.FAILED or kind == each)]
    if (incident.kind, incident.run_id, incident.told) != (kind, run and run.pk, told):
        incident.kind, incident.run, incident.told = kind, run, told
        incident.save(update_fields=["kind", "run", "told"])


def _close_unless_broken(incident: Incident, ending: Alert.Kind, why: str, failing: list[ScanRun]) -> None:
    """Any failure that is still open belongs to a muted rule."""
    scan = incident.scan
    if failing:
        ending, why = Alert.Kind.MUTED, "Only muted rules fail now."
    if not (problem := scan.check_problem):
        close(incident, ending, why)
    elif incident.kind == Status.FAILED and not failing:
        incident.note(f"{why} The check itself is not working yet.")
        _keep_open(incident, problem, scan.last_run if problem == Status.COULD_NOT_RUN else None)


def close_for_removal(scan: Scan) -> None:
    if incident := Scan.objects.locked(scan.pk).incidents.unresolved().first():
        close(incident, Alert.Kind.UNCHECKED, "The scan was removed.")
    publish_soon()
