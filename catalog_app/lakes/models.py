"""Lakes, zones and assets, from Google or from a folder, and what was discovered in them."""

from django.db import models
from django.urls import reverse
from django.utils import timezone

from catalog_app.discovery.schema import Field, Schema
from catalog_app.discovery.settings import Settings
from portal.accounts.scopes import ScopedQuerySet

# The location of a folder's lake.
LOCAL = "local"


class OfSourceQuerySet(ScopedQuerySet):
    scope_path = "source__scope"


class OfZoneQuerySet(ScopedQuerySet):
    scope_path = "zone__scope"


class Resource(models.Model):
    resource_id = models.TextField()
    display_name = models.TextField(blank=True)
    description = models.TextField(blank=True)
    state = models.CharField(max_length=40, default="active", help_text="Google's, in lower case.")

    class Meta:
        abstract = True
        ordering = ["resource_id", "id"]

    def __str__(self) -> str:
        return self.display_name or self.resource_id


class Lake(Resource):
    source = models.ForeignKey("portal.Source", models.CASCADE, related_name="lakes")
    location = models.CharField(max_length=100)

    objects = OfSourceQuerySet.as_manager()

    class Meta(Resource.Meta):
        constraints = [
            models.UniqueConstraint(fields=["source", "location", "resource_id"], name="lake_name")
        ]

    @property
    def name(self) -> str:
        return f"projects/{self.source.name}/locations/{self.location}/lakes/{self.resource_id}"


class Zone(Resource):
    class Type(models.TextChoices):
        RAW = "raw"
        CURATED = "curated"

    lake = models.ForeignKey(Lake, models.CASCADE, related_name="zones")
    scope = models.ForeignKey("portal.AccessScope", models.PROTECT, related_name="+")
    type = models.CharField(max_length=16, choices=Type, default=Type.RAW)
    path = models.TextField(blank=True, help_text="Its folder in a source of files. Empty for the root.")
    settings = models.JSONField(default=dict, help_text="Those of discovery that are set.")

    objects = ScopedQuerySet.as_manager()

    class Meta(Resource.Meta):
        constraints = [models.UniqueConstraint(fields=["lake", "resource_id"], name="zone_name")]

    def get_absolute_url(self) -> str:
        return reverse("zone", args=[self.pk])

    @property
    def name(self) -> str:
        return f"{self.lake.name}/zones/{self.resource_id}"

    @property
    def label(self) -> str:
        return f"{self.lake.resource_id}.{self.resource_id}"

    @property
    def is_curated(self) -> bool:
        return self.type == self.Type.CURATED

    @property
    def is_folder(self) -> bool:
        return self.lake.location == LOCAL


class Asset(Resource):
    class Kind(models.TextChoices):
        FOLDER = "folder", "Folder"
        BUCKET = "bucket", "Cloud Storage bucket"
        DATASET = "dataset", "BigQuery dataset"

    zone = models.ForeignKey(Zone, models.CASCADE, related_name="assets")
    kind = models.CharField(max_length=16, choices=Kind, default=Kind.FOLDER)
    path = models.TextField(blank=True, help_text="A folder below the source's, a bucket or a dataset.")
    settings = models.JSONField(default=dict, help_text="They override the zone's.")
    known_encodings = models.JSONField(
        default=dict, help_text="By a survey's path: what its files that are not UTF-8 were first read as."
    )
    discovery_state = models.CharField(max_length=40, blank=True, help_text="Google's, in lower case.")
    problems = models.JSONField(default=list, help_text="What its statuses say is wrong, and other notes.")
    last_run_at = models.DateTimeField(null=True)
    next_run_at = models.DateTimeField(null=True, help_text="For a folder whose discovery is on.")

    objects = OfZoneQuerySet.as_manager()

    class Meta(Resource.Meta):
        constraints = [models.UniqueConstraint(fields=["zone", "resource_id"], name="asset_name")]

    @property
    def is_whole_zone(self) -> bool:
        return self.kind == self.Kind.FOLDER and self.path == self.zone.path

    @property
    def effective_settings(self) -> Settings:
        return Settings.of(self.zone.settings, self.settings)


class Survey(models.Model):
    """What discovery last saw in one unit of an asset, so that an unchanged one is not read again."""

    asset = models.ForeignKey(Asset, models.CASCADE, related_name="surveys")
    path = models.TextField()
    fingerprint = models.CharField(max_length=32)
    actions = models.JSONField(default=list)


