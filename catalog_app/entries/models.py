from collections.abc import Iterable
from typing import Self
from urllib.parse import quote

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models.functions import Upper
from django.utils import timezone

from catalog_app.entries.names import (
    CONTRIBUTED_PROJECT,
    LAKES_GROUP,
    SYSTEM_PROJECT,
    EntryName,
    TypeName,
    shard_prefix,
)
from catalog_app.entries.owner_names import Named, listed_names
from portal.accounts.scopes import ScopedQuerySet
from portal.accounts.viewer import Viewer
from portal.db.loading import QuickJSONField, QuickModel
from portal.db.lookups import Words
from portal.google.facts import CONSOLE_ENTRY_URL
from portal.sources.models import Source

TABLE_KINDS = ("table", "view")
# The kind of a glossary term's own entry, which only catalog_app.glossary writes.
TERM_KIND = "term"
FILESET_KIND, PRODUCT_KIND = "fileset", "product"
CERTIFIED, DEPRECATED = "certified", "deprecated"
# visible_to for a CompiledQuery. It takes the ids, and user.hidden_scope_ids.
VISIBLE_BY_ID = "own.id = ANY(%s) AND own.scope_id <> ALL(%s::bigint[])"


class CatalogType(models.Model):
    """What entry types and aspect types share."""

    class Origin(models.TextChoices):
        DATAPLEX = "dataplex", "Read from Dataplex"
        INFERRED = "inferred", "Inferred from the entries that use it"
        PORTAL = "portal", "Exists only in the portal"

    key = models.CharField(max_length=410, unique=True, help_text="project.location.id")
    project = models.CharField(max_length=200, help_text="Its id, or its number while the id is unknown.")
    location = models.CharField(max_length=100)
    type_id = models.CharField(max_length=100)
    uid = models.CharField(max_length=100, blank=True)
    origin = models.CharField(max_length=16, choices=Origin, default=Origin.INFERRED)
    display_name = models.TextField(blank=True)
    description = models.TextField(blank=True)
    labels = models.JSONField(default=dict)
    checked_at = models.DateTimeField(null=True, help_text="When Google was last asked for it.")
    deleted_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True
        ordering = ["key"]

    @classmethod
    def visible_to(cls, user: Viewer) -> models.QuerySet[Self]:
        """A type is hidden with the project that defines it."""
        hidden = Source.objects.filter(scope__in=user.hidden_scope_ids)
        return cls._default_manager.exclude(project__in=hidden.values("name"))

    @property
    def name(self) -> TypeName:
        return TypeName(self.project, self.location, self.type_id)

    @property
    def title(self) -> str:
        return self.display_name or self.type_id.replace("-", " ").capitalize()

    @property
    def lane(self) -> str:
        """Names the outbox lane in which its writes go, one at a time."""
        return f"{self._meta.model_name}:{self.pk}"

    @property
    def is_system(self) -> bool:
        return self.project == SYSTEM_PROJECT

    @property
    def is_contributed(self) -> bool:
        return self.project == CONTRIBUTED_PROJECT


class EntryType(CatalogType):
    aliases = models.JSONField(default=list)
    required_aspects = models.JSONField(default=list, help_text="Keys of aspect types.")


class EntryGroupQuerySet(ScopedQuerySet["EntryGroup"]):
    scope_path = "source__scope"


class EntryGroup(models.Model):
    source = models.ForeignKey("portal.Source", models.CASCADE, related_name="entry_groups")
    project = models.CharField(max_length=200)
    location = models.CharField(max_length=100)
    group_id = models.CharField(max_length=100)
    display_name = models.TextField(blank=True)
    description = models.TextField(blank=True)
    labels = models.JSONField(default=dict)
    listed_in_run = models.BigIntegerField(null=True, help_text="The last run whose listing of it finished.")
    deleted_at = models.DateTimeField(null=True)

    objects = EntryGroupQuerySet.as_manager()

    class Meta:
        ordering = ["project", "location", "group_id"]
        constraints = [models.UniqueConstraint(fields=["project", "location", "group_id"], name="group_name")]

    @property
    def name(self) -> str:
        return f"projects/{self.project}/locations/{self.location}/entryGroups/{self.group_id}"


# What `label` and `unique_label` are made from.
LABEL_FIELDS = ("kind", "project", "dataset", "table_id", "fqn", "fqn_key", "name")
# Where an entry itself may name an owner or somebody to page.
OWNER_WORDS = Words("claims", "labels")


class EntryQuerySet(ScopedQuerySet["Entry"]):
    def live(self) -> Self:
        return self.filter(deleted_at=None)

    def tables(self) -> Self:
        return self.filter(kind__in=TABLE_KINDS)

    def assets(self) -> Self:
        """Returns what can have an owner, aspects and terms."""
        return self.exclude(kind=TERM_KIND)

    def holding(self, table_id: str) -> Self:
        """Finds a table's own entry and, after it, the one for all its shards."""
        of_shards = f"{prefix}*" if (prefix := shard_prefix(table_id)) else table_id
        return self.filter(table_id__in=[table_id, of_shards]).exclude(table_id="").order_by("-table_id")

    def owned_by(self, owner_ids: Iterable[int]) -> Self:
        return self.filter(owner_ids__overlap=list(owner_ids))


