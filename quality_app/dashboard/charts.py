"""Figures for each day of the reader's calendar. A day on which nothing ran is a gap."""

from collections import defaultdict
from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import QuerySet
from django.utils import timezone

from portal.db.rows import rows_of
from quality_app.health.models import RuleTrack
from quality_app.scans.models import Scan
from quality_app.scans.permissions import RuleAccess
from quality_app.specs.model import Rule

MOST_RULES_CHARTED = 24
# The bounds of days come from Python, so PostgreSQL need not know the zone.
_RUNS = """
    FROM quality_app_scanrun
    WHERE scan_id = ANY(%(scans)s::bigint[]) AND clock >= %(first)s AND clock < %(last)s
"""
_DAY = "width_bucket(clock, %(starts)s::timestamptz[]) - 1"
_SCORES = f"""
    SELECT scan_id, array_agg(day), array_agg(score), array_agg(day) FILTER (WHERE is_broken) FROM (
        SELECT scan_id, {_DAY} AS day,
            min({{score}}) FILTER (
                WHERE state = 'SUCCEEDED' AND (row_count IS DISTINCT FROM 0 OR NOT passed)
            ) AS score,
            bool_or(state IN ('FAILED', 'SUCCEEDED_WITH_ERRORS')) AS is_broken
        {_RUNS} GROUP BY 1, 2
    ) days GROUP BY scan_id
"""
_RATIOS = f"SELECT {_DAY}, tracks, ratios, thresholds {_RUNS} ORDER BY clock"


class Calendar:
    def __init__(self, days: int, zone: ZoneInfo) -> None:
        today = timezone.now().astimezone(zone).date()
        self.days: list[date] = [today - timedelta(days=ago) for ago in reversed(range(days))]
        self._starts = [
            datetime.combine(day, time(), zone) for day in (*self.days, today + timedelta(days=1))
        ]

    def about(self, scans: list[int]) -> dict[str, Any]:
        starts = "{" + ",".join(each.isoformat() for each in self._starts) + "}"
        return {"scans": scans, "starts": starts, "first": self._starts[0], "last": self._starts[-1]}


def table_scores(scans: list[tuple[int, str]], calendar: Calendar, dimension: str) -> list[dict[str, Any]]:
    """`scans` has ids and tables. A table's score is the lowest of its runs that day."""
    query = _SCORES.format(score="(dimensions ->> %(dimension)s)::float" if dimension else "score")
    found = {
        row[0]: row[1:]
        for row in rows_of(query, calendar.about([pk for pk, _ in scans]) | {"dimension": dimension})
    }
    tables: dict[str, dict[str, Any]] = {}
    for pk, table in scans:
        own = tables.setdefault(
            table, {"table": table, "scan": pk, "scores": [None] * len(calendar.days), "broken": []}
        )
        days, scores, broken = found.get(pk, ((), (), None))
        own["broken"] = sorted({*own["broken"], *(broken or ())})
        for day, score in zip(days, scores, strict=True):
            if score is not None and (own["scores"][day] is None or score < own["scores"][day]):
                own["scores"][day] = score
    return list(tables.values())


def rule_ratios(scans: QuerySet[Scan], calendar: Calendar, access: RuleAccess) -> list[dict[str, Any]]:
    """Returns the row rules' pass rates. Failing or sliding rules lead, then those nearest to failing."""
    size, current = (
        len(calendar.days),
        {track for tracks in scans.values_list("last_run__tracks", flat=True) for track in tracks or ()},
    )
    ratios: dict[int, list[float | None]] = defaultdict(lambda: [None] * size)
    thresholds: dict[int, list[float | None]] = defaultdict(lambda: [None] * size)
    room: dict[int, float] = {}
    for day, *lists in rows_of(_RATIOS, calendar.about(list(scans.values_list("pk", flat=True)))):
        for track, ratio, threshold in zip(*lists, strict=True):
            if ratio is not None:
                known = ratios[track][day]
                ratios[track][day], thresholds[track][day] = (
                    ratio if known is None else min(known, ratio),
                    threshold,
                )
                room[track] = ratio - threshold if ratio < 1 else 1
    charted = RuleTrack.objects.filter(pk__any=(current & room.keys()) or room).prefetch_related("scan")
    tracks = [each for each in charted if access.may_read(Rule(each.body, ""), each.scan.definition)]
    ordered = sorted(tracks, key=lambda each: (room[each.pk] >= 0, not each.slide, room[each.pk], each.pk))
    return [
        {
            "id": each.pk,
            "title": each.title,
            "slide": each.slide,
            "ratios": ratios[each.pk],
            "thresholds": thresholds[each.pk],
        }
        for each in ordered[:MOST_RULES_CHARTED]
    ]
