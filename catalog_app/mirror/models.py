from django.contrib.postgres.fields import ArrayField
from django.db import models


class ProjectNumber(models.Model):
    """Google mixes project numbers and ids, even in one reply."""

    number = models.CharField(max_length=200, primary_key=True)
    project_id = models.CharField(max_length=200)


class ListedPage(models.Model):
    """The entries on one page of a listing. Noting them here spares unchanged entries a write."""

    run = models.ForeignKey("portal.SyncRun", models.CASCADE, related_name="+")
    name_keys = ArrayField(models.UUIDField())
