from django.db import models

from catalog_app.ownership.claims import DEFAULT_FIELDS, DEFAULT_ON_CALL_LABELS, DEFAULT_TEAM_LABELS, RULES


class Team(models.Model):
    """Made from the values that entries name as their owner."""

    key = models.CharField(
        max_length=200, unique=True, help_text="The same for Data Platform and data-platform."
    )
    name = models.TextField()

    class Meta:
        ordering = ["key"]


def default_fields() -> dict[str, str]:
    return dict(DEFAULT_FIELDS)


def default_order() -> list[str]:
    return list(RULES)


def default_team_labels() -> list[str]:
    return list(DEFAULT_TEAM_LABELS)


def default_on_call_labels() -> list[str]:
    return list(DEFAULT_ON_CALL_LABELS)


class OwnershipPolicy(models.Model):
    """Where owners come from. There is at most one row."""

    aspect_type = models.ForeignKey(
        "catalog_app.AspectType",
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="Empty means any type whose id is ownership.",
    )
    fields = models.JSONField(default=default_fields)
    order = models.JSONField(default=default_order)
    team_labels = models.JSONField(default=default_team_labels)
    on_call_labels = models.JSONField(default=default_on_call_labels)

    @classmethod
    def current(cls) -> "OwnershipPolicy":
        return cls.objects.select_related("aspect_type").first() or cls(pk=1)
