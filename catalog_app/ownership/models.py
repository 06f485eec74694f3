from datetime import datetime, timedelta
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models.lookups import GreaterThan, IsNull
from django.urls import reverse
from django.utils import timezone

from catalog_app.entries.models import Entry
from catalog_app.entries.owner_names import Named, key_of_owner
from catalog_app.ownership.claims import (
    DEFAULT_FIELDS,
    DEFAULT_ON_CALL_LABELS,
    DEFAULT_TEAM_LABELS,
    RULES,
)
from catalog_app.words import words_in
from portal.accounts.models import User
from portal.accounts.scopes import ScopedQuerySet
from portal.accounts.viewer import Viewer
from portal.db.loading import QuickModel


def team_words(name: str) -> str:
    return f" {' '.join(words_in(name))} "


class OwnerQuerySet(models.QuerySet["Owner"]):
    def teams(self) -> Self:
        return self.filter(address="")

    def people(self) -> Self:
        return self.exclude(address="")

    def visible_to(self, user: Viewer) -> Self:
        """A name that only hidden entries give is hidden with them."""
        owned = Entry.objects.visible_to(user).live()
        return self.filter(models.Q(is_curated=True) | owns_any(owned), merged_into=None)


def owns_any(entries: models.QuerySet[Entry]) -> models.Q:
    """A condition on owners: that each is among the owners of one of these entries.

    With EXISTS, PostgreSQL would read the entries from their start for each owner. A sorted range, and a
    count, make it use the indexes.
    """
    own = models.OuterRef("pk")
    first = entries.filter(team__gte=own, team__lte=own).order_by("team_id").values("team")[:1]
    shared = entries.filter(owner_ids__contains=models.Func(own, template="ARRAY[%(expressions)s]"))
    counted = shared.order_by().values(
        number=models.Func(template="count(*)", output_field=models.IntegerField())
    )
    return models.Q(IsNull(models.Subquery(first), False)) | models.Q(
        GreaterThan(models.Subquery(counted), 0)
    )


class Owner(QuickModel):
    """A team, or a person if it has an address. It is made when an entry first names it."""

    key = models.CharField(
        max_length=200,
        unique=True,
        help_text="A person's address. For a team, the same for Data Platform and data-platform.",
    )
    name = models.TextField()
    address = models.TextField(blank=True, default="", help_text="In lower case.")
    words = models.TextField(help_text="Of its name, for search.")
    merged_into = models.ForeignKey("self", models.PROTECT, null=True, related_name="aliases")
    is_curated = models.BooleanField(default=False, help_text="A person has set it up.")
    description = models.TextField(blank=True)
    on_call = models.TextField(blank=True, help_text="For its entries that name nobody to page.")
    contacts = models.JSONField(default=list, help_text="Addresses, channels and links.")
    members = models.ManyToManyField(User, related_name="teams")

    objects = OwnerQuerySet.as_manager()

    class Meta:
        ordering = ["key"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("team", args=[self.pk])

    @classmethod
    def named(cls, named: Named) -> "Owner":
        """Returns a row that is not saved yet."""
        owner = cls(key=key_of_owner(named), address=named["address"])
        owner.call(named["name"])
        return owner

    def call(self, name: str) -> None:
        self.name, self.words = name, team_words(name if "@" in name else f"{name} {self.address}")

    @property
    def summary(self) -> dict[str, Any]:
        """Returns what an entry stores of each of its owners."""
        return {"id": self.pk, "name": self.name, "email": self.address or None}


class OwnerChange(models.Model):
    """The owners of an entry changed, by whatever path. Evidence, so it is never changed."""

    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+")
    at = models.DateTimeField(default=timezone.now, db_index=True)
    before = models.JSONField(help_text="The names of the owners.")
    after = models.JSONField()
    followed = models.ForeignKey(
        Entry,
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="The dataset or the shard from which it has its new owners.",
    )
    how = models.TextField()
    by_name = models.CharField(max_length=150, blank=True)


class Confirmation(models.Model):
    """A person's word that a team or a person owned an entry. Evidence, so it is never changed."""

    entry = models.ForeignKey(Entry, models.PROTECT, related_name="confirmations")
    team = models.ForeignKey(Owner, models.PROTECT, related_name="+")
    team_name = models.TextField()
    on_call = models.TextField(blank=True)
    by_name = models.CharField(max_length=150)
    as_member = models.BooleanField(help_text="Otherwise as a steward.")
    at = models.DateTimeField(default=timezone.now)

    @property
    def expires_at(self) -> datetime:
        return self.at + timedelta(days=settings.PORTAL_REVIEW_DAYS)


class SuggestionQuerySet(ScopedQuerySet["OwnerSuggestion"]):
    scope_path = "entry__scope"

    def open(self) -> "SuggestionQuerySet":
        return self.filter(state=OwnerSuggestion.State.OPEN, entry__team=None, entry__deleted_at=None)


class OwnerSuggestion(models.Model):
    class State(models.TextChoices):
        OPEN = "open"
        ACCEPTED = "accepted"
        DECLINED = "declined"

    entry = models.ForeignKey(Entry, models.PROTECT, related_name="suggestions")
    team = models.TextField()
    on_call = models.TextField(blank=True)
    note = models.TextField(blank=True)
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    state = models.CharField(max_length=16, choices=State, default=State.OPEN, db_index=True)
    comment = models.TextField(blank=True, help_text="Of the steward who decided.")

    objects = SuggestionQuerySet.as_manager()

    class Meta:
        ordering = ["id"]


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
