from django.contrib.postgres.fields import ArrayField
from django.db import models

from lineage_app.graph.models import unchecked


class Poll(models.Model):
    """When Google was last asked about a table."""

    class About(models.TextChoices):
        LINKS = "links"
        VIEW = "view"

    entry = models.ForeignKey("catalog_app.Entry", models.CASCADE, related_name="polls", db_index=False)
    about = models.CharField(max_length=8, choices=About)
    at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["entry", "about"], name="one_poll")]


class JobsMark(models.Model):
    """How far a project's job history has been read."""

    source = models.ForeignKey("portal.Source", models.CASCADE, related_name="+", db_index=False)
    project = models.CharField(max_length=200, default="", help_text="In which the jobs ran.")
    location = models.CharField(max_length=100)
    since = models.DateTimeField(null=True)
    until = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["source", "project", "location"], name="one_jobs_mark")
        ]


class DailyUse(models.Model):
    pk = models.CompositePrimaryKey("node", "day")
    node = unchecked("Node")
    day = models.DateField(db_index=True)
    reads = models.BigIntegerField(default=0)
    writers = models.JSONField(default=dict, help_text="Jobs by account.")
    readers = models.JSONField(default=dict, db_default={}, help_text="Reads by account.")


class CommonQuery(models.Model):
    """A query that has read a table, without its literals."""

    pk = models.CompositePrimaryKey("node", "digest")
    node = unchecked("Node")
    digest = models.UUIDField()
    sql = models.TextField()
    jobs = models.BigIntegerField(default=0)
    last_day = models.DateField(db_index=True)
    nodes = ArrayField(models.BigIntegerField(), help_text="All that it reads.")
    columns = models.JSONField(help_text="Those of this table that it uses.")
    joins = models.JSONField(help_text="For each: this table's column, the other table and its column.")