class Action(models.Model):
    """Something that a person has to mend. It goes when a later run no longer finds it."""

    lake = models.ForeignKey(Lake, models.CASCADE, related_name="actions")
    zone = models.ForeignKey(Zone, models.CASCADE, null=True, related_name="actions")
    asset = models.ForeignKey(Asset, models.CASCADE, null=True, related_name="actions")
    scope = models.ForeignKey("portal.AccessScope", models.PROTECT, related_name="+")
    kind = models.CharField(max_length=40)
    path = models.TextField(blank=True)
    message = models.TextField()
    remedy = models.TextField(blank=True)
    detected_at = models.DateTimeField(default=timezone.now)

    objects = ScopedQuerySet.as_manager()

    class Meta:
        ordering = ["-detected_at", "id"]

    @property
    def title(self) -> str:
        return self.kind.replace("_", " ").capitalize()

    @property
    def joined_tables(self) -> "models.QuerySet[Entity]":
        return Entity.objects.filter(
            zone=self.zone_id, path=self.path, is_join_unconfirmed=True, is_gone=False
        )


class Entity(models.Model):
    """A table or a fileset. What people search for, own and link is its entry."""

    zone = models.ForeignKey(Zone, models.CASCADE, related_name="entities")
    asset = models.ForeignKey(Asset, models.SET_NULL, null=True, related_name="entities")
    entry = models.ForeignKey(
        "catalog_app.Entry",
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="None until it is mirrored.",
    )
    slot = models.TextField(help_text="The end of its entry's name. It never changes.")
    found_name = models.TextField()
    key = models.TextField(help_text="Discovery's. For Google's entities, their etag and updateTime.")
    unit = models.TextField(blank=True, help_text="The path of its survey.")
    path = models.TextField()
    first_file = models.TextField(blank=True)
    is_fileset = models.BooleanField(default=False)
    format = models.TextField(
        blank=True, help_text="For a fileset, a media type. bigquery for a native table."
    )
    file_count = models.PositiveBigIntegerField(null=True)
    size = models.PositiveBigIntegerField(null=True)
    row_count = models.PositiveBigIntegerField(null=True, help_text="If the files' footers tell it.")
    newest_files = models.JSONField(
        default=list, help_text="The time, size and rows of each, the oldest first."
    )
    modified_at = models.DateTimeField(null=True)
    found_schema = models.JSONField(default=list)
    partitions = models.JSONField(default=list)
    notes = models.JSONField(default=list)
    is_compatible = models.BooleanField(null=True, help_text="With BigQuery. None if that is not known.")
    obstacles = models.JSONField(default=list, help_text="Why it is not.")
    external_options = models.TextField(blank=True, help_text="The end of its DDL.")
    user_name = models.TextField(blank=True)
    user_schema = models.JSONField(null=True)
    joined_families = models.JSONField(
        default=list, help_text="The names of files that are this one table, or * for all in its folder."
    )
    is_join_unconfirmed = models.BooleanField(
        default=False, help_text="Its files were joined for their columns alone, and nobody has looked."
    )
    families = models.JSONField(default=list, help_text="Those that its files have.")
    is_missing = models.BooleanField(default=False, help_text="Its files are gone, and its entry is not.")
    is_gone = models.BooleanField(default=False, help_text="Kept for its name and schema, should it return.")

    objects = OfZoneQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "entities"
        ordering = ["found_name", "id"]
        constraints = [models.UniqueConstraint(fields=["zone", "slot"], name="entity_name")]

    @property
    def name(self) -> str:
        return self.user_name or self.found_name

    @property
    def schema(self) -> Schema:
        return fields_in(self.user_schema or self.found_schema)

    @property
    def renames(self) -> dict[str, str]:
        """The files' names of the columns that a person has renamed."""
        return {each["name"]: each["in_files"] for each in self.user_schema or [] if "in_files" in each}

    @property
    def is_joined(self) -> bool:
        return bool(self.joined_families) and len(self.families) > 1

    @property
    def partition_keys(self) -> list[str]:
        return [each["name"] for each in self.partitions]


def fields_in(stored: list[dict[str, object]]) -> Schema:
    return tuple(map(Field.from_json, stored))


class DiscoveryScan(Resource):
    """Google's way to discover a bucket without a lake. It publishes BigQuery tables."""

    source = models.ForeignKey("portal.Source", models.CASCADE, related_name="discovery_scans")
    location = models.CharField(max_length=100)
    bucket = models.TextField(blank=True)
    settings = models.JSONField(default=dict)
    dataset = models.TextField(blank=True, help_text="Where it publishes.")
    statistics = models.JSONField(default=dict)
    last_run_at = models.DateTimeField(null=True)

    objects = OfSourceQuerySet.as_manager()

    class Meta(Resource.Meta):
        constraints = [
            models.UniqueConstraint(fields=["source", "location", "resource_id"], name="discovery_scan_name")
        ]