class Entry(QuickModel):
    source = models.ForeignKey("portal.Source", models.PROTECT, related_name="entries")
    scope = models.ForeignKey("portal.AccessScope", models.PROTECT, related_name="+")
    group = models.ForeignKey(EntryGroup, models.PROTECT, related_name="entries")
    entry_type = models.ForeignKey(EntryType, models.PROTECT, null=True, related_name="+", db_index=False)

    name = models.TextField(help_text="Its Dataplex name, with the project's id.")
    name_key = models.UUIDField(unique=True)
    parent_key = models.UUIDField(null=True, db_index=True, help_text="A parent may arrive after its child.")
    fqn = models.TextField(blank=True)
    fqn_key = models.UUIDField(null=True, unique=True, help_text="Empty if another entry has this FQN too.")
    table_id = models.TextField(blank=True)
    project = models.CharField(max_length=200)
    location = models.CharField(max_length=100)
    dataset = models.TextField(blank=True)
    lake = models.TextField(blank=True, default="", db_default="")
    zone = models.TextField(blank=True, default="", db_default="")
    short_name = models.CharField(max_length=1024, help_text="The last part of its name.")
    kind = models.CharField(max_length=20)

    display_name = models.TextField()
    description = models.TextField(blank=True)
    system = models.TextField(blank=True)
    platform = models.TextField(blank=True)
    resource = models.TextField(blank=True)
    labels = QuickJSONField(default=dict)
    ancestors = QuickJSONField(default=list)
    column_count = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(null=True, help_text="In its own system.")
    modified_at = models.DateTimeField(null=True, help_text="In its own system.")

    remote_updated_at = models.DateTimeField(null=True, help_text="The stored snapshot's updateTime.")
    digest = models.UUIDField(null=True, help_text="Of the stored snapshot's content.")
    write_count = models.PositiveIntegerField(default=0, help_text="Dates reads against the portal's writes.")
    first_seen_at = models.DateTimeField(default=timezone.now)
    deleted_at = models.DateTimeField(null=True)
    is_draft = models.BooleanField(default=False, help_text="Made in the portal, and not in Dataplex.")
    confirmation = models.ForeignKey(
        "catalog_app.Confirmation", models.PROTECT, null=True, related_name="+", db_index=False
    )

    # Set by quality_app.
    scan_status = models.CharField(max_length=16, blank=True, default="", db_default="")
    has_failing_upstream = models.BooleanField(default=False, db_default=False)

    # Derived by catalog_app.derived.
    borrows_description = models.BooleanField(
        default=False, db_default=False, help_text="It is dbt's, or was written here."
    )
    covered_description = models.TextField(
        blank=True, default="", db_default="", help_text="The source's, then."
    )
    described = models.BooleanField(default=False)
    use_count = models.PositiveBigIntegerField(default=0, help_text="Recent queries.")
    health = models.CharField(max_length=16, blank=True, help_text="A scan's status, if it has one.")
    lifecycle = models.CharField(
        max_length=10, blank=True, default="", db_default="", help_text="Certified or deprecated."
    )
    sensitive_columns = ArrayField(models.TextField(), default=list)
    family = models.UUIDField(null=True, help_text="Shared by tables whose names differ only in a date.")
    is_older_shard = models.BooleanField(default=False)

    # Derived by catalog_app.ownership.resolver.
    claims = QuickJSONField(default=list, help_text="What the entry itself says of its owner, in order.")
    contact_addresses = ArrayField(models.TextField(), default=list)
    team = models.ForeignKey(
        "catalog_app.Owner",
        models.PROTECT,
        null=True,
        related_name="entries",
        help_text="The first of its owners: its team, or else its first person.",
    )
    owner_ids = ArrayField(models.BigIntegerField(), default=list)
    owners = QuickJSONField(default=list, help_text="The id, name and email of each, for display.")
    on_call = models.TextField(blank=True)
    former_pagers = QuickJSONField(default=dict, help_text="For each on-call that went, its owner's key.")
    owner_rule = models.CharField(max_length=16, blank=True)
    inherited_from = models.ForeignKey("self", models.PROTECT, null=True, related_name="+", db_index=False)

    objects = EntryQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "entries"
        indexes = [
            models.Index(Upper("short_name"), name="entry_by_short_name"),
            GinIndex(fields=["owner_ids"], name="entry_by_owner"),
            GinIndex(fields=["fqn"], opclasses=["gin_trgm_ops"], name="entry_fqn_trigrams"),
            # These two find whatever names a person who leaves.
            GinIndex(OWNER_WORDS, name="entry_by_owner_word"),
            GinIndex(
                fields=["contact_addresses"],
                condition=~models.Q(contact_addresses=[]),
                name="entry_by_contact",
            ),
            # It holds what long lists count and sort by, so they need not read the wide rows.
            models.Index(
                fields=["id"],
                include=[
                    "kind",
                    "scope",
                    "team",
                    "described",
                    "is_older_shard",
                    "use_count",
                ],
                condition=models.Q(deleted_at=None),
                name="entry_summary",
            ),
            models.Index(fields=["family"], condition=models.Q(family__isnull=False), name="entry_by_family"),
            models.Index(
                fields=["short_name"],
                opclasses=["text_pattern_ops"],
                condition=models.Q(family__isnull=False, is_older_shard=False),
                name="entry_newest_shards",
            ),
            models.Index(
                fields=["-use_count", "id"],
                condition=models.Q(team=None) | models.Q(described=False),
                name="entry_gaps_by_use",
            ),
            models.Index(
                fields=["-use_count"], condition=models.Q(lifecycle=CERTIFIED), name="entry_certified"
            ),
            models.Index(
                fields=["id"], condition=models.Q(confirmation__isnull=False), name="entry_confirmed"
            ),
            # Without these two, deleting an entry or a confirmation would read every entry.
            *(
                models.Index(fields=[name], condition=~models.Q(**{name: None}), name=f"entry_by_{name}")
                for name in ("inherited_from", "confirmation")
            ),
            models.Index(fields=["id"], condition=~models.Q(kind__in=TABLE_KINDS), name="entry_not_a_table"),
            models.Index(
                fields=["id"],
                condition=~models.Q(scan_status="") | models.Q(has_failing_upstream=True),
                name="entry_judged",
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["table_id"], condition=~models.Q(table_id=""), name="entry_table_id"
            )
        ]

    def __str__(self) -> str:
        return self.label

    def get_absolute_url(self) -> str:
        # Not by reverse(), which would be a tenth of the time of a search.
        return f"/glossary/terms/{self.pk}" if self.is_term else f"/entries/{self.pk}"

    @property
    def lane(self) -> str:
        """Names the outbox lane in which its writes go, one at a time."""
        return f"entry:{self.pk}"

    @property
    def named_owners(self) -> list[Named]:
        return [Named(name=each["name"], address=each["email"] or "") for each in self.owners]

    @property
    def owner_names(self) -> str:
        return listed_names(self.owners)

    @property
    def description_in_source(self) -> str:
        return self.covered_description if self.borrows_description else self.description

    @property
    def lasting_url(self) -> str:
        """Returns an address by name, which still holds after the catalog has been built again."""
        return f"/catalog/{quote(self.unique_label, safe=':/*@')}"

    @property
    def is_table(self) -> bool:
        return self.kind in TABLE_KINDS

    @property
    def is_sharded(self) -> bool:
        """It is Dataplex's one entry for all shards of a table, and has a name such as hits_*."""
        return self.table_id.endswith("*")

    def answers_to(self, text: str) -> bool:
        """Says whether a text that has found this shard's family means this entry, and no other shard."""
        return self.is_sharded or self.short_name.lower() in text.lower()

    @property
    def is_term(self) -> bool:
        return self.kind == TERM_KIND

    @property
    def is_discovered(self) -> bool:
        """It was found in a lake, and Dataplex's catalog does not have it."""
        return self.name.split("/", 6)[5:6] == [LAKES_GROUP]

    @property
    def is_in_bigquery(self) -> bool:
        return bool(self.dataset) and not self.is_discovered

    @property
    def qualifier(self) -> str:
        """Returns where it lives, to print before its name."""
        if self.dataset and self.kind != "dataset":
            return f"{self.project}.{self.dataset}"
        return self.project

    @property
    def fqn_or_name(self) -> str:
        return self.fqn or self.name

    @property
    def label(self) -> str:
        """Returns the name that people paste into a query or a message."""
        if self.kind == "dataset" and self.dataset:
            return f"{self.project}.{self.dataset}"
        return self.table_id or self.fqn_or_name

    @property
    def unique_label(self) -> str:
        """Returns a name that means only this entry, for files that are read back."""
        return self.label if self.fqn_key else self.name

    @property
    def console_url(self) -> str:
        if self.is_draft or self.is_discovered or self.source.is_dbt:
            return ""
        return CONSOLE_ENTRY_URL.format(name=quote(self.name, safe="/@"), project=quote(self.project))

    @property
    def bigquery_url(self) -> str:
        name = EntryName.parse(self.name)
        table, collection = (name and name.in_bigquery()) or (None, None)
        if table is None or collection not in ("tables", ""):
            return ""
        # The console has no address for all shards, so they lead to their dataset.
        table = table._replace(table="") if self.is_sharded else table
        project, dataset, table_id = (quote(part, safe="") for part in table)
        place = f"!1m5!1m4!4m3!1s{project}!2s{dataset}!3s{table_id}" if table_id else ""
        place = place or f"!1m4!1m3!3m2!1s{project}!2s{dataset}"
        return f"https://console.cloud.google.com/bigquery?project={project}&ws={place}"
