"""Google's own clients. They are imported on first use, because that takes two seconds."""

import functools
import ipaddress
import os
import threading
import warnings
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from django.conf import settings

from portal.google.errors import missing_credentials

if TYPE_CHECKING:
    from google.cloud.bigquery import Client as BigQueryClient
    from google.cloud.dataplex_v1 import (
        BusinessGlossaryServiceClient,
        CatalogServiceClient,
        DataplexServiceClient,
        DataScanServiceClient,
        MetadataServiceClient,
    )

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_building = threading.Lock()


def is_loopback(endpoint: str) -> bool:
    host = urlsplit(endpoint if "://" in endpoint else f"//{endpoint}").hostname or ""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _credentials(endpoint: str) -> Any:
    import google.auth
    from google.auth.credentials import AnonymousCredentials
    from google.auth.exceptions import GoogleAuthError

    if is_loopback(endpoint):
        return AnonymousCredentials()
    try:
        # A named file that is broken is an error, never a reason to look elsewhere.
        if key_file := os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
            # The warning is about files from strangers, and this one is the operator's.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                return google.auth.load_credentials_from_file(key_file, scopes=_SCOPES)[0]
        return google.auth.default(scopes=_SCOPES)[0]
    except (GoogleAuthError, OSError, ValueError, AttributeError) as error:
        raise missing_credentials(error) from error


def _options(endpoint: str) -> dict[str, Any]:
    if is_loopback(endpoint) and "://" not in endpoint:
        endpoint = f"http://{endpoint}"
    return {
        "credentials": _credentials(endpoint),
        "client_options": {"api_endpoint": endpoint} if endpoint else None,
    }


@functools.cache
def _built(service: str, endpoint: str, process_id: int) -> Any:
    options = _options(endpoint)
    from google.cloud import dataplex_v1

    return getattr(dataplex_v1, f"{service}Client")(transport="rest", **options)


def _dataplex_client(service: str) -> Any:
    # One per process: a forked worker must not share its parent's connections.
    with _building:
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


@functools.lru_cache(maxsize=64)
def _bigquery_client(endpoint: str, project: str, process_id: int) -> "BigQueryClient":
    from google.cloud.bigquery import Client

    # With a project and credentials given, the client looks for neither.
    return Client(project=project, **_options(endpoint))


def bigquery_client(project: str, endpoint: str | None = None) -> "BigQueryClient":
    """With `endpoint`, which is empty for Google's own, it needs no settings."""
    endpoint = settings.PORTAL_GOOGLE_ENDPOINT if endpoint is None else endpoint
    with _building:
        return _bigquery_client(endpoint, project, os.getpid())
