from django.db import models
from django.utils import timezone

from portal.accounts.scopes import ScopedQuerySet

SUSPECT_ORDER = ["-is_sure", "-use_count", "entry", "column"]


class Dismissal(models.Model):
    """A steward says that a column holds no personal data, though sensitive ones feed it."""

    node = models.ForeignKey("Node", models.CASCADE, related_name="+", db_index=False)
    node_id: int
    column = models.CharField(max_length=300)
    fed_by = models.JSONField(help_text="Node ids and columns. Another one reopens the question.")
    reason = models.TextField()
    by_name = models.CharField(max_length=150)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["node", "column"], name="one_dismissal")]


class SuspectQuerySet(ScopedQuerySet["Suspect"]):
    scope_path = "entry__scope"


class Suspect(models.Model):
    """A column that looks personal, and that nobody has marked. None of its values is stored."""

    entry = models.ForeignKey("catalog_app.Entry", models.CASCADE, related_name="+", db_index=False)
    column = models.TextField(help_text="Its path, in lower case.")
    kind = models.CharField(max_length=16)
    reason = models.TextField()
    is_sure = models.BooleanField(help_text="Then it is masked until it is dismissed.")
    is_from_values = models.BooleanField(default=False)
    dismissed_by = models.CharField(max_length=150, blank=True)
    dismissed_because = models.TextField(blank=True)
    use_count = models.PositiveBigIntegerField(
        default=0, help_text="A copy of its table's, so that an index has the order of the list."
    )

    objects = SuspectQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["entry", "column"], name="one_suspect")]
        indexes = [models.Index(fields=SUSPECT_ORDER, name="suspects_in_order")]


class Sampled(models.Model):
    """A table whose values have been looked through."""

    entry = models.OneToOneField(
        "catalog_app.Entry", models.CASCADE, primary_key=True, related_name="sampled"
    )
    columns = models.PositiveIntegerField(help_text="How many it had then.")
    at = models.DateTimeField(default=timezone.now)
