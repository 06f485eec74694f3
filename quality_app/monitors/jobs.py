"""The monitors' pass, which comes round every minute."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, F, Max, OuterRef
from django.utils import timezone

from catalog_app.entries.changes import ChangeCursor
from catalog_app.entries.models import Entry
from lineage_app.graph.models import Run
from portal.audit.models import AuditRecord
from portal.db.locks import Lock, hold_until_commit
from portal.work.jobs import JobContext
from portal.work.models import Turn
from quality_app.monitors import changes, incidents, observers
from quality_app.monitors.batches import batch_of
from quality_app.monitors.models import Finding, Monitor
from quality_app.monitors.settings import Settings
from quality_app.scans.models import Scan, ScanRun

_LAST_PASS, _HISTORY = "monitors.passed", "monitors: history"
# A run may be committed this long after it was stamped.
_OVERLAP = timedelta(minutes=2)
# After a longer pause the portal was down, and may have missed what pipelines sent.
_LONGEST_PAUSE = timedelta(minutes=15)
# A table may take this long to catch up once the one that it waited for is loaded.
_CATCHING_UP = timedelta(hours=2)
_RECORDS_AT_ONCE = 200


def monitor_tables(context: JobContext) -> Iterator[None]:
    if "since" not in context.checkpoint:
        last, now = Turn.objects.filter(kind=_LAST_PASS).values_list("at", flat=True).first(), timezone.now()
        if last and now - last > _LONGEST_PAUSE:
            _excuse(last, now)
        observers.follow_runs(
            Run.objects.filter(recorded_at__gt=last - _OVERLAP) if last else Run.objects.all()
        )
        with context.commit():
            Turn.objects.update_or_create(kind=_LAST_PASS, defaults={"at": now})
            context.checkpoint["since"] = now.isoformat()
    settings = Settings()
    due = Monitor.objects.filter(origin=Monitor.Origin.RUNS, next_look_at__lte=context.checkpoint["since"])
    while ids := list(due.values_list("pk", flat=True)[: observers.BATCH]):
        with batch_of(Monitor.objects.filter(pk__in=ids), settings) as batch:
            for monitor in batch.monitors.values():
                batch.look(monitor)
        yield
    while _follow_history(settings):
        yield
    _follow_profiles(settings)
    _part_from_roots(settings)
    yield


def _excuse(since: datetime, until: datetime) -> None:
    missed = Monitor.objects.filter(origin=Monitor.Origin.RUNS, expected_at__lte=until, due_at__gte=since)
    with batch_of(missed) as batch:
        for monitor in batch.monitors.values():
            batch.watcher(monitor).excuse(until.timestamp())


@transaction.atomic
def _follow_history(settings: Settings) -> bool:
    """These records are written under the catalog's lock, so their ids rise in the order of their commits."""
    hold_until_commit(Lock.MONITORS)
    records = AuditRecord.objects.filter(subject_type=Entry._meta.label_lower, action__in=changes.ACTIONS)
    if not (cursor := ChangeCursor.objects.filter(follower=_HISTORY).first()):
        old = AuditRecord.objects.filter(at__lt=timezone.now() - timedelta(hours=1)).aggregate(last=Max("id"))
        cursor = ChangeCursor.objects.create(follower=_HISTORY, position=old["last"] or 0)
    ids = list(
        records.filter(id__gt=cursor.position).order_by("id").values_list("id", flat=True)[:_RECORDS_AT_ONCE]
    )
    if ids:
        changes.follow_history(AuditRecord.objects.filter(id__in=ids).order_by("id"), settings)
        ChangeCursor.objects.filter(pk=cursor.pk).update(position=ids[-1])
    return len(ids) == _RECORDS_AT_ONCE


@transaction.atomic
def _follow_profiles(settings: Settings) -> None:
    """A profile is taken up once, when it is its scan's last run."""
    hold_until_commit(Lock.MONITORS)
    ended = Scan.objects.live().filter(
        kind=Scan.Kind.PROFILE,
        last_run__state=ScanRun.State.SUCCEEDED,
        last_run__ended_at__gt=timezone.now() - timedelta(days=1),
    )
    for scan in ended.select_related("last_run", "entry"):
        if scan.last_run and scan.summary.get("monitored") != scan.last_run.pk:
            changes.follow_profile(scan.last_run, settings)
            Scan.objects.filter(pk=scan.pk).update(summary={"monitored": scan.last_run.pk})


@transaction.atomic
def _part_from_roots(settings: Settings) -> None:
    """A table that is still late well after its root was loaded has a cause of its own."""
    hold_until_commit(Lock.MONITORS)
    of_root = Finding.objects.filter(
        incident=OuterRef("incident"), entry=F("incident__scan__entry"), kind=Finding.Kind.LATE
    )
    is_explained = Exists(of_root.exclude(ended_at__lt=timezone.now() - _CATCHING_UP))
    joined = Finding.objects.open().filter(kind=Finding.Kind.LATE).exclude(entry=F("incident__scan__entry"))
    parted = list(joined.exclude(is_explained).select_related("entry"))
    above = {each.entry_id: incidents.entries_around(each.entry, "upstream").keys() for each in parted}
    incidents.end_these(parted, "Its own load has come.")
    roots: list[Finding] = []
    for old in sorted(parted, key=lambda each: len(above[each.entry_id])):
        finding = Finding(entry=old.entry, kind=old.kind, message=old.message)
        if root := next((each for each in roots if each.entry_id in above[old.entry_id]), None):
            incidents.join(finding, root)
        else:
            incidents.report(finding, settings.of(finding.entry))
            roots.append(finding)
