from django.db import models
from django.utils import timezone


class UnsentEvent(models.Model):
    """It waits to be forwarded to Google."""

    body = models.BinaryField()
    refusal = models.TextField(blank=True, help_text="Why Google did not take it. It is not sent again.")
    received_at = models.DateTimeField(default=timezone.now)
