"""How many seeded faults the monitors catch and how many false alarms they raise, beside Elementary's
z-score.
"""

import csv
import random
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.histories import DAY, FAULTS, HOUR, RHYTHMS, Case, case_of, seed_faults
from benchmarks.measuring import Report
from quality_app.learning.watcher import replay
from tests.end_to_end.running_portal import ROOT

_TABLES_OF_A_RHYTHM = 60
_TAXI = ROOT.parent / "shared/corpus/series/nyc_taxi.csv"
# The windows that NAB's authors labelled as real events. An alert in one is not a false alarm.
_TAXI_EVENTS = (
    ("2014-10-30", "2014-11-03"),
    ("2014-11-25", "2014-11-29"),
    ("2014-12-23", "2015-01-03"),
    ("2015-01-24", "2015-01-29"),
)
Detector = Callable[[Case], list[float]]


def ours(case: Case) -> list[float]:
    return [each.time for each in replay(list(case.loads), case.end)]


def z_score(case: Case, *, by_weekday: bool = False) -> list[float]:
    """Elementary's default: a day's rows are over 3 deviations from the mean of the 14 buckets that end with
    it.
    """
    totals: dict[int, float] = defaultdict(float)
    for time, size in case.loads:
        totals[int(time // DAY)] += size
    first, alerts, step = int(case.start // DAY), [], 7 if by_weekday else 1
    for day in range(first + 1, int(case.end // DAY)):
        window = [totals[each] for each in range(day, first, -step)[:14]]
        if len(window) > 1 and abs(window[0] - statistics.fmean(window)) > 3 * statistics.stdev(window):
            alerts.append(float((day + 1) * DAY))
    return alerts


# Each with the time that it is allowed, where that is longer than the goal: the z-score waits for a day's
# end.
DETECTORS: dict[str, tuple[Detector, float]] = {
    "ours": (ours, 0),
    "z-score, given a day": (z_score, DAY),
    "z-score by weekday, given a day": (lambda case: z_score(case, by_weekday=True), DAY),
}


def score(
    cases: Iterable[Case], name: str, is_real_event: Callable[[float], bool] = lambda time: False
) -> Counter[str]:
    (detect, allowed), counts = DETECTORS[name], Counter[str]()
    for case in cases:
        alerts = set(detect(case))
        for fault in case.faults:
            own = {each for each in alerts if -HOUR <= each - fault.time <= max(fault.limit, allowed)}
            counts.update(["faults", fault.kind, *(["caught", f"caught {fault.kind}"] if own else [])])
        # One that comes too late is a miss, and no false alarm besides.
        stray = (
            each for each in alerts if not any(-HOUR <= each - fault.time <= DAY for fault in case.faults)
        )
        counts["false"] += sum(not is_real_event(each) for each in stray)
        counts["days"] += round((case.end - case.start) / DAY)
    return counts


def _show(report: Report, name: str, counts: Counter[str], *, has_goals: bool = False) -> None:
    if counts["faults"]:
        caught = 100 * counts["caught"] / counts["faults"]
        report.figure(
            f"{name}: caught of {counts['faults']:,}", caught, "%", at_least=97 if has_goals else None
        )
    false = 100 * counts["false"] / counts["days"]
    report.figure(
        "  false alarms in 100 table-days", false, "", at_most=0.1 if has_goals else None, decimals=3
    )


def _seconds(text: str) -> float:
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def _taxi_cases(period: int) -> Iterable[Case]:
    totals: dict[float, float] = defaultdict(float)
    for row in csv.DictReader(_TAXI.read_text().splitlines()):
        totals[(_seconds(row["timestamp"]) // period + 1) * period + 600] += int(row["value"])
    loads = list(totals.items())
    for seed in range(10):
        changed, faults = seed_faults(
            random.Random(seed), loads, loads[0][0] + 35 * DAY, (2 if period == HOUR else 6) * HOUR, 8
        )
        yield Case("taxi", changed, faults, loads[0][0], loads[-1][0])


def measure_monitors(scratch: Path, tables: int, report: Report, first_seed: int = 1000) -> None:
    """The learning was tuned on seeds below 1,000."""
    by_rhythm = {
        each: [case_of(each, first_seed + seed) for seed in range(_TABLES_OF_A_RHYTHM)] for each in RHYTHMS
    }
    for name in DETECTORS:
        scores = {rhythm: score(cases, name) for rhythm, cases in by_rhythm.items()}
        total = sum(scores.values(), Counter[str]())
        _show(report, name, total, has_goals=name == "ours")
        for rhythm, own in scores.items() if name == "ours" else ():
            print(
                f"    {rhythm}: {own['caught']} of {own['faults']} caught, {own['false']} false in "
                f"{own['days']:,} days"
            )
        for kind in FAULTS if name == "ours" else ():
            print(f"    {kind}: {total[f'caught {kind}']} of {total[kind]} caught")
    windows = [(_seconds(first), _seconds(last) + 2 * DAY) for first, last in _TAXI_EVENTS]
    for title, period in (("daily", DAY), ("hourly", HOUR)) if _TAXI.exists() else ():
        print(f"New York's taxi passengers as {title} loads:")
        for name in DETECTORS:
            _show(
                report,
                name,
                score(_taxi_cases(period), name, lambda time: any(a <= time < b for a, b in windows)),
            )
