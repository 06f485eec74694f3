from django.db import models
from django.utils import timezone


class Watch(models.Model):
    """A location whose scans are polled."""

    source = models.ForeignKey("portal.Source", models.CASCADE, related_name="+", db_index=False)
    location = models.CharField(max_length=100)
    since = models.DateTimeField(default=timezone.now, help_text="A job that ended before it pages no one.")
    due_at = models.DateTimeField(default=timezone.now)
    polled_at = models.DateTimeField(null=True, help_text="When the last whole poll began.")
    problem = models.TextField(blank=True, help_text="Why the last poll failed.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "location"], name="one_watch")]

    @property
    def parent(self) -> str:
        return f"projects/{self.source.name}/locations/{self.location}"


class Mirrored(models.Model):
    """How much is known of a scan in Dataplex."""

    scan = models.OneToOneField("Scan", models.CASCADE, primary_key=True, related_name="mirrored")
    update_time = models.CharField(max_length=40, blank=True, help_text="Of the stored definition.")
    status = models.JSONField(default=dict, help_text="Its executionStatus at the last look.")
    listed_at = models.DateTimeField(null=True, help_text="When its jobs were last listed.")
    failed_at = models.DateTimeField(null=True, help_text="When reading it last failed, while it does.")
    unfetched = models.JSONField(default=list, help_text="Ids of older jobs, the newest last.")
    backfilled_from = models.TextField(blank=True, help_text="The results table that has been read.")
    backfill_problem = models.TextField(blank=True)
