import math
from datetime import UTC, datetime

import pytest

from benchmarks.histories import RHYTHMS, case_of
from benchmarks.monitors import score
from quality_app.learning.calendars import DAY, HOUR
from quality_app.learning.history import MOST_LOADS, History
from quality_app.learning.stated import stated_in
from quality_app.learning.watcher import Watcher, replay

MONDAY = datetime(2026, 6, 1, tzinfo=UTC).timestamp()


def weekdays(days=40, changed=None):
    """Loads at about 05:00. `changed` has a factor for some days, or None for a day without its load."""
    factors = {day: 1 for day in range(days) if day % 7 < 5} | (changed or {})
    return [
        (MONDAY + day * DAY + 5 * HOUR + day * 137 % 600, factor * (2_300_000 + day * 70_001 % 200_000))
        for day, factor in factors.items()
        if factor is not None
    ]


def found_in(loads, days=40):
    return [(int((each.time - MONDAY) // DAY), each.kind) for each in replay(loads, MONDAY + days * DAY)]


@pytest.mark.parametrize(
    ("changed", "found"),
    [
        ({}, []),
        ({32: None}, [(32, "late")]),
        ({30: None, 31: None}, [(30, "late")]),
        ({30: None, 31: 2}, [(30, "late")]),
        ({30: 0.5}, [(30, "too small")]),
        ({30: 2}, [(30, "too large")]),
        ({30: 0}, [(30, "empty")]),
        ({30: -3}, [(30, "shrank")]),
        ({29: 0.5, 31: 0.5, 36: 0.5}, [(29, "too small"), (31, "too small"), (36, "too small")]),
        ({29: 50, 31: 2}, [(29, "too large"), (31, "too large")]),
    ],
)
def test_what_is_found_in_a_table_of_weekdays(changed, found):
    assert found_in(weekdays(changed=changed)) == found


def test_a_late_load_is_found_while_it_is_late_and_explains_itself():
    [late] = replay(weekdays(32), MONDAY + 32 * DAY + 11 * HOUR)
    assert late.message.startswith("Usually loaded by 05:")
    assert late.message.endswith(
        "on weekdays with 2.3 to 2.5 million rows; nothing since Thursday 05:00 UTC."
    )


def test_a_lasting_change_becomes_the_new_normal():
    found = found_in(weekdays(70, {day: 0.4 for day in range(30, 70) if day % 7 < 5}), 70)
    assert (found[0], found[-1][0] < 40) == ((30, "too small"), True)


def test_it_decides_from_the_past_alone():
    case = case_of("growth", 5000)
    middle = case.faults[2].time + DAY
    assert (
        replay(case.loads, middle)
        == [each for each in replay(case.loads, case.end) if each.time <= middle]
        != []
    )


@pytest.mark.parametrize("rhythm", RHYTHMS)
def test_each_rhythm_is_learnt(rhythm):
    counts = score([case_of(rhythm, seed) for seed in (1, 2)], "ours")
    assert (counts["caught"], counts["false"]) == (counts["faults"], 0)


def test_a_history_is_bounded():
    history = History()
    for minute in range(0, 300 * 24 * 60, 15):
        history.add(MONDAY + 60 * minute, math.nan, 0)
    assert len(history) == MOST_LOADS


@pytest.mark.parametrize(
    ("text", "late_after_hours"),
    [
        ("daily", 28),
        ("Every 6 hours", 10),
        ("hourly", 1.75),
        ("daily at 05:00", 27),
        ("0 7 * * *", 29),
        ("0 5 * * 3", 51),
        ("on demand", None),
        ("61 99 * * *", None),
        ("every 0 days", None),
    ],
)
def test_a_stated_schedule_holds_from_the_first_load(text, late_after_hours):
    watcher = Watcher(stated=stated_in(text))
    watcher.add_load(MONDAY + 5 * HOUR, None)
    hours = [(each.time - MONDAY) / HOUR - 5 for each in watcher.look(MONDAY + 90 * DAY)]
    assert hours == ([late_after_hours] if late_after_hours else [])


def test_a_stated_schedule_wins_over_a_learnt_one():
    watcher = Watcher()
    for time, size in weekdays(33):
        watcher.add_load(time, size)
    assert watcher.look(sunday := MONDAY + 34 * DAY) == []
    watcher.stated = stated_in("daily")
    assert "Its stated schedule is “daily”" in watcher.look(sunday)[0].message


@pytest.mark.parametrize(
    ("weekend", "said"), [(1, "every day with 2."), (0.5, "every day, and on Saturdays with 1.")]
)
def test_a_usual_size_that_holds_only_for_some_days_says_so(weekend, said):
    weekends = {day: weekend for day in range(47) if day % 7 > 4}
    [late] = replay(sorted(weekdays(47, weekends)), MONDAY + 48 * DAY)
    assert said in late.message
