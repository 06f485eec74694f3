"""Google's own clients. They are imported on first use, because that takes two seconds."""

import functools
import importlib
import os
from typing import TYPE_CHECKING, Any

from django.conf import settings

from portal.google.endpoints import bigquery_at, building, options_for
from portal.google.queries import QueryRunner

if TYPE_CHECKING:
    from google.cloud.bigquery import Client as BigQueryClient
    from google.cloud.datacatalog_lineage_v1 import LineageClient
    from google.cloud.dataplex_v1 import (
        BusinessGlossaryServiceClient,
        CatalogServiceClient,
        DataplexServiceClient,
        DataScanServiceClient,
        MetadataServiceClient,
    )
    from google.cloud.resourcemanager_v3 import ProjectsClient


@functools.cache
def _built(service: str, endpoint: str, process_id: int) -> Any:
    options = options_for(endpoint)
    package = {"Lineage": "datacatalog_lineage_v1", "Projects": "resourcemanager_v3"}.get(
        service, "dataplex_v1"
    )
    return getattr(importlib.import_module(f"google.cloud.{package}"), f"{service}Client")(
        transport="rest", **options
    )


def _dataplex_client(service: str) -> Any:
    # One per process: a forked worker must not share its parent's connections.
    with building:
        return _built(service, settings.PORTAL_GOOGLE_ENDPOINT, os.getpid())


def catalog_client() -> "CatalogServiceClient":
    return _dataplex_client("CatalogService")


def glossary_client() -> "BusinessGlossaryServiceClient":
    return _dataplex_client("BusinessGlossaryService")


def lake_client() -> "DataplexServiceClient":
    return _dataplex_client("DataplexService")


def entity_client() -> "MetadataServiceClient":
    return _dataplex_client("MetadataService")


def scan_client() -> "DataScanServiceClient":
    return _dataplex_client("DataScanService")


def lineage_client() -> "LineageClient":
    return _dataplex_client("Lineage")


def projects_client() -> "ProjectsClient":
    return _dataplex_client("Projects")


def bigquery_client(project: str) -> "BigQueryClient":
    return bigquery_at(settings.PORTAL_GOOGLE_ENDPOINT, project)


def query_runner(project: str, **options: Any) -> QueryRunner:
    """Returns a runner for background work. `project` pays, unless PORTAL_BILLING_PROJECT names another."""
    client = bigquery_client(settings.PORTAL_BILLING_PROJECT or project)
    return QueryRunner(client, seconds=300, retry_seconds=settings.PORTAL_RETRY_SECONDS, **options)
