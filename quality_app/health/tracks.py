"""Keeps a rule's history together, though results have no ids."""

from datetime import datetime
from typing import Any

from quality_app.health.models import RuleTrack
from quality_app.scans.models import Scan
from quality_app.specs.matching import matched
from quality_app.specs.model import Rule
from quality_app.specs.shapes import Json


def figures_of(scan: Scan, result: Json, clock: datetime) -> dict[str, Any]:
    """Returns a run's lists for charts. The caller holds the scan's lock."""
    if not (results := result.get("rules")):
        return {}
    rules = [Rule.of(each.get("rule", {}), 0) for each in results]
    known = list(scan.tracks.order_by("-last_seen", "id"))
    # Another tool's tests have no terms, so two tests of one column differ only in their names.
    pairs = matched(rules, [Rule(each.body, "") for each in known], exactly=scan.is_imported)
    tracks = [
        known[pairs[place]] if place in pairs else RuleTrack(scan=scan, body=rule.body, last_seen=clock)
        for place, rule in enumerate(rules)
    ]
    newer = [
        (track, rule)
        for track, rule in zip(tracks, rules, strict=True)
        if track.pk and track.last_seen <= clock
    ]
    RuleTrack.objects.filter(pk__any=[track.pk for track, _ in newer]).update(last_seen=clock)
    for track, rule in newer:
        if track.body != rule.body:
            RuleTrack.objects.filter(pk=track.pk).update(body=rule.body)
    RuleTrack.objects.bulk_create([each for each in tracks if not each.pk])
    evaluated = [
        int(each.get("evaluatedCount", 0)) if rule.is_by_row else 0
        for each, rule in zip(results, rules, strict=True)
    ]
    return {
        "tracks": [each.pk for each in tracks],
        "ratios": [
            int(each.get("passedCount", 0)) / rows if rows else None
            for each, rows in zip(results, evaluated, strict=True)
        ],
        "thresholds": [rule.threshold if rule.is_by_row else None for rule in rules],
    }
