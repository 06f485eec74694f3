"""The calls to Dataplex's scan service, and its answers in the portal's terms."""

import json
import math
import re
from datetime import datetime
from typing import Any

from catalog_app.entries.project_numbers import project_ids
from catalog_app.lakes.google.calls import SCAN_ROLE, read_scan
from catalog_app.mirror.dataplex import as_json, listed_by, to_its_end
from catalog_app.mirror.snapshots import tidied
from portal.errors import PortalError
from portal.google.calls import call
from portal.google.clients import scan_client
from portal.google.limiter import Quota
from quality_app.specs.shapes import PROFILE, QUALITY, Json, canonical

EDITOR_ROLE = "roles/dataplex.dataScanEditor"
SCAN_ID = re.compile(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?")
SCAN_NAME = re.compile(rf"projects/([\w.:-]+)/locations/([a-z0-9-]+)/dataScans/({SCAN_ID.pattern})", re.A)
_MASKS = {
    "displayName": "display_name",
    "description": "description",
    "labels": "labels",
    "executionSpec": "execution_spec",
    QUALITY: "data_quality_spec",
    PROFILE: "data_profile_spec",
}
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


def _write(method: Any, request: Json, name: str) -> None:
    # Another try begins by reading the scan, since this one may have arrived.
    call(to_its_end(method), request, resource=name, quota=Quota.SCAN_WRITES, role=EDITOR_ROLE, tries=1)


def create_scan(name: str, definition: Json) -> None:
    parent, _, scan_id = name.rpartition("/dataScans/")
    request = {"parent": parent, "data_scan_id": scan_id, "data_scan": _message(definition)}
    _write(scan_client().create_data_scan, request, name)


def update_scan(name: str, before: Json, after: Json) -> None:
    paths = [path for key, path in _MASKS.items() if before.get(key) != after.get(key)]
    request = {"data_scan": _message(after | {"name": name}), "update_mask": {"paths": paths}}
    _write(scan_client().update_data_scan, request, name)


def check_runs_on_demand(name: str, definition: Json) -> None:
    trigger = definition.get("executionSpec", {}).get("trigger", {})
    if trigger:
        when = f"on the schedule `{trigger['schedule'].get('cron')}`" if "schedule" in trigger else "once"
        raise PortalError(
            f"{name.rpartition('/')[2]} runs {when}, and Dataplex starts only on-demand scans on request.",
            remedy="Give the pipeline a scan of its own with an onDemand trigger, or with `runner: portal`.",
        )


def start_job(name: str) -> Json:
    reply = call(
        scan_client().run_data_scan, {"name": name}, resource=name, quota=Quota.SCAN_RUNS, role=EDITOR_ROLE
    )
    if not reply.job.name:
        raise PortalError("Dataplex took the request, and named no job.")
    return as_json(reply.job) | {"name": f"{name}/jobs/{reply.job.name.rpartition('/')[2]}"}


def read_job(name: str) -> Json:
    request = {"name": name, "view": "FULL"}
    job = call(
        scan_client().get_data_scan_job, request, resource=name, quota=Quota.SCAN_READS, role=SCAN_ROLE
    )
    return tidied(as_json(job))


def list_jobs(name: str, since: datetime) -> list[Json]:
    """Lists the scan's jobs that started since then, without their results."""
    method, condition = scan_client().list_data_scan_jobs, f"start_time > {since:%FT%T}Z"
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
