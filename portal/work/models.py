from django.db import models
from django.utils import timezone


class LeasedWork(models.Model):
    """A row that one worker at a time holds. If the worker dies, the lease runs out."""

    due_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveIntegerField(default=0, help_text="Tries since it last made progress.")
    lease_token = models.UUIDField(null=True)
    lease_until = models.DateTimeField(null=True)

    class Meta:
        abstract = True


class Job(LeasedWork):
    """An idempotent piece of background work. It is deleted when it ends."""

    kind = models.CharField(max_length=60)
    run = models.ForeignKey("portal.SyncRun", models.CASCADE, null=True, related_name="jobs")
    position = models.PositiveIntegerField(default=0, help_text="Its number in its run, so runs take turns.")
    payload = models.JSONField(default=dict)
    checkpoint = models.JSONField(default=dict)

    class Meta:
        indexes = [models.Index(fields=["position", "id"], name="job_order")]


class Heartbeat(models.Model):
    """When a worker last took a message from a queue."""

    queue = models.CharField(max_length=20, primary_key=True)
    at = models.DateTimeField()


class Turn(models.Model):
    """When a recurring job was last queued."""

    kind = models.CharField(max_length=60, primary_key=True)
    at = models.DateTimeField()
