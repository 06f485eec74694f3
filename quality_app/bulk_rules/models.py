from django.conf import settings
from django.db import models
from django.utils import timezone


class RuleBatch(models.Model):
    """Scans that a steward makes from suggested rules, for many tables at once."""

    class State(models.TextChoices):
        PREVIEW = "preview"
        APPLYING = "applying"
        APPLIED = "applied"
        UNDONE = "undone"

    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    query = models.TextField()
    state = models.CharField(max_length=16, choices=State, default=State.PREVIEW)
    cron = models.CharField(max_length=200, blank=True)
    rows = models.JSONField(help_text="For each table: its entry, its bytes, and what became of it.")
    created_at = models.DateTimeField(default=timezone.now)

    def get_absolute_url(self) -> str:
        return f"/quality/bulk-rules/{self.pk}"
