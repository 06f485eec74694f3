"""Keeps a scan's status true, and tells incidents when it changes. Callers hold the scan's lock."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.contrib.postgres.expressions import ArraySubquery
from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet
from django.utils import timezone

from catalog_app.aspects.signals import OUTDATED_AFTER
from portal.db.rows import update_rows
from quality_app.alerts import services
from quality_app.health import failures, trends
from quality_app.health.models import RuleTrack
from quality_app.health.status import (
    ASSESSED_FIELDS,
    MOST_RUNS_READ,
    ended_runs,
    next_due,
    publish_soon,
    save_status,
    set_status,
)
from quality_app.incidents import lifecycle
from quality_app.incidents.models import Incident
from quality_app.scans.models import Scan, ScanRun, Status
from quality_app.scans.permissions import RuleAccess
from quality_app.scans.watches import Watch
from quality_app.specs.model import Rule

_RUNS_IN_A_STRIP = 14
_SLIDE_TOLD_EVERY = timedelta(days=7)
_SLOW_RUN = timedelta(hours=1)


class Ended(NamedTuple):
    scan: Scan
    run: ScanRun
    # It is history, which pages no one.
    quietly: bool


def assess(ended: list[Ended]) -> None:
    """Follows the ends of runs, each of another scan. Scans without trouble take no query of their own."""
    ids, own_runs = [each.scan.pk for each in ended], ended_runs(OuterRef("pk"))
    strips = _by_scan(ids, own_runs[:_RUNS_IN_A_STRIP], "state", "passed", "row_count", "clock")
    since = min(each.run.clock for each in ended) - timedelta(days=trends.SLIDE_DAYS)
    lately = own_runs.filter(clock__gt=since).exclude(trigger=ScanRun.Trigger.RECHECK)
    pasts = _by_scan(ids, lately[:MOST_RUNS_READ], "clock", "tracks", "ratios")
    troubled = {
        *ScanRun.objects.filter(scan__any=ids).failing().values_list("scan", flat=True),
        *Incident.objects.filter(scan__any=ids).unresolved().values_list("scan", flat=True),
    }
    is_news = False
    for scan, run, quietly in ended:
        recent = strips[scan.pk]
        scan.last_run = run if recent[0] == run else recent[0]
        scan.recent = [each.status for each in reversed(recent)]
        if scan.is_profile or scan.deleted_at:
            continue
        if is_newest := recent[0] == run and not run.is_recheck:
            _follow_trends(scan, run, pasts[scan.pk], quietly=quietly)
        if scan.pk in troubled or failures.failed_rules(run) or run.status == Status.COULD_NOT_RUN:
            _follow_trouble(scan, run, is_newest=is_newest, quietly=quietly)
        elif is_newest or run.is_recheck:
            is_news |= set_status(scan, [], run.clock)
    update_rows([each.scan for each in ended], ASSESSED_FIELDS)
    if is_news:
        publish_soon()


def _by_scan(scan_ids: list[int], own_runs: QuerySet[ScanRun], *fields: str) -> dict[int, list[ScanRun]]:
    """Reads `own_runs` for each of the scans, the newest first."""
    chosen = Scan.objects.filter(pk__any=scan_ids).values_list(
        ArraySubquery(own_runs.values("pk")), flat=True
    )
    found = defaultdict(list)
    for run in ScanRun.objects.filter(pk__any=list(itertools.chain(*chosen))).only("scan", *fields):
        found[run.scan_id].append(run)
    return found


def _follow_trouble(scan: Scan, run: ScanRun, *, is_newest: bool, quietly: bool) -> None:
    is_history = quietly and not scan.incidents.unresolved().exclude(alerts=None).exists()
    changes = failures.record_failures(scan, run, is_history=is_history)
    if not (is_newest or changes.new or changes.mended or changes.dropped or run.is_recheck):
        return
    failing = save_status(scan, since=run.clock)
    if is_newest and run.status != Status.FAILED and failing:
        run.left_failures = True
        run.save(update_fields=["left_failures"])
    lifecycle.follow_run(scan, run, changes, failing, quietly=quietly)


def _follow_trends(scan: Scan, run: ScanRun, lately: list[ScanRun], *, quietly: bool) -> None:
    since = run.clock - timedelta(days=trends.SLIDE_DAYS)
    past = [(each.clock, each.tracks, each.ratios) for each in reversed(lately) if each.clock > since]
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
    for track in RuleTrack.objects.filter(pk__in=found).order_by("id") if found else ():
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
