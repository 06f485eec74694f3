"""Brings an asset's entities in line with what discovery found. The caller holds the catalog's lock."""

import os
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from django.db.models import Q

from catalog_app.discovery import external_table
from catalog_app.discovery.findings import CURATED_FORMATS, Findings, Found, Table
from catalog_app.discovery.names import free_name, name_all
from catalog_app.lakes.entries import delete_entries, snapshot_of, store_entries
from catalog_app.lakes.identity import matched
from catalog_app.lakes.models import Asset, Entity, Zone
from portal.db.rows import insert_rows, update_rows

# They give a monitor its first history.
_FILES_NOTED = 100
_LATEST_SECOND = 253_402_214_400


def is_missed(zone: Zone, entity: Entity) -> bool:
    """A curated zone keeps what has lost its files, but neither strays nor what was excluded."""
    belongs = entity.unit != zone.path if entity.is_fileset else entity.format in CURATED_FORMATS
    return zone.is_curated and belongs and not os.path.lexists(Path(zone.lake.source.path, entity.first_file))


def drop(entities: list[Entity]) -> int:
    Entity.objects.filter(pk__any=[each.pk for each in entities]).update(is_gone=True, is_missing=False)
    return delete_entries((each.entry_id for each in entities), "files")


def record(asset: Asset, by_unit: Mapping[str, Findings]) -> Counter[str]:
    zone = asset.zone
    found = [(unit, each) for unit, own in by_unit.items() for each in [*own.tables, *own.filesets]]
    known = list(zone.entities.filter(Q(unit__in=list(by_unit)) | Q(is_gone=True) | Q(is_missing=True)))
    chosen = matched(known, found)
    left = [each for each in set(known) - set(chosen.values()) if each.unit in by_unit and not each.is_gone]
    deleted = _settle_unmatched(zone, left, by_unit)
    entities = [chosen.get(place) or Entity() for place in range(len(found))]
    _name(
        zone,
        [
            (one, each)
            for one, (unit, each) in zip(entities, found, strict=True)
            if _needs_name(one, unit, each)
        ],
    )
    for entity, (unit, each) in zip(entities, found, strict=True):
        _fill(entity, asset, unit, each)
    counts = store_entries(zone, [(each, snapshot_of(each)) for each in entities])
    update_rows(
        [each for each in entities if each.pk], [field.name for field in Entity._meta.concrete_fields]
    )
    insert_rows([each for each in entities if not each.pk])
    counts["deleted"] = deleted
    return counts


def _settle_unmatched(zone: Zone, entities: list[Entity], by_unit: Mapping[str, Findings]) -> int:
    gone = []
    for entity in entities:
        found = by_unit[entity.unit]
        is_alone = not entity.is_fileset and not found.tables
        # A table whose files cannot be read just now, as while they are written, stays as it was.
        if entity.first_file in found.unread_files or (is_alone and found.unread_files):
            continue
        if is_alone and is_missed(zone, entity):
            Entity.objects.filter(pk=entity.pk).update(is_missing=True)
        else:
            gone.append(entity)
    return drop(gone)


def _needs_name(entity: Entity, unit: str, found: Found) -> bool:
    """SQL names a table, so its name stays until it moves, is split, or becomes the whole folder."""
    is_whole_now = entity.key != found.key and found.key == unit and entity.found_name not in found.names
    return not (entity.pk and entity.key) or entity.is_gone or entity.unit != unit or is_whole_now


def _name(zone: Zone, pairs: list[tuple[Entity, Found]]) -> None:
    if not pairs:
        return
    renamed, taken, slots = {entity.pk for entity, _ in pairs}, set[str](), set[str]()
    for pk, slot, name, user_name, is_gone in zone.entities.values_list(
        "pk", "slot", "found_name", "user_name", "is_gone"
    ):
        slots.add(slot)
        taken.update([user_name] if is_gone or pk in renamed else [user_name, name])
    nameless = []
    for entity, found in pairs:
        if entity.found_name in found.names and entity.found_name not in taken:
            taken.add(entity.found_name)
        else:
            nameless.append((entity, found))
    for (entity, _), name in zip(nameless, name_all([found for _, found in nameless], taken), strict=True):
        entity.found_name, entity.slot = name, entity.slot or free_name([name], slots)
        slots.add(entity.slot)


def _fill(entity: Entity, asset: Asset, unit: str, found: Found) -> None:
    entity.zone, entity.asset, entity.unit, entity.key = asset.zone, asset, unit, found.key
    entity.path, entity.first_file, entity.format = found.path, found.files[0].path, found.format
    entity.file_count, entity.size = found.file_count, found.size
    entity.modified_at = datetime.fromtimestamp(min(max(found.modified_ns / 1e9, 0), _LATEST_SECOND), UTC)
    entity.is_gone = entity.is_missing = False
    entity.is_fileset = not isinstance(found, Table)
    if isinstance(found, Table):
        entity.found_schema = [each.as_json() for each in found.schema]
        entity.partitions = [each.as_json() for each in found.partitions]
        entity.notes, entity.obstacles = found.notes, external_table.obstacles_of(found)
        entity.families, entity.row_count = list(found.families), found.row_count
        newest = sorted(found.files, key=lambda each: each.modified_ns)[-_FILES_NOTED:]
        entity.newest_files = [[each.modified_ns // 10**9, each.size, each.row_count] for each in newest]
        if entity.is_join_unconfirmed and len(found.families) == 1:
            entity.joined_families, entity.is_join_unconfirmed = [], False
        entity.is_compatible = not entity.obstacles
        entity.external_options = external_table.options_of(found) if entity.is_compatible else ""
    else:
        entity.found_schema, entity.partitions, entity.notes, entity.obstacles = [], [], [], []
        entity.user_schema, entity.is_compatible, entity.external_options = None, None, ""
