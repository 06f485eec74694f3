"""Writes alerts, in the transaction of what they tell. They name rules and counts, and quote no cell."""

import re
from typing import Any

from django.db import transaction

from portal.accounts.models import User
from portal.pages import full_url
from portal.work import jobs
from quality_app.alerts.models import Alert, Channel
from quality_app.alerts.routing import Audience, audience_of
from quality_app.incidents.models import Incident
from quality_app.scans.models import Scan, ScanRun, Standing

JOB = "quality.send_alert"
RECOVERED, SLIDING, TEST = "recovered", "sliding", "test"
_MOST_RULES = 5
_MEANINGS = {
    Standing.COULD_NOT_RUN.value: "That says nothing about the data. The portal has the cause.",
    Standing.OVERDUE.value: "No run has come in time, so nobody has checked the newest rows.",
}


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
        jobs.enqueue(JOB, {"alert": alert.pk})
    return alerts


def tell_of_trouble(
    incident: Incident, standing: str, title: str, run: ScanRun | None, places: list[int]
) -> None:
    from quality_app import reports

    scan, lines = incident.scan, [_MEANINGS[standing]] if standing in _MEANINGS else []
    if run and places:
        every = reports.rule_lines(run.result)
        lines = [f"{reports.headline(run.result).capitalize()}."]
        lines += [
            f"- {every[place].rule.title}: {every[place].detail or 'fails'}" for place in places[:_MOST_RULES]
        ]
        lines += [f"- and {len(places) - _MOST_RULES:,} more"] * (len(places) > _MOST_RULES)
    entry = scan.entry
    lines += ["A table upstream is failing too."] * bool(entry and entry.has_failing_upstream)
    lines.append(f"Scan: {scan.name}. Owner: {(entry and entry.owner_names) or 'nobody'}.")
    _queue(
        audience_of(scan), standing, title, lines, incident.get_absolute_url(), scan=scan, incident=incident
    )


def went_unheard(incident: Incident, standing: str) -> bool:
    """Its alert reached no one, and there is a channel to try now."""
    heard = incident.alerts.filter(kind=standing, state__in=[Alert.State.WAITING, Alert.State.SENT])
    return not heard.exists() and bool(audience_of(incident.scan))


def tell_of_recovery(incident: Incident, said: str, *, is_muted: bool) -> None:
    """To those who were told, though the table may have another owner now."""
    scan, told = (
        incident.scan,
        Audience(
            list(Channel.objects.filter(pk__in=incident.alerts.values("channel"))),
            list(User.objects.filter(pk__in=incident.alerts.values("recipient"), is_active=True)),
        ),
    )
    title, path = f"{'Muted' if is_muted else 'Recovered'}: {scan.table_id}", incident.get_absolute_url()
    _queue(told, RECOVERED, title, [f"{said} Scan: {scan.name}."], path, scan=scan, incident=incident)


def tell_of_slide(scan: Scan, text: str) -> None:
    lines = [f"{text}.", f"The rule still passes. Scan: {scan.name}."]
    _queue(
        audience_of(scan),
        SLIDING,
        f"Quality is sliding in {scan.table_id}",
        lines,
        scan.get_absolute_url(),
        scan=scan,
    )


@transaction.atomic
def send_test(channel: Channel) -> Alert:
    [alert] = _queue(
        Audience([channel], []),
        TEST,
        "A test from Governance Portal",
        ["Nothing is wrong."],
        "/quality/alerts",
    )
    return alert
