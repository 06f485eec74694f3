"""The first stage of a run on a folder: its zones, and which of their assets are due."""

import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from django.utils import timezone

from catalog_app.discovery.settings import Settings
from catalog_app.discovery.walk import Walk, top_folders
from catalog_app.entries.models import Entry
from catalog_app.lakes.joins import joins_in
from catalog_app.lakes.models import LOCAL, Asset, Lake, Survey
from catalog_app.lakes.zones import follow_folders
from portal.db.locks import lock_catalog
from portal.errors import InvalidFields, PortalError
from portal.sources.models import Source
from portal.sources.runs import BY_SCHEDULE
from portal.work.jobs import JobContext

PLAN_JOB, ASSET_JOB = "lakes.plan_discovery", "lakes.discover_asset"
MOST_ZONES = 1000


def check_name_is_free(name: str) -> None:
    """SQL names a table source.zone.table, as it names BigQuery's project.dataset.table."""
    if Entry.objects.filter(project=name).exclude(source__name=name).exists():
        raise InvalidFields({"name": f"{name} is a project in the catalog. Choose another name."})


def is_due(source: Source, now: datetime) -> bool:
    if source.last_started_at is None:
        return True
    times = list(Asset.objects.filter(zone__lake__source=source).values_list("next_run_at", flat=True))
    # A folder that was empty has no zone yet, and so no schedule but the usual one.
    return any(each and each <= now for each in times or [Settings().next_run(source.last_started_at)])


def plan_discovery(context: JobContext) -> Iterator[None]:
    source, now = context.run.source, timezone.now()
    folders = _folders_with_zones(context, Path(source.path))
    with context.commit(last=True):
        lock_catalog()
        lake, _ = Lake.objects.get_or_create(source=source, location=LOCAL, resource_id=source.name)
        for zone in follow_folders(lake, folders):
            remedy = "Open it, or restrict it to groups, under Set-up → Access."
            held = PortalError("A new zone is held for admins.", detail=f"It is {zone.label}.", remedy=remedy)
            context.report(held, warning=True)
        if context.run.full:
            Survey.objects.filter(asset__zone__lake=lake).update(fingerprint="")
        for asset in Asset.objects.filter(zone__lake=lake).select_related("zone"):
            _plan_asset(context, asset, now)
    yield


def _plan_asset(context: JobContext, asset: Asset, now: datetime) -> None:
    settings = asset.effective_settings
    if not settings.enabled:
        # Nothing would ever clear them.
        asset.actions.all().delete()
        asset.next_run_at = None
    elif context.run.started_by == BY_SCHEDULE and asset.next_run_at and asset.next_run_at > now:
        return
    else:
        context.spawn(ASSET_JOB, asset=asset.pk)
        asset.next_run_at = settings.next_run(now)
    asset.save(update_fields=["next_run_at"])


def _folders_with_zones(context: JobContext, root: Path) -> list[str]:
    """The root itself, as "", is among them if files lie in it."""
    try:
        folders = top_folders(root)
    except OSError as error:
        remedy = "Bring it back, or give its new path with `portal source add-files`."
        context.report(PortalError(f"The source's folder cannot be read: {error.strerror}.", remedy=remedy))
        return []
    if len(folders) > MOST_ZONES:
        remedy = "Add the folder above it, in which it is one zone."
        context.report(PortalError(f"The folder has over {MOST_ZONES:,} folders at its top.", remedy=remedy))
        return []
    walk = Walk(root, "", Settings(), skipped=folders)
    has_own_files = any(walk.units())
    for line in [] if has_own_files else [*walk.notes, *(each.message for each in walk.actions)]:
        context.report(PortalError(line), warning=True)
    return folders + ([""] if has_own_files else [])


def walk_of(asset: Asset) -> Walk:
    """A folder that is an asset of its own is left to that asset."""
    root = Path(asset.zone.lake.source.path)
    skipped = set(Asset.objects.filter(zone=asset.zone).values_list("path", flat=True))
    if not asset.path and os.access(root, os.R_OK | os.X_OK):
        skipped.update(top_folders(root))
    at_top = {family for each in joins_in(asset.zone).get(asset.zone.path, []) for family in each}
    return Walk(
        root,
        asset.path,
        asset.effective_settings,
        zone=asset.zone.path,
        skipped=skipped,
        joined_at_top=at_top,
    )
