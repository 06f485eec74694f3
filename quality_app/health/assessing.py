"""Keeps a scan's standing true, and tells incidents when it changes. Callers hold the scan's lock."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from quality_app.alerts import raising
from quality_app.health import publishing, trends
from quality_app.health.models import RuleTrack
from quality_app.incidents import following
from quality_app.mirror.models import Watch
from quality_app.scans.models import Scan, ScanRun, Standing
from quality_app.specs.model import Rule

_RUNS_IN_A_STRIP = 14
_MOST_RUNS_READ = 1000
_SLIDE_TOLD_EVERY = timedelta(days=7)
_SLOW_RUN = timedelta(hours=1)


def _ended(scan: Scan) -> QuerySet[ScanRun]:
    return ScanRun.objects.filter(scan=scan).exclude(ended_at=None).exclude(state=ScanRun.State.CANCELLED)


def assess(scan: Scan, ended: ScanRun, *, quietly: bool) -> None:
    recent = list(_ended(scan).only("state", "passed", "row_count", "clock", "scan")[:_RUNS_IN_A_STRIP])
    changes: dict[str, Any] = {
        "last_run_id": recent[0].pk,
        "recent": [each.standing for each in reversed(recent)],
    }
    is_news = recent[0] == ended and not scan.is_profile and not scan.deleted_at
    if is_news:
        changes |= _standing_after(scan, ended, quietly=quietly)
    _save(scan, changes)
    if is_news:
        following.follow(scan, ended, quietly=quietly)


def _save(scan: Scan, changes: dict[str, Any]) -> None:
    if changes.get("standing", scan.standing) != scan.standing:
        changes.setdefault("standing_since", timezone.now())
        publishing.publish_soon()
    Scan.objects.filter(pk=scan.pk).update(**changes)
    scan.__dict__.update(changes)


def _standing_after(scan: Scan, run: ScanRun, *, quietly: bool) -> dict[str, Any]:
    from quality_app import reports

    since = run.clock - timedelta(days=trends.SLIDE_DAYS)
    past = list(
        _ended(scan).filter(clock__gt=since).values_list("clock", "tracks", "ratios")[:_MOST_RUNS_READ]
    )[::-1]
    failed = [each for each in reports.rule_lines(run.result) if each.verdict == reports.FAILED]
    summary: dict[str, Any] = {"failing": len(failed)}
    if failed:
        summary |= {"rule": failed[0].rule.title, "detail": failed[0].detail}
    if run.tracks:
        summary["slides"] = list(_slides(scan, run, past, quietly=quietly))
    elif scan.is_sliding:
        # A broken check says nothing of a slide.
        summary["slides"] = scan.summary.get("slides", [])
    changes = {
        "standing": run.standing,
        "score": run.score,
        "dimensions": run.dimensions or dict.fromkeys(scan.dimensions),
        "summary": summary,
        "is_sliding": bool(summary.get("slides")),
        "due_by": _due_by(scan, [clock for clock, _, _ in past]),
    }
    return changes | ({"standing_since": run.clock} if run.standing != scan.standing else {})


def _due_by(scan: Scan, clocks: list[datetime]) -> datetime | None:
    lately = [each for each in clocks if each > clocks[-1] - timedelta(days=trends.RHYTHM_DAYS)]
    return None if scan.is_profile else trends.due_by(scan.cron, lately, scan.created_at)


def reschedule(scan: Scan) -> None:
    """After its trigger has changed. A new schedule counts from now."""
    clocks = (
        [timezone.now()]
        if scan.cron
        else list(_ended(scan).values_list("clock", flat=True)[:_MOST_RUNS_READ])[::-1]
    )
    _save(scan, {"due_by": _due_by(scan, clocks)})
    publishing.publish_soon()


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
        text = f"{track.title}: {percent(slide.before)} of rows passed, now {percent(slide.now)}"
        text += f", and {needed} must"
        is_told = track.slide_told_at and (track.slide or track.slide_told_at > now - _SLIDE_TOLD_EVERY)
        if not (quietly or is_told or track.is_muted):
            raising.tell_of_slide(scan, text)
            track.slide_told_at = now
        track.slide = slide._asdict()
        track.save(update_fields=["slide", "slide_told_at"])
        yield text


def close_for_removal(scan: Scan) -> None:
    following.close(scan, "The scan was removed.")
    publishing.publish_soon()


def look_at_the_clock() -> None:
    """Finds the scans that have become overdue, and the mutes that have run out."""
    now = timezone.now()
    for pk in Scan.objects.judging().filter(due_by__lt=now).values_list("pk", flat=True)[:500]:
        with transaction.atomic():
            due = Scan.objects.filter(pk=pk, due_by__lt=now).select_for_update(no_key=True, skip_locked=True)
            if (scan := due.first()) and not _may_yet_report(scan, now):
                was_due_before_we_knew_it = bool(scan.due_by and scan.due_by < scan.created_at)
                # A bad result stays the news until a better one comes.
                is_worse = scan.standing in (Standing.FAILED, Standing.COULD_NOT_RUN)
                _save(scan, {"due_by": None} | ({} if is_worse else {"standing": Standing.OVERDUE}))
                following.follow_overdue(scan, quietly=was_due_before_we_knew_it)
    for track in RuleTrack.objects.filter(muted_until__lt=now)[:500]:
        with transaction.atomic():
            scan = Scan.objects.locked(track.scan_id)
            if RuleTrack.objects.filter(pk=track.pk, muted_until__lt=now).update(muted_until=None):
                following.follow_unmuted(scan, track)


def _may_yet_report(scan: Scan, now: datetime) -> bool:
    """As after the portal was down."""
    behind = Q(polled_at=None) | Q(polled_at__lt=scan.due_by)
    return scan.runs.active().filter(created_at__gt=now - _SLOW_RUN).exists() or (
        scan.is_in_dataplex
        and Watch.objects.filter(behind, source=scan.source_id, location=scan.location, problem="").exists()
    )
