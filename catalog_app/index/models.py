from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex, OpClass
from django.contrib.postgres.search import SearchVectorField
from django.db import models
from django.db.models.functions import Substr

from catalog_app.entries.models import TABLE_KINDS, Entry
from portal.accounts.scopes import ScopedQuerySet


def of_owners(owner_ids: list[int]) -> models.Q:
    """A condition on documents, or on sums of them: that one of these is among their owners."""
    return models.Q(team_id__in=owner_ids) | models.Q(co_owner_ids__overlap=owner_ids)


class SearchDocumentQuerySet(ScopedQuerySet["SearchDocument"]):
    scope_path = "scope_id"

    def tables(self) -> "SearchDocumentQuerySet":
        """The shards of one table count once."""
        return self.filter(kind__in=TABLE_KINDS, is_older_shard=False)


class SearchDocument(models.Model):
    """All that finding, ranking and counting need of a live entry. Its long values are stored out of line."""

    entry = models.OneToOneField(
        Entry, models.CASCADE, primary_key=True, related_name="document", db_constraint=False
    )
    scope_id = models.BigIntegerField()
    team_id = models.BigIntegerField(null=True, help_text="Its first owner.")
    co_owner_ids = ArrayField(models.BigIntegerField(), default=list, help_text="Its other owners.")
    merit = models.SmallIntegerField(help_text="For being used, described and healthy.")
    described = models.BooleanField()
    sensitive = models.BooleanField()
    is_older_shard = models.BooleanField()
    lifecycle = models.CharField(max_length=10, blank=True, default="", db_default="")
    family = models.UUIDField(null=True)
    created_at = models.DateTimeField(null=True, db_index=True)
    modified_at = models.DateTimeField(null=True, db_index=True)
    digest = models.BigIntegerField(help_text="Of its content, so that an unchanged one is not rewritten.")
    kind = models.CharField(max_length=20)
    project = models.CharField(max_length=200)
    dataset = models.TextField(blank=True)
    lake = models.TextField(blank=True, default="", db_default="")
    zone = models.TextField(blank=True, default="", db_default="")
    name = models.TextField(help_text="Folded.")
    name_words = models.TextField(help_text="Without its layer.")
    title = models.TextField(blank=True, help_text="The folded display name, where it differs.")
    facts = models.JSONField(help_text="The values of labels and of aspects' fields, for comparisons.")
    passages = models.TextField(help_text="A line for each text: its kind, title and words, between tabs.")
    terms = SearchVectorField(help_text="See catalog_app.index.terms.")

    objects = SearchDocumentQuerySet.as_manager()

    class Meta:
        indexes = [
            GinIndex(fields=["terms"], name="document_terms"),
            GinIndex(
                OpClass("name", "gin_trgm_ops"), OpClass("title", "gin_trgm_ops"), name="document_names"
            ),
        ]


class KnownTerm(models.Model):
    """The vocabulary: words, columns, labels and projects that have been indexed.

    It only widens a search. Results and corrections are checked against what the reader may see.
    """

    text = models.TextField(primary_key=True, db_collation="C")

    class Meta:
        indexes = [
            GinIndex(OpClass(Substr("text", 2), "gin_trgm_ops"), name="term_trigrams", fastupdate=False)
        ]
