import uuid

from django.db import models


class StoredSegment(models.Model):
    """A part of an index, made from the rows whose positions lie above `start`, up to `end`."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    index = models.TextField()
    start = models.BigIntegerField()
    end = models.BigIntegerField()
    size = models.PositiveIntegerField(help_text="How many rows it was made from.")
    content = models.BinaryField(help_text="See catalog_app.ranking.segments.")


class Embedding(models.Model):
    entry_id = models.BigIntegerField(primary_key=True)
    changes = models.PositiveIntegerField(help_text="How often the entry has changed since this was made.")
    merit = models.SmallIntegerField(help_text="The entry's. The highest are embedded first.")
    model = models.TextField(blank=True, db_default="")
    digest = models.BigIntegerField(null=True, help_text="Of the texts that were embedded.")
    scope_id = models.BigIntegerField(null=True)
    vector = models.BinaryField(null=True, help_text="Null while the entry is not among the results.")
    position = models.BigIntegerField(null=True, unique=True, help_text="It rises with each new vector.")

    class Meta:
        indexes = [
            models.Index(
                fields=["-merit", "entry_id"], condition=models.Q(changes__gt=0), name="embedding_due"
            )
        ]
