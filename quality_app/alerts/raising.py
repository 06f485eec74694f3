"""Writes alerts, in the transaction of what they tell. They name rules and counts, and quote no cell."""

import re
from typing import Any

from django.db import transaction

from portal.accounts.models import User
from portal.pages import full_url
from portal.work import jobs
from portal.work.models import Job
from quality_app import reports
from quality_app.alerts.models import ENDINGS, Alert, Channel
from quality_app.alerts.routing import Audience, audience_of
from quality_app.incidents.models import Incident, headline
from quality_app.scans.models import Scan, ScanRun, Standing
from quality_app.scans.permissions import RuleAccess

JOB = "quality.send_alert"
_MOST_RULES = 5


def _line(text: str) -> str:
    # In Slack and Google Chat, <!channel> and <users/all> page everyone.
    return re.sub(r"<(?=[!@#/a-zA-Z])", "< ", " ".join(text.split()))[:400]


def _queue(
    audience: Audience, kind: str, title: str, lines: list[str], path: str, **about: Any
) -> list[Alert]:
    said = {
        "kind": kind,
        "title": _line(title),
        "body": "\n".join([*map(_line, lines), full_url(path)]),
        **about,
    }
    if not audience:
        Alert.objects.create(state=Alert.State.UNROUTED, **said)
    alerts = [
        Alert.objects.create(channel=each, channel_name=each.name, **said) for each in audience.channels
    ]
    alerts += [
        Alert.objects.create(recipient=each, channel_name=each.address[:100], **said)
        for each in audience.people
    ]
    for alert in alerts:
        start_sending(alert.channel_id, alert.recipient_id)
    return alerts


def start_sending(channel_id: int | None, recipient_id: int | None) -> None:
    """One job sends all that waits for a channel or a person."""
    payload = {"channel": channel_id, "recipient": recipient_id}
    if not Job.objects.filter(kind=JOB, payload=payload).exists():
        jobs.enqueue(JOB, payload)


def lines_for_anyone(scan: Scan, run: ScanRun, places: list[int]) -> list[reports.RuleLine]:
    """Returns the results of the rules at these places, as all who see the scan may read them."""
    result = run.result | {"rules": [run.result["rules"][place] for place in places]}
    return reports.rule_lines(RuleAccess.for_anyone(scan).shown_result(result, scan.definition))


def tell_of_bad_data(incident: Incident, run: ScanRun, rules: set[int], news: str) -> None:
    places = [place for place, rule in enumerate(run.tracks) if rule in rules]
    lines = [f"{news} {reports.headline(run.result).capitalize()}."]
    for each in lines_for_anyone(incident.scan, run, places[:_MOST_RULES]) if places else []:
        lines.append(f"- {each.rule.title}: {each.detail or 'fails'}")
    if len(places) > _MOST_RULES:
        lines.append(f"- and {len(places) - _MOST_RULES:,} more")
    _tell_of_trouble(incident, Standing.FAILED, lines)


def tell_of_check(incident: Incident, kind: str) -> None:
    if kind == Standing.OVERDUE:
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
    _queue(audience_of(scan), kind, title, lines, path, scan=scan, incident=incident)


def went_unheard(incident: Incident, standing: str) -> bool:
    """Its alert reached no one, and there is a channel to try now."""
    heard = incident.alerts.filter(kind=standing, state__in=[Alert.State.WAITING, Alert.State.SENT])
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
    title, lines = f"{ENDINGS[ending]}: {scan.table_id}", [why, f"Scan: {scan.name}."]
    _queue(told, ending, title, lines, path, scan=scan, incident=incident)


def tell_of_slide(scan: Scan, text: str) -> None:
    lines = [f"{text}.", f"The rule still passes. Scan: {scan.name}."]
    _queue(
        audience_of(scan),
        Alert.Kind.SLIDING,
        f"Quality is sliding in {scan.table_id}",
        lines,
        scan.get_absolute_url(),
        scan=scan,
    )


@transaction.atomic
def send_test(channel: Channel) -> Alert:
    [alert] = _queue(
        Audience([channel], []),
        Alert.Kind.TEST,
        "A test from Governance Portal",
        ["Nothing is wrong."],
        "/quality/alerts",
    )
    return alert
