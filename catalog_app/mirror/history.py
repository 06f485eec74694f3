"""Records the upstream changes that people care about, and leaves out the churn of statistics."""

from typing import Any

from catalog_app.aspects.merge import Data
from catalog_app.aspects.models import AspectEdit, AspectType
from catalog_app.entries.columns import columns_of
from catalog_app.entries.models import Entry
from catalog_app.entries.names import aspect_key
from catalog_app.mirror.snapshots import SCHEMA, Snapshot
from portal.audit import log
from portal.audit.models import AuditRecord


class UpstreamHistory:
    def __init__(self, origin: str, own_edit: AspectEdit | None = None) -> None:
        self._origin = origin
        self._own_edit = own_edit
        self._records: list[AuditRecord] = []

    def note(self, action: str, entry: Entry, **fields: Any) -> None:
        self._records.append(log.draft(action, entry, entry.label, origin=self._origin, **fields))

    def compare_entry(self, entry: Entry, snapshot: Snapshot) -> None:
        """Call this before the entry takes the snapshot's details."""
        created_at = snapshot.details["created_at"]
        if entry.deleted_at:
            self.note("entry.returned", entry)
        elif entry.created_at and created_at and (created_at - entry.created_at).total_seconds() >= 1:
            self.note("entry.recreated", entry)
        before = _described(entry.display_name, entry.description_in_source, entry.labels)
        after = _described(*(snapshot.details[name] for name in ("display_name", "description", "labels")))
        self._note_difference("entry.changed", entry, before, after)

    def compare_aspect(
        self, entry: Entry, aspect_type: AspectType, path: str, before: Data, after: Data
    ) -> None:
        edit = self._own_edit
        if edit and (edit.type_id, edit.path) == (aspect_type.pk, path):
            # The edit has its own record. What others changed beside it is still news.
            ours = {field.partition(".")[0] for field in edit.changes}
            before, after = ({key: data[key] for key in data.keys() - ours} for data in (before, after))
        if aspect_type.name == SCHEMA:
            self._note_difference("schema.changed", entry, _column_types(before), _column_types(after))
        elif aspect_type.is_curated and before != after:
            key = aspect_key(aspect_type.name, path)
            context = {"aspect": key, "title": aspect_type.title, "sensitive": aspect_type.holds_data}
            action = "aspect.removed" if not after and not edit else "aspect.changed"
            self.note(action, entry, before=before, after=after, context=context)

    def save(self) -> None:
        AuditRecord.objects.bulk_create(self._records)

    def _note_difference(self, action: str, entry: Entry, before: Data, after: Data) -> None:
        if names := [name for name in before | after if before.get(name) != after.get(name)]:
            before, after = ({name: data[name] for name in names if name in data} for data in (before, after))
            self.note(action, entry, before=before, after=after)


def _described(display_name: str, description: str, labels: dict[str, str]) -> Data:
    return {"name": display_name, "description": description} | {
        f"label {key}": labels[key] for key in labels
    }


def _column_types(schema: Data) -> Data:
    return {
        column.path: f"{column.data_type} {column.mode}".removesuffix("NULLABLE").strip()
        for column in columns_of(schema)
    }
