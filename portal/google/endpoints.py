"""Credentials and endpoints. It needs no settings, so that commands on files can use it."""

import functools
import ipaddress
import os
import threading
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from portal.google.errors import missing_credentials

if TYPE_CHECKING:
    from google.cloud.bigquery import Client as BigQueryClient

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
building = threading.Lock()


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


def options_for(endpoint: str) -> dict[str, Any]:
    if is_loopback(endpoint) and "://" not in endpoint:
        endpoint = f"http://{endpoint}"
    return {
        "credentials": _credentials(endpoint),
        "client_options": {"api_endpoint": endpoint} if endpoint else None,
    }


@functools.lru_cache(maxsize=64)
def _bigquery_client(endpoint: str, project: str, process_id: int) -> "BigQueryClient":
    from google.cloud.bigquery import Client

    # With a project and credentials given, the client looks for neither.
    return Client(project=project, **options_for(endpoint))


def bigquery_at(endpoint: str, project: str) -> "BigQueryClient":
    """An empty endpoint is Google's own."""
    with building:
        return _bigquery_client(endpoint, project, os.getpid())


@functools.lru_cache(maxsize=64)
def _session(endpoint: str, process_id: int) -> Any:
    from google.auth.transport.requests import AuthorizedSession

    return AuthorizedSession(_credentials(endpoint))


def plain_method(endpoint: str, service: str, verb: str, path: str, **parameters: Any) -> Callable[..., Any]:
    """Returns an API method that takes and gives plain JSON, for what Google's clients cannot say or keep."""
    from google.api_core.exceptions import from_http_response

    scheme = "" if "://" in endpoint else "http://" if is_loopback(endpoint) else "https://"
    url = f"{scheme}{endpoint or f'{service}.googleapis.com'}/{path}"

    def method(request: Any, retry: None, timeout: float) -> Any:
        with building:
            session = _session(endpoint, os.getpid())
        reply = session.request(verb, url, params=parameters, json=request, timeout=timeout)
        if not reply.ok:
            raise from_http_response(reply)
        return reply.json()

    return method
