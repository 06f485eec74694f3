"""What people set in a folder's lake. Google's lakes are changed in Google."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils import timezone

from catalog_app.discovery.families import EVERY_FAMILY
from catalog_app.discovery.findings import CSV, JOINED_FILES, MISSING_DATA, XLSX
from catalog_app.discovery.names import NAME, free_name, identifier
from catalog_app.discovery.schema import parse_schema, schema_text
from catalog_app.discovery.settings import checked_settings
from catalog_app.discovery.walk import is_table_folder, joined, lies_in, shown
from catalog_app.lakes import entities
from catalog_app.lakes.entries import delete_entries, entry_of_zone, snapshot_of, store_entries
from catalog_app.lakes.joins import folder_of, joinable_with, neighbours_of
from catalog_app.lakes.models import Asset, Entity, Survey, Zone
from portal.accounts.viewer import Viewer
from portal.audit import log
from portal.db.locks import lock_catalog
from portal.errors import InvalidFields, PortalError, StateConflict


def _begin(zone: Zone) -> None:
    if not zone.is_folder:
        raise StateConflict(f"{zone.label} is mirrored from Dataplex.", remedy="Change it there.")
    lock_catalog()


def _make_due(zone: Zone) -> None:
    zone.assets.update(next_run_at=timezone.now())


@transaction.atomic
def change_zone(zone: Zone, changes: Mapping[str, Any], *, actor: Viewer) -> Zone:
    """`changes` has the type or settings. None unsets a setting."""
    _begin(zone)
    zone.refresh_from_db(fields=["type", "settings"])
    before, changes = {"type": zone.type, **zone.settings}, dict(changes)
    zone.type = changes.pop("type", None) or zone.type
    if zone.type not in Zone.Type.values:
        raise InvalidFields({"type": "Give raw or curated."})
    zone.settings = checked_settings(zone.settings | changes)
    if (after := {"type": zone.type, **zone.settings}) != before:
        zone.save(update_fields=["type", "settings"])
        log.record("zone.changed", zone, zone.label, actor, before=before, after=after)
        _make_due(zone)
    return zone


@transaction.atomic
def change_asset(asset: Asset, changes: Mapping[str, Any], *, actor: Viewer) -> Asset:
    """None gives a setting back to the zone."""
    _begin(asset.zone)
    asset.refresh_from_db(fields=["settings"])
    before, asset.settings = asset.settings, checked_settings(asset.settings | dict(changes))
    if asset.settings != before:
        asset.next_run_at = timezone.now()
        asset.save(update_fields=["settings", "next_run_at"])
        log.record("asset.changed", asset, asset.path, actor, before=before, after=asset.settings)
    return asset


def asset_path(zone: Zone, folder: str) -> str:
    """`folder` lies in the zone's."""
    return joined(zone.path, "/".join(Path(folder.strip()).parts)).rstrip("/")


@transaction.atomic
def add_asset(zone: Zone, folder: str, *, actor: Viewer) -> Asset:
    """Gives a folder inside the zone settings of its own. Its tables stay the same entries."""
    _begin(zone)
    path = asset_path(zone, folder)
    if known := zone.assets.filter(path=shown(path) if path else "").first():
        return known
    if not zone.path or not is_table_folder(Path(zone.lake.source.path), path):
        cause = f"{shown(folder)[:200]} is no folder in this zone, or is hidden, a link or a partition."
        raise InvalidFields({"folder": cause})
    taken = set(zone.assets.values_list("resource_id", flat=True))
    asset = Asset.objects.create(zone=zone, path=path, resource_id=free_name([identifier(folder)], taken))
    log.record("asset.added", asset, path, actor)
    _share_out(zone)
    return asset


