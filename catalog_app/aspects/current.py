"""Aspects as people see them: the remote data with unsent edits laid over it."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from catalog_app.aspects.merge import Data, applied
from catalog_app.aspects.models import AspectEdit, AspectType, RemoteAspect, note_held_back
from catalog_app.entries.models import Entry
from catalog_app.entries.names import aspect_key, system_type
from portal.db.compiled import CompiledQuery
from portal.db.loading import attach_related
from portal.db.rows import ids_text

_NO_SCHEMA = (
    f" AND type_id NOT IN (SELECT id FROM catalog_app_aspecttype WHERE key = '{system_type('schema')}')"
)


@dataclass
class Aspect:
    type: AspectType
    path: str
    remote: RemoteAspect | None = None
    edits: list[AspectEdit] = field(default_factory=list)
    # The remote data and the changes that were last laid over it, and the result.
    _overlaid: tuple[list[Data], Data] | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def key(self) -> str:
        return aspect_key(self.type.name, self.path)

    @property
    def remote_data(self) -> Data:
        return self.remote.data if self.remote else {}

    @property
    def data(self) -> Data:
        if not self.edits:
            return self.remote_data
        layers = [self.remote_data, *[edit.changes for edit in self.edits]]
        if self._overlaid is None or self._overlaid[0] != layers:
            self._overlaid = layers, functools.reduce(applied, layers)
        return self._overlaid[1]

    @property
    def exists(self) -> bool:
        return (self.edits[-1].keeps_empty or bool(self.data)) if self.edits else self.remote is not None


@functools.cache
def _remote_aspects(further: str) -> CompiledQuery[RemoteAspect]:
    condition = f"removed_at IS NULL AND entry_id = ANY(%s::bigint[]){further}"
    return CompiledQuery(RemoteAspect, condition, is_prepared=False)


@functools.cache
def _unsent_edits() -> CompiledQuery[AspectEdit]:
    # As a join, this reads every open write while the statistics lag behind a bulk change.
    is_open = "(SELECT closed_at IS NULL FROM portal_outboxitem WHERE id = own.item_id)"
    return CompiledQuery(
        AspectEdit, f"entry_id = ANY(%s::bigint[]) AND {is_open} ORDER BY id", is_prepared=False
    )


def aspects_by_entry(
    entry_ids: Iterable[int], types: Iterable[AspectType] | None = None, *, with_schema: bool = True
) -> dict[int, list[Aspect]]:
    """Returns all aspects, or only those of some types. The schema is most of the work."""
    ids = ids_text(entry_ids)
    edit_rows = _unsent_edits().rows(ids)
    if types is None:
        remote_rows = _remote_aspects("" if with_schema else _NO_SCHEMA).rows(ids)
        rows: list[RemoteAspect | AspectEdit] = [*remote_rows, *edit_rows]
        by_id = AspectType.objects.in_bulk({row.type_id for row in rows})
    else:
        by_id = {each.pk: each for each in types}
        remote_rows = _remote_aspects(" AND type_id = ANY(%s::bigint[])").rows(ids, list(by_id))
        edit_rows = [each for each in edit_rows if each.type_id in by_id]
    attach_related(edit_rows, "item")
    attach_related([each.item for each in edit_rows], "author")
    note_held_back(edit_rows)
    found = {
        (row.entry_id, row.type_id, row.path): Aspect(by_id[row.type_id], row.path, row)
        for row in remote_rows
    }
    for edit in edit_rows:
        edit.type = by_id[edit.type_id]
        found.setdefault((edit.entry_id, edit.type_id, edit.path), Aspect(edit.type, edit.path)).edits.append(
            edit
        )
    result: dict[int, list[Aspect]] = defaultdict(list)
    for (entry_id, _, _), aspect in found.items():
        result[entry_id].append(aspect)
    return result


def aspects_of(entry: Entry) -> list[Aspect]:
    aspects = aspects_by_entry([entry.pk])[entry.pk]
    return sorted(aspects, key=lambda each: (each.path, not each.type.is_curated, each.type.title.lower()))


def aspect_of(entry: Entry, aspect_type: AspectType, path: str = "") -> Aspect:
    matching = (each for each in aspects_by_entry([entry.pk], [aspect_type])[entry.pk] if each.path == path)
    return next(matching, Aspect(aspect_type, path))


def system_data(aspects: Iterable[Aspect], type_id: str) -> Data:
    wanted = (
        each for each in aspects if each.type.is_system and each.type.type_id == type_id and not each.path
    )
    return next((each.data for each in wanted), {})


def aspect_at(entry: Entry, aspect_type: AspectType, column: str) -> Aspect:
    """Finds an aspect by a column's name in any case, with or without `Schema.` before it."""
    paths = (f"schema.{column.lower()}", column.lower()) if column else ("",)
    matching = (
        each for each in aspects_of(entry) if each.type.key == aspect_type.key and each.path.lower() in paths
    )
    return next(matching, Aspect(aspect_type, f"Schema.{column}" if column else ""))


def remote_data_of(edit: AspectEdit) -> Data:
    """Returns the edited aspect as the mirror has it now, which may be newer than its conflict."""
    if "remote_data" in vars(edit):
        return vars(edit)["remote_data"] or {}
    remote = RemoteAspect.objects.filter(
        entry=edit.entry_id, type=edit.type_id, path=edit.path, removed_at=None
    )
    return remote.values_list("data", flat=True).first() or {}
