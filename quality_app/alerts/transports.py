"""Hands a message to a channel's service through Apprise, or to the mail server."""

import logging
import re
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from django.core.mail import send_mail

from portal.errors import PortalError
from quality_app.alerts.messages import Message
from quality_app.alerts.models import Alert

_CALL_SECONDS = 20
_TONES = {Alert.Kind.FAILED.value: "failure", Alert.Kind.RECOVERED.value: "success"}
_CALM_KINDS = (Alert.Kind.TEST, Alert.Kind.ACCEPTED, Alert.Kind.RESOLVED)
# Its messages may quote a URL, which is a secret.
logging.getLogger("apprise").propagate = False


class NotDelivered(PortalError):
    pass


def service_at(url: str) -> Any:
    """Returns Apprise's service for the URL, or None. A web address that it does not know gets JSON."""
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
    if (service := apprise.Apprise.instantiate(url, asset=asset)) is not None:
        return service
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    if parts.scheme not in ("http", "https"):
        return None
    # Apprise passes on a parameter whose name starts with a dash, and takes the others as its own.
    query = urlencode([(f"-{name}", value) for name, value in parse_qsl(parts.query, keep_blank_values=True)])
    as_json = parts._replace(scheme=parts.scheme.replace("http", "json"), query=query, fragment="")
    return apprise.Apprise.instantiate(as_json.geturl(), asset=asset)


def is_pager(url: str) -> bool:
    return url.lower().startswith("pagerduty://")


def page(url: str, message: Message, key: str, action: str) -> None:
    """Triggers or resolves the PagerDuty alert that has this key."""
    # PagerDuty refuses a summary of over 1,024 characters, so the link also goes apart.
    link = message.body.rpartition("\n")[2]
    options = urlencode({"dedup": key, "action": action, "overflow": "truncate", "click": link})
    notify(f"{url}{'&' if '?' in url else '?'}{options}", message)


def notify(url: str, message: Message) -> None:
    import apprise

    if (service := service_at(url)) is None:
        raise NotDelivered("Apprise no longer takes the channel's URL.")
    result = apprise.Apprise(service).notify(
        message.body,
        message.title,
        "info" if message.kind in _CALM_KINDS else _TONES.get(message.kind, "warning"),
        body_format="text",
        timeout=_CALL_SECONDS,
        log_level=logging.WARNING,
    )
    if not result:
        said = " ".join(each.message for each in result.logs()) or "The service did not take it."
        raise NotDelivered(re.sub(r"\w+://\S+", "…", said))


def email(address: str, message: Message) -> None:
    try:
        send_mail(message.title, f"{message.body}\n\nYou get this as an owner of the table.", None, [address])
    except (OSError, ValueError) as error:
        raise NotDelivered(f"The mail server did not take it: {error}") from error
