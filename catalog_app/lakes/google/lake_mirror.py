"""Mirrors lakes, zones, assets, actions and discovery scans. A deletion needs a listing, and then a 404."""

from collections.abc import Callable, Iterator
from typing import Any

from django.db.models import QuerySet

from catalog_app.lakes.actions import replace_actions
from catalog_app.lakes.google import calls, wire
from catalog_app.lakes.google.entity_mirror import ZONE_JOB, release
from catalog_app.lakes.models import Action, Asset, DiscoveryScan, Entity, Lake, Zone
from catalog_app.mirror.dataplex import Json
from portal.db.locks import lock_catalog
from portal.errors import PortalError
from portal.google.errors import GoogleRefusal
from portal.sources.models import Source
from portal.work.jobs import JobContext

LIST_JOB, SCANS_JOB = "lakes.list_lakes", "lakes.list_discovery_scans"
PLAN_JOB, LAKE_JOB = "lakes.plan_lakes", "lakes.read_lake"
# Called with the scans of every type that a sync has listed in a location.
scan_listeners: list[Callable[[Source, str, list[Json]], None]] = []


def _listed(
    context: JobContext, what: str, known: QuerySet[Any], lister: Callable[[str], list[Json]]
) -> list[Json]:
    """Many accounts may not read these, which fails a sync only where some have been mirrored."""
    try:
        return lister(f"projects/{context.run.source.name}/locations/{context.payload['location']}")
    except GoogleRefusal as refusal:
        if known.exists():
            raise
        if not refusal.is_unserved_location:
            warning = PortalError(
                f"{what} could not be listed.", detail=refusal.detail, remedy=refusal.remedy
            )
            context.report(warning, warning=True)
        return []


def _vanished(noun: str, known: QuerySet[Any], replies: list[Json]) -> list[int]:
    unlisted = known.exclude(resource_id__in=list(map(wire.resource_id, replies)))
    return [each.pk for each in unlisted if calls.is_gone(noun, each.name)]


def list_lakes(context: JobContext) -> Iterator[None]:
    place = {"source": context.run.source, "location": context.payload["location"]}
    known = Lake.objects.filter(**place)
    replies = _listed(context, "Lakes", known, lambda parent: calls.list_inside("lakes", parent))
    gone = _vanished("lake", known, replies)
    with context.commit(last=True):
        if gone:
            lock_catalog()
            context.counts["deleted"] += release(Entity.objects.filter(zone__lake__in=gone))
            known.filter(pk__in=gone).delete()
        for reply in replies:
            _store(Lake, place, reply, wire.resource(reply))
    yield


def _store(model: Any, place: dict[str, Any], reply: Json, fields: dict[str, Any]) -> Any:
    """An unchanged row is not written."""
    row, _ = model.objects.get_or_create(**place, resource_id=wire.resource_id(reply), defaults=fields)
    if changes := {name: value for name, value in fields.items() if getattr(row, name) != value}:
        model.objects.filter(pk=row.pk).update(**changes)
    return row


def list_discovery_scans(context: JobContext) -> Iterator[None]:
    place = {"source": context.run.source, "location": context.payload["location"]}
    known = DiscoveryScan.objects.filter(**place)
    listed = _listed(context, "Discovery scans", known, calls.list_scans)
    parent = f"projects/{context.run.source.name}/locations/{context.payload['location']}"
    ids = {wire.resource_id(each) for each in listed if each.get("type") == "DATA_DISCOVERY"}
    ids.update(known.values_list("resource_id", flat=True))
    replies = {each: calls.read_scan(f"{parent}/dataScans/{each}") for each in sorted(ids)}
    with context.commit(last=True):
        for listener in scan_listeners:
            listener(context.run.source, context.payload["location"], listed)
        for scan_id, reply in replies.items():
            if reply and reply.get("type") == "DATA_DISCOVERY":
                _store(DiscoveryScan, place, reply, wire.scan(reply))
            else:
                known.filter(resource_id=scan_id).delete()
    yield


def plan_lakes(context: JobContext) -> Iterator[None]:
    """Starts a job for each lake. It runs after the entries, which include the zones' tables."""
    with context.commit(last=True):
        for pk in context.run.source.lakes.values_list("pk", flat=True):
            context.spawn(LAKE_JOB, lake=pk)
    yield


def read_lake(context: JobContext) -> Iterator[None]:
    lake = Lake.objects.select_related("source").get(pk=context.payload["lake"])
    zones, actions = calls.list_inside("zones", lake.name), calls.list_actions("lake", lake.name)
    assets: dict[str, list[Json]] = {}
    for zone_id in map(wire.resource_id, zones):
        name = f"{lake.name}/zones/{zone_id}"
        assets[zone_id] = calls.list_inside("assets", name)
        actions += [{"zone": name} | each for each in calls.list_actions("zone", name)]
        for asset in (f"{name}/assets/{wire.resource_id(each)}" for each in assets[zone_id]):
            actions += [{"zone": name, "asset": asset} | each for each in calls.list_actions("asset", asset)]
    gone = _vanished("zone", lake.zones.all(), zones)
    with context.commit(last=True):
        lock_catalog()
        context.counts["deleted"] += release(Entity.objects.filter(zone__in=gone))
        lake.zones.filter(pk__in=gone).delete()
        for reply in zones:
            zone = _store(Zone, {"lake": lake}, reply, wire.zone(reply) | {"scope_id": lake.source.scope_id})
            kept = [
                _store(Asset, {"zone": zone}, each, wire.asset(each)).pk for each in assets[zone.resource_id]
            ]
            zone.assets.exclude(pk__in=kept).delete()
            context.spawn(ZONE_JOB, zone=zone.pk)
        replace_actions(lake.actions.all(), _placed(lake, actions))
    yield


def _placed(lake: Lake, replies: list[Json]) -> Iterator[Action]:
    zones = dict(lake.zones.values_list("resource_id", "pk"))
    assets = {(each.zone_id, each.resource_id): each.pk for each in Asset.objects.filter(zone__lake=lake)}
    # A lake's list may repeat those of its zones and assets.
    for reply in {each.get("name") or str(each): each for each in replies}.values():
        zone_id = zones.get(reply.get("zone", "").rpartition("/")[2])
        asset_id = assets.get((zone_id or 0, reply.get("asset", "").rpartition("/")[2]))
        place = {"zone_id": zone_id, "asset_id": asset_id, "scope_id": lake.source.scope_id}
        yield Action(lake=lake, **place, **wire.action(reply))
