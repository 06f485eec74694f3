"""Words the alerts about an incident. They name rules and counts, and quote no cell."""

from portal.accounts.models import User
from quality_app import reports
from quality_app.alerts.models import ENDINGS, Alert, Channel
from quality_app.alerts.routing import Audience, audience_of
from quality_app.alerts.services import queue_alerts
from quality_app.incidents.models import Incident, headline
from quality_app.scans.models import ScanRun, Status
from quality_app.scans.row_data import lines_for_anyone

_MOST_RULES = 5


def tell_of_bad_data(incident: Incident, run: ScanRun, rules: set[int], news: str) -> None:
    places = [place for place, rule in enumerate(run.tracks) if rule in rules]
    lines = [f"{news} {reports.headline(run.result).capitalize()}."]
    for each in lines_for_anyone(incident.scan, run, places[:_MOST_RULES]) if places else []:
        lines.append(f"- {each.rule.title}: {each.detail or 'fails'}")
    if len(places) > _MOST_RULES:
        lines.append(f"- and {len(places) - _MOST_RULES:,} more")
    _tell_of_trouble(incident, Status.FAILED, lines)


def tell_of_check(incident: Incident, kind: str) -> None:
    if kind == Status.OVERDUE:
        meaning = "No run has come in time, so nobody has checked the newest rows."
    elif incident.scan.read_problem:
        meaning = (
            "Dataplex does not give its results, so bad data would go unnoticed. The portal has the cause."
        )
    else:
        meaning = "That says nothing about the data. The portal has the cause."
    _tell_of_trouble(incident, kind, [meaning])


def _tell_of_trouble(incident: Incident, kind: str, lines: list[str]) -> None:
    scan, entry = incident.scan, incident.scan.entry
    if entry and entry.has_failing_upstream:
        lines.append("A table upstream is failing too.")
    lines.append(f"Scan: {scan.name}. Owner: {(entry and entry.owner_names) or 'nobody'}.")
    title, path = headline(kind, scan), incident.get_absolute_url()
    queue_alerts(audience_of(scan), kind, title, lines, path, scan=scan, incident=incident)


def went_unheard(incident: Incident, status: str) -> bool:
    """Its alert reached no one, and there is a channel to try now."""
    heard = incident.alerts.filter(kind=status, state__in=[Alert.State.WAITING, Alert.State.SENT])
    return not heard.exists() and bool(audience_of(incident.scan))


def tell_of_ending(incident: Incident, ending: Alert.Kind, why: str) -> None:
    """It goes to those who were told, though the table may have another owner now."""
    if not (addressed := list(incident.alerts.values_list("channel", "recipient"))):
        return
    channels, people = zip(*addressed, strict=True)
    told = Audience(
        list(Channel.objects.filter(pk__in=channels)),
        list(User.objects.filter(pk__in=people, is_active=True)),
    )
    scan, path = incident.scan, incident.get_absolute_url()
    title, lines = (
        f"{ENDINGS[ending]}: {scan.table_id}",
        [why, incident.title if scan.is_monitor else f"Scan: {scan.name}."],
    )
    queue_alerts(told, ending, title, lines, path, scan=scan, incident=incident)
