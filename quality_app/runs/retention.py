"""Forgets old runs, resolved incidents and alerts."""

from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from portal.work.jobs import JobContext
from quality_app.alerts.models import Alert
from quality_app.incidents.models import Incident
from quality_app.scans.models import Scan, ScanRun

JOB, FORGETS_EVERY = "quality.forget_history", timedelta(days=1)
_SCANS_AT_ONCE = 50


def forget_history(context: JobContext) -> Iterator[None]:
    limit = timezone.now() - timedelta(days=settings.PORTAL_RUN_DAYS)
    Incident.objects.filter(resolved_at__lt=limit).exclude(alerts__state=Alert.State.WAITING).delete()
    Alert.objects.filter(created_at__lt=limit, incident=None).exclude(state=Alert.State.WAITING).delete()
    scans = Scan.objects.order_by("pk").values_list("pk", flat=True)
    while some := list(scans.filter(pk__gt=context.checkpoint.get("after", 0))[:_SCANS_AT_ONCE]):
        context.checkpoint["after"] = some[-1]
        with context.commit():
            runs = ScanRun.objects.filter(scan__in=some)
            old = runs.filter(clock__lt=limit, ended_at__lt=limit)
            if old.exists():
                old.exclude(pk__in=_still_needed(some)).only("pk").delete()
        yield


def _still_needed(scans: list[int]) -> set[int]:
    """Matches a scan's last run, an incident's run, open failures, and the start of the next window."""
    good = ScanRun.objects.filter(scan__in=scans, state=ScanRun.State.SUCCEEDED).order_by(
        "scan_id", "-clock", "-id"
    )
    lists = (
        Scan.objects.filter(pk__in=scans).values_list("last_run", flat=True),
        Incident.objects.filter(scan__in=scans).values_list("run", flat=True),
        ScanRun.objects.filter(scan__in=scans).failing().values_list("pk", flat=True),
        good.exclude(trigger=ScanRun.Trigger.RECHECK).distinct("scan_id").values_list("pk", flat=True),
    )
    return {pk for each in lists for pk in each if pk}
