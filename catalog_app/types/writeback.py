"""Writes a type to Dataplex: creates it, or merges the portal's changes into what is there."""

from typing import Any

from django.urls import reverse

from catalog_app.aspects.models import AspectType
from catalog_app.edits.kept import release_all_kept_edits
from catalog_app.entries.models import EntryType
from catalog_app.entries.names import TypeName
from catalog_app.entries.project_numbers import project_ids
from catalog_app.mirror import dataplex
from catalog_app.mirror.types import store_type
from catalog_app.types.services import OUTBOX_KIND
from portal.accounts.models import Role
from portal.accounts.viewer import Viewer
from portal.errors import PassingError
from portal.google.errors import GoogleRefusal
from portal.outbox import items
from portal.outbox.kinds import DefinitionWrite, Json
from portal.outbox.merge import Comparison
from portal.outbox.models import OutboxItem

_MODELS: dict[str, Any] = {"aspecttype": AspectType, "entrytype": EntryType}


class TypeWrite(DefinitionWrite):
    kind = OUTBOX_KIND
    role = Role.ADMIN

    def __init__(self, item: OutboxItem) -> None:
        super().__init__(item)
        self._row = _MODELS[item.payload["model"]].objects.get(pk=int(item.lane.partition(":")[2]))
        self._noun = item.payload["model"].removesuffix("type")
        self._reply: Json | None = None

    def subject(self) -> tuple[str, str]:
        return f"The type {self._row.key}", reverse(f"{self._noun}-type", args=[self._row.pk])

    def compare(self) -> Comparison:
        ours = self.item.payload["ours"]
        keys = [str(TypeName.parse(each["type"])) for each in ours.get("requiredAspects", [])]
        if missing := AspectType.objects.filter(key__in=keys, origin=AspectType.Origin.PORTAL).first():
            raise PassingError(f"It waits until Dataplex has the aspect type {missing.key}.")
        try:
            self._reply = dataplex.read_type(self._row.name, f"{self._noun}Types")
        except GoogleRefusal as refusal:
            if refusal.status != 404:
                raise
            return Comparison({key: value for key, value in ours.items() if value} or {"description": ""}, [])
        return self.compare_with(self._remote())

    def _remote(self) -> Json:
        """Returns Dataplex's reply in the form of our definition."""
        theirs = {
            key: (self._reply or {}).get(key, type(each)()) for key, each in self.item.payload["ours"].items()
        }
        if "requiredAspects" in theirs:
            names = filter(None, (TypeName.parse(each.get("type", "")) for each in theirs["requiredAspects"]))
            theirs["requiredAspects"] = [
                {"type": each.with_project_id(project_ids()).resource("aspectTypes")} for each in names
            ]
        return theirs

    def send(self, changes: Json) -> None:
        name, collection = self._row.name, f"{self._noun}Types"
        if self._reply is not None:
            self._reply = dataplex.update_type(name, collection, changes, self._reply.get("etag", ""))
            return
        self._reply = dataplex.create_type(name, collection, changes)
        if any(self.compare_with(self._remote())):
            raise PassingError("Dataplex has a type of this name by now, which will be compared.")

    def store(self, changes: Json) -> None:
        store_type(type(self._row), self._row.project, self._reply or {})
        release_all_kept_edits()

    def store_conflict(self, disputed: list[str]) -> str:
        self.note(theirs=self._remote())
        return super().store_conflict(disputed)

    def show(self, definition: Json, actor: Viewer) -> None:
        row = self._row
        row.display_name, row.description = definition["displayName"], definition["description"]
        if isinstance(row, AspectType):
            row.template = definition["metadataTemplate"]
        else:
            row.aliases = definition["typeAliases"]
            row.required_aspects = [
                str(TypeName.parse(each["type"])) for each in definition["requiredAspects"]
            ]
        row.save()

    def discard(self, actor: Viewer) -> bool:
        """A type that Dataplex never had stays as it is, in the portal alone."""
        items.close(
            OutboxItem.objects.filter(lane=self.item.lane, closed_at=None), OutboxItem.State.DISCARDED
        )
        if self.theirs() or self._row.origin != self._row.Origin.PORTAL:
            self.show(self.theirs() or self.item.payload["base"], actor)
        return False
