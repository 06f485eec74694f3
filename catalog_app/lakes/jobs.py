"""Discovers one asset of a folder. It lists every file, and reads only the units that have changed."""

import time
from collections import ChainMap
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

from django.utils import timezone

from catalog_app.discovery import findings
from catalog_app.discovery.context import Context
from catalog_app.discovery.findings import Findings
from catalog_app.discovery.schema import drift
from catalog_app.discovery.units import discover
from catalog_app.discovery.walk import Unit, Walk, lies_in
from catalog_app.lakes import entities
from catalog_app.lakes.actions import replace_actions
from catalog_app.lakes.folders import walk_of
from catalog_app.lakes.joins import joins_in, listed
from catalog_app.lakes.models import Action, Asset, Entity, Survey, Zone, fields_in
from catalog_app.mirror.deletions import holds_deletions
from portal.db.locks import lock_catalog
from portal.work.jobs import JobContext

# Raise it when discovery would find something else in the same files.
_RULES_VERSION = 2
_BATCH_UNITS, _BATCH_SECONDS = 200, 3
_MOST_NOTES = 20

# Called, in the same transaction, with an asset whose files have all been looked at.
asset_listeners: list[Callable[[Asset], None]] = []


def context_of(asset: Asset) -> Context:
    zone = asset.zone
    root = Path(zone.lake.source.path)
    # A table may have been in another asset when its encoding was noted.
    encodings = dict(ChainMap(*zone.assets.values_list("known_encodings", flat=True)))
    return Context(
        root,
        zone.path,
        zone.resource_id,
        asset.effective_settings,
        zone.is_curated,
        encodings,
        joins_in(zone),
    )


def discover_asset(context: JobContext) -> Iterator[None]:
    asset = Asset.objects.select_related("zone__lake__source").filter(pk=context.payload["asset"]).first()
    if asset is None:
        return
    walk, reading = walk_of(asset), context_of(asset)
    how = (_RULES_VERSION, {**asdict(reading.settings), "schedule": ""}, reading.is_curated)
    units = {unit.path: (unit, unit.fingerprint(how, reading.joins.get(unit.path))) for unit in walk.units()}
    surveyed = dict(asset.surveys.values_list("path", "fingerprint"))
    changed = [(unit, mark) for unit, mark in units.values() if mark != surveyed.get(unit.path)]
    if not context.checkpoint:
        context.checkpoint["stored"] = 0
        context.counts["to_do"] = len(changed)
        # First, so that a table which has moved finds its name free.
        with context.commit():
            _settle_vanished(context, asset, walk, set(units))
    batch: list[tuple[Unit, str, Findings]] = []
    began = time.monotonic()
    for unit, mark in changed:
        batch.append((unit, mark, discover(unit, reading)))
        if len(batch) >= _BATCH_UNITS or time.monotonic() - began > _BATCH_SECONDS or unit is changed[-1][0]:
            _store(context, asset, batch)
            yield
            batch, began = [], time.monotonic()
    with context.commit(last=True):
        if _lock(asset):
            _finish(context, asset, walk)
    yield


def _lock(asset: Asset) -> bool:
    """Takes the catalog's lock. Returns False if the asset has been removed meanwhile."""
    lock_catalog()
    return Asset.objects.filter(pk=asset.pk).exists()


def _settle_vanished(context: JobContext, asset: Asset, walk: Walk, present: set[str]) -> None:
    def has_vanished(path: str) -> bool:
        is_unread = any(lies_in(path, each) or lies_in(each, path) for each in walk.unread_folders)
        return path not in present and not is_unread

    if not _lock(asset):
        return
    surveys = [pk for pk, path in asset.surveys.values_list("pk", "path") if has_vanished(path)]
    Survey.objects.filter(pk__any=surveys).delete()
    live = list(
        asset.entities.filter(is_gone=False).only(
            "unit", "first_file", "format", "is_fileset", "entry", "asset"
        )
    )
    vanished = [each for each in live if has_vanished(each.unit)]
    Entity.objects.filter(pk__any=[each.pk for each in vanished]).update(is_missing=True)
    gone = [each for each in vanished if not entities.is_missed(asset.zone, each)]
    if not holds_deletions(context, len(gone), len(live), f"tables and filesets of {asset.zone.label}"):
        context.counts["deleted"] += entities.drop(gone)


def _store(context: JobContext, asset: Asset, batch: list[tuple[Unit, str, Findings]]) -> None:
    with context.commit():
        if not _lock(asset):
            return
        counts = entities.record(asset, {unit.path: found for unit, _, found in batch})
        context.checkpoint["stored"] += counts["created"] + counts["updated"]
        context.counts.update(counts, done=len(batch), unchanged=-counts["unchanged"])
        asset.surveys.filter(path__in=[unit.path for unit, _, _ in batch]).delete()
        Survey.objects.bulk_create(
            Survey(
                asset=asset,
                path=unit.path,
                fingerprint=_mark_for(found, mark),
                actions=list(map(asdict, found.actions)),
            )
            for unit, mark, found in batch
        )


def _mark_for(found: Findings, fingerprint: str) -> str:
    """Making a file readable changes neither its size nor its time, so its unit is read again."""
    return "" if found.was_refused else fingerprint


def _finish(context: JobContext, asset: Asset, walk: Walk) -> None:
    zone = asset.zone
    found = [*walk.actions, *_of_entities(asset)]
    for survey in asset.surveys.exclude(actions=[]).order_by("path"):
        found += (findings.Action(**each) for each in survey.actions)
    place = {"lake": zone.lake, "zone": zone, "asset": asset, "scope_id": zone.scope_id}
    replace_actions(asset.actions.all(), (Action(**place, **asdict(each)) for each in found))
    Asset.objects.filter(pk=asset.pk).update(last_run_at=timezone.now(), problems=walk.notes[:_MOST_NOTES])
    for listener in asset_listeners if not walk.unread_folders else ():
        listener(asset)
    live = asset.entities.filter(is_gone=False).count()
    context.counts["unchanged"] += max(0, live - context.checkpoint["stored"])


def _of_entities(asset: Asset) -> Iterator[findings.Action]:
    for entity in asset.entities.filter(is_gone=False, is_join_unconfirmed=True):
        yield findings.Action(
            findings.JOINED_FILES,
            entity.path,
            f"{entity.name} may be several tables, for its files' names differ: {listed(entity.families)}.",
            "On the Files tab of its page, split it or keep it as one.",
        )
    live = asset.entities.filter(is_gone=False, zone__type=Zone.Type.CURATED)
    for entity in live.filter(is_missing=True):
        remedy = "Bring them back. If they are gone for good, forget it on the Files tab of its page."
        yield findings.Action(
            findings.MISSING_DATA, entity.path, f"{entity.name} has lost its files.", remedy
        )
    for entity in live.filter(is_missing=False, user_schema__isnull=False):
        if causes := drift_of(entity):
            yield findings.Action(
                findings.INCOMPATIBLE_SCHEMA,
                entity.path,
                f"{entity.name} has drifted from the schema that was set for it: {'; '.join(causes[:5])}.",
                "Rewrite the files, or change the schema on the Files tab of its page.",
            )


def drift_of(entity: Entity) -> list[str]:
    renames = entity.renames
    managed = tuple(replace(each, name=renames.get(each.name, each.name)) for each in entity.schema)
    return list(drift(managed, fields_in(entity.found_schema))) if entity.user_schema else []
