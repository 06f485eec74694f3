"""Brings an asset's entities in line with what discovery found. The caller holds the catalog's lock."""

import os
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from catalog_app.discovery import external_table
from catalog_app.discovery.findings import CURATED_FORMATS, Findings, Found, Table
from catalog_app.discovery.naming import name_all
from catalog_app.lakes.entries import delete_entries, snapshot_of, store_entries
from catalog_app.lakes.models import Asset, Entity, Zone
from portal.bulk import update_rows

_LATEST_SECOND = 253_402_214_400


def is_missed(zone: Zone, entity: Entity) -> bool:
    """A curated zone keeps what has lost its files, but neither a stray table nor one that was excluded."""
    belongs = zone.is_curated and (entity.is_fileset or entity.format in CURATED_FORMATS)
    return belongs and not os.path.lexists(Path(zone.lake.source.path, entity.first_file))


def drop(entities: list[Entity]) -> int:
    Entity.objects.filter(pk__any=[each.pk for each in entities]).update(is_gone=True, is_missing=False)
    return delete_entries((each.entry_id for each in entities), "files")


def record(asset: Asset, by_unit: Mapping[str, Findings]) -> Counter[str]:
    zone = asset.zone
    found = [(unit, each) for unit, own in by_unit.items() for each in [*own.tables, *own.filesets]]
    known = {each.key: each for each in zone.entities.filter(unit__in=list(by_unit))}
    deleted = drop(_replaced(known, by_unit, {each.key for _, each in found}))
    known |= _named(
        zone,
        [each for _, each in found if each.key not in known],
        keep=set(known) & {each.key for _, each in found},
    )
    entities = [_filled(known[each.key], asset, unit, each) for unit, each in found]
    counts = store_entries(zone, [(each, snapshot_of(each)) for each in entities])
    update_rows(
        [each for each in entities if each.pk], [field.name for field in Entity._meta.concrete_fields]
    )
    Entity.objects.bulk_create(each for each in entities if not each.pk)
    counts["deleted"] = deleted
    return counts


def _replaced(known: Mapping[str, Entity], by_unit: Mapping[str, Findings], keys: set[str]) -> list[Entity]:
    """A table whose only files cannot be read just now, as while they are written, stays as it was."""
    return [
        entity
        for key, entity in known.items()
        if key not in keys
        and not entity.is_gone
        and not any(entity.first_file == each.path for each in by_unit[entity.unit].actions)
    ]


def _named(zone: Zone, new: list[Found], keep: set[str]) -> dict[str, Entity]:
    """What takes the name of an entity without files takes its place, with its owner and history."""
    if not new:
        return {}
    taken, vacant = set[str](), {}
    for pk, key, name, user_name, *lost in zone.entities.values_list(
        "pk", "key", "found_name", "user_name", "is_gone", "is_missing"
    ):
        taken.add(user_name)
        if any(lost) and key not in keep:
            vacant[name] = pk
        else:
            taken.add(name)
    names = name_all(new, taken)
    heirs = {
        each.found_name: each for each in zone.entities.filter(pk__any=filter(None, map(vacant.get, names)))
    }
    return {
        each.key: heirs.get(name) or Entity(found_name=name) for each, name in zip(new, names, strict=True)
    }


def _filled(entity: Entity, asset: Asset, unit: str, found: Found) -> Entity:
    entity.zone, entity.asset, entity.unit, entity.key = asset.zone, asset, unit, found.key
    entity.path, entity.first_file, entity.format = found.path, found.files[0].path, found.format
    entity.file_count, entity.size = len(found.files), found.size
    entity.modified_at = datetime.fromtimestamp(min(max(found.modified_ns / 1e9, 0), _LATEST_SECOND), UTC)
    entity.is_gone = entity.is_missing = False
    entity.is_fileset = not isinstance(found, Table)
    if isinstance(found, Table):
        entity.found_schema = [each.as_json() for each in found.schema]
        entity.partitions = [each.as_json() for each in found.partitions]
        entity.notes, entity.obstacles = found.notes, external_table.obstacles_of(found)
        entity.is_compatible = not entity.obstacles
        entity.external_options = external_table.options_of(found) if entity.is_compatible else ""
    else:
        entity.found_schema, entity.partitions, entity.notes, entity.obstacles = [], [], [], []
        entity.user_schema, entity.is_compatible, entity.external_options = None, None, ""
    return entity
