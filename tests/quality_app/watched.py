"""For tests of what follows a run: statuses, incidents and alerts."""

from datetime import timedelta

from django.db.models.functions import Now
from django.utils import timezone

from portal.work.models import Job
from quality_app.alerts.models import Alert
from quality_app.engine.results import quality_result
from quality_app.runs.services import end_run, version_of
from quality_app.scans.models import ScanRun
from tests.helpers import run_jobs

TABLE, SCAN = "acme.sales.orders", "projects/acme/locations/eu/dataScans/orders-dq"


def ago(**span):
    return timezone.now() - timedelta(**span)


def counted(rule, failing=0, rows=1000):
    """A row rule's result."""
    ratio = (rows - failing) / rows if rows else 1
    counts = {"evaluatedCount": str(rows), "passedCount": str(rows - failing), "passRatio": ratio}
    return {"rule": {"dimension": "VALIDITY"} | rule, "passed": ratio >= rule.get("threshold", 1)} | counts


def window(start, end):
    """The part of a result that says which rows an incremental scan read."""
    return {"scannedData": {"incrementalField": {"field": "at", "start": start, "end": end}}}


def report(scan, *results, at=None, state="SUCCEEDED", between=None, **more):
    """Ends a run as a worker would, without reading a table."""
    run = ScanRun.objects.create(scan=scan, spec=version_of(scan.definition), clock=at or timezone.now())
    result = quality_result(list(results), int(results[0]["evaluatedCount"])) if results else {}
    end_run(run, state, result=result | (window(*between) if between else {}), **more)
    scan.refresh_from_db()
    return run


def add_scan(estate, *rules, name="orders-dq", table=TABLE, spec=None, **more):
    project, dataset, table = table.split(".")
    data = {"resource": f"//bigquery.googleapis.com/projects/{project}/datasets/{dataset}/tables/{table}"}
    spec = {"rules": [{"dimension": "VALIDITY"} | each for each in rules], **(spec or {})}
    return estate.add_scan(
        name, location="eu", data=data, dataQualitySpec=spec, updateTime=estate.now(), **more
    )


def ending(estate, *results, at=None):
    at = f"{at:%FT%T}Z" if at else estate.now()
    result = quality_result(list(results), int(results[0]["evaluatedCount"]))
    return {"state": "SUCCEEDED", "startTime": at, "endTime": at, "dataQualityResult": result}


def work(rounds=1):
    """Runs the jobs, and those that pause too."""
    for _ in range(rounds):
        Job.objects.update(due_at=Now(), lease_until=None)
        run_jobs()


def alert_kinds():
    return list(Alert.objects.order_by("id").values_list("kind", flat=True))
