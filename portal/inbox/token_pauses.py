"""Tells people a week ahead that their tokens will pause unless they sign on."""

import logging
from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.core.mail import send_mail
from django.db.models import F, Q
from django.urls import reverse
from django.utils import timezone

from portal.accounts.models import TOKENS_PAUSE_AFTER, ApiToken, User
from portal.inbox.models import Notice
from portal.pages import full_url
from portal.work.jobs import JobContext

logger = logging.getLogger(__name__)
JOB, CHECKED_EVERY = "portal.tell_of_token_pauses", timedelta(hours=1)
_NOTICE = timedelta(days=7)


def tell_of_pauses(context: JobContext) -> Iterator[None]:
    now = timezone.now()
    due = User.objects.filter(
        Q(pause_told_at=None) | Q(pause_told_at__lt=F("signed_on_at")),
        signed_on_at__lt=now - TOKENS_PAUSE_AFTER + _NOTICE,
        pk__in=ApiToken.objects.filter(revoked_at=None, expires_at__gt=now).values("user"),
    )
    for user in due if settings.PORTAL_PROVIDERS else []:
        text = (
            f"Your API tokens are paused from {user.tokens_pause_at:%-d %b %Y} until you next sign on. "
            "A pipeline's token should belong to a user of its own, which never pauses."
        )
        if _email(user, text):
            with context.commit():
                Notice.objects.create(user=user, text=text, url=reverse("account"))
                User.objects.filter(pk=user.pk).update(pause_told_at=now)
        yield


def _email(user: User, text: str) -> bool:
    """Returns False if it is to be tried again."""
    if settings.PORTAL_SENDS_EMAIL and user.email:
        body = f"{text}\n\nSign on at {full_url(reverse('sign-in'))}"
        try:
            send_mail("Governance Portal: sign on to keep your tokens working", body, None, [user.email])
        except (OSError, ValueError) as error:
            logger.warning("The notice for %s was not sent: %s", user.username, error)
            return False
    return True
