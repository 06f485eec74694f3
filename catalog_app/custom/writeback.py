"""Creates and renames custom entries in Dataplex."""

from django.urls import reverse

from catalog_app.aspects.current import aspects_of
from catalog_app.custom.services import OUTBOX_KIND, RENAME_KIND, body_of, delete_draft
from catalog_app.derived import refresh_entries
from catalog_app.entries.models import Entry
from catalog_app.entries.names import EntryName
from catalog_app.entries.project_numbers import project_ids
from catalog_app.mirror import dataplex
from catalog_app.mirror.store import store_snapshots
from catalog_app.mirror.types import fetch_types_used_by
from portal.accounts.viewer import Viewer
from portal.errors import PassingError, PortalError
from portal.outbox import items
from portal.outbox.kinds import DefinitionWrite, Json, Write
from portal.outbox.merge import Comparison
from portal.outbox.models import OutboxItem


class _OfAnEntry(Write):
    def subject(self) -> tuple[str, str]:
        return f"The entry {self.item.payload['key']}", reverse("entry", args=[self.item.payload["entry"]])

    def _entry(self) -> Entry:
        return Entry.objects.select_related("entry_type", "source").get(pk=self.item.payload["entry"])


class RenameWrite(_OfAnEntry, DefinitionWrite):
    kind = RENAME_KIND

    def _read(self) -> Json:
        if (snapshot := dataplex.read_entry(self._entry().name)) is None:
            raise PortalError("The entry no longer exists in Dataplex.")
        fetch_types_used_by([snapshot])
        self._snapshot = snapshot.with_project_ids(project_ids())
        return {"display_name": snapshot.details["display_name"]}

    def compare(self) -> Comparison:
        self._theirs = self._read()
        return self.compare_with(self._theirs)

    def send(self, changes: Json) -> None:
        dataplex.write_display_name(self._entry().name, changes["display_name"])
        self._read()

    def store(self, changes: Json) -> None:
        store_snapshots(self._entry().source, [self._snapshot])
        refresh_entries([self.item.payload["entry"]])

    def store_conflict(self, disputed: list[str]) -> str:
        self.note(theirs=self._theirs)
        self.store({})
        return "It was renamed here and in Dataplex."

    def show(self, definition: Json, actor: Viewer) -> None:
        """The portal shows the name that Dataplex has."""


class EntryWrite(_OfAnEntry):
    """Creates the entry together with its aspects, since it may not exist without some."""

    kind = OUTBOX_KIND

    def send(self, changes: Json) -> None:
        entry = self._entry()
        name, entry_type = EntryName.parse(entry.name), entry.entry_type
        if name is None or entry_type is None:
            raise PortalError("The entry has no type.")
        if entry_type.origin == entry_type.Origin.PORTAL:
            raise PassingError(f"It waits until Dataplex has the entry type {entry_type.key}.")
        self._aspects = [
            each for each in aspects_of(entry) if each.exists and each.type.origin != each.type.Origin.PORTAL
        ]
        details = {key: getattr(entry, key) for key in ("display_name", "description", "fqn", "system")}
        aspects = {each.key: {"data": each.data} for each in self._aspects}
        dataplex.create_entry(name, body_of(name, entry_type, details) | {"aspects": aspects})
        if (snapshot := dataplex.read_entry(entry.name)) is None:
            raise PassingError("Dataplex does not show the new entry yet.")
        fetch_types_used_by([snapshot])
        self._snapshot = snapshot = snapshot.with_project_ids(project_ids())
        # An earlier try may have arrived unanswered. Anything else under this name is somebody else's.
        if snapshot.type_name and snapshot.type_name.type_id != entry_type.type_id:
            raise PortalError(f"Dataplex has another entry with this id, of the type {snapshot.type_name}.")

    def store(self, changes: Json) -> None:
        arrived = [
            edit.item_id
            for each in self._aspects
            if self._snapshot.data_of(each.type.name) in (each.data, each.data or None) and not each.path
            for edit in each.edits
        ]
        items.close(OutboxItem.objects.filter(pk__in=arrived, closed_at=None), OutboxItem.State.SENT)
        store_snapshots(self._entry().source, [self._snapshot])
        refresh_entries([self.item.payload["entry"]])

    def discard(self, actor: Viewer) -> bool:
        delete_draft(self._entry(), actor=actor)
        return False
