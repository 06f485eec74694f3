"""Dataplex's DataScanService beyond reading scans. A test says how each job ends."""

import re
import uuid

from google.cloud import dataplex_v1 as types
from google.longrunning import operations_pb2

from tests.google_stand_in.catalog import AT, PAGED, Route, page_of
from tests.google_stand_in.errors import Refusal
from tests.google_stand_in.estate import EDIT_SCANS, READ_LAKES

_SCAN = f"{AT}/dataScans/[^/:]+"
_FULL = "10"
# Made up, so that there is a fault which only Google finds.
MOST_VALUES = 500
_MUTABLE = ("displayName", "description", "labels", "executionSpec", "dataQualitySpec", "dataProfileSpec")


def _existing(holder, name):
    if name not in holder:
        raise Refusal(404, f"Resource '{name}' was not found")
    return holder[name]


def _done(estate, name):
    response = {"@type": "type.googleapis.com/google.cloud.dataplex.v1.DataScan", **estate.lakes[name]}
    return {"name": f"{name.rsplit('/', 2)[0]}/operations/scan", "done": True, "response": response}


def _check(scan):
    if ("dataQualitySpec" in scan) == ("dataProfileSpec" in scan) or not scan.get("data"):
        raise Refusal(400, "A scan needs data and one spec.")
    for rule in scan.get("dataQualitySpec", {}).get("rules", []):
        if not re.fullmatch("[A-Z]{1,30}", rule.get("dimension", "")):
            raise Refusal(400, "A rule needs a dimension of the letters A to Z.")
        if len(rule.get("setExpectation", {}).get("values", [])) > MOST_VALUES:
            raise Refusal(400, "A set has too many values.")


def create_scan(estate, call):
    scan_id = call.one("dataScanId")
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?", scan_id):
        raise Refusal(400, "The id is not valid.")
    if (name := f"{call.name}/{scan_id}") in estate.lakes:
        raise Refusal(409, f"Resource '{name}' already exists")
    _check(call.body)
    if call.one("validateOnly") == "true":
        return {"done": True}
    estate.lakes[name] = call.body | {"name": name, "state": "ACTIVE", "updateTime": estate.now()}
    return _done(estate, name)


def update_scan(estate, call):
    scan, paths = _existing(estate.lakes, call.name), call.one("updateMask").split(",")
    if not set(paths) <= set(_MUTABLE):
        raise Refusal(400, f"The mask {paths} names a field that cannot be updated.")
    changed = {key: each for key, each in scan.items() if key not in paths}
    changed |= {key: call.body[key] for key in paths if key in call.body}
    if changed.get("executionSpec", {}).get("field") != scan.get("executionSpec", {}).get("field"):
        raise Refusal(400, "executionSpec.field is immutable.")
    _check(changed)
    if call.one("validateOnly") == "true":
        return {"done": True}
    estate.lakes[call.name] = changed | {"updateTime": estate.now()}
    return _done(estate, call.name)


def run_scan(estate, call):
    name = call.name.removesuffix(":run")
    trigger = _existing(estate.lakes, name).get("executionSpec", {}).get("trigger", {})
    if set(trigger) - {"onDemand"} and not estate.runs_scheduled_scans:
        raise Refusal(400, "Only an on-demand scan can be run.", status="FAILED_PRECONDITION")
    job = estate.add_job(name, str(uuid.uuid4()), state="PENDING", createTime=estate.now())
    estate.job_steps[job] = estate.next_jobs[name].pop(0) if estate.next_jobs[name] else []
    return {"job": {"name": estate.with_number(job), "state": "PENDING"}}


def cancel_job(estate, call):
    job = _existing(estate.jobs, name := call.name.removesuffix(":cancel"))
    if job["state"] not in ("PENDING", "RUNNING"):
        raise Refusal(400, "The job has ended.", status="FAILED_PRECONDITION")
    job["state"], estate.job_steps[name] = "CANCELING", [{"state": "CANCELLED"}]
    return {}


def _shown(estate, name, in_full):
    job = {key: each for key, each in estate.jobs[name].items() if in_full or not key.startswith("data")}
    return job | {"name": estate.with_number(name)}


def get_job(estate, call):
    job = _existing(estate.jobs, call.name)
    if steps := estate.job_steps.get(call.name):
        job |= steps.pop(0) | ({} if steps else {"endTime": estate.now()})
    return _shown(estate, call.name, call.one("view") == _FULL)


def list_jobs(estate, call):
    _existing(estate.lakes, call.name.removesuffix("/jobs"))
    names = [name for name in estate.jobs if name.startswith(f"{call.name}/")]
    if condition := call.one("filter"):
        if not (since := re.fullmatch(r"start_time > (\d{4}-\d\d-\d\dT[\d:]{8})Z", condition)):
            raise Refusal(400, "The filter is not valid.")
        names = [name for name in names if estate.jobs[name].get("startTime", "")[:19] > since[1]]
    names, more = page_of(call, names, 1000)
    return {"dataScanJobs": [_shown(estate, name, False) for name in names], **more}


_WRITE = {"permission": EDIT_SCANS, "quota": "scan writes", "body_type": types.DataScan}
_READ = {"permission": READ_LAKES, "quota": "scan reads"}
_OPERATION = operations_pb2.Operation
ROUTES = [
    Route(
        "CreateDataScan",
        "POST",
        f"{AT}/dataScans",
        create_scan,
        _OPERATION,
        ("dataScanId", "validateOnly"),
        **_WRITE,
    ),
    Route(
        "UpdateDataScan", "PATCH", _SCAN, update_scan, _OPERATION, ("updateMask", "validateOnly"), **_WRITE
    ),
    Route("RunDataScan", "POST", f"{_SCAN}:run", run_scan, types.RunDataScanResponse, (), EDIT_SCANS, "runs"),
    Route(
        "CancelDataScanJob", "POST", f"{_SCAN}/jobs/[^/:]+:cancel", cancel_job, None, (), EDIT_SCANS, "runs"
    ),
    Route("GetDataScanJob", "GET", f"{_SCAN}/jobs/[^/:]+", get_job, types.DataScanJob, ("view",), **_READ),
    Route(
        "ListDataScanJobs",
        "GET",
        f"{_SCAN}/jobs",
        list_jobs,
        types.ListDataScanJobsResponse,
        (*PAGED, "filter"),
        **_READ,
    ),
]
