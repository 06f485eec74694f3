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
    """One message to one channel or person. It holds no cell's value."""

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
    kind = models.CharField(max_length=16, help_text="A standing, recovered, sliding or test.")
    title = models.TextField()
    body = models.TextField()
    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    tries = models.PositiveIntegerField(default=0)
    problem = models.TextField(blank=True, help_text="Why the last try failed.")
    created_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]
