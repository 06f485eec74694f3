"""What the portal's account needs in a project, and what it has there."""

from typing import NamedTuple

from django.conf import settings

from portal.google.calls import call
from portal.google.clients import projects_client
from portal.google.errors import BIGQUERY_ROLE, READ_ROLE, WRITE_ROLE
from portal.google.limiter import Quota
from portal.sources.models import Source


class Need(NamedTuple):
    purpose: str
    # Empty where no role of Google's gives only this.
    role: str
    permissions: tuple[str, ...]
    is_needed: bool = False

    def command(self, project: str, member: str) -> str:
        role = self.role or f"projects/{project}/roles/portalDataAspects"
        binding = f"gcloud projects add-iam-policy-binding {project} --member={member} --role={role}"
        creation = f"gcloud iam roles create portalDataAspects --project={project} --permissions="
        return binding if self.role else f"{creation}{','.join(self.permissions)} && {binding}"


def _of(service: str, names: str) -> tuple[str, ...]:
    return tuple(f"{service}.{each}" for each in names.split())


_CATALOG = "entries.list entries.get entryGroups.list entryTypes.list aspectTypes.list"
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
    Need("run queries", "roles/bigquery.jobUser", _of("bigquery", "jobs.create")),
    Need("read failing rows", "roles/bigquery.dataViewer", _of("bigquery", "tables.getData")),
]
_WRITING = [
    Need("write edits back", WRITE_ROLE, _of("dataplex", "entries.update aspectTypes.use"), is_needed=True),
    Need("write terms back", WRITE_ROLE, _of("dataplex", "glossaryTerms.update entryLinks.create")),
    Need(
        "change scans", "roles/dataplex.dataScanEditor", _of("dataplex", "datascans.create datascans.update")
    ),
]
_LINEAGE = Need(
    "read lineage", "roles/datalineage.viewer", _of("datalineage", "events.list locations.searchLinks")
)
_JOBS = Need("read the job history", "roles/bigquery.resourceViewer", _of("bigquery", "jobs.listAll"))


def needs_of(source: Source) -> list[Need]:
    optional = ([_LINEAGE] if settings.PORTAL_LINEAGE_CALLS else []) + (
        [_JOBS] if settings.PORTAL_JOBS_MAX_BYTES else []
    )
    return _READING + optional + _WRITING * source.write_back


def granted(project: str, needs: list[Need]) -> set[str]:
    """Returns the permissions that are granted on the project itself.

    A grant on one dataset or entry group does not show.
    """
    name = f"projects/{project}"
    request = {"resource": name, "permissions": [each for need in needs for each in need.permissions]}
    reply = call(
        projects_client().test_iam_permissions, request, resource=name, quota=Quota.TYPE_READS, tries=2
    )
    return set(reply.permissions)
