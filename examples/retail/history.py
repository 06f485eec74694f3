"""Runs the example's scans as of each of the last days, on the rows that had arrived by then."""

from datetime import timedelta

from django.utils import timezone

from portal.errors import PortalError
from quality_app.engine.isolation import Limits, scanned
from quality_app.runs import services
from quality_app.runs.entry_health import publish
from quality_app.scans.models import Scan, ScanRun
from quality_app.scans.tables import place_of
from quality_app.specs.model import Spec


def replay(scan: Scan, days: int) -> None:
    """In this process, which is many times as fast as a process for each run."""
    now, version = timezone.now(), services.version_of(scan.definition)
    with place_of(Spec(scan.definition), scan.entry).opened(Limits(600, 1000)) as warehouse:
        for clock in (now - timedelta(days=ago) for ago in reversed(range(days))):
            run = ScanRun.objects.create(
                scan=scan,
                spec=version,
                trigger=services.Trigger.ON_DEMAND,
                clock=clock,
                started_at=timezone.now(),
            )
            try:
                result, mark = scanned(warehouse, scan.definition, clock, services.window_start(run))
            except PortalError as error:
                services.end_run(run, services.State.FAILED, message=str(error), quietly=True)
            else:
                services.end_run(run, services.State.SUCCEEDED, result=result, mark=mark, quietly=True)


def main(*scans: str) -> None:
    """Each is NAME=DAYS."""
    for name, _, days in (each.partition("=") for each in scans):
        for scan in Scan.objects.live().filter(full_name=name):
            replay(scan, int(days))
    publish()
