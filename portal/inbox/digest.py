"""A daily email of what waits in a person's inbox, for those who ask for it."""

import logging
from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import send_mail
from django.core.validators import validate_email
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from portal.accounts.models import User
from portal.errors import InvalidFields
from portal.inbox.sections import Tray, inbox_of
from portal.pages import full_url
from portal.people.services import save_user
from portal.work.jobs import JobContext

logger = logging.getLogger(__name__)
JOB = "portal.send_digests"
CHECKED_EVERY = timedelta(minutes=15)
_HOUR_OF_DAY = 6


def choose_digest(user: User, *, wanted: bool) -> None:
    if wanted:
        try:
            validate_email(user.email)
        except ValidationError:
            problem = "You have no email address. An admin can set one with `portal user set`."
            raise InvalidFields({"digest": problem}) from None
    save_user(user.username, actor=user, wants_digest=wanted)
    user.wants_digest = wanted


def send_digests(context: JobContext) -> Iterator[None]:
    """A digest that cannot be sent stays due, and is tried at the next check."""
    now = timezone.now()
    morning = (now - timedelta(hours=_HOUR_OF_DAY)).replace(
        hour=_HOUR_OF_DAY, minute=0, second=0, microsecond=0
    )
    due = Q(digest_sent_at=None) | Q(digest_sent_at__lt=morning)
    readers = User.objects.filter(due, is_active=True, wants_digest=True).exclude(email="").order_by("id")
    for user in (
        readers.filter(pk__gt=context.checkpoint.get("after", 0)) if settings.PORTAL_SENDS_EMAIL else []
    ):
        handled = _send(user)
        context.checkpoint["after"] = user.pk
        with context.commit():
            if handled:
                User.objects.filter(pk=user.pk).update(digest_sent_at=now)
        yield


def _send(user: User) -> bool:
    if trays := inbox_of(user):
        subject = f"Governance Portal: {sum(tray.count for tray in trays):,} waiting for you"
        try:
            send_mail(subject, _text(trays), None, [user.email])
        except (OSError, ValueError) as error:
            logger.warning("The digest for %s was not sent: %s", user.username, error)
            return False
    return True


def _text(trays: list[Tray]) -> str:
    base = full_url("")
    lines = []
    for tray in trays:
        lines.append(f"{tray.section.title} ({tray.count:,})")
        for item in tray.items:
            lines += [f"- {' '.join(item.text.split())}", f"  {base}{item.url}"]
        if tray.count > len(tray.items):
            lines.append(f"- and {tray.count - len(tray.items):,} more")
        lines.append("")
    return "\n".join([*lines, f"Your inbox, where you can also stop these emails: {base}{reverse('inbox')}"])
