"""Delivers an alert through Apprise or by email.

It is marked sent only afterwards, so a crash repeats it at worst.
"""

import logging
import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.mail import send_mail
from django.utils import timezone

from portal.work.jobs import JobContext
from quality_app.alerts.models import Alert
from quality_app.alerts.raising import RECOVERED, SLIDING, TEST
from quality_app.alerts.routing import may_be_told

TRIED_FOR = timedelta(hours=24)
_CALL_SECONDS, _LONGEST_PAUSE_SECONDS = 20, 300
_TONES = {"failed": "failure", RECOVERED: "success", TEST: "info", SLIDING: "warning"}
# Its messages may quote a URL, which is a secret.
logging.getLogger("apprise").propagate = False


def service_at(url: str) -> Any:
    import apprise

    # Without pictures, whose addresses would be another site's.
    asset = apprise.AppriseAsset(
        app_id="Governance Portal",
        app_desc="Governance Portal",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        async_mode=False,
    )
    return apprise.Apprise.instantiate(url, asset=asset)


def _problem_sending(alert: Alert, url: str) -> str:
    import apprise

    if (service := service_at(url)) is None:
        return "Apprise no longer takes the channel's URL."
    result = apprise.Apprise(service).notify(
        alert.body,
        alert.title,
        _TONES.get(alert.kind, "warning"),
        body_format="text",
        timeout=_CALL_SECONDS,
        log_level=logging.WARNING,
    )
    if result:
        return ""
    said = " ".join(each.message for each in result.logs()) or "The service did not take it."
    return re.sub(r"\w+://\S+", "…", said)[:500]


def _problem_emailing(alert: Alert, address: str) -> str:
    try:
        send_mail(alert.title, f"{alert.body}\n\nYou get this as an owner of the table.", None, [address])
    except (OSError, ValueError) as error:
        return f"The mail server did not take it: {error}"[:500]
    return ""


def send_alert(context: JobContext) -> Iterator[None]:
    alert = Alert.objects.filter(pk=context.payload["alert"], state=Alert.State.WAITING).first()
    if alert is None:
        return
    ahead = Alert.objects.filter(
        incident=alert.incident_id, channel=alert.channel_id, recipient=alert.recipient_id, pk__lt=alert.pk
    )
    if alert.incident_id and ahead.filter(state=Alert.State.WAITING).exists():
        # A recovery must not overtake what it recovers from.
        context.pause(5 * settings.PORTAL_RETRY_SECONDS)
        yield
        return
    is_hopeless = alert.kind == TEST or alert.created_at < timezone.now() - TRIED_FOR
    if alert.channel:
        problem = _problem_sending(alert, alert.channel.url)
    elif alert.recipient and may_be_told(alert.recipient, alert.scan_id):
        problem = _problem_emailing(alert, alert.recipient.address)
    else:
        problem = (
            "This person may no longer see the table." if alert.recipient else "Its channel was removed."
        )
        is_hopeless = True
    alert.tries, alert.problem = alert.tries + 1, problem
    if not problem:
        alert.state, alert.sent_at = Alert.State.SENT, timezone.now()
    elif is_hopeless:
        alert.state = Alert.State.FAILED
    with context.commit(last=alert.state != Alert.State.WAITING):
        alert.save(update_fields=["tries", "problem", "state", "sent_at"])
    if not context.ended:
        context.pause(min(settings.PORTAL_RETRY_SECONDS * 2 ** min(alert.tries, 20), _LONGEST_PAUSE_SECONDS))
    yield
