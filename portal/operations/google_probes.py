"""The cheapest call to each API, which shows whether it is turned on."""

from portal.google.calls import call
from portal.google.clients import catalog_client, lineage_client
from portal.google.limiter import Quota
from portal.google.queries import Query


def probe_dataplex(project: str) -> None:
    parent = f"projects/{project}/locations/global"
    request = {"parent": parent, "page_size": 1}
    call(catalog_client().list_entry_groups, request, resource=parent, quota=Quota.TYPE_READS, tries=2)


def probe_lineage(project: str) -> None:
    parent = f"projects/{project}/locations/us"
    request = {"parent": parent, "target": {"fully_qualified_name": f"bigquery:{project}.none.none"}}
    call(lineage_client().search_links, request, resource=parent, quota=Quota.LINEAGE_READS, tries=2)


def probe_bigquery(project: str) -> None:
    Query("SELECT 1", project, None, "roles/bigquery.jobUser").estimate(tries=2)
