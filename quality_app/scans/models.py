from typing import Any, Self

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from portal.accounts.scopes import Row, ScopedQuerySet
from portal.accounts.viewer import Viewer
from portal.cron import in_words
from quality_app.specs.shapes import Json


class Status(models.TextChoices):
    """The worst first."""

    FAILED = "failed"
    COULD_NOT_RUN = "could not run"
    OVERDUE = "overdue"
    UPSTREAM_FAILING = "upstream failing"
    OUTDATED = "outdated"
    NO_ROWS = "no rows"
    NEVER_SCANNED = "never scanned"
    PASSED = "passed"


class ScanQuerySet(ScopedQuerySet["Scan"]):
    def visible_to(self, user: Viewer) -> Self:
        """A scan is hidden with its project, and with its table."""
        rows = super().visible_to(user)
        hidden = user.hidden_scope_ids
        return rows.exclude(source__scope__in=hidden).exclude(entry__scope__in=hidden) if hidden else rows

    def live(self) -> Self:
        return self.filter(deleted_at=None)

    def locked(self, pk: int) -> "Scan":
        """Whatever changes a scan's runs, status or incident takes this lock first."""
        return self.select_for_update(no_key=True).get(pk=pk)

    def all_locked(self, **filters: Any) -> dict[int, "Scan"]:
        """Takes that lock on several scans, always in the same order. Returns them by id."""
        return {
            each.pk: each for each in self.filter(**filters).order_by("pk").select_for_update(no_key=True)
        }

    def with_rules(self) -> Self:
        return self.live().exclude(runner=Scan.Runner.MONITOR)

    def judging(self) -> Self:
        """Returns the scans that give a verdict, which profile scans do not."""
        return self.live().filter(kind=Scan.Kind.QUALITY)


