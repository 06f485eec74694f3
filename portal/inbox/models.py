from django.conf import settings
from django.db import models
from django.utils import timezone

from portal.accounts.scopes import ScopedQuerySet


class NoticeQuerySet(ScopedQuerySet["Notice"]):
    pass


class Notice(models.Model):
    """News for one person, such as what became of a suggestion. It goes when they clear it."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="notices")
    scope = models.ForeignKey("portal.AccessScope", models.CASCADE, null=True, related_name="+")
    text = models.TextField()
    url = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    objects = NoticeQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
