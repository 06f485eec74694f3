"""Tracks each failed rule of each run until its rows pass, or a person accepts them.

A rule is named by the id of its RuleTrack. Callers hold the scan's lock.
"""

from dataclasses import dataclass, field

from django.utils import timezone

from quality_app.engine.results import PARTIAL
from quality_app.scans.models import Scan, ScanRun
from quality_app.specs import model
from quality_app.specs.shapes import Json

# This stands for a run that failed without naming a rule.
WHOLE_RUN = 0


@dataclass
class Changes:
    """What one run did to the scan's failures."""

    # The rules that fail for the first time, or on further rows.
    new: set[int] = field(default_factory=set)
    mended: set[int] = field(default_factory=set)
    # The rules that had failed, and have since been removed or suspended.
    dropped: set[int] = field(default_factory=set)


def muted_rules(scan: Scan) -> set[int]:
    return set(scan.tracks.filter(muted_until__gt=timezone.now()).values_list("pk", flat=True))


def failing_runs(scan: Scan) -> list[ScanRun]:
    """The newest comes first."""
    return list(scan.runs.failing().defer("result"))


def _results_by_rule(run: ScanRun) -> dict[int, Json]:
    """The results of the rules on which the run has a verdict."""
    if run.state != ScanRun.State.SUCCEEDED and "origin" not in run.result:
        return {}
    results = {
        rule: result
        for rule, result in zip(run.tracks, run.result.get("rules", []), strict=True)
        if not result.get("rule", {}).get("suspended") and result.get("outcome") != "could not run"
    }
    fails_unexplained = run.status == "failed" and all(each.get("passed") for each in results.values())
    return results | {WHOLE_RUN: {"passed": not fails_unexplained}}


def failed_rules(run: ScanRun) -> set[int]:
    return {rule for rule, result in _results_by_rule(run).items() if not result.get("passed")}


def record_failures(scan: Scan, run: ScanRun, *, is_history: bool) -> Changes:
    """Records a run's failures. In history, which paged nobody, any later run with rows ends one."""
    failed, known, changes = failed_rules(run), set(run.open_failures), Changes()
    for earlier in failing_runs(scan):
        if earlier.pk == run.pk or earlier.clock > run.clock:
            continue
        if judged := _judged_again(scan, run, earlier, set(earlier.open_failures), is_history):
            _store(earlier, set(earlier.open_failures) - judged)
            known |= {rule for rule in judged & failed if not _fails_on_further_rows(run, earlier, rule)}
            checked = judged & _results_by_rule(run).keys()
            changes.mended |= checked - failed
            changes.dropped |= judged - checked
    if run.is_recheck:
        # A gate or a person may have settled the window while this run waited.
        failed = failed if known or changes.mended or changes.dropped else set()
    elif failed:
        failed = _not_overtaken(scan, run, failed, is_history)
    if failed != set(run.open_failures):
        _store(run, failed)
    changes.new = failed - known
    return changes


def accept_failures(scan: Scan) -> None:
    scan.runs.failing().update(open_failures=[])


def _store(run: ScanRun, rules: set[int]) -> None:
    run.open_failures = sorted(rules)
    run.save(update_fields=["open_failures"])


def _not_overtaken(scan: Scan, run: ScanRun, failed: set[int], is_history: bool) -> set[int]:
    """A result may arrive after those of later runs, which may have read the same rows."""
    later_runs = scan.runs.filter(clock__gt=run.clock).exclude(ended_at=None).reverse()
    for later in later_runs.iterator(5):
        if not (failed := failed - _judged_again(scan, later, run, failed, is_history)):
            break
    return failed


def _judged_again(
    scan: Scan, later: ScanRun, earlier: ScanRun, rules: set[int], is_history: bool
) -> set[int]:
    """Returns those of the earlier run's rules on which the later run has the last word."""
    if not (results := _results_by_rule(later)):
        return set()
    if PARTIAL in later.result:
        return rules & failed_rules(later) if _reads_same_rows(scan, later, earlier) else set()
    if later.row_count == 0:
        return rules & failed_rules(later) if earlier.row_count == 0 else set()
    # dbt may run only some of a table's tests, so a missing one has not been removed.
    dropped = set() if scan.is_imported else rules - results.keys()
    checked = rules & results.keys()
    if not (is_history or _reads_same_rows(scan, later, earlier)):
        checked = {rule for rule in checked if _is_about_freshness(results[rule]) and not later.is_recheck}
    return checked | dropped


def _reads_same_rows(scan: Scan, later: ScanRun, earlier: ScanRun) -> bool:
    from quality_app.engine.columns import read_moment

    if later.is_recheck:
        return later.recheck_of_id == earlier.pk
    if not scan.is_incremental or earlier.row_count == 0:
        return True
    if not later.window_start:
        return bool(later.window_end)
    try:
        return read_moment(later.window_start) <= read_moment(earlier.window_start)
    except ValueError:
        # The earlier window has no start, or Dataplex's bounds are no times.
        return later.window_start == earlier.window_start


def _is_about_freshness(result: Json) -> bool:
    """A late load is mended by the next one, and not by a change to the rows that were there."""
    rule = result.get("rule", {})
    return model.TABLE_CONDITION in rule and rule.get("dimension", "").upper() == "FRESHNESS"


def _fails_on_further_rows(later: ScanRun, earlier: ScanRun, rule: int) -> bool:
    """The later window holds the earlier one, as a gate's does, and has more bad rows."""
    if later.window_end == earlier.window_end or _is_about_freshness(_results_by_rule(later)[rule]):
        return False
    return _bad_rows(_results_by_rule(later)[rule]) > _bad_rows(_results_by_rule(earlier).get(rule, {}))


def _bad_rows(result: Json) -> int:
    evaluated, passed, returned = (
        int(result.get(key, 0)) for key in ("evaluatedCount", "passedCount", "assertionRowCount")
    )
    return evaluated - passed + returned


def has_window(scan: Scan, run: ScanRun) -> bool:
    """Says whether the run read rows that the scan's next runs will not read."""
    return scan.is_incremental and bool(run.row_count)
