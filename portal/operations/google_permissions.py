"""What the portal's account needs in a project, and what it has there."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from django.conf import settings

from portal.google.calls import call
from portal.google.clients import projects_client
from portal.google.errors import BIGQUERY_ROLE, READ_ROLE, WRITE_ROLE
from portal.google.limiter import Quota
from portal.google.remedies import granting
from portal.sources.models import Source


class Need(NamedTuple):
    purpose: str
    # Empty where no role of Google's gives only this.
    role: str
    permissions: tuple[str, ...]
    is_needed: bool = False
    # Empty for the source's own.
    project: str = ""

    def command(self, project: str, member: str) -> str:
        binding = granting(self.role or f"projects/{project}/roles/portalDataAspects", project, member)
        creation = f"gcloud iam roles create portalDataAspects --project={project} --permissions="
        return binding if self.role else f"{creation}{','.join(self.permissions)} && {binding}"


# Apps add what a source needs because of what it holds, often in other projects.
further_needs: list[Callable[[Source], Iterable[Need]]] = []


def _of(service: str, names: str) -> tuple[str, ...]:
    return tuple(f"{service}.{each}" for each in names.split())


_CATALOG = "entries.list entries.get entryGroups.list entryTypes.list aspectTypes.list"
_LINKING = "entries.link entryLinks.create entryGroups.useDefinitionEntryLink"
_READING = [
    Need("mirror the catalog", READ_ROLE, _of("dataplex", _CATALOG), is_needed=True),
    Need("mirror glossaries", READ_ROLE, _of("dataplex", "glossaries.list glossaryTerms.list")),
    Need("read aspects that hold data", "", _of("dataplex", "entries.getData")),
    Need("read grants and policy tags", BIGQUERY_ROLE, _of("bigquery", "datasets.get tables.get")),
    Need("mirror lakes", "roles/dataplex.viewer", _of("dataplex", "lakes.list zones.list assets.list")),
    Need("mirror the tables of lakes", "roles/dataplex.metadataReader", _of("dataplex", "entities.list")),
    Need(
        "mirror scans",
        "roles/dataplex.dataScanDataViewer",
        _of("dataplex", "datascans.list datascans.getData"),
    ),
    Need("start scans", "roles/dataplex.dataScanEditor", _of("dataplex", "datascans.run")),
    Need("read failing rows", "roles/bigquery.dataViewer", _of("bigquery", "tables.getData")),
]
_WRITING = [
    Need("write edits back", WRITE_ROLE, _of("dataplex", "entries.update"), is_needed=True),
    Need("write terms back", WRITE_ROLE, _of("dataplex", f"glossaryTerms.update {_LINKING}")),
    Need(
        "change scans", "roles/dataplex.dataScanEditor", _of("dataplex", "datascans.create datascans.update")
    ),
]
_LINEAGE = Need(
    "read lineage",
    "roles/datalineage.viewer",
    _of("datalineage", "events.get events.getFields locations.searchLinks"),
)
_JOBS = Need("read the job history", "roles/bigquery.resourceViewer", _of("bigquery", "jobs.listAll"))
_QUERIES = Need("run queries", "roles/bigquery.jobUser", _of("bigquery", "jobs.create"))


def needs_by_project(source: Source) -> dict[str, list[Need]]:
    where_jobs_run = [_LINEAGE] if settings.PORTAL_LINEAGE_CALLS else []
    where_jobs_run += [_JOBS] if settings.PORTAL_JOBS_MAX_BYTES else []
    needs = [*_READING, _QUERIES._replace(project=settings.PORTAL_BILLING_PROJECT), *where_jobs_run]
    needs += [need._replace(project=project) for project in source.job_projects for need in where_jobs_run]
    needs += _WRITING if source.write_back else []
    needs += [need for further in further_needs for need in further(source)]
    by_project = defaultdict(list)
    for need in dict.fromkeys(needs):
        by_project[need.project or source.name].append(need)
    return by_project


def granted(project: str, needs: list[Need]) -> set[str]:
    """Returns the permissions that are granted on the project itself.

    A grant on one dataset or entry group does not show.
    """
    name = f"projects/{project}"
    request = {"resource": name, "permissions": sorted({each for need in needs for each in need.permissions})}
    reply = call(
        projects_client(name).test_iam_permissions, request, resource=name, quota=Quota.TYPE_READS, tries=2
    )
    return set(reply.permissions)
