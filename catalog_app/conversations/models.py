from typing import Self

from django.conf import settings
from django.db import models
from django.utils import timezone

from catalog_app.entries.models import Entry
from portal.accounts.scopes import ScopedQuerySet


class RequestQuerySet(ScopedQuerySet["Request"]):
    scope_path = "entry__scope"

    def open(self) -> Self:
        return self.filter(state=Request.State.OPEN)


class Request(models.Model):
    """Something that a person asks of an entry's owners."""

    class Kind(models.TextChoices):
        QUESTION = "question"
        DESCRIPTION = "description"
        ACCESS = "access"

    class State(models.TextChoices):
        OPEN = "open"
        # For a question, that it has its answer.
        ACCEPTED = "accepted"
        DECLINED = "declined"

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="+")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=16, choices=Kind)
    column = models.TextField(blank=True)
    text = models.TextField(help_text="The question, the proposed description, or the reason for access.")
    replaces = models.TextField(blank=True, help_text="The description when this one was proposed.")
    at = models.DateTimeField(default=timezone.now)
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)
    answer = models.TextField(blank=True)
    command = models.TextField(blank=True, help_text="For approved access: what the owner runs to grant it.")
    decided_by = models.CharField(max_length=150, blank=True)
    decided_at = models.DateTimeField(null=True)

    objects = RequestQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["id"], condition=models.Q(state="open"), name="request_open")]

    def get_absolute_url(self) -> str:
        return f"/entries/{self.entry_id}?tab=questions#request-{self.pk}"


class FollowQuerySet(ScopedQuerySet["Follow"]):
    scope_path = "entry__scope"


class Follow(models.Model):
    entry = models.ForeignKey(Entry, models.CASCADE, related_name="follows", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    known = models.JSONField(help_text="What the person has been told of the entry.")

    objects = FollowQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["entry", "user"], name="one_follow")]
