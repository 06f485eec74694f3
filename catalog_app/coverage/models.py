from django.contrib.postgres.fields import ArrayField
from django.db import models

from portal.accounts.scopes import ScopedQuerySet


class CoverageStepQuerySet(ScopedQuerySet["CoverageStep"]):
    scope_path = "scope_id"


class CoverageStep(models.Model):
    """How much one dataset's and team's figures moved on one day. Steps add up to any day's figures."""

    day = models.DateField()
    scope_id = models.BigIntegerField()
    project = models.CharField(max_length=200)
    dataset = models.TextField(blank=True)
    team_id = models.BigIntegerField(null=True)
    co_owner_ids = ArrayField(models.BigIntegerField(), default=list)
    tables = models.IntegerField()
    described = models.IntegerField()

    objects = CoverageStepQuerySet.as_manager()
