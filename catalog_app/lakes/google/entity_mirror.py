"""Mirrors the tables and filesets that Google has discovered in a zone.

One in Cloud Storage becomes an entry. One in BigQuery is an entry already, and only learns its lake and zone.
"""

import uuid
from collections.abc import Iterator

from django.db.models import QuerySet

from catalog_app.derived import refresh_entries
from catalog_app.entries.models import Entry
from catalog_app.entries.names import TableName, key_of, read_pasted_name
from catalog_app.entries.project_numbers import project_ids
from catalog_app.lakes.entries import delete_entries, snapshot_of, store_entries
from catalog_app.lakes.google import calls, wire
from catalog_app.lakes.google.wire import IN_BIGQUERY
from catalog_app.lakes.models import Entity, Zone
from catalog_app.mirror.dataplex import Json
from catalog_app.mirror.deletions import holds_deletions
from portal.db.locks import lock_catalog
from portal.db.rows import in_batches
from portal.errors import PortalError
from portal.google.errors import GoogleRefusal
from portal.work.jobs import JobContext

ZONE_JOB, ENTITIES_JOB = "lakes.list_entities", "lakes.read_entities"
_READ_AT_ONCE = 25


def list_entities(context: JobContext) -> Iterator[None]:
    zone = Zone.objects.select_related("lake__source").get(pk=context.payload["zone"])
    stored = dict(zone.entities.values_list("found_name", "key"))
    try:
        listed = {wire.resource_id(each): wire.version_of(each) for each in calls.list_entities(zone.name)}
    except GoogleRefusal as refusal:
        if stored:
            raise
        told = "The tables of some zones could not be listed."
        with context.commit(last=True):
            context.report(PortalError(told, detail=refusal.detail, remedy=refusal.remedy), warning=True)
        return
    to_read = {
        name: version for name, version in listed.items() if context.run.full or stored.get(name) != version
    }
    context.counts["unchanged"] += len(listed) - len(to_read)
    unlisted = stored.keys() - listed.keys()
    if not holds_deletions(context, len(unlisted), len(stored), f"tables and filesets of {zone.label}"):
        to_read |= {name: stored[name] for name in unlisted}
    with context.commit(last=True):
        for batch in in_batches(sorted(to_read.items()), _READ_AT_ONCE):
            context.spawn(ENTITIES_JOB, zone=zone.pk, versions=dict(batch))
        _join_tables(zone)
    yield


def read_entities(context: JobContext) -> Iterator[None]:
    zone = Zone.objects.select_related("lake__source").get(pk=context.payload["zone"])
    versions: dict[str, str] = context.payload["versions"]
    replies = {name: calls.read_entity(f"{zone.name}/entities/{name}") for name in versions}
    with context.commit(last=True):
        lock_catalog()
        gone = zone.entities.filter(found_name__in=[name for name in replies if replies[name] is None])
        context.counts["deleted"] += release(gone)
        gone.delete()
        _store(context, zone, {name: reply for name, reply in replies.items() if reply})
        _join_tables(zone)
    yield


def _store(context: JobContext, zone: Zone, replies: dict[str, Json]) -> None:
    known = {each.found_name: each for each in zone.entities.filter(found_name__in=replies)}
    assets, pairs = dict(zone.assets.values_list("resource_id", "pk")), []
    for name, reply in replies.items():
        entity = known.setdefault(name, Entity(slot=name, found_name=name))
        vars(entity).update(wire.entity(reply), key=context.payload["versions"][name])
        entity.zone, entity.asset_id = zone, assets.get(reply.get("asset", ""))
        if entity.format != IN_BIGQUERY:
            said = {
                "display_name": reply.get("displayName") or name,
                "description": reply.get("description", ""),
            }
            pairs.append((entity, snapshot_of(entity, **said)))
    context.counts.update(store_entries(zone, pairs))
    for entity in known.values():
        entity.save()


def _join_tables(zone: Zone) -> None:
    """A table's project may be mirrored later than its lake, so this is tried in every sync."""
    waiting: dict[uuid.UUID | None, int] = {}
    for pk, path in zone.entities.filter(format=IN_BIGQUERY, entry=None).values_list("pk", "path"):
        if isinstance(name := read_pasted_name(path), TableName):
            project = (
                project_ids().get(name.project, name.project) if name.project.isdigit() else name.project
            )
            waiting[key_of(name._replace(project=project).fqn)] = pk
    if found := dict(Entry.objects.filter(fqn_key__any=list(waiting)).values_list("pk", "fqn_key")):
        lock_catalog()
        Entity.objects.bulk_update(
            [Entity(pk=waiting[key], entry_id=pk) for pk, key in found.items()], ["entry"], 1000
        )
        _place(list(found), zone.lake.resource_id, zone.resource_id)


def _place(entry_ids: list[int], lake: str, zone: str) -> None:
    Entry.objects.filter(pk__any=entry_ids).update(lake=lake, zone=zone)
    refresh_entries(entry_ids)


def release(entities: QuerySet[Entity]) -> int:
    """Frees the entries of entities that are about to be deleted. Returns how many entries go with them."""
    with_entry = entities.exclude(entry=None)
    _place(list(with_entry.filter(format=IN_BIGQUERY).values_list("entry", flat=True)), "", "")
    return delete_entries(with_entry.exclude(format=IN_BIGQUERY).values_list("entry", flat=True), "dataplex")
