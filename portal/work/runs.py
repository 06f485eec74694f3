"""A run is the jobs of one sync or import, with their counts and problems."""

from django.db import models
from django.utils import timezone

from portal.accounts.scopes import ScopedQuerySet
from portal.errors import PortalError

MOST_PROBLEMS_KEPT = 1000


class SyncRunQuerySet(ScopedQuerySet["SyncRun"]):
    scope_path = "source__scope"

    def active(self) -> "SyncRunQuerySet":
        return self.filter(finished_at=None)


class SyncRun(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CANCELLED = "cancelled"

    source = models.ForeignKey("portal.Source", models.CASCADE, related_name="runs")
    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    full = models.BooleanField(default=False)
    started_by = models.CharField(max_length=150, help_text="A user's name, schedule or command.")
    stage = models.CharField(max_length=40, blank=True)
    job_count = models.PositiveIntegerField(default=0)
    counts = models.JSONField(default=dict)
    approved_deletions = models.PositiveIntegerField(default=0)
    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    objects = SyncRunQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["source"], condition=models.Q(finished_at=None), name="one_run_at_a_time"
            )
        ]

    @property
    def is_active(self) -> bool:
        return self.finished_at is None

    @property
    def seconds(self) -> float:
        return ((self.finished_at or timezone.now()) - self.started_at).total_seconds()

    @property
    def held_deletions(self) -> int:
        return self.counts.get("held_deletions", 0)

    @property
    def progress(self) -> tuple[int, int]:
        """Units done and units known so far."""
        return self.counts.get("done", 0), self.counts.get("to_do", 0)

    @property
    def summary(self) -> str:
        words = ("created", "updated", "unchanged", "deleted", "errors")
        told = [f"{self.counts[word]:,} {word}" for word in words if self.counts.get(word)]
        if self.counts.get("errors") == 1:
            told[-1] = "1 error"
        return ", ".join(told) or ("nothing yet" if self.is_active else "no entries")

    def add_problem(self, problem: PortalError, *, warning: bool) -> None:
        """The caller holds the run's lock and saves it. Repeats of one message are counted."""
        if not warning:
            self.counts["errors"] = self.counts.get("errors", 0) + 1
        if self.problems.filter(message=problem.message).update(count=models.F("count") + 1):
            return
        if self.counts.get("problems", 0) < MOST_PROBLEMS_KEPT:
            self.counts["problems"] = self.counts.get("problems", 0) + 1
            self.problems.create(
                message=problem.message, remedy=problem.remedy, detail=problem.detail, is_warning=warning
            )


class SyncProblem(models.Model):
    run = models.ForeignKey(SyncRun, models.CASCADE, related_name="problems")
    message = models.TextField()
    remedy = models.TextField(blank=True)
    detail = models.TextField(blank=True)
    is_warning = models.BooleanField(default=False)
    count = models.PositiveIntegerField(default=1)

    class Meta:
        ordering = ["is_warning", "id"]
