from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex, OpClass
from django.contrib.postgres.search import SearchVectorField
from django.db import models
from django.db.models import Sum
from django.db.models.functions import Left, Substr

from catalog_app.entries.models import TABLE_KINDS, Entry
from portal.accounts.scopes import ScopedQuerySet

# The shards of one table count once.
IS_A_TABLE = models.Q(kind__in=TABLE_KINDS, is_older_shard=False)


def of_owners(owner_ids: list[int]) -> models.Q:
    """A condition on documents, or on sums of them: that one of these is among their owners."""
    return models.Q(team_id__in=owner_ids) | models.Q(co_owner_ids__overlap=owner_ids)


class SearchDocumentQuerySet(ScopedQuerySet["SearchDocument"]):
    scope_path = "scope_id"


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
            # An index holds no long text, so browsing orders by the dataset's start first.
            models.Index("project", Left("dataset", 200), name="document_by_place"),
        ]


class DocumentCountQuerySet(ScopedQuerySet["DocumentCount"]):
    scope_path = "scope_id"

    def tables(self) -> "DocumentCountQuerySet":
        return self.filter(IS_A_TABLE)

    def summed_by(self, *fields: str, **further: models.Q) -> models.QuerySet[Any, Any]:
        """Gives the fields, the number of documents, and the number that meets each further condition."""
        sums = {f"n_{name}": Sum("number", filter=each, default=0) for name, each in further.items()}
        return self.values_list(*fields).annotate(n=Sum("number"), **sums).filter(n__gt=0).order_by()


class DocumentCount(models.Model):
    """How many documents have these values. Several rows may have the same ones, and then add up.

    Triggers on the documents only ever add rows, so writers never wait for each other here. The index's job
    merges them.
    """

    scope_id = models.BigIntegerField()
    team_id = models.BigIntegerField(null=True)
    co_owner_ids = ArrayField(models.BigIntegerField())
    described = models.BooleanField()
    sensitive = models.BooleanField()
    is_older_shard = models.BooleanField()
    kind = models.CharField(max_length=20)
    project = models.CharField(max_length=200)
    dataset = models.TextField()
    lake = models.TextField()
    zone = models.TextField()
    number = models.IntegerField()
    is_merged = models.BooleanField(db_default=False)

    objects = DocumentCountQuerySet.as_manager()


class Junctions(models.Model):
    """Where the words of an entry's document meet. See catalog_app.index.phrases."""

    entry = models.OneToOneField(
        Entry, models.CASCADE, primary_key=True, related_name="+", db_constraint=False
    )
    hashes = ArrayField(models.IntegerField())

    class Meta:
        indexes = [GinIndex(fields=["hashes"], name="junction_hashes")]


class KnownTerm(models.Model):
    """The vocabulary: words, columns, labels and projects that have been indexed.

    It only widens a search. Results and corrections are checked against what the reader may see.
    """

    text = models.TextField(primary_key=True, db_collation="C")

    class Meta:
        indexes = [
            GinIndex(OpClass(Substr("text", 2), "gin_trgm_ops"), name="term_trigrams", fastupdate=False)
        ]
