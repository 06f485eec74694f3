from typing import Any

from django.db import models

from catalog_app.entries.models import CatalogType, Entry
from catalog_app.entries.names import aspect_key
from portal.accounts.scopes import ScopedQuerySet
from portal.accounts.viewer import Viewer
from portal.db.loading import QuickModel
from portal.outbox.models import OutboxItem

# The system types that people write. Google's systems write the others.
_IDENTITY = [
    {"name": "role", "type": "string", "annotations": {"stringValues": ["Owner", "On-call", "Steward"]}},
    {"name": "name", "type": "string"},
    {"name": "id", "type": "string"},
]
_CURATED_SYSTEM_TYPES = {
    "overview": {
        "type": "record",
        "recordFields": [{"name": "content", "type": "string", "annotations": {"stringType": "richText"}}],
    },
    "contacts": {
        "type": "record",
        "recordFields": [
            {
                "name": "identities",
                "type": "array",
                "arrayItems": {"type": "record", "recordFields": _IDENTITY},
            }
        ],
    },
}


class AspectType(CatalogType):
    class Marks(models.TextChoices):
        AUTO = "auto", "Judge by its name and values"
        ALWAYS = "always", "Always"
        NEVER = "never", "Never"

    template = models.JSONField(default=dict, help_text="Dataplex's metadataTemplate.")
    holds_data = models.BooleanField(default=False, help_text="Classified as holding values of rows.")
    marks_sensitive = models.CharField(
        max_length=8,
        choices=Marks,
        default=Marks.AUTO,
        help_text="Whether a column that has it is sensitive.",
    )

    @property
    def editable_template(self) -> dict[str, Any]:
        """An export names Google's types without describing them."""
        if self.is_system and self.origin == self.Origin.INFERRED:
            return _CURATED_SYSTEM_TYPES.get(self.type_id, self.template)
        return self.template

    @property
    def is_curated(self) -> bool:
        return self.type_id in _CURATED_SYSTEM_TYPES if self.is_system else not self.is_contributed

    def is_readable_by(self, user: Viewer) -> bool:
        return user.can_see_sensitive or not self.holds_data


class RemoteAspect(QuickModel):
    """An aspect as Dataplex or an export last showed it. Edits never touch this row."""

    # Checking these in the database would be a tenth of an import's time. One writer holds the catalog lock.
    entry = models.ForeignKey(
        Entry, models.CASCADE, related_name="remote_aspects", db_index=False, db_constraint=False
    )
    type = models.ForeignKey(AspectType, models.PROTECT, related_name="+", db_constraint=False)
    path = models.TextField(blank=True, help_text="Empty on the entry itself, Schema.NAME on a column.")
    data = models.JSONField(default=dict)
    hidden = models.BooleanField(default=False, help_text="The last read did not show its data.")
    changed_at = models.DateTimeField(null=True)
    removed_at = models.DateTimeField(null=True)
    restorable = models.BooleanField(default=False, help_text="People wrote it, and it vanished upstream.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["entry", "type", "path"], name="one_aspect_per_path")]
        indexes = [
            models.Index(fields=["entry"], condition=models.Q(restorable=True), name="aspect_restorable")
        ]


def _undecided_writes() -> models.QuerySet[OutboxItem]:
    return OutboxItem.objects.filter(
        closed_at=None, state__in=(OutboxItem.State.CONFLICT, OutboxItem.State.REFUSED)
    )


def note_held_back(edits: list["AspectEdit"]) -> None:
    """Sets `is_held_back` as `for_review` does, on those that are being sent."""
    sending = [each for each in edits if each.item.state == OutboxItem.State.SENDING]
    undecided = _undecided_writes().filter(lane__in={each.item.lane for each in sending})
    first = dict(undecided.order_by("-id").values_list("lane", "id")) if sending else {}
    for edit in sending:
        vars(edit)["is_held_back"] = first.get(edit.item.lane, edit.item_id) < edit.item_id


class AspectEditQuerySet(ScopedQuerySet["AspectEdit"]):
    scope_path = "entry__scope"

    def unsent(self) -> "AspectEditQuerySet":
        return self.filter(item__closed_at=None)

    def for_review(self) -> "AspectEditQuerySet":
        """Adds `remote_data`, and `is_held_back` if an earlier write to the entry waits for a decision."""
        ahead = _undecided_writes().filter(lane=models.OuterRef("item__lane"), id__lt=models.OuterRef("item"))
        own = {name: models.OuterRef(name) for name in ("entry", "type", "path")}
        remote = RemoteAspect.objects.filter(removed_at=None, **own).values("data")[:1]
        return self.select_related("item__author").annotate(
            is_held_back=models.Exists(ahead),
            remote_data=models.Subquery(remote),
        )


class AspectEdit(QuickModel):
    """What a person changed in one aspect. Until it is sent, it lies over the remote aspect."""

    item = models.OneToOneField("portal.OutboxItem", models.PROTECT, related_name="aspect_edit")
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="edits")
    type = models.ForeignKey(AspectType, models.PROTECT, related_name="+")
    path = models.TextField(blank=True)
    base = models.JSONField(default=dict, help_text="The aspect's data as the person saw it.")
    changes = models.JSONField(help_text="New values by dotted field name; null clears a field.")
    keeps_empty = models.BooleanField(default=False, help_text="Otherwise an aspect without data is removed.")
    theirs = models.JSONField(default=dict, help_text="The remote data, when there was a conflict.")
    disputed = models.JSONField(default=list, help_text="The fields that were in conflict then.")

    objects = AspectEditQuerySet.as_manager()

    class Meta:
        ordering = ["id"]

    @property
    def key(self) -> str:
        return aspect_key(self.type.name, self.path)