def _share_out(zone: Zone) -> None:
    """Each entity belongs to the deepest asset that holds it."""
    units = list(zone.entities.values_list("pk", "unit"))
    for asset in sorted(zone.assets.all(), key=lambda each: len(each.path)):
        Entity.objects.filter(pk__any=[pk for pk, unit in units if lies_in(unit, asset.path)]).update(
            asset=asset
        )
    Survey.objects.filter(asset__zone=zone).update(fingerprint="")
    _make_due(zone)


@transaction.atomic
def remove_asset(asset: Asset, *, actor: Viewer) -> None:
    """Its folder goes back to the zone."""
    _begin(asset.zone)
    if asset.is_whole_zone:
        raise StateConflict("This asset is the zone's own folder.", remedy="Turn its discovery off instead.")
    log.record("asset.removed", asset, asset.path, actor, before=asset.settings)
    if asset.known_encodings:
        whole = asset.zone.assets.get(path=asset.zone.path)
        whole.known_encodings |= asset.known_encodings
        whole.save(update_fields=["known_encodings"])
    asset.delete()
    _share_out(asset.zone)


@transaction.atomic
def remove_zone(zone: Zone, *, actor: Viewer) -> None:
    """Its entries keep their owners and history, should the folder return."""
    _begin(zone)
    if not can_be_removed(zone):
        raise StateConflict(
            f"The folder of {zone.label} is still there.", remedy="Turn its discovery off instead."
        )
    own = entry_of_zone(zone)
    delete_entries([*zone.entities.values_list("entry", flat=True), own.pk if own else None], "files")
    log.record("zone.removed", zone, zone.label, actor, before={"type": zone.type, **zone.settings})
    zone.delete()


def can_be_removed(zone: Zone) -> bool:
    is_empty = not zone.path and not zone.entities.filter(is_gone=False).exists()
    return zone.is_folder and (is_empty or not Path(zone.lake.source.path, zone.path).exists())


@transaction.atomic
def manage_entity(entity: Entity, changes: Mapping[str, str | None], *, actor: Viewer) -> Entity:
    """`changes` has a name or a schema, with a column on each line. An empty one is left to discovery."""
    zone = entity.zone
    _begin(zone)
    entity.refresh_from_db()
    entity.zone = zone
    if entity.is_gone:
        raise StateConflict(f"The files of {entity.name} are gone.")
    before = _managed(entity)
    if "name" in changes:
        entity.user_name = _checked_name(entity, (changes["name"] or "").strip())
    if "schema" in changes:
        entity.user_schema = _checked_schema(entity, (changes["schema"] or "").strip())
    if (after := _managed(entity)) != before and entity.entry:
        store_entries(zone, [(entity, snapshot_of(entity))])
        entity.save()
        log.record("entity.managed", entity.entry, entity.name, actor, before=before, after=after)
        if entity.asset and zone.is_curated:
            Asset.objects.filter(pk=entity.asset.pk).update(next_run_at=timezone.now())
    return entity


def _managed(entity: Entity) -> dict[str, str]:
    return {"name": entity.user_name, "schema": schema_text(entity.schema) if entity.user_schema else ""}


def _checked_name(entity: Entity, name: str) -> str:
    if name and not NAME.fullmatch(name):
        raise InvalidFields({"name": "Use up to 200 letters, digits and _, and do not start with a digit."})
    others = entity.zone.entities.exclude(pk=entity.pk)
    if name and (others.filter(found_name__iexact=name) | others.filter(user_name__iexact=name)).exists():
        raise InvalidFields({"name": f"Another table or fileset in this zone is or was called {name}."})
    return name


def _checked_schema(entity: Entity, text: str) -> list[dict[str, Any]] | None:
    if not text:
        return None
    try:
        if entity.is_fileset:
            raise PortalError("A fileset has no schema.")
        schema = parse_schema(text)
        if keys := {each.name.casefold() for each in schema} & set(map(str.casefold, entity.partition_keys)):
            raise PortalError(f"{min(keys)} is a partition key, which comes from the folders. Leave it out.")
    except PortalError as error:
        raise InvalidFields({"schema": str(error)}) from None
    fields = [each.as_json() for each in schema]
    if entity.format in (CSV, XLSX) and len(fields) == len(entity.found_schema):
        ours, theirs = ({each["name"].casefold() for each in side} for side in (fields, entity.found_schema))
        for field, found in zip(fields, entity.found_schema, strict=True):
            if field["name"].casefold() not in theirs and found["name"].casefold() not in ours:
                field["in_files"] = found["name"]
    return fields


