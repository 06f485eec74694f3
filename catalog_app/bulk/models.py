import uuid

from django.db import models
from django.urls import reverse
from django.utils import timezone

from catalog_app.entries.models import Entry
from portal.accounts.models import User
from portal.accounts.viewer import Viewer, actor_from
from portal.db.loading import QuickJSONField, QuickModel


class BulkChangeQuerySet(models.QuerySet["BulkChange"]):
    def visible_to(self, user: User) -> "BulkChangeQuerySet":
        """A person sees their own. A steward also sees those applied by others that touch no hidden entry."""
        changes = (
            self.filter(models.Q(author=user) | models.Q(applied_at__isnull=False))
            if user.is_steward
            else self.filter(author=user)
        )
        if not user.can_see_sensitive:
            changes = changes.filter(holds_data=False)
        if hidden := user.hidden_scope_ids:
            touching = BulkRow.objects.filter(change=models.OuterRef("pk"), entry__scope__in=hidden)
            changes = changes.exclude(models.Exists(touching))
        return changes


class BulkChange(models.Model):
    """Many edits that are previewed, applied and undone together."""

    class Origin(models.TextChoices):
        SEARCH = "search"
        FILE = "file"
        HANDOVER = "handover"
        REVIEW = "review"

    class State(models.TextChoices):
        CHECKING = "checking"
        PREVIEW = "preview"
        APPLYING = "applying"
        APPLIED = "applied"
        UNDOING = "undoing"
        UNDONE = "undone"

    title = models.TextField()
    origin = models.CharField(max_length=16, choices=Origin)
    state = models.CharField(max_length=16, choices=State, default=State.CHECKING)
    notes = models.JSONField(default=list)
    holds_data = models.BooleanField(default=False, help_text="It edits an aspect with sensitive values.")
    batch = models.UUIDField(default=uuid.uuid4, help_text="Of its audit records.")
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    acting = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="+", help_text="Who asked for the current step."
    )
    created_at = models.DateTimeField(default=timezone.now)
    applied_at = models.DateTimeField(null=True)

    objects = BulkChangeQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def get_absolute_url(self) -> str:
        return reverse("bulk-change", args=[self.pk])

    @property
    def actor(self) -> Viewer:
        return actor_from(self.acting)

    @property
    def author_name(self) -> str:
        return self.author.username if self.author else "a command"

    @property
    def is_busy(self) -> bool:
        return self.state in (self.State.CHECKING, self.State.APPLYING, self.State.UNDOING)

    def counts(self) -> dict[str, int]:
        return dict(self.rows.order_by().values_list("state").annotate(models.Count("id")))


class BulkRow(QuickModel):
    """What one change does to one entry or one column."""

    class State(models.TextChoices):
        UNCHECKED = "unchecked", "Being checked"
        READY = "ready", "Will change"
        PROBLEM = "problem", "Problems"
        APPLIED = "applied", "Changed"
        SKIPPED = "skipped", "Skipped"
        UNDONE = "undone", "Put back"
        NOT_UNDONE = "not_undone", "Not put back"
        FOLLOWS = "follows", "Move with them"
        LEFT = "left", "Work left"
        UNCHANGED = "unchanged", "Already so"

    change = models.ForeignKey(BulkChange, models.CASCADE, related_name="rows", db_index=False)
    state = models.CharField(max_length=16, choices=State, default=State.UNCHECKED)
    number = models.PositiveIntegerField(null=True, help_text="Of the row in its file.")
    name = models.TextField(blank=True)
    column = models.TextField(blank=True)
    entry = models.ForeignKey(Entry, models.PROTECT, null=True, related_name="+")
    wanted = QuickJSONField(default=dict, help_text="What was asked for, and what the check has learnt.")
    team_before = models.TextField(blank=True)
    owners_before = QuickJSONField(default=list)
    steps = QuickJSONField(default=list, help_text="For each aspect, its fields' values before and after.")
    message = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=["change", "state", "id"], name="bulk_rows_by_state"),
            models.Index(fields=["change", "entry"], name="bulk_rows_by_entry"),
        ]
