from django.db import models
from django.utils import timezone


class LeasedWork(models.Model):
    """A row that one worker at a time holds. If the worker dies, the lease runs out."""

    due_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveIntegerField(default=0, help_text="Tries since it last made progress.")
    faults = models.PositiveIntegerField(
        default=0, db_default=0, help_text="Those of the tries that ended in a bug or a crash."
    )
    lease_token = models.UUIDField(null=True)
    lease_until = models.DateTimeField(null=True)

    class Meta:
        abstract = True


class Job(LeasedWork):
    """An idempotent piece of background work. It is deleted when it ends."""

    class Queue(models.TextChoices):
        SYNC = "sync"
        SCANS = "scans"
        GATES = "gates"
        ROWS = "rows"
        FEEDS = "feeds"
        MODEL = "model"

    kind = models.CharField(max_length=60)
    queue = models.CharField(max_length=8, choices=Queue, default=Queue.SYNC, db_default=Queue.SYNC)
    run = models.ForeignKey("portal.SyncRun", models.CASCADE, null=True, related_name="jobs")
    position = models.PositiveIntegerField(default=0, help_text="Its number in its run, so runs take turns.")
    payload = models.JSONField(default=dict)
    checkpoint = models.JSONField(default=dict)

    class Meta:
        indexes = [models.Index(fields=["position", "id"], name="job_order")]


class FailedJob(models.Model):
    """A job that kept failing through a fault of the portal's. It waits for an admin."""

    kind = models.CharField(max_length=60)
    queue = models.CharField(max_length=8, choices=Job.Queue)
    payload = models.JSONField()
    checkpoint = models.JSONField()
    problem = models.TextField()
    failed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-failed_at", "-id"]


class Heartbeat(models.Model):
    """When a worker last took a message from a queue."""

    queue = models.CharField(max_length=20, primary_key=True)
    at = models.DateTimeField()


class Turn(models.Model):
    """When a recurring job was last queued."""

    kind = models.CharField(max_length=60, primary_key=True)
    at = models.DateTimeField()
