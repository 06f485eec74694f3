"""Keeps a rule's history together. Names are optional, can repeat and can change, and results have no ids."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable
from datetime import datetime
from typing import Any

from quality_app.health.models import RuleTrack
from quality_app.scans.models import Scan
from quality_app.specs.model import Rule
from quality_app.specs.shapes import Json


def _terms(rule: Rule) -> Hashable:
    return rule.kind, rule.column.lower(), json.dumps(rule.terms, sort_keys=True)


def _name(rule: Rule) -> str:
    return rule.body.get("name", "")


# The surest first. None does not match.
_LIKENESSES: tuple[Callable[[Rule], Hashable | None], ...] = (
    lambda rule: (_name(rule), _terms(rule), rule.threshold),
    lambda rule: (_name(rule), _terms(rule)),
    lambda rule: _terms(rule) if rule.column or rule.sql else None,
    lambda rule: (_name(rule), rule.kind, rule.column.lower()) if _name(rule) else None,
    lambda rule: _name(rule) or None,
    lambda rule: (rule.kind, rule.column.lower()) if rule.column and not _name(rule) else None,
)


def matched(rules: list[Rule], known: list[Rule], *, exactly: bool = False) -> dict[int, int]:
    """Places in `known`, by places in `rules`. Those that are alike pair off in order."""
    pairs: dict[int, int] = {}
    for likeness in _LIKENESSES[:1] if exactly else _LIKENESSES:
        if len(pairs) == len(rules):
            break
        free, taken = defaultdict(list), set(pairs.values())
        for place, rule in enumerate(known):
            if place not in taken and (key := likeness(rule)) is not None:
                free[key].append(place)
        for place, rule in enumerate(rules):
            if place not in pairs and (places := free.get(likeness(rule))):
                pairs[place] = places.pop(0)
    return pairs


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
