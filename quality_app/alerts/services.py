"""Writes alerts, in the transaction of what they tell. They name rules and counts, and quote no cell."""

import re
from typing import Any

from django.db import transaction

from portal.pages import full_url
from portal.work import jobs
from portal.work.models import Job
from quality_app.alerts.models import Alert, Channel
from quality_app.alerts.routing import Audience, audience_of
from quality_app.scans.models import Scan

JOB = "quality.send_alert"


def _line(text: str) -> str:
    # In Slack and Google Chat, <!channel> and <users/all> page everyone.
    return re.sub(r"<(?=[!@#/a-zA-Z])", "< ", " ".join(text.split()))[:400]


def queue_alerts(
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


def tell_of_slide(scan: Scan, text: str) -> None:
    lines = [f"{text}.", f"The rule still passes. Scan: {scan.name}."]
    queue_alerts(
        audience_of(scan),
        Alert.Kind.SLIDING,
        f"Quality is sliding in {scan.table_id}",
        lines,
        scan.get_absolute_url(),
        scan=scan,
    )


@transaction.atomic
def send_test(channel: Channel) -> Alert:
    [alert] = queue_alerts(
        Audience([channel], []),
        Alert.Kind.TEST,
        "A test from Governance Portal",
        ["Nothing is wrong."],
        "/quality/alerts",
    )
    return alert
