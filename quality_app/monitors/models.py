from datetime import datetime
from typing import Self

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from portal.accounts.scopes import ScopedQuerySet


class MonitorQuerySet(ScopedQuerySet["Monitor"]):
    scope_path = "entry__scope"


class Monitor(models.Model):
    """What is known of one table's loads. It is changed under Lock.MONITORS."""

    class Origin(models.TextChoices):
        BIGQUERY = "bigquery", "BigQuery's metadata"
        FILES = "files", "discovery"
        RUNS = "runs", "the runs of its pipeline"
        EXAMPLE = "example", "a generated history"

    key = models.UUIDField(unique=True, help_text="Its entry's name_key, or the family of its shards.")
    entry = models.ForeignKey(
        "catalog_app.Entry", models.CASCADE, related_name="+", help_text="The newest shard."
    )
    origin = models.CharField(max_length=16, choices=Origin)
    unit = models.CharField(max_length=8, default="rows")
    stated = models.TextField(blank=True, help_text="The refresh schedule that somebody has stated.")
    loads = models.BinaryField(default=b"", help_text="See learning.history.")
    state = models.JSONField(default=dict, help_text="See learning.watcher.State.")
    seen = models.JSONField(default=dict, help_text="See learning.snapshots.Seen.")
    created_at = models.DateTimeField(default=timezone.now)
    looked_at = models.DateTimeField(null=True)
    problem = models.TextField(blank=True, help_text="Why the last look failed.")
    next_look_at = models.DateTimeField(null=True)
    has_unread_partitions = models.BooleanField(default=False)

    # These repeat what the watcher knows, for queries and pages.
    loaded_at = models.DateTimeField(null=True)
    expected_at = models.DateTimeField(null=True, help_text="When the next load has usually come.")
    due_at = models.DateTimeField(null=True, help_text="When it is late. Empty without a schedule.")
    usual = models.TextField(blank=True, help_text="Its rhythm in words.")

    objects = MonitorQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["origin", "next_look_at"], name="monitor_by_next_look"),
            models.Index(
                fields=["id"],
                condition=models.Q(has_unread_partitions=True),
                name="monitor_with_unread_partitions",
            ),
        ]


class FindingQuerySet(ScopedQuerySet["Finding"]):
    scope_path = "entry__scope"

    def open(self) -> Self:
        return self.filter(ended_at=None)


class Finding(models.Model):
    class Kind(models.TextChoices):
        """Each label has a place for the table."""

        LATE = "late", "{} is late"
        TOO_SMALL = "too small", "The last load of {} is too small"
        TOO_LARGE = "too large", "The last load of {} is too large"
        EMPTY = "empty", "The last load of {} is empty"
        SHRANK = "shrank", "{} has shrunk"
        VANISHED = "vanished", "{} has vanished"
        SCHEMA = "schema", "A column that is in use has changed in {}"
        NULLS = "nulls", "A column of {} has far more nulls"

    entry = models.ForeignKey("catalog_app.Entry", models.CASCADE, related_name="+")
    incident = models.ForeignKey(
        "Incident",
        models.CASCADE,
        related_name="findings",
        help_text="A late table's may be that of one upstream.",
    )
    kind = models.CharField(max_length=16, choices=Kind)
    message = models.TextField()
    columns = models.JSONField(
        default=dict, help_text="Those that it is about, each with what it was before."
    )
    at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    is_new_normal = models.BooleanField(
        default=False, help_text="For nulls: earlier profiles no longer count."
    )

    objects = FindingQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["entry"], condition=models.Q(ended_at=None), name="finding_open")]

    @property
    def title(self) -> str:
        return str(self.Kind(self.kind).label).format(self.entry.label)


SIZE_KINDS = (Finding.Kind.TOO_SMALL, Finding.Kind.TOO_LARGE, Finding.Kind.EMPTY, Finding.Kind.SHRANK)


class MonitorSetting(models.Model):
    """How some tables are watched.

    A table's own setting wins over its dataset's, and that over a search's.
    """

    class Target(models.TextChoices):
        TABLE = "table"
        DATASET = "dataset"
        SEARCH = "search"

    class Sensitivity(models.TextChoices):
        HIGH = "high"
        NORMAL = "normal"
        LOW = "low"
        OFF = "off"

    class Paging(models.TextChoices):
        AUTO = "auto", "If the table matters"
        ALWAYS = "always"
        NEVER = "never"

    target = models.CharField(max_length=8, choices=Target)
    name = models.TextField(help_text="The entry's label, or the search.")
    entry = models.ForeignKey("catalog_app.Entry", models.CASCADE, null=True, related_name="+")
    entry_ids = ArrayField(models.BigIntegerField(), default=list, help_text="What the search last found.")
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="A search runs with their rights.",
    )
    sensitivity = models.CharField(max_length=8, choices=Sensitivity, default=Sensitivity.NORMAL)
    paging = models.CharField(max_length=8, choices=Paging, default=Paging.AUTO)
    quiet = ArrayField(
        models.CharField(max_length=21), default=list, help_text="Weekdays, days, and FIRST/LAST, in UTC."
    )

    class Meta:
        ordering = ["target", "name"]
        constraints = [models.UniqueConstraint(fields=["target", "name"], name="one_monitor_setting")]

    @property
    def leniency(self) -> float:
        return {"high": 0.6, "low": 1.6}.get(self.sensitivity, 1)

    def is_quiet_at(self, moment: datetime) -> bool:
        day = f"{moment:%Y-%m-%d}"
        is_in_a_period = any(each == f"{moment:%A}" or each[:10] <= day <= each[-10:] for each in self.quiet)
        return self.sensitivity == self.Sensitivity.OFF or is_in_a_period
