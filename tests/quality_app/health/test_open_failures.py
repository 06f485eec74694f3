"""A failure stays a failure until its rows pass, or a person accepts them."""

import re
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from portal.accounts.viewer import SYSTEM
from portal.work import jobs
from quality_app.alerts.models import Alert
from quality_app.alerts.routing import add_channel
from quality_app.health.models import RuleTrack
from quality_app.incidents.models import Incident
from quality_app.runs.retention import JOB as FORGETTING
from quality_app.scans.models import ScanRun
from tests.catalog_app.lakes.helpers import write
from tests.google_stand_in.estate import column
from tests.helpers import command, entry, form_in, page_of, run_jobs, sync, text_of
from tests.quality_app.helpers import in_range, table_condition
from tests.quality_app.receivers import webhook
from tests.quality_app.saved import TABLE, add_lake, apply, outcome_of, run_now, saved, scan_file
from tests.quality_app.watched import SCAN, add_scan, ago, alert_kinds, counted, ending, report, window, work
from tests.quality_app.watched import TABLE as IN_BIGQUERY

POSITIVE, HAS_ROWS = in_range("qty", "0", name="positive"), table_condition("COUNT(*) > 0", name="has-rows")
INCREMENTAL = {"executionSpec": {"field": "at"}}


def rows(*quantities):
    """One for each day of January 2026. None leaves its day out."""
    days = [day for day, each in enumerate(quantities, 1) if each is not None]
    return {
        "qty": pa.array([quantities[day - 1] for day in days], pa.int64()),
        "at": pa.array([datetime(2026, 1, day, tzinfo=UTC) for day in days], pa.timestamp("us", "UTC")),
    }


@pytest.fixture
def hook(db):
    with webhook() as server:
        add_channel(None, "", server.url, actor=SYSTEM)
        yield server


@pytest.fixture
def load(hook, tmp_path):
    add_lake(tmp_path, orders=rows(1, -5))

    def replace(*quantities):
        write(tmp_path, {"shop/orders/part-0.parquet": rows(*quantities)})
        command("sync", "lake")

    return replace


@pytest.fixture
def incident(load):
    apply(scan_file(POSITIVE, **INCREMENTAL))
    run_now()
    return Incident.objects.get()


def titles(hook):
    work(2)
    return [body["title"].removesuffix(TABLE).strip(": ") for _, body in hook.received]


def activity(incident):
    return list(incident.events.values_list("text", flat=True))


def check_again(client):
    page = client.post(f"/quality/scans/{saved().pk}/recheck", follow=True)
    run_jobs()
    return text_of(page)


def test_a_run_without_rows_clears_nothing_and_has_no_score(incident, pages, api, hook):
    run = run_now()

    assert (saved().status, entry(TABLE).health, titles(hook)) == ("failed", "failed", ["Bad data in"])
    shown = api("viewer").get(f"/api/v1/scan-runs/{run.pk}").json()
    assert (shown["score"], shown["left_failures"], "'score'" in str(shown["result"])) == (None, True, False)
    viewer = pages("viewer")
    for page in (viewer.get(run.get_absolute_url()), viewer.get(saved().get_absolute_url())):
        assert "No rows were checked" in text_of(page)
        assert not re.search(r"rules? passed|score 100|Validity 100", text_of(page).split("Runs")[0])
    assert "Rows that failed earlier are not mended" in page_of(viewer, TABLE, "quality")


def test_later_rows_that_pass_are_no_recovery_and_check_again_is(incident, load, pages, hook):
    oncall = pages("oncall")
    load(1, -5, 3)
    assert run_now().passed
    assert (saved().status, titles(hook)) == ("failed", ["Bad data in"])
    assert "were not rechecked" in activity(incident)[-1]
    assert outcome_of("gate", "orders-dq")[0] == 1

    assert "The check waits until one does" in check_again(oncall)
    assert (saved().status, activity(incident)[-1]) == (
        "failed",
        "The rows were checked again, and still fail.",
    )

    load(1, 5, 3, -9)
    check_again(oncall)
    assert (saved().status, entry(TABLE).health) == ("passed", "passed")
    assert titles(hook) == ["Bad data in", "Recovered"]
    assert "has bad rows to check again" in check_again(oncall)
    assert (run_now().row_count, saved().status) == (1, "failed")


def test_each_window_that_fails_is_told_and_must_be_mended(incident, load, api, hook):
    work()
    load(1, -5, -7)
    run_now()
    assert (titles(hook), activity(incident)[-1]) == (["Bad data in"] * 2, "More rows fail: positive.")

    load(1, 5, -7)
    path = f"/api/v1/scans/{saved().pk}/recheck"
    assert api("viewer").post(path).status_code == 403
    first, second = (api("oncall").post(path).json() for _ in range(2))
    assert (len(first), {each["id"] for each in first}) == (2, {each["id"] for each in second})
    run_jobs()
    assert (saved().status, saved().runs.failing().count(), len(titles(hook))) == ("failed", 1, 2)


def test_a_window_whose_rows_are_gone_is_not_mended(incident, load, pages):
    load(None, None, 3)
    check_again(pages("oncall"))
    assert (saved().status, saved().last_run) == ("failed", incident.run)
    assert "has no rows now" in activity(incident)[-1]


