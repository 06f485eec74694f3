"""The lakes' part in runs and schedules."""

from catalog_app.index import jobs as index_jobs
from catalog_app.lakes import folders
from catalog_app.lakes import jobs as lake_jobs
from catalog_app.lakes.google import entity_mirror, lake_mirror
from portal.sources import runs, services
from portal.sources.models import Source
from portal.sources.runs import Stage, register_stage
from portal.work import jobs


def register_lakes() -> None:
    jobs.handlers.update(
        {
            folders.PLAN_JOB: folders.plan_discovery,
            folders.ASSET_JOB: lake_jobs.discover_asset,
            lake_mirror.LIST_JOB: lake_mirror.list_lakes,
            lake_mirror.SCANS_JOB: lake_mirror.list_discovery_scans,
            lake_mirror.PLAN_JOB: lake_mirror.plan_lakes,
            lake_mirror.LAKE_JOB: lake_mirror.read_lake,
            entity_mirror.ZONE_JOB: entity_mirror.list_entities,
            entity_mirror.ENTITIES_JOB: entity_mirror.read_entities,
        }
    )
    register_stage(Stage(Source.Kind.GOOGLE, 50, "lakes", lake_mirror.PLAN_JOB))
    register_stage(Stage(Source.Kind.FILES, 10, "discovery", folders.PLAN_JOB))
    register_stage(Stage(Source.Kind.FILES, 70, "search index", index_jobs.JOB))
    runs.own_schedules[Source.Kind.FILES] = folders.is_due
    services.folder_name_checks.append(folders.check_name_is_free)
