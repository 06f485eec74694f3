from django.db import models
from django.urls import reverse
from django.utils import timezone

from portal.accounts.models import AccessScope
from portal.accounts.scopes import ScopedQuerySet
from portal.db.loading import QuickModel


class SourceQuerySet(ScopedQuerySet["Source"]):
    pass


class Source(QuickModel):
    class Kind(models.TextChoices):
        GOOGLE = "google", "Google Cloud project"
        EXPORT = "export", "Dataplex export"
        FILES = "files", "Folder of files"
        DBT = "dbt", "dbt or Dataform project"
        PORTAL = "portal", "Entries made in the portal"

    name = models.CharField(max_length=200, unique=True, help_text="For a Google source, its project id.")
    kind = models.CharField(max_length=16, choices=Kind)
    scope = models.OneToOneField(AccessScope, models.PROTECT, related_name="+")
    locations = models.JSONField(default=list, help_text="Where to look. Empty means every location.")
    forbidden_locations = models.JSONField(default=list, db_default=[], help_text="Those that answered 403.")
    job_projects = models.JSONField(
        default=list, db_default=[], help_text="Where its tables are queried from."
    )
    feed = models.TextField(default="", db_default="", blank=True, help_text="A Pub/Sub subscription's name.")
    path = models.TextField(blank=True)
    write_back = models.BooleanField(default=False)
    describes_bigquery = models.BooleanField(default=False, db_default=False, help_text="With write_back.")
    sync_minutes = models.PositiveIntegerField(default=15, help_text="0 means only on demand.")
    full_sync_hours = models.PositiveIntegerField(default=24, help_text="0 means only on demand.")
    created_at = models.DateTimeField(default=timezone.now)
    last_started_at = models.DateTimeField(null=True)
    last_success_at = models.DateTimeField(null=True)
    has_unread_scans = models.BooleanField(default=False, db_default=False, help_text="At the last poll.")
    last_full_sync_at = models.DateTimeField(null=True)
    last_run = models.ForeignKey("SyncRun", models.SET_NULL, null=True, related_name="+")

    objects = SourceQuerySet.as_manager()

    class Meta:
        ordering = ["name"]

    def get_absolute_url(self) -> str:
        return reverse("source", args=[self.name])

    @property
    def is_google(self) -> bool:
        return self.kind == self.Kind.GOOGLE

    @property
    def is_export(self) -> bool:
        return self.kind == self.Kind.EXPORT

    @property
    def is_dbt(self) -> bool:
        return self.kind == self.Kind.DBT

    @property
    def is_imported(self) -> bool:
        return self.is_export or self.is_dbt


class Feed(models.Model):
    """How the reading of a Pub/Sub subscription goes. Several sources may share one."""

    subscription = models.CharField(max_length=500, primary_key=True)
    since = models.DateTimeField(default=timezone.now)
    read_at = models.DateTimeField(null=True, help_text="When Pub/Sub last answered.")
    message_at = models.DateTimeField(null=True, help_text="When the newest message was published.")
    problem = models.TextField(blank=True)
