from django.contrib.postgres.fields import ArrayField
from django.db import models


class ListedPage(models.Model):
    """The entries on one page of a listing. Noting them here spares unchanged entries a write."""

    run = models.ForeignKey("portal.SyncRun", models.CASCADE, related_name="+")
    name_keys = ArrayField(models.UUIDField())
