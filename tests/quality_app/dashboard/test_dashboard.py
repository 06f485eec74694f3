import re
from datetime import UTC, datetime, time, timedelta

import pytest
from django.utils import timezone

from portal.work.wake import note_heartbeat
from quality_app.health.tracks import matched
from quality_app.runs.assessment import look_at_the_clock
from quality_app.scans.models import Scan, ScanRun, Status
from quality_app.specs.model import Rule
from tests.helpers import entry, join, ownership, page_of, run_jobs, sync, text_of
from tests.lineage_app.helpers import graph, trace_and_save
from tests.quality_app.helpers import in_range, not_null, row_condition
from tests.quality_app.saved import apply, saved, scan_file
from tests.quality_app.watched import ago, counted, report

RULE = in_range("id", "0", "9", threshold=0.9)
NAMES = [each.replace(" ", "-") for each in Status.values]


@pytest.fixture
def one_of_each(estate):
    tables = {name: f"{'other' if name == 'passed' else 'acme'}.d.{name.replace('-', '_')}" for name in NAMES}
    for name, table in tables.items():
        estate.add_table(table, **ownership("A" if "run" in name else "B"))
    for project in ("acme", "other"):
        sync(project)
    apply(*(scan_file(RULE, name=name, table=table, runner="portal") for name, table in tables.items()))
    trace_and_save("CREATE VIEW d.upstream_failing AS SELECT id FROM d.failed")
    report(saved("failed"), counted(RULE, 500), counted(not_null("id", dimension="COMPLETENESS")))
    report(saved("could-not-run"), state="FAILED")
    report(saved("no-rows"), counted(RULE, rows=0))
    for name in ("passed", "upstream-failing"):
        report(saved(name), counted(RULE))
    ScanRun.objects.filter(pk=report(saved("outdated"), counted(RULE)).pk).update(ended_at=ago(days=50))
    look_at_the_clock()
    Scan.objects.filter(name="overdue").update(status="overdue")
    run_jobs()
    return tables


def listed(client, **filters):
    return re.findall(r'soft since">([a-z-]+)</span></th>', client.get("/quality", filters).content.decode())


def test_the_worst_comes_first_and_filters_narrow_it(one_of_each, pages):
    client = pages("viewer")
    join("A", "viewer")
    assert listed(client) == NAMES
    assert listed(client, team="mine") == ["could-not-run"]
    assert listed(client, project="other") == listed(client, status="passed") == ["passed"]
    assert listed(client, dimension="COMPLETENESS") == ["failed"]
    assert listed(client, team="x' OR 1") == listed(client, table="%") == []


def test_every_status_looks_different_everywhere_and_only_a_pass_is_green(one_of_each, pages, api):
    client, looks = pages("viewer"), {}
    for status, table in zip(Status.values, one_of_each.values(), strict=True):
        words = {
            "passed": "passed|checks pass",
            "failed": "failed|failing checks",
            "outdated": "result is old",
        }.get(status, status)
        badge = (
            rf'<span class="(badge[^"]*)"><svg[^>]*><use href="[^"]*#([\w-]+)"[^>]*>[^"]*?</svg>(?:{words})<'
        )
        places = ("/quality", f"/search?q={table}", entry(table).get_absolute_url())
        # A list does not say so on every row.
        places = places[::2] if status == "never scanned" else places
        [looks[status]] = {
            re.search(badge, client.get(url).content.decode(), re.I).groups() for url in places
        }
        assert re.search(words, page_of(client, table, "quality"), re.I)
    assert len(set(looks.values())) == len(looks)
    assert [status for status, (classes, _) in looks.items() if "good" in classes] == ["passed"]
    nodes = graph(api("viewer"), "acme.d.failed")["nodes"]
    assert [each["health"] for each in nodes] == ["failed", "upstream failing"]


def test_charts_go_by_the_readers_days_and_leave_gaps(one_of_each, api):
    scan, today = saved("never-scanned"), timezone.now().date()

    def at(days, hour):
        return datetime.combine(today - timedelta(days=days), time(hour), UTC)

    def chart(zone):
        found = api("viewer").get("/api/v1/quality/scores", {"scan": scan.pk, "days": 9, "tz": zone}).json()
        days = [(today - datetime.fromisoformat(each).date()).days for each in found["days"]]
        [table], [rule] = found["tables"], found["rules"]
        by_day = zip(days, table["scores"], rule["ratios"], rule["thresholds"], strict=True)
        return {day: rest for day, *rest in by_day if rest != [None] * 3}, [
            days[each] for each in table["broken"]
        ]

    report(scan, counted(RULE, 10), at=at(5, 1))
    report(scan, counted(RULE, 200), at=at(5, 23))
    report(scan, counted(RULE, rows=0), at=at(3, 12))
    report(scan, state="FAILED", at=at(2, 12))
    assert chart("UTC") == ({5: [0, 0.8, 0.9]}, [2])
    assert chart("Asia/Tokyo") == ({5: [100, 0.99, 0.9], 4: [0, 0.8, 0.9]}, [2])
    assert api("viewer").get("/api/v1/quality/scores?tz=../etc").status_code == 400


A, B = row_condition("a > 0"), row_condition("b > 0")


@pytest.mark.parametrize(
    ("before", "after", "pairs"),
    [
        ([A, B], [B, A], {0: 1, 1: 0}),
        ([A], [A | {"name": "named"}], {0: 0}),
        ([A | {"name": "x"}, B | {"name": "x"}], [B | {"name": "x"}], {0: 1}),
        ([A | {"name": "x"}], [B | {"name": "x"}], {0: 0}),
        ([A], [B], {}),
        ([RULE], [in_range("id", "0", "99")], {0: 0}),
        ([RULE, RULE | {"threshold": 0.5}], [RULE | {"threshold": 0.5}, RULE], {0: 1, 1: 0}),
        ([RULE], [in_range("qty", "0", "9")], {}),
    ],
)
def test_a_rule_keeps_its_history(before, after, pairs):
    assert matched([Rule(each, "") for each in after], [Rule(each, "") for each in before]) == pairs


@pytest.mark.parametrize("path", ["/quality", "/quality/incidents"])
def test_a_quiet_page_says_when_no_worker_is_looking(pages, path):
    viewer = pages("viewer")
    shown = text_of(viewer.get(path))
    assert "No worker has answered" in shown
    assert "have found nothing" not in shown

    note_heartbeat("quick")
    assert "No worker has answered" not in text_of(viewer.get(path))
