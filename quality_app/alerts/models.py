from django.conf import settings
from django.db import models
from django.utils import timezone


class Channel(models.Model):
    team = models.ForeignKey(
        "catalog_app.Owner", models.CASCADE, null=True, related_name="+", help_text="Empty for the fallback."
    )
    name = models.CharField(max_length=100)
    service = models.CharField(max_length=100)
    url = models.TextField(help_text="Apprise's. It is a secret, and is never shown again.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["team__key", "id"]


class Alert(models.Model):
    """One piece of news for one channel or person. It holds no cell's value."""

    class Kind(models.TextChoices):
        FAILED = "failed"
        COULD_NOT_RUN = "could not run"
        OVERDUE = "overdue"
        RECOVERED = "recovered"
        ACCEPTED = "accepted"
        RESOLVED = "resolved"
        MUTED = "muted"
        UNCHECKED = "unchecked"
        SLIDING = "sliding"
        TEST = "test"

    class State(models.TextChoices):
        WAITING = "waiting"
        SENT = "sent"
        FAILED = "failed"
        UNROUTED = "unrouted"

    scan = models.ForeignKey("Scan", models.CASCADE, null=True, related_name="+")
    incident = models.ForeignKey("Incident", models.CASCADE, null=True, related_name="alerts")
    channel = models.ForeignKey(Channel, models.SET_NULL, null=True, related_name="+")
    recipient = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="An owner who gets it by email.",
    )
    channel_name = models.CharField(max_length=100, blank=True)
    kind = models.CharField(max_length=16, choices=Kind)
    title = models.TextField()
    body = models.TextField()
    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    tries = models.PositiveIntegerField(default=0)
    problem = models.TextField(blank=True, help_text="Why the last try failed.")
    created_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True)
    message_key = models.CharField(
        max_length=64, blank=True, db_index=True, help_text="Alerts that left in one message share it."
    )

    class Meta:
        ordering = ["-id"]
        indexes = [
            models.Index(
                fields=["channel", "recipient"], condition=models.Q(state="waiting"), name="alert_waiting"
            )
        ]


TROUBLES = (Alert.Kind.FAILED, Alert.Kind.COULD_NOT_RUN, Alert.Kind.OVERDUE)
# The ways in which an incident ends, each with the first words of its alert.
ENDINGS: dict[str, str] = {
    Alert.Kind.RECOVERED: "Recovered",
    Alert.Kind.ACCEPTED: "Accepted",
    Alert.Kind.RESOLVED: "Resolved",
    Alert.Kind.MUTED: "Muted",
    Alert.Kind.UNCHECKED: "No longer checked",
}
