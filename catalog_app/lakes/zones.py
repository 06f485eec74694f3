"""Gives each top folder of a source a zone, without publishing what was restricted under another name."""

import os
from pathlib import Path

from django.db.models import F, Q, TextField, Value
from django.db.models.functions import Concat, Substr

from catalog_app.discovery.names import free_name, identifier
from catalog_app.lakes.entries import store_zones
from catalog_app.lakes.models import Asset, Lake, Survey, Zone
from portal.accounts.scopes import scopes_under
from portal.accounts.viewer import SYSTEM
from portal.people.restrictions import groups_of_scope, restrict_scope
from portal.sources.holds import has_restricted_parts, hold_scope

ROOT_ZONE = "main"
_FILES_COMPARED = 20


def follow_folders(lake: Lake, folders: list[str]) -> list[Zone]:
    """Returns the new zones that are held for admins. The caller holds the catalog's lock."""
    zones = {zone.path: zone for zone in lake.zones.select_related("scope")}
    lost = [zone for path, zone in zones.items() if path and path not in folders]
    is_cautious, added = has_restricted_parts(lake.source.scope_id), []
    for folder in (each for each in folders if each not in zones):
        if zone := next(
            (each for each in lost if folder and identifier(each.path) == identifier(folder)), None
        ):
            lost.remove(zone)
            _move(zones.pop(zone.path), folder)
        else:
            added.append(zone := _add(lake, folder, {each.resource_id for each in zones.values()}))
        zones[folder] = zone
    for zone in lost:
        if zone.scope.restricted and not zone.scope.is_held:
            _pass_restriction_on(zone, [zones[folder] for folder in folders if folder])
    why = f"It is a new zone of {lake.source.name}, which has restricted zones."
    held = [zone for zone in added if is_cautious and hold_scope(zone.scope_id, why)]
    store_zones(added)
    return held


def _add(lake: Lake, folder: str, taken: set[str]) -> Zone:
    name = free_name([identifier(folder)] if folder else [ROOT_ZONE, "root"], taken)
    [scope] = scopes_under(lake.source.scope_id, [f"bigquery:{lake.resource_id}.{name}"]).values()
    zone = Zone.objects.create(lake=lake, resource_id=name, path=folder, scope_id=scope)
    Asset.objects.create(zone=zone, resource_id=name, path=folder)
    return zone


def _move(zone: Zone, folder: str) -> None:
    """The folder's name has changed only in case or punctuation, so the zone and its tables stay the same."""
    for rows, fields in ((zone.assets, ["path"]), (zone.entities, ["unit", "path", "first_file", "key"])):
        for field in fields:
            inside = Q(**{field: zone.path}) | Q(**{f"{field}__startswith": f"{zone.path}/"})
            moved = Concat(Value(folder), Substr(F(field), len(zone.path) + 1), output_field=TextField())
            rows.filter(inside).update(**{field: moved})
    Survey.objects.filter(asset__zone=zone).delete()
    zone.assets.update(next_run_at=None)
    zone.path = folder
    zone.save(update_fields=["path"])
    store_zones([zone])


def _pass_restriction_on(lost: Zone, present: list[Zone]) -> None:
    """An open zone that has just got the lost zone's files is that zone under another name."""
    entities = lost.entities.filter(is_gone=False).order_by("pk")[:_FILES_COMPARED]
    files = [each.removeprefix(lost.path) for each in entities.values_list("first_file", flat=True)]
    for zone in present if files else []:
        paths = [f"{zone.path}{each}" for each in files]
        is_here = all(os.path.lexists(Path(lost.lake.source.path, each)) for each in paths)
        had_them = is_here and zone.entities.filter(first_file__in=paths, is_gone=False).count() == len(paths)
        if is_here and not had_them and not zone.scope.restricted:
            restrict_scope(zone.scope.key, groups_of_scope(lost.scope.key), actor=SYSTEM)
