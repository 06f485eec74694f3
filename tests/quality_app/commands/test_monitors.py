import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tests.helpers import ROOT
from tests.quality_app.learning.test_watcher import weekdays
from tests.quality_app.saved import outcome_of


@pytest.fixture
def sheet(tmp_path):
    loads = reversed(weekdays(32, {30: 0.5}))
    lines = (f"shop.orders,{datetime.fromtimestamp(time, UTC):%FT%TZ},{rows:.0f}\n" for time, rows in loads)
    (path := tmp_path / "loads.csv").write_text("table,time,rows\n" + "".join(lines))
    return path


@pytest.mark.parametrize(
    ("until", "kinds"),
    [
        ([], ["too small"]),
        (["--until", "2026-07-03T14:00+02:00"], ["too small", "late"]),
        (["--until", "2026-06-30"], []),
    ],
)
def test_a_backtest_goes_up_to_a_time(sheet, until, kinds):
    alerts = json.loads(outcome_of("monitors", "backtest", sheet, "--json", *until)[1])["alerts"]
    assert [each["kind"] for each in alerts] == kinds
    assert all(
        datetime.fromisoformat(each["time"]).tzinfo and each["table"] == "shop.orders" for each in alerts
    )


def test_it_needs_no_django(sheet):
    program = "import sys, portal.cli as c\ntry: c.main()\nfinally: print('django.db' in sys.modules)"
    ran = subprocess.run(
        [sys.executable, "-c", program, "monitors", "backtest", sheet],
        capture_output=True,
        text=True,
        cwd=ROOT,
    )
    assert ran.stdout.endswith("Tables: 1. Alerts: 1.\nFalse\n"), ran.stderr


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("t,03/04/2026,5", "is not a time"),
        ("t,2026-03-04,1.5", "not a whole number"),
        (",2026-03-04,1", "name"),
        ("", "no loads"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, said):
    (path := tmp_path / "loads.csv").write_text(f"table,time,rows\n{line}\n")
    code, text = outcome_of("monitors", "backtest", path)
    assert (code, said in text) == (2, True), text
