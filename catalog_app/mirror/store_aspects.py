"""Brings the remote aspects of a batch of entries in line with their snapshots."""

from collections import defaultdict

from django.utils import timezone

from catalog_app.aspects.current import Aspect
from catalog_app.aspects.fields import widen_template
from catalog_app.aspects.models import AspectType, RemoteAspect
from catalog_app.entries.models import Entry
from catalog_app.mirror.history import UpstreamHistory
from catalog_app.mirror.snapshots import AspectSnapshot, Snapshot
from catalog_app.mirror.types import types_named
from portal.db.rows import copy_rows, new_row


class AspectWriter:
    def __init__(self, snapshots: list[Snapshot], history: UpstreamHistory) -> None:
        self._types = types_named(AspectType, {name for each in snapshots for name, _ in each.aspects or {}})
        self._history = history
        self._added: list[RemoteAspect] = []
        self._widened: set[AspectType] = set()

    def add(self, entry: Entry, snapshot: Snapshot) -> list[Aspect]:
        """Adds the aspects of an entry that has none yet."""
        return [
            Aspect(self._types[name], path, self._add_row(entry, self._types[name], path, read))
            for (name, path), read in (snapshot.aspects or {}).items()
        ]

    def update(self, pairs: list[tuple[Entry, Snapshot]]) -> None:
        stored: dict[int, dict[tuple[int, str], RemoteAspect]] = defaultdict(dict)
        rows = list(RemoteAspect.objects.filter(entry__in=[entry.pk for entry, _ in pairs]))
        types = AspectType.objects.in_bulk({row.type_id for row in rows})
        for row in rows:
            row.type = types[row.type_id]
            stored[row.entry_id][row.type_id, row.path] = row
        for entry, snapshot in pairs:
            if snapshot.aspects is None:
                continue
            for (name, path), read in snapshot.aspects.items():
                aspect_type = self._types[name]
                if known := stored[entry.pk].pop((aspect_type.pk, path), None):
                    self._update_row(entry, known, aspect_type, read)
                else:
                    added = self._add_row(entry, aspect_type, path, read)
                    self._history.compare_aspect(entry, aspect_type, path, {}, added.data)
            for row in stored[entry.pk].values():
                self._remove_row(entry, row)

    def save(self) -> None:
        copy_rows(self._added)
        for aspect_type in self._widened:
            aspect_type.save(update_fields=["template"])

    def _add_row(
        self, entry: Entry, aspect_type: AspectType, path: str, read: AspectSnapshot
    ) -> RemoteAspect:
        self._infer_fields(aspect_type, read)
        row = new_row(
            RemoteAspect,
            entry_id=entry.pk,
            type_id=aspect_type.pk,
            path=path,
            data=read.data or {},
            hidden=read.data is None,
            changed_at=read.changed_at,
        )
        self._added.append(row)
        return row

    def _update_row(
        self, entry: Entry, row: RemoteAspect, aspect_type: AspectType, read: AspectSnapshot
    ) -> None:
        # Data that a missing permission hides never overwrites what is stored.
        hidden = read.data is None or (aspect_type.holds_data and not read.data)
        data = row.data if hidden else read.data or {}
        if (data, hidden, None) == (row.data, row.hidden, row.removed_at):
            return
        self._infer_fields(aspect_type, read)
        self._history.compare_aspect(entry, aspect_type, row.path, {} if row.removed_at else row.data, data)
        row.data, row.hidden, row.removed_at, row.restorable = data, hidden, None, False
        row.changed_at = read.changed_at or row.changed_at
        row.save()

    def _remove_row(self, entry: Entry, row: RemoteAspect) -> None:
        if row.removed_at is None and not row.type.is_contributed:
            self._history.compare_aspect(entry, row.type, row.path, row.data, {})
            row.removed_at = timezone.now()
            row.restorable = row.type.is_curated and bool(row.data)
            row.save(update_fields=["removed_at", "restorable"])

    def _infer_fields(self, aspect_type: AspectType, read: AspectSnapshot) -> None:
        inferred = aspect_type.origin == AspectType.Origin.INFERRED
        if inferred and read.data and widen_template(aspect_type.template, read.data):
            self._widened.add(aspect_type)
