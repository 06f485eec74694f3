from quality_app.learning.calendars import DAY, HOUR
from quality_app.learning.snapshots import Seen, Snapshot, observe
from quality_app.learning.watcher import Watcher
from tests.quality_app.learning.test_watcher import MONDAY


class Table:
    """It is looked at an hour after each change."""

    def __init__(self):
        self.watcher, self.seen, self.looked_at = Watcher(), Seen(), None

    def has(self, day, rows, hour=5, **more):
        time = MONDAY + day * DAY + hour * HOUR
        found = observe(
            self.watcher, self.seen, Snapshot(time, rows, 8 * rows, **more), time + HOUR, self.looked_at
        )
        self.looked_at = time + HOUR
        return [each.kind for each in found]


def wobble(day):
    return 10_000 + day * 7919 % 500


def appended(days=30):
    table, total = Table(), 10**6
    for day in range(days):
        total += wobble(day)
        assert table.has(day, total) == []
    return table, total


def test_an_appended_table_is_judged_by_what_each_load_adds():
    table, total = appended()
    assert table.has(30, total + 5000) == ["too small"]


def test_a_table_that_shrinks_is_found_and_putting_it_back_is_not():
    table, total = appended()
    assert [table.has(30, 20_000), table.has(31, total + 20_000)] == [["shrank"], []]


def test_a_deletion_of_a_few_rows_is_upkeep():
    table, total = appended()
    assert [table.has(29, total - 40, hour=12), table.has(30, total + 10_000)] == [[], []]


def test_a_replaced_table_is_judged_by_its_size():
    table = Table()
    assert [each for day in range(40) for each in table.has(day, wobble(day * day))] == []
    assert table.has(40, 7000) == ["too small"]


def test_each_shard_is_a_load():
    table = Table()
    assert [each for day in range(20) for each in table.has(day, wobble(day), shard=f"t{day}")] == []
    assert table.has(20, 21_000, shard="t20") == ["too large"]


def test_an_edit_of_metadata_is_no_load():
    table, total = appended()
    assert table.has(30, total, hour=12, metadata="a new description") == ["late"]


def test_loads_that_nobody_saw_come_are_not_one_large_load():
    table, total = appended()
    assert table.has(35, total + 60_000) == []