def test_a_person_accepts_the_rows_and_the_channel_hears_of_it(incident, load, pages, hook):
    oncall, url = pages("oncall"), incident.get_absolute_url()
    older_tab = form_in(oncall.get(url), "Accept the rows and resolve") | {"action": "resolve"}
    work()
    load(1, -5, -7)
    run_now()
    assert "More has failed since you opened this page" in text_of(
        oncall.post(f"{url}/act", older_tab, follow=True)
    )

    load(1, -5, -7, 2)
    run_now()
    fields = form_in(oncall.get(url), "Accept the rows and resolve")
    oncall.post(f"{url}/act", fields | {"action": "resolve", "text": "Refunds"})
    assert (saved().status, titles(hook)) == ("passed", ["Bad data in", "Bad data in", "Accepted"])
    assert "Resolved by oncall. The bad rows were accepted. Refunds" in hook.received[-1][1]["message"]
    assert outcome_of("gate", "orders-dq")[0] == 0


def test_one_bad_row_does_not_hide_a_table_that_has_been_emptied(load, hook):
    apply(scan_file(POSITIVE, HAS_ROWS))
    for _ in range(2):
        run_now()
    work()
    load()
    for _ in range(2):
        run_now()

    assert titles(hook) == ["Bad data in"] * 2
    assert "Another rule fails. No rows were checked" in hook.received[1][1]["message"]
    assert "Another rule fails: has-rows." in activity(Incident.objects.get())
    load(1, 2)
    run_now()
    assert titles(hook)[2:] == ["Recovered"]


def test_an_emptied_table_does_not_open_the_gate_over_a_failure(load):
    apply(scan_file(POSITIVE))
    run_now()
    load()
    code, said = outcome_of("gate", "orders-dq")
    assert (code, "did not recheck" in said) == (1, True)


def test_a_muted_rule_on_an_empty_run_is_no_recovery(incident, load, pages, hook):
    RuleTrack.objects.update(muted_until=ago(hours=-1))
    run_now()
    assert (Incident.objects.get().state, titles(hook)) == ("open", ["Bad data in"])

    load(1, -5, 3)
    run_now()
    assert (saved().status, titles(hook)) == ("failed", ["Bad data in", "Muted"])
    oncall = pages("oncall")
    assert "Accept the rows" in text_of(oncall.get(saved().get_absolute_url()))
    oncall.post(f"/quality/scans/{saved().pk}/accept")
    assert saved().status == "passed"


def test_taking_the_rule_or_the_scan_away_is_no_recovery(incident, load, hook):
    apply(scan_file(HAS_ROWS, **INCREMENTAL))
    load(1, -5, 3)
    for _ in range(2):
        run_now()
    command("scans", "remove", "orders-dq")
    assert titles(hook) == ["Bad data in", "No longer checked"] * 2


def test_a_late_load_is_mended_by_the_next_one(load):
    fresh = table_condition("MAX(at) > TIMESTAMP '2026-01-02'") | {"dimension": "FRESHNESS"}
    apply(scan_file(fresh, **INCREMENTAL))
    run_now()
    load(1, 2, 3)
    run_now()
    assert (saved().status, alert_kinds()) == ("passed", ["failed", "recovered"])


def test_a_check_that_breaks_a_second_time_is_told_again(incident):
    for state in ("FAILED", "FAILED", "SUCCEEDED", "FAILED"):
        report(saved(), *([counted(POSITIVE, rows=0)] if state == "SUCCEEDED" else []), state=state)
    assert alert_kinds() == ["failed", "could not run", "could not run"]


def test_an_open_failure_is_not_forgotten_with_old_runs(incident, load):
    load(1, -5, -7)
    run_now()
    run_now()
    ScanRun.objects.update(clock=ago(days=900), ended_at=ago(days=900))
    jobs.enqueue(FORGETTING, {})
    run_jobs()
    assert saved().runs.failing().count() == 2


def test_a_window_of_dataplex_is_checked_again_by_the_portal_under_the_cap(estate, hook, pages, settings):
    estate.add_table(IN_BIGQUERY, columns=[column("qty", "INT64"), column("at", "TIMESTAMP")])
    estate.rows[IN_BIGQUERY] = pa.table(rows(-1, 5, -7))
    add_scan(estate, POSITIVE, executionSpec={"field": "at", "trigger": {"schedule": {"cron": "0 5 * * *"}}})
    job = ending(estate, counted(POSITIVE, 1, rows=1))
    job["dataQualityResult"] |= window("2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z")
    estate.add_job(SCAN, "1", **job)
    sync()
    oncall, incident, cap = pages("oncall"), Incident.objects.get(), settings.PORTAL_SCAN_MAX_BYTES

    settings.PORTAL_SCAN_MAX_BYTES = 1
    check_again(oncall)
    assert (saved().status, "could not be checked again" in activity(incident)[-1]) == ("failed", True)
    assert not Alert.objects.filter(kind="could not run").exists()

    settings.PORTAL_SCAN_MAX_BYTES = cap
    check_again(oncall)
    assert (saved().status, saved().last_run.row_count, Incident.objects.get().state) == (
        "passed",
        1,
        "resolved",
    )
