from django.db import models

from catalog_app.entries.models import Entry


class BigQueryFacts(models.Model):
    """What BigQuery says of a table or a dataset, and Dataplex does not."""

    entry = models.OneToOneField(Entry, models.CASCADE, primary_key=True, related_name="bigquery_facts")
    read_at = models.DateTimeField()
    read_for = models.DateTimeField(null=True, help_text="The entry's updateTime then.")
    problem = models.TextField(blank=True, help_text="Why the last read failed. Older facts stay.")
    grants = models.JSONField(null=True, help_text="Roles and members. Null until they have been read.")
    grants_read_at = models.DateTimeField(null=True)
    policy_tags = models.JSONField(default=dict, help_text="Their resource names, by column.")
    modified_at = models.DateTimeField(null=True)
    refresh_minutes = models.PositiveIntegerField(null=True, help_text="Of a materialised view.")
    size = models.BigIntegerField(null=True, help_text="In bytes.")
