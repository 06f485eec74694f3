"""An import is a run of the project's source, so that a large one does not hold a request up."""

import gzip
from collections.abc import Iterator
from dataclasses import replace

import orjson
from django.db import transaction
from django.utils import timezone

from catalog_app.entries.revealing_names import note_revealing_names
from lineage_app.dbt import claims, entries, results
from lineage_app.dbt.models import DbtProject
from lineage_app.dbt.project import Project, Resource, keep_known
from lineage_app.graph import services
from lineage_app.graph.jobs import names_hidden
from lineage_app.graph.lookup import catalog_schemas
from lineage_app.graph.models import Process
from portal.accounts.viewer import Viewer
from portal.audit import log
from portal.db.locks import Lock, hold_until_commit, in_turns, lock_catalog
from portal.errors import NotAllowed, PortalError, StateConflict
from portal.sources.models import Source
from portal.sources.runs import start_run
from portal.sources.services import dbt_source
from portal.work import jobs
from portal.work.jobs import JobContext
from portal.work.runs import SyncRun

JOB = "lineage.import_dbt"
_BATCH = 160


@transaction.atomic
def start_import(project: Project, *, actor: Viewer, head_start: float = 0) -> SyncRun:
    if not project.name:
        raise PortalError("A Dataform graph does not name its repository.", remedy="Give the project a name.")
    source = _locked(dbt_source(project.name, tool=project.tool, actor=actor))
    if not Source.objects.visible_to(actor).filter(pk=source.pk).exists() or _reaches_hidden(project, actor):
        raise NotAllowed(f"You may not change the project {project.name}.")
    stored = DbtProject.objects.filter(source=source).first()
    if stored and stored.generated_at > project.generated_at:
        at = stored.generated_at
        raise StateConflict(
            f"The portal has a newer manifest of {project.name}, of {at:%Y-%m-%d %H:%M} UTC.",
            remedy="If this is another project or target, give it a name of its own.",
        )
    if stored:
        keep_known(project, _project_in(stored).resources)
    content = gzip.compress(orjson.dumps(replace(project, tests={}, results=[])), 1)
    kept = {"content": content, "generated_at": project.generated_at, "loaded_at": timezone.now()}
    DbtProject.objects.update_or_create(source=source, defaults=kept)
    log.record("dbt.imported", source, source.name, actor, after={"resources": len(project.resources)})
    run, _ = start_run(source, started_by=actor.username or "command", head_start=head_start)
    # The run of an earlier upload may be past its import.
    if not run.jobs.filter(kind=JOB).exists():
        jobs.enqueue(JOB, {}, run=run, head_start=head_start)
    # The results go with a job of their own, since the next upload may replace this one before its turn.
    if project.results:
        note_revealing_names(claims.revealing_names_in(project))
        jobs.enqueue(results.JOB, results.payload_for(project), run=run, head_start=head_start)
    return run


def _locked(source: Source) -> Source:
    """Keeps uploads of one project, and the end of its import, from crossing."""
    return Source.objects.select_for_update(no_key=True).get(pk=source.pk)


def _reaches_hidden(project: Project, actor: Viewer) -> bool:
    """An import would change such a table's entry, and show its columns in what is made of it."""
    if actor.sees_every_scope:
        return False
    named = "\n".join(f"{'.'.join(each.relation)}\n{each.sql}" for each in project.resources.values())
    return names_hidden(named, actor) or entries.has_hidden(project, actor)


def _project_in(kept: DbtProject) -> Project:
    said = orjson.loads(gzip.decompress(kept.content))
    resources = {key: Resource(**each) for key, each in said["resources"].items()}
    # By our clock, so that a claim outranks what was retired before it was loaded.
    more = {name: said[name] for name in ("problems", "tool") if name in said}
    return Project(said["name"], said["adapter"], kept.loaded_at, resources, {}, **more)


def import_project(context: JobContext) -> Iterator[None]:
    """It does not pause, because its tracer learns as it goes. If it is stopped, it starts again."""
    source = context.run.source
    while not context.ended:
        kept = DbtProject.objects.get(source=source)
        _apply(context, project := _project_in(kept))
        with transaction.atomic():
            hold_until_commit(Lock.LINEAGE)
            lock_catalog()
            _locked(source)
            is_latest = DbtProject.objects.filter(source=source, loaded_at=kept.loaded_at).exists()
            with context.commit(last=is_latest):
                context.counts["deleted"] = entries.withdraw_the_rest(source, project)
    yield


def _apply(context: JobContext, project: Project) -> None:
    assets, built = entries.assets_of(project), claims.in_build_order(project)
    context.counts["to_do"] = len(assets) + len(built)
    for key, cause in project.problems.items():
        context.report(PortalError(f"{key[:200]} was not read.", detail=cause), warning=True)
    for batch in in_turns(assets, _BATCH):
        with context.commit():
            lock_catalog()
            context.counts.update(entries.merge_entries(context.run.source, project, batch), done=len(batch))
    tracer = claims.Tracer(project, catalog_schemas())
    for batch in in_turns(built, _BATCH):
        traced = [tracer.claim(each) for each in batch]
        with context.commit():
            services.record(traced)
            context.counts["done"] = len(batch)
    ours = Process.objects.filter(origin=project.tool, namespace=project.name)
    services.retire(
        ours.filter(whole_at__lt=project.generated_at, links__retired_at=None).distinct(),
        project.generated_at,
    )
