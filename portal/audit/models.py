from django.conf import settings
from django.db import models
from django.utils import timezone


class AuditRecord(models.Model):
    """One change, with names that outlive what they name."""

    at = models.DateTimeField(default=timezone.now)
    action = models.CharField(max_length=60)
    origin = models.CharField(max_length=20, default="portal", help_text="portal, dataplex or export")
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    actor_name = models.CharField(max_length=150, blank=True)
    subject_type = models.CharField(max_length=60)
    subject_id = models.BigIntegerField()
    subject_name = models.TextField()
    before = models.JSONField(null=True)
    after = models.JSONField(null=True)
    context = models.JSONField(default=dict)
    batch = models.UUIDField(null=True, help_text="Shared by the records of one bulk change.")

    class Meta:
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["subject_type", "subject_id", "-id"], name="audit_by_subject"),
            models.Index(fields=["batch"], condition=models.Q(batch__isnull=False), name="audit_by_batch"),
        ]
