"""Only graph.services writes nodes, links and edges. It keeps them whole, so no foreign key is checked."""

from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models


class Origin(models.TextChoices):
    DATAPLEX = "dataplex", "Dataplex"
    JOBS = "jobs", "BigQuery jobs"
    VIEW = "view", "View definition"
    SQL = "sql", "SQL file"
    DBT = "dbt", "dbt"
    DATAFORM = "dataform", "Dataform"
    OPENLINEAGE = "openlineage", "OpenLineage"


# They tell what has happened, and never that it has stopped. The others say what is.
OBSERVING = (Origin.DATAPLEX, Origin.JOBS, Origin.OPENLINEAGE)


def unchecked(model: str, **options: Any) -> Any:
    options.setdefault("related_name", "+")
    return models.ForeignKey(model, models.DO_NOTHING, db_constraint=False, db_index=False, **options)


class Node(models.Model):
    """It needs no entry, and finds the one that it has by its key."""

    key = models.UUIDField(unique=True, help_text="See names.key_for.")
    fqn = models.TextField()
    project = models.TextField(blank=True, help_text="Of a table. It is hidden with that, and its dataset.")
    dataset = models.TextField(blank=True)
    is_sharded = models.BooleanField(default=False)
    same_as = unchecked("self", null=True, help_text="A symlink said that this is another name for it.")
    dropped_at = models.DateTimeField(null=True, help_text="As a job or a script said.")
    deleted_at = models.DateTimeField(null=True, help_text="Its entry's.")


class Process(models.Model):
    """A job, a model, a view or a file."""

    key = models.UUIDField(unique=True)
    origin = models.CharField(max_length=16, choices=Origin)
    namespace = models.TextField(blank=True)
    name = models.TextField()
    sql = models.TextField(blank=True, help_text="Without its literals.")
    sql_digest = models.UUIDField(null=True)
    notes = models.JSONField(default=list, help_text="What could not be traced.")
    whole_at = models.DateTimeField(null=True, help_text="When it last named all of its links.")

    class Meta:
        ordering = ["origin", "namespace", "name", "id"]

    def get_absolute_url(self) -> str:
        return f"/lineage/jobs/{self.pk}"


class Run(models.Model):
    class State(models.TextChoices):
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CANCELLED = "cancelled"

    process = unchecked("Process", related_name="runs")
    run_id = models.CharField(max_length=300)
    state = models.CharField(max_length=16, choices=State)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    last_event_at = models.DateTimeField()
    account = models.TextField(blank=True)
    inputs = ArrayField(models.BigIntegerField(), default=list, help_text="Node ids.")
    outputs = ArrayField(models.BigIntegerField(), default=list)
    written = models.JSONField(
        default=dict, db_default={}, help_text="Rows by node id, where they were told."
    )
    recorded_at = models.DateTimeField(db_index=True, help_text="Of its last event. Retention goes by it.")

    class Meta:
        ordering = ["-started_at", "-id"]
        constraints = [models.UniqueConstraint(fields=["process", "run_id"], name="lineage_run_id")]
        indexes = [
            models.Index(fields=["process", "-started_at"], name="lineage_run_by_time"),
            GinIndex(fields=["outputs"], name="lineage_run_by_output"),
        ]


class Connection(models.Model):
    source = unchecked("Node")
    target = unchecked("Node")
    first_seen = models.DateTimeField()
    last_seen = models.DateTimeField()
    retired_at = models.DateTimeField(null=True)
    columns = models.JSONField(default=dict, help_text="The target's columns that each source column feeds.")
    indirect = ArrayField(models.TextField(), default=list, help_text="Source columns that join or filter.")
    is_complete = models.BooleanField(default=False, help_text="No other source column is used.")

    class Meta:
        abstract = True


class Link(Connection):
    """What one process says."""

    pk = models.CompositePrimaryKey("target", "source", "process")
    process = unchecked("Process", related_name="links")
    origin = models.CharField(max_length=16, choices=Origin)
    columns_at = models.DateTimeField(null=True, help_text="When its columns were stated.")
    whole_at = models.DateTimeField(null=True, help_text="When the process last named all of its sources.")
    recorded_at = models.DateTimeField(help_text="Retention goes by it.")

    class Meta:
        indexes = [models.Index(fields=["process", "target"], name="link_by_process")]


class Edge(Connection):
    """All links between two nodes, merged."""

    pk = models.CompositePrimaryKey("source", "target")
    origins = ArrayField(models.CharField(max_length=16, choices=Origin))
    only_filters = models.BooleanField(default=False, help_text="No value flows.")

    class Meta:
        # They hold all that a walk asks, so it reads no row.
        indexes = [
            models.Index(fields=ends, include=["retired_at", "only_filters"], name=name)
            for name, ends in (("edge_down", ["source", "target"]), ("edge_up", ["target", "source"]))
        ]


class Assertion(models.Model):
    """The result of a dbt test, or of an OpenLineage assertion."""

    class Outcome(models.TextChoices):
        PASSED = "passed"
        WARNED = "warned"
        FAILED = "failed"
        ERROR = "error"

    key = models.UUIDField(unique=True)
    node = unchecked("Node")
    origin = models.CharField(max_length=16, choices=Origin)
    suite = models.TextField(help_text="The dbt project, or the job.")
    run_id = models.CharField(max_length=300)
    name = models.TextField()
    kind = models.TextField(blank=True, help_text="Such as not_null.")
    column = models.TextField(blank=True)
    outcome = models.CharField(max_length=8, choices=Outcome)
    failures = models.BigIntegerField(null=True)
    at = models.DateTimeField()
    recorded_at = models.DateTimeField()

    class Meta:
        ordering = ["-at", "name", "id"]
        indexes = [models.Index(fields=["node", "-at"], name="assertion_by_node")]