@transaction.atomic
def forget_entity(entity: Entity, *, actor: Viewer) -> None:
    _begin(entity.zone)
    if not Entity.objects.filter(pk=entity.pk, is_missing=True).exists():
        raise StateConflict(
            f"{entity.name} has not lost its files.", remedy="Exclude them in the zone's settings."
        )
    entities.drop([entity])
    entity.zone.actions.filter(kind=MISSING_DATA, message__startswith=f"{entity.name} ").delete()
    if entity.entry:
        log.record("entity.forgotten", entity.entry, entity.name, actor)


def _begin_regrouping(entity: Entity) -> None:
    _begin(zone := entity.zone)
    entity.refresh_from_db()
    entity.zone = zone
    if entity.is_gone or entity.entry is None:
        raise StateConflict(f"{entity.name} is gone, or has been joined to another table.")


def _regroup(entity: Entity, action: str, actor: Viewer, **details: object) -> None:
    entity.save()
    entity.zone.actions.filter(kind=JOINED_FILES, path=entity.path).delete()
    assert entity.entry is not None
    log.record(action, entity.entry, entity.name, actor, after=details)
    _make_due(entity.zone)


@transaction.atomic
def join_tables(entity: Entity, others: Collection[int], *, actor: Viewer) -> None:
    """From the next run on the entity has the others' files too, and their entries are deleted."""
    _begin_regrouping(entity)
    joined = [each for each in joinable_with(entity) if each.pk in others]
    if not others or len(joined) < len(set(others)):
        raise StateConflict(
            f"Only tables in the folder of {entity.name} that have the same columns can be joined to it.",
            remedy="Look at its Files tab again.",
        )
    folder = folder_of(entity)
    # Where all of a folder is joined, files that come later belong to it too.
    is_all = (
        folder != entity.zone.path and entity.format != XLSX and len(joined) == len(neighbours_of(entity))
    )
    families = sorted({family for each in (entity, *joined) for family in each.families})
    entity.unit, entity.joined_families = folder, [EVERY_FAMILY] if is_all else families
    entity.is_join_unconfirmed = False
    Entity.objects.filter(pk__any=others).update(joined_families=[], is_join_unconfirmed=False)
    _regroup(entity, "entity.joined", actor, tables=[each.name for each in joined])


@transaction.atomic
def split_table(entity: Entity, *, actor: Viewer) -> None:
    """From the next run on each name of its files is a table. The first of them has this entity's entry."""
    _begin_regrouping(entity)
    if not entity.is_joined:
        raise StateConflict(f"{entity.name} is not joined from several tables.")
    if EVERY_FAMILY in entity.joined_families:
        whole_folder = entity.zone.entities.filter(unit=entity.unit, joined_families=[EVERY_FAMILY])
        whole_folder.update(joined_families=[], is_join_unconfirmed=False)
    elif entity.unit == entity.zone.path:
        entity.unit = entity.first_file
    # Without a key it is named anew.
    entity.joined_families, entity.is_join_unconfirmed, entity.key = [], False, ""
    _regroup(entity, "entity.split", actor, files=entity.families)


@transaction.atomic
def keep_joined(entity: Entity, *, actor: Viewer) -> None:
    _begin_regrouping(entity)
    if not entity.is_joined:
        raise StateConflict(f"{entity.name} is not joined from several tables.")
    entity.is_join_unconfirmed = False
    _regroup(entity, "entity.kept_joined", actor, files=entity.families)
