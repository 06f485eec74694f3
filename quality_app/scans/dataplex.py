"""The calls to Dataplex's scan service, and its answers in the portal's terms."""

import json
import math
import re
from datetime import datetime
from typing import Any

from catalog_app.entries.project_numbers import project_ids
from catalog_app.lakes.google.calls import SCAN_ROLE, read_scan
from catalog_app.mirror.dataplex import as_json, listed_by, to_its_end
from catalog_app.mirror.snapshots import read_time, tidied
from portal.errors import PortalError
from portal.google.calls import call
from portal.google.clients import dataplex_method, scan_client
from portal.google.errors import GoogleRefusal
from portal.google.limiter import Quota
from portal.google.operations import wait_for
from quality_app.specs.newer_fields import with_newer_fields
from quality_app.specs.shapes import PROFILE, QUALITY, Json, canonical

EDITOR_ROLE = "roles/dataplex.dataScanEditor"
SCAN_ID = re.compile(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?")
SCAN_NAME = re.compile(rf"projects/([\w.:-]+)/locations/([a-z0-9-]+)/dataScans/({SCAN_ID.pattern})", re.A)
_MUTABLE = ("displayName", "description", "labels", "executionSpec", QUALITY, PROFILE)
_FINAL_STATES = ("SUCCEEDED", "SUCCEEDED_WITH_ERRORS", "FAILED", "CANCELLED")


def with_project_id(name: str) -> str:
    return re.sub(
        r"(?<=projects/)\d+(?=/)", lambda found: project_ids().get(found[0], found[0]), name, count=1
    )


def definition_in(scan: Json) -> Json:
    definition = canonical(scan)
    definition["data"] = {key: with_project_id(each) for key, each in definition.get("data", {}).items()}
    return definition


def read_definition(name: str) -> Json | None:
    """Reads a scan's definition. Returns None only if Dataplex has no such scan."""
    if (scan := read_scan(name)) is None:
        return None
    if QUALITY not in scan and PROFILE not in scan:
        raise PortalError(f"{name} is neither a quality scan nor a profile scan.")
    return definition_in(scan)


def _message(definition: Json) -> Any:
    from google.cloud.dataplex_v1 import DataScan

    execution = definition.get("executionSpec", {})
    whole = definition | {"executionSpec": {"trigger": {"onDemand": {}}} | execution}
    return DataScan.from_json(json.dumps(whole))


def _write(method: Any, request: Json, name: str) -> Any:
    # Another try begins by reading the scan, since this one may have arrived.
    return call(method, request, resource=name, quota=Quota.SCAN_WRITES, role=EDITOR_ROLE, tries=1)


def create_scan(name: str, definition: Json, *, only_check: bool = False) -> None:
    parent, _, scan_id = name.rpartition("/dataScans/")
    request = {"parent": parent, "data_scan_id": scan_id, "data_scan": _message(definition)}
    method = scan_client(name).create_data_scan
    _write(method if only_check else to_its_end(method), request | {"validate_only": only_check}, name)


def update_scan(name: str, before: Json, after: Json, *, only_check: bool = False) -> None:
    """Goes round Google's client, which would drop the fields that are newer than it is."""
    mask = [key for key in _MUTABLE if before.get(key) != after.get(key)]
    stored = call(dataplex_method("GET", name, view="FULL"), None, resource=name, quota=Quota.SCAN_READS)
    body = with_newer_fields(as_json(_message(after)), stored)
    flags = {"validateOnly": "true"} if only_check else {}
    operation = _write(dataplex_method("PATCH", name, updateMask=",".join(mask), **flags), body, name)
    if not only_check:
        wait_for(operation, role=EDITOR_ROLE)


def start_job(name: str, definition: Json) -> str:
    """Returns the job's name. It asks once, because a second request would start a second job."""
    method, quota = scan_client(name).run_data_scan, Quota.SCAN_RUNS
    try:
        reply = call(method, {"name": name}, resource=name, quota=quota, role=EDITOR_ROLE, tries=1)
    except GoogleRefusal as refusal:
        if refusal.status == 400 and definition.get("executionSpec", {}).get("trigger"):
            refusal.message = f"Dataplex does not start {name.rpartition('/')[2]} on request."
            refusal.remedy = (
                "Give the pipeline a scan of its own with an onDemand trigger, or with `runner: portal`."
            )
        raise
    if not reply.job.name:
        raise PortalError("Dataplex took the request, and named no job.")
    return f"{name}/jobs/{reply.job.name.rpartition('/')[2]}"


def cancel_job(name: str) -> None:
    method = scan_client(name).cancel_data_scan_job
    call(method, {"name": name}, resource=name, quota=Quota.SCAN_RUNS, role=EDITOR_ROLE)


def jobs_created_since(name: str, moment: datetime) -> list[str]:
    """Lists them by name. A job that waits has no start time, so no filter would find it."""
    return [
        each["name"]
        for each in list_jobs(name)
        if (read_time(each, "createTime") or read_time(each, "startTime") or moment) >= moment
    ]


def read_job(name: str) -> Json:
    request = {"name": name, "view": "FULL"}
    job = call(
        scan_client(name).get_data_scan_job, request, resource=name, quota=Quota.SCAN_READS, role=SCAN_ROLE
    )
    return tidied(as_json(job))


def list_jobs(name: str, since: datetime | None = None) -> list[Json]:
    """Lists the scan's jobs that started since then, without their results."""
    method, condition = scan_client(name).list_data_scan_jobs, f"start_time > {since:%FT%T}Z" if since else ""
    listed = listed_by(method, "data_scan_jobs", name, Quota.SCAN_READS, role=SCAN_ROLE, filter=condition)
    return [each | {"name": f"{name}/jobs/{each['name'].rpartition('/')[2]}"} for each in listed]


def has_ended(job: Json) -> bool:
    return job.get("state") in _FINAL_STATES


def state_of(job: Json) -> str:
    """A state that is not known to be final is waited on."""
    state = job.get("state", "PENDING")
    return state if state in (*_FINAL_STATES, "PENDING") else "RUNNING"


def message_of(job: Json) -> str:
    from quality_app.engine.bigquery import KNOWN_CAUSES

    message = " ".join(filter(None, [job.get("message"), job.get("partialFailureMessage")]))
    # What follows such a cause is the cell that BigQuery could not take.
    return f"{message[: cause.end()]}." if (cause := KNOWN_CAUSES.search(message[:4000])) else message[:4000]


def result_of(job: Json) -> Json:
    """Dataplex leaves `passed` out where it is false."""
    if "dataQualityResult" not in job:
        return _finite(job.get("dataProfileResult", {}))
    result = {"passed": False} | _finite(job["dataQualityResult"])
    for key in ("rules", "dimensions", "columns"):
        result[key] = [{"passed": False} | each for each in result.get(key, [])]
    return result


def _finite(value: Any) -> Any:
    """On no rows a ratio is NaN, which JSON has as text."""
    if isinstance(value, list):
        return [_finite(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {key: _finite(each) for key, each in value.items() if key not in _FLOATS or _is_finite(each)}


_FLOATS = ("passRatio", "score", "nullRatio", "distinctRatio", "ratio", "average", "standardDeviation")


def _is_finite(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
