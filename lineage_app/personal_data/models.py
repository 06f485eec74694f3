from django.db import models
from django.utils import timezone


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
