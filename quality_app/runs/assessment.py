"""Keeps a scan's status true, and tells incidents when it changes. Callers hold the scan's lock."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from catalog_app.aspects.signals import OUTDATED_AFTER
from quality_app.alerts import services
from quality_app.health import failures, trends
from quality_app.health.models import RuleTrack
from quality_app.health.status import MOST_RUNS_READ, ended_runs, next_due, save_status
from quality_app.incidents import lifecycle
from quality_app.scans.models import Scan, ScanRun, Status
from quality_app.scans.permissions import RuleAccess
from quality_app.scans.watches import Watch
from quality_app.specs.model import Rule

_RUNS_IN_A_STRIP = 14
_SLIDE_TOLD_EVERY = timedelta(days=7)
_SLOW_RUN = timedelta(hours=1)


def assess(scan: Scan, ended: ScanRun, *, quietly: bool) -> None:
    recent = list(ended_runs(scan).only("state", "passed", "row_count", "clock", "scan")[:_RUNS_IN_A_STRIP])
    scan.last_run = ended if recent[0] == ended else recent[0]
    scan.recent = [each.status for each in reversed(recent)]
    if scan.is_profile or scan.deleted_at:
        scan.save(update_fields=["last_run", "recent"])
        return
    is_history = quietly and not scan.incidents.unresolved().exclude(alerts=None).exists()
    changes = failures.record_failures(scan, ended, is_history=is_history)
    is_newest = recent[0] == ended and not ended.is_recheck
    if is_newest:
        _follow_trends(scan, ended, quietly=quietly)
    elif not (changes.new or changes.mended or changes.dropped or ended.is_recheck):
        scan.save(update_fields=["last_run", "recent"])
        return
    failing = save_status(scan, since=ended.clock)
    if is_newest and ended.status != Status.FAILED and failing:
        ended.left_failures = True
        ended.save(update_fields=["left_failures"])
    lifecycle.follow_run(scan, ended, changes, failing, quietly=quietly)


def _follow_trends(scan: Scan, run: ScanRun, *, quietly: bool) -> None:
    since = run.clock - timedelta(days=trends.SLIDE_DAYS)
    lately = ended_runs(scan).filter(clock__gt=since).exclude(trigger=ScanRun.Trigger.RECHECK)
    past = list(lately.values_list("clock", "tracks", "ratios")[:MOST_RUNS_READ])[::-1]
    # A broken check says nothing of a slide.
    if run.tracks:
        slides = list(_slides(scan, run, past, quietly=quietly))
        scan.summary, scan.is_sliding = scan.summary | {"slides": slides}, bool(slides)
    scan.due_by, scan.is_overdue = next_due(scan, [clock for clock, _, _ in past]), False


def _slides(scan: Scan, run: ScanRun, past: list[Any], *, quietly: bool) -> Iterator[str]:
    from quality_app.reports import percent

    points, now = defaultdict(list), timezone.now()
    for clock, tracks, ratios in past:
        for track, ratio in zip(tracks, ratios, strict=True):
            if ratio is not None:
                points[track].append((clock, ratio))
    found = {
        track: slide
        for track, threshold in zip(run.tracks, run.thresholds, strict=True)
        if threshold and threshold < 1 and (slide := trends.slide_in(points[track], threshold))
    }
    if scan.is_sliding:
        scan.tracks.exclude(pk__in=found).update(slide=None)
    for track in RuleTrack.objects.filter(pk__in=found).order_by("id"):
        slide, needed = found[track.pk], percent(Rule(track.body, "").threshold)
        text = f"{track.title}: the pass rate fell from {percent(slide.before)} to {percent(slide.now)}"
        text += f", and the rule fails below {needed}"
        if not (access := RuleAccess.for_anyone(scan)).may_read(Rule(track.body, ""), scan.definition):
            text = f"{Rule(access.shown_json(track.body), '').title}: more and more rows fail"
        is_told = track.slide_told_at and (track.slide or track.slide_told_at > now - _SLIDE_TOLD_EVERY)
        if not (quietly or is_told or track.is_muted):
            services.tell_of_slide(scan, text)
            track.slide_told_at = now
        track.slide = slide._asdict()
        track.save(update_fields=["slide", "slide_told_at"])
        yield text


@transaction.atomic
def set_read_problem(scan_id: int, problem: str) -> None:
    """Records why Dataplex does not give the scan's jobs. An empty problem says that it does again."""
    scan = Scan.objects.locked(scan_id)
    was_readable, scan.read_problem = not scan.read_problem, problem
    if scan.is_profile or scan.deleted_at or was_readable == (not problem):
        scan.save(update_fields=["read_problem"])
    else:
        lifecycle.follow_reading(scan, save_status(scan))


def look_at_the_clock() -> None:
    """Finds the scans that have become overdue or outdated, and the mutes that have run out."""
    now = timezone.now()
    for pk in Scan.objects.judging().filter(due_by__lt=now).values_list("pk", flat=True)[:500]:
        with transaction.atomic():
            due = Scan.objects.filter(pk=pk, due_by__lt=now).select_for_update(no_key=True, skip_locked=True)
            if (scan := due.first()) and not _may_yet_report(scan, now):
                was_due_before_we_knew_it = bool(scan.due_by and scan.due_by < scan.created_at)
                scan.due_by, scan.is_overdue = None, True
                save_status(scan)
                lifecycle.follow_overdue(scan, quietly=was_due_before_we_knew_it)
    aged = Scan.objects.judging().filter(status=Status.PASSED, last_run__ended_at__lt=now - OUTDATED_AFTER)
    for pk in aged.values_list("pk", flat=True)[:500]:
        with transaction.atomic():
            save_status(Scan.objects.locked(pk))
    for track in RuleTrack.objects.filter(muted_until__lt=now)[:500]:
        with transaction.atomic():
            scan = Scan.objects.locked(track.scan_id)
            if RuleTrack.objects.filter(pk=track.pk, muted_until__lt=now).update(muted_until=None):
                lifecycle.follow_unmuted(scan, track)


def _may_yet_report(scan: Scan, now: datetime) -> bool:
    """Says whether a result may still be on its way, as it is after the portal was down."""
    behind = Q(polled_at=None) | Q(polled_at__lt=scan.due_by)
    return scan.runs.active().filter(created_at__gt=now - _SLOW_RUN).exists() or (
        scan.is_in_dataplex
        and Watch.objects.filter(behind, source=scan.source_id, location=scan.location, problem="").exists()
    )
