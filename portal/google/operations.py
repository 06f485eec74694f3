"""Follows a long-running operation that was started without Google's client."""

import time
from typing import Any

from django.conf import settings

from portal.errors import PassingError
from portal.google.calls import call
from portal.google.clients import dataplex_method, place_of
from portal.google.errors import explain_operation
from portal.google.limiter import Quota

LONGEST_OPERATION_SECONDS = 60


def wait_for(operation: dict[str, Any], *, role: str) -> None:
    name, deadline = operation["name"], time.monotonic() + LONGEST_OPERATION_SECONDS
    while not operation.get("done"):
        if time.monotonic() > deadline:
            raise PassingError("Dataplex is still at work on it.")
        time.sleep(settings.PORTAL_RETRY_SECONDS)
        operation = call(dataplex_method("GET", name), None, resource=name, quota=Quota.SCAN_READS, role=role)
    if "error" in operation:
        raise explain_operation(operation["error"], project=place_of(name)[0], role=role)