class Scan(models.Model):
    class Runner(models.TextChoices):
        PORTAL = "portal", "The portal"
        DATAPLEX = "dataplex", "Dataplex"
        DBT = "dbt", "dbt"
        OPENLINEAGE = "openlineage", "OpenLineage"
        # It exists while the incident that a monitor has opened does, and has no runs.
        MONITOR = "monitor", "A monitor"

    class Kind(models.TextChoices):
        QUALITY = "quality"
        PROFILE = "profile"

    name = models.CharField(max_length=63)
    full_name = models.CharField(max_length=400, help_text="Its Dataplex name, or else its name.")
    kind = models.CharField(max_length=16, choices=Kind)
    runner = models.CharField(max_length=16, choices=Runner)
    source = models.ForeignKey("portal.Source", models.PROTECT, related_name="scans")
    scope = models.ForeignKey("portal.AccessScope", models.PROTECT, related_name="+")
    entry = models.ForeignKey("catalog_app.Entry", models.SET_NULL, null=True, related_name="scans")
    table = models.TextField(help_text="Its table's id, or an entity's name.")
    definition = models.JSONField(help_text="A DataScan, as specs.shapes.canonical gives it.")
    applied = models.JSONField(null=True, help_text="What `apply` last put in place. Another value is drift.")
    next_run_at = models.DateTimeField(null=True, db_index=True)
    last_run = models.ForeignKey("ScanRun", models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    deleted_at = models.DateTimeField(null=True)

    # Kept by quality_app.runs.assessment.
    status = models.CharField(max_length=16, default=Status.NEVER_SCANNED, choices=Status)
    status_since = models.DateTimeField(null=True)
    due_by = models.DateTimeField(null=True, db_index=True, help_text="After it, the scan is overdue.")
    score = models.FloatField(null=True, help_text="Of the last run.")
    dimensions = models.JSONField(default=dict, help_text="The last scores, by dimension.")
    recent = models.JSONField(default=list, help_text="The statuses of the last runs, the oldest first.")
    summary = models.JSONField(default=dict, help_text="Its worst rule, its failing columns and its slides.")
    is_sliding = models.BooleanField(default=False)
    is_overdue = models.BooleanField(default=False)
    read_problem = models.TextField(blank=True, help_text="Why its jobs cannot be read from Dataplex.")

    objects = ScanQuerySet.as_manager()

    class Meta:
        ordering = ["name", "id"]
        constraints = [
            models.UniqueConstraint(
                fields=["full_name"], condition=models.Q(deleted_at=None), name="scan_name"
            )
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/quality/scans/{self.pk}"

    @property
    def lane(self) -> str:
        """Names the outbox lane in which its writes go, one at a time."""
        return f"scan:{self.pk}"

    @property
    def is_in_dataplex(self) -> bool:
        return self.runner == self.Runner.DATAPLEX

    @property
    def is_imported(self) -> bool:
        """Another tool runs it, and reports."""
        return self.runner in (self.Runner.DBT, self.Runner.OPENLINEAGE)

    @property
    def is_monitor(self) -> bool:
        return self.runner == self.Runner.MONITOR

    @property
    def can_be_started(self) -> bool:
        return not (self.deleted_at or self.is_imported or self.is_monitor)

    @property
    def check_problem(self) -> str:
        """The status that says why nobody knows about the newest rows. It is empty while the check works."""
        if self.read_problem or self.recent[-1:] == [Status.COULD_NOT_RUN]:
            return Status.COULD_NOT_RUN
        return Status.OVERDUE if self.is_overdue else ""

    @property
    def is_profile(self) -> bool:
        return self.kind == self.Kind.PROFILE

    @property
    def location(self) -> str:
        return self.full_name.split("/")[3] if self.is_in_dataplex else ""

    @property
    def table_id(self) -> str:
        """A table of files keeps its scans when it is renamed."""
        return (self.entry and self.entry.table_id) or self.table

    @property
    def trigger(self) -> Json:
        return self.definition.get("executionSpec", {}).get("trigger", {})

    @property
    def is_incremental(self) -> bool:
        return bool(self.definition.get("executionSpec", {}).get("field"))

    @property
    def cron(self) -> str:
        return self.trigger.get("schedule", {}).get("cron", "")

    @property
    def schedule_in_words(self) -> str:
        return in_words(self.cron) if self.cron else "Once" if self.trigger else "On demand"


class SpecVersion(models.Model):
    """A definition that has run. Runs of the same one share it."""

    digest = models.UUIDField(unique=True)
    definition = models.JSONField()


class OfScanQuerySet(models.QuerySet[Row]):
    """A query set of rows that are hidden whenever their scan is."""

    def visible_to(self, user: Viewer) -> Self:
        if user.sees_every_scope:
            return self.all()
        return self.filter(scan__in=Scan.objects.visible_to(user))


class ScanRunQuerySet(OfScanQuerySet["ScanRun"]):
    def active(self) -> Self:
        return self.filter(ended_at=None)

    def failing(self) -> Self:
        """The runs whose bad rows have been neither mended nor accepted."""
        return self.exclude(open_failures=[])


class ScanRun(models.Model):
    class State(models.TextChoices):
        """The states are those of a Dataplex job. Bad data is SUCCEEDED, and not `passed`."""

        PENDING = "PENDING"
        RUNNING = "RUNNING"
        SUCCEEDED = "SUCCEEDED"
        SUCCEEDED_WITH_ERRORS = "SUCCEEDED_WITH_ERRORS"
        FAILED = "FAILED"
        CANCELLED = "CANCELLED"

    class Trigger(models.TextChoices):
        ON_DEMAND = "on demand"
        GATE = "gate"
        SCHEDULE = "schedule"
        PIPELINE = "pipeline"
        RECHECK = "recheck"

    scan = models.ForeignKey(Scan, models.CASCADE, related_name="runs", db_index=False)
    spec = models.ForeignKey(SpecVersion, models.PROTECT, related_name="+", db_index=False)
    state = models.CharField(max_length=24, choices=State, default=State.PENDING)
    trigger = models.CharField(max_length=16, choices=Trigger)
    started_by = models.CharField(max_length=150, blank=True)
    job_name = models.CharField(max_length=500, blank=True, help_text="Of its job in Dataplex.")
    is_mirrored = models.BooleanField(default=False, help_text="A poll found it, and follows it.")
    clock = models.DateTimeField(help_text="What its rules take for now.")
    window_start = models.TextField(blank=True)
    window_end = models.TextField(blank=True)
    mark = models.TextField(blank=True, help_text="Where the next incremental window starts.")
    passed = models.BooleanField(null=True, help_text="Empty for a profile, and without a result.")
    score = models.FloatField(null=True)
    row_count = models.BigIntegerField(null=True)
    result = models.JSONField(default=dict, help_text="A DataQualityResult or a DataProfileResult.")
    message = models.TextField(blank=True, help_text="Why it did not complete. It quotes no cell.")
    recheck_of = models.ForeignKey(
        "self", models.SET_NULL, null=True, related_name="+", help_text="The run whose window it reads again."
    )
    open_failures = ArrayField(
        models.BigIntegerField(),
        default=list,
        db_default=[],
        help_text="Ids of the RuleTracks that failed in it, until they are mended or accepted.",
    )
    left_failures = models.BooleanField(
        default=False, db_default=False, help_text="It did not check the rows that had failed before it."
    )
    # For charts, which would be slow if they read results. The lists follow the result's rules.
    dimensions = models.JSONField(default=dict, help_text="Scores by dimension.")
    tracks = ArrayField(models.BigIntegerField(), default=list, help_text="Ids of RuleTracks.")
    ratios = ArrayField(models.FloatField(null=True), default=list)
    thresholds = ArrayField(models.FloatField(null=True), default=list)
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    objects = ScanRunQuerySet.as_manager()

    class Meta:
        ordering = ["-clock", "-id"]
        indexes = [
            models.Index(
                fields=["scan", "-clock", "-id"],
                include=["state", "score", "passed", "row_count"],
                name="run_by_scan",
            ),
            models.Index(fields=["scan"], condition=models.Q(ended_at=None), name="run_active"),
            models.Index(fields=["scan"], condition=~models.Q(open_failures=[]), name="run_failing"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["job_name"], condition=~models.Q(job_name=""), name="run_job_name"
            )
        ]

    def get_absolute_url(self) -> str:
        return f"/quality/runs/{self.pk}"

    @property
    def is_active(self) -> bool:
        return self.ended_at is None

    @property
    def is_recheck(self) -> bool:
        return self.trigger == self.Trigger.RECHECK

    @property
    def seconds(self) -> float:
        return ((self.ended_at or timezone.now()) - (self.started_at or self.created_at)).total_seconds()

    @property
    def status(self) -> str:
        """One word that keeps bad data, a broken check and an empty one apart."""
        if self.state != self.State.SUCCEEDED:
            words = {"PENDING": "queued", "RUNNING": "scanning", "CANCELLED": "cancelled"}
            return words.get(self.state, "could not run")
        if self.passed is False:
            return "failed"
        return "no rows" if self.row_count == 0 else "passed" if self.passed else "profiled"


class FetchedTemplate(models.Model):
    """A template from a project that is no source, such as Google's own library."""

    key = models.UUIDField(primary_key=True, help_text="Of its entry's name.")
    data = models.JSONField()
