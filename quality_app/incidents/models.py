from typing import Self

from django.conf import settings
from django.db import models
from django.utils import timezone

from portal.accounts.models import User
from portal.accounts.viewer import SYSTEM, Viewer
from quality_app.scans.models import OfScanQuerySet, Scan, Status


class IncidentQuerySet(OfScanQuerySet["Incident"]):
    def unresolved(self) -> Self:
        return self.filter(resolved_at=None)


class Incident(models.Model):
    scan = models.ForeignKey(Scan, models.CASCADE, related_name="incidents")
    kind = models.CharField(max_length=16, choices=Status, help_text="The worst that it has been.")
    run = models.ForeignKey(
        "ScanRun", models.SET_NULL, null=True, related_name="+", help_text="The last of that kind."
    )
    parent = models.ForeignKey(
        "self", models.SET_NULL, null=True, related_name="children", help_text="Upstream."
    )
    told = models.JSONField(default=list, help_text="The statuses that alerts have gone out for.")
    failed_rules = models.JSONField(default=list, help_text="Ids of the RuleTracks that have failed in it.")
    last_news_at = models.DateTimeField(null=True, help_text="When another rule or window last failed.")
    opened_at = models.DateTimeField(default=timezone.now)
    acknowledged_by = models.CharField(max_length=150, blank=True)
    assignee = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    resolved_at = models.DateTimeField(null=True)

    objects = IncidentQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["scan"], condition=models.Q(resolved_at=None), name="one_open_incident"
            )
        ]

    def get_absolute_url(self) -> str:
        return f"/quality/incidents/{self.pk}"

    @property
    def active_assignee(self) -> User | None:
        """Nobody, once the assignee is deactivated."""
        return self.assignee if self.assignee and self.assignee.is_active else None

    @property
    def state(self) -> str:
        return "resolved" if self.resolved_at else "acknowledged" if self.acknowledged_by else "open"

    @property
    def title(self) -> str:
        return headline(self.kind, self.scan)

    def note(self, text: str, by: Viewer = SYSTEM, *, is_comment: bool = False) -> None:
        self.events.create(text=text, by_name=by.username, is_comment=is_comment)


def headline(status: str, scan: Scan) -> str:
    if scan.is_monitor:
        return scan.summary.get("headline", scan.table_id)
    if status == Status.COULD_NOT_RUN and scan.read_problem:
        return f"The check on {scan.table_id} cannot be read"
    return {
        Status.FAILED.value: "Bad data in {}",
        Status.COULD_NOT_RUN.value: "The check on {} could not run",
        Status.OVERDUE.value: "The check on {} is overdue",
    }[status].format(scan.table_id)


class IncidentEvent(models.Model):
    incident = models.ForeignKey(Incident, models.CASCADE, related_name="events")
    text = models.TextField()
    is_comment = models.BooleanField(default=False)
    by_name = models.CharField(max_length=150, blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
