from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVectorField
from django.db import models

from catalog_app.entries.models import Entry


class SearchDocument(models.Model):
    """Apart from its entry, so that a change of owner does not touch the text index."""

    entry = models.OneToOneField(Entry, models.CASCADE, primary_key=True, related_name="document")
    words = SearchVectorField(help_text="A: name, B: place and labels, C: description, D: columns.")

    class Meta:
        indexes = [GinIndex(fields=["words"], name="document_words")]
