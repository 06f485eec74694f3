"""Makes ordinary entries of zones and entities, through the same store as a sync."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from catalog_app.derived import mark_deleted
from catalog_app.discovery.schema import REPEATED, STRUCT
from catalog_app.entries.models import FILESET_KIND, Entry
from catalog_app.entries.names import LAKES_GROUP, EntryName, key_of
from catalog_app.lakes.models import Entity, Zone
from catalog_app.mirror.history import UpstreamHistory
from catalog_app.mirror.snapshots import SCHEMA, AspectSnapshot, Snapshot
from catalog_app.mirror.store import store_snapshots
from portal.google.facts import NESTED_COLUMNS_KEY

_METADATA_TYPES = {"BOOL": "BOOLEAN", "STRING": "STRING", "BYTES": "BYTES", STRUCT: STRUCT}
_METADATA_TYPES |= dict.fromkeys(["INT64", "FLOAT64", "NUMERIC", "BIGNUMERIC"], "NUMBER")
_METADATA_TYPES |= dict.fromkeys(["DATE", "TIME", "DATETIME"], "DATETIME") | {"TIMESTAMP": "TIMESTAMP"}


def entry_name(zone: Zone, slot: str = "") -> EntryName:
    """Returns the name of an entity's entry, or of the zone's own."""
    lake = zone.lake
    entry_id = "/".join(filter(None, [lake.resource_id, zone.resource_id, slot]))
    return EntryName(lake.source.name, lake.location, LAKES_GROUP, entry_id)


def entry_of_zone(zone: Zone) -> Entry | None:
    """Only a folder's zone has one."""
    return Entry.objects.filter(name_key=key_of(str(entry_name(zone)))).select_related("team").first()


def _snapshot(zone: Zone, name: EntryName, fqn: str, fields: list[Any], **details: Any) -> Snapshot:
    usual: dict[str, Any] = {
        "dataset": zone.resource_id * zone.is_folder,
        "lake": zone.lake.resource_id,
        "zone": zone.resource_id,
        "display_name": details["short_name"],
        "system": "FILES" if zone.is_folder else "CLOUD_STORAGE",
        "labels": {},
        "ancestors": [],
    }
    usual |= dict.fromkeys(["table_id", "description", "platform"], "")
    usual |= dict.fromkeys(["created_at", "modified_at"])
    parent = entry_name(zone) if zone.is_folder and name != entry_name(zone) else None
    aspects = {(SCHEMA, ""): AspectSnapshot({"fields": fields}, None)} if fields else {}
    return Snapshot(name, None, parent, fqn, None, usual | details, aspects, {})


def store_zones(zones: list[Zone]) -> None:
    """A folder's zone stands where a dataset would, so its tables inherit its owner."""
    for zone in zones:
        details = {"kind": "dataset", "short_name": zone.resource_id, "resource": zone.path}
        store_snapshots(
            zone.lake.source, [_snapshot(zone, entry_name(zone), f"files:{zone.label}", [], **details)]
        )


def _column(field: dict[str, Any]) -> dict[str, Any]:
    column = {
        "name": field["name"],
        "dataType": field["type"],
        "metadataType": _METADATA_TYPES.get(field["type"], "OTHER") if field["mode"] != REPEATED else "OTHER",
        "mode": field["mode"],
        "description": field.get("description"),
        NESTED_COLUMNS_KEY: list(map(_column, field.get("fields", ()))),
    }
    return {name: value for name, value in column.items() if value}


def snapshot_of(entity: Entity, **details: Any) -> Snapshot:
    zone = entity.zone
    keys = [each | {"description": "Partition key"} for each in entity.partitions]
    dotted = f"{zone.label}.{entity.name}"
    place = f"{zone.lake.source.name}.{zone.lake.location}"
    return _snapshot(
        zone,
        entry_name(zone, entity.slot),
        f"files:{dotted}" if zone.is_folder else f"dataplex:{place}.{dotted}",
        list(map(_column, [*(entity.user_schema or entity.found_schema), *keys])),
        kind=FILESET_KIND if entity.is_fileset else "table",
        short_name=entity.name,
        table_id=dotted * zone.is_folder,
        resource=entity.path,
        modified_at=entity.modified_at,
        **details,
    )


def store_entries(zone: Zone, pairs: list[tuple[Entity, Snapshot]]) -> Counter[str]:
    """Gives the entities their entries. The caller saves them."""
    counts = store_snapshots(zone.lake.source, [snapshot for _, snapshot in pairs])
    keys = [key_of(str(snapshot.name)) for _, snapshot in pairs]
    ids = dict(Entry.objects.filter(name_key__any=keys).values_list("name_key", "pk"))
    for (entity, _), key in zip(pairs, keys, strict=True):
        entity.entry_id = ids[key]
    return counts


def delete_entries(entry_ids: Iterable[int | None], origin: str) -> int:
    """Their edits and history stay, and come back if they do."""
    gone, history = (
        list(Entry.objects.live().filter(pk__any=filter(None, entry_ids))),
        UpstreamHistory(origin),
    )
    for entry in gone:
        history.note("entry.deleted", entry)
    mark_deleted([entry.pk for entry in gone])
    history.save()
    return len(gone)
