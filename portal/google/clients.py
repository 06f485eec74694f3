"""Google's own clients. They are imported on first use, because that takes two seconds.

Each is asked for with the name of a resource, whose location decides the endpoint.
"""

import functools
import importlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from django.conf import settings

from portal.google.endpoints import bigquery_at, building, options_for, plain_method
from portal.google.queries import QueryRunner

if TYPE_CHECKING:
    from google.cloud.bigquery import Client as BigQueryClient
    from google.cloud.datacatalog_lineage_v1 import LineageClient
    from google.cloud.dataplex_v1 import (
        BusinessGlossaryServiceClient,
        CatalogServiceClient,
        DataplexServiceClient,
        DataProductServiceClient,
        DataScanServiceClient,
        MetadataServiceClient,
    )
    from google.cloud.resourcemanager_v3 import ProjectsClient
    from google.pubsub_v1 import SubscriberClient

# The module and the service of each client that is not Dataplex's.
_OTHER_CLIENTS = {
    "Lineage": ("google.cloud.datacatalog_lineage_v1", "datalineage"),
    "Projects": ("google.cloud.resourcemanager_v3", "cloudresourcemanager"),
    "Subscriber": ("google.pubsub_v1", "pubsub"),
}


def place_of(resource: str) -> tuple[str, str]:
    """Returns the project and the location in a name that starts with projects/P."""
    _, project, collection, location, *_ = [*resource.split("/"), "", ""]
    return project, location if collection == "locations" else "global"


def endpoint_of(service: str, location: str) -> str:
    """An empty endpoint is Google's global one."""
    only_global = ("", "global", "us", "eu") if service == "bigquery" else ("", "global")
    if location.lower() in only_global or not settings.PORTAL_GOOGLE_REGIONAL_ENDPOINT:
        return settings.PORTAL_GOOGLE_ENDPOINT
    regional = settings.PORTAL_GOOGLE_REGIONAL_ENDPOINT
    return regional.replace("{service}", service).replace("{location}", location.lower())


@functools.cache
def _built(module: str, name: str, endpoint: str, process_id: int) -> Any:
    options = options_for(endpoint)
    return getattr(importlib.import_module(module), f"{name}Client")(transport="rest", **options)


def _client(name: str, resource: str) -> Any:
    module, service = _OTHER_CLIENTS.get(name, ("google.cloud.dataplex_v1", "dataplex"))
    # One per process: a forked worker must not share its parent's connections.
    with building:
        return _built(module, name, endpoint_of(service, place_of(resource)[1]), os.getpid())


def catalog_client(resource: str) -> "CatalogServiceClient":
    return _client("CatalogService", resource)


def glossary_client(resource: str) -> "BusinessGlossaryServiceClient":
    return _client("BusinessGlossaryService", resource)


def lake_client(resource: str) -> "DataplexServiceClient":
    return _client("DataplexService", resource)


def product_client(resource: str) -> "DataProductServiceClient":
    return _client("DataProductService", resource)


def entity_client(resource: str) -> "MetadataServiceClient":
    return _client("MetadataService", resource)


def scan_client(resource: str) -> "DataScanServiceClient":
    return _client("DataScanService", resource)


def lineage_client(resource: str) -> "LineageClient":
    return _client("Lineage", resource)


def projects_client(resource: str) -> "ProjectsClient":
    return _client("Projects", resource)


def subscriber_client(resource: str) -> "SubscriberClient":
    return _client("Subscriber", resource)


def dataplex_method(verb: str, resource: str, **parameters: Any) -> Callable[..., Any]:
    """Returns a method for `call` that keeps the fields which are newer than Google's client."""
    endpoint = endpoint_of("dataplex", place_of(resource)[1])
    return plain_method(endpoint, "dataplex", verb, f"v1/{resource}", **parameters)


def bigquery_client(project: str, location: str) -> "BigQueryClient":
    return bigquery_at(endpoint_of("bigquery", location), project)


def query_runner(project: str, location: str, /, **options: Any) -> QueryRunner:
    """Returns a runner for background work. `project` pays, unless PORTAL_BILLING_PROJECT names another."""
    options |= {"seconds": 300, "retry_seconds": settings.PORTAL_RETRY_SECONDS}
    return QueryRunner(
        endpoint_of("bigquery", location), settings.PORTAL_BILLING_PROJECT or project, **options
    )
