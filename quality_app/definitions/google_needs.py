"""Tells `doctor` what a source's Dataplex scans need in the projects of their tables and accounts."""

import re
from collections.abc import Iterator

from portal.operations.google_permissions import Need
from portal.sources.models import Source
from quality_app.specs.model import Spec

_READING = ("bigquery.tables.get", "bigquery.tables.getData")


def needs_of_scans(source: Source) -> Iterator[Need]:
    for scan in source.scans.live().filter(runner="dataplex"):
        yield Need("have Dataplex run queries", "roles/bigquery.jobUser", ("bigquery.jobs.create",))
        if "/" not in scan.table:
            project = scan.table.rsplit(".", 2)[0]
            yield Need("have its tables scanned", "roles/bigquery.dataViewer", _READING, project=project)
            if source.write_back and Spec(scan.definition).settings.get("catalogPublishingEnabled"):
                editing = ("bigquery.tables.update",)
                yield Need(
                    "publish the results of scans", "roles/bigquery.dataEditor", editing, project=project
                )
        account = scan.definition.get("executionIdentity", {}).get("serviceAccount", {}).get("email", "")
        if source.write_back and (home := re.search(r"@([\w-]+)\.iam\.", account)):
            acting = ("iam.serviceAccounts.actAs",)
            yield Need(
                "save scans that run as its accounts", "roles/iam.serviceAccountUser", acting, project=home[1]
            )
