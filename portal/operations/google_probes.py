"""The cheapest call to each API, which shows whether it is turned on."""

from portal.google.calls import call
from portal.google.clients import catalog_client, lineage_client, query_runner
from portal.google.limiter import Quota


def probe_dataplex(project: str) -> None:
    parent = f"projects/{project}/locations/global"
    request = {"parent": parent, "page_size": 1}
    call(catalog_client(parent).list_entry_groups, request, resource=parent, quota=Quota.TYPE_READS, tries=2)


def probe_lineage(project: str) -> None:
    parent = f"projects/{project}/locations/us"
    request = {"parent": parent, "target": {"fully_qualified_name": f"bigquery:{project}.none.none"}}
    call(lineage_client(parent).search_links, request, resource=parent, quota=Quota.LINEAGE_READS, tries=2)


def probe_bigquery(project: str) -> None:
    query_runner(project, "", cap=0, role="roles/bigquery.jobUser").dry_run("SELECT 1")
