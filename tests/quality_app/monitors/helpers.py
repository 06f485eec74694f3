from portal.work import jobs
from portal.work.models import Turn
from quality_app.alerts.models import Alert
from quality_app.monitors.models import Finding
from quality_app.monitors.registration import BIGQUERY_JOB, PASS_JOB
from tests.helpers import run_jobs
from tests.lineage_app.helpers import dataset, event, send


def pass_at(clock, day, hour, *, was_down=False):
    """Does what the monitors do each minute."""
    now = clock.set(day, hour)
    if not was_down:
        Turn.objects.filter(kind="monitors.passed").update(at=now)
    for kind in (BIGQUERY_JOB, PASS_JOB):
        jobs.enqueue(kind, {})
        run_jobs()


def rows_on(day):
    return 10_000 + day * 7919 % 500


def run_of(clock, name, day, hour=5, *, reads=(), rows=None):
    """Sends the event of a run that has written a table."""
    written = {"outputFacets": {"outputStatistics": {"rowCount": rows_on(day) if rows is None else rows}}}
    at = clock.set(day, hour).isoformat()
    send(event("COMPLETE", reads, [dataset(name) | written], job=name, run=f"{name}-{at}", eventTime=at))


def findings():
    return [(each.entry.short_name, each.kind) for each in Finding.objects.open()]


def titles():
    return list(Alert.objects.order_by("id").values_list("title", flat=True))
