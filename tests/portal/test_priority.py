import time

import pytest

from portal.runtime import priority


def spin():
    while time.thread_time() < 0.02:
        pass


@pytest.mark.parametrize(("used_by_all", "rests"), [(0.02, False), (1e6, True)])
def test_work_that_comes_last_rests_only_while_others_are_busy(monkeypatch, used_by_all, rests):
    slept, readings = [], iter([0, used_by_all])
    monkeypatch.setattr(priority, "_host_seconds", lambda: next(readings))
    monkeypatch.setattr(priority.time, "sleep", slept.append)
    priority.do_last(spin)
    assert (sum(slept) >= 0.1) == rests
