"""Keeps a rule's history together, though results have no ids."""

from collections import defaultdict

from portal.db.rows import insert_rows, new_row, update_rows
from quality_app.health.models import RuleTrack
from quality_app.scans.models import Scan, ScanRun
from quality_app.specs.matching import matched
from quality_app.specs.model import Rule


def set_figures(ended: list[tuple[Scan, ScanRun]]) -> None:
    """Sets the runs' lists for charts, for the caller to save. It holds the locks of their scans."""
    known = defaultdict(list)
    for track in RuleTrack.objects.filter(scan__any=[scan.pk for scan, _ in ended]).order_by(
        "-last_seen", "id"
    ):
        known[track.scan_id].append(track)
    followed = [(run, _follow(scan, run, known[scan.pk])) for scan, run in ended if run.result.get("rules")]
    every = [track for _, tracks in followed for track in tracks]
    update_rows([each for each in every if each.pk], ["last_seen", "body"])
    insert_rows([each for each in every if not each.pk])
    for run, tracks in followed:
        run.tracks = [each.pk for each in tracks]


def _follow(scan: Scan, run: ScanRun, known: list[RuleTrack]) -> list[RuleTrack]:
    """Returns a track for each of the run's rules, which may be a new one."""
    results = run.result["rules"]
    rules = [Rule.of(each.get("rule", {}), 0) for each in results]
    # Another tool's tests have no terms, so two tests of one column differ only in their names.
    pairs = matched(rules, [Rule(each.body, "") for each in known], exactly=scan.is_imported)
    tracks = [
        known[pairs[place]] if place in pairs else new_row(RuleTrack, scan_id=scan.pk, last_seen=run.clock)
        for place in range(len(rules))
    ]
    for track, rule in zip(tracks, rules, strict=True):
        if track.last_seen <= run.clock:
            track.last_seen, track.body = run.clock, rule.body
    evaluated = [
        int(each.get("evaluatedCount", 0)) if rule.is_by_row else 0
        for each, rule in zip(results, rules, strict=True)
    ]
    run.ratios = [
        int(each.get("passedCount", 0)) / rows if rows else None
        for each, rows in zip(results, evaluated, strict=True)
    ]
    run.thresholds = [rule.threshold if rule.is_by_row else None for rule in rules]
    return tracks
