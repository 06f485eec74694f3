from django.conf import settings
from django.db import models
from django.utils import timezone

from portal.db.loading import QuickModel
from portal.work.models import LeasedWork


class OutboxItem(QuickModel, LeasedWork):
    """A write to Google. It commits with the edit that it carries."""

    class State(models.TextChoices):
        KEPT = "kept", "Kept in the portal"
        SENDING = "sending", "Sending"
        CONFLICT = "conflict", "Conflict"
        REFUSED = "refused", "Refused"
        SENT = "sent", "Sent"
        DISCARDED = "discarded", "Discarded"
        REPLACED = "replaced", "Replaced"

    kind = models.CharField(max_length=60)
    source = models.ForeignKey("portal.Source", models.PROTECT, related_name="outbox_items")
    lane = models.CharField(max_length=200, help_text="Items in one lane go in order, one at a time.")
    state = models.CharField(max_length=16, choices=State)
    payload = models.JSONField(default=dict)
    reason = models.TextField(blank=True, help_text="Why it has not arrived.")
    remedy = models.TextField(blank=True)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["lane", "id"], condition=models.Q(closed_at=None), name="outbox_open_by_lane"
            ),
            models.Index(fields=["state", "id"], name="outbox_by_state"),
        ]

    @property
    def needs_decision(self) -> bool:
        return self.state in (self.State.CONFLICT, self.State.REFUSED)
