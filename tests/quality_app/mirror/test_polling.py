"""Dataplex's own scans and jobs, through the real client."""

import pyarrow as pa
import pytest
from django.db.models.functions import Now

from portal.accounts.viewer import SYSTEM
from quality_app.alerts.models import Alert
from quality_app.alerts.routing import add_channel
from quality_app.health.models import RuleTrack
from quality_app.incidents.models import Incident
from quality_app.mirror.polling import start_due_polls
from quality_app.mirror.scan_jobs import store_job
from quality_app.scans.models import Scan, ScanRun
from quality_app.scans.watches import Mirrored, Watch
from tests.helpers import command, entry, page_of, run_jobs, sync, text_of
from tests.lineage_app.helpers import corpus, dataset, event, send
from tests.quality_app.helpers import in_range, not_null
from tests.quality_app.receivers import webhook
from tests.quality_app.saved import outcome_of, saved
from tests.quality_app.watched import SCAN, TABLE, add_scan, ago, alert_kinds, counted, ending, window

RULE = not_null("id")
GOOD, BAD = counted(RULE), counted(RULE, 3)


@pytest.fixture
def orders(estate):
    estate.add_table(TABLE)
    add_scan(estate, RULE)
    return estate


def poll():
    Watch.objects.update(due_at=Now())
    start_due_polls()
    run_jobs()


def statuses():
    return [each.status for each in saved().runs.reverse()]


def test_a_first_sync_brings_history_and_pages_no_one(orders, google):
    for day, result in ((40, GOOD), (3, GOOD), (2, BAD), (1, BAD)):
        orders.add_job(SCAN, f"day-{day}", **ending(orders, result, at=ago(days=day)))
    sync()
    poll()

    assert (statuses(), google.calls["GetDataScanJob"]) == (["passed", "failed", "failed"], 3)
    assert (entry(TABLE).health, Incident.objects.unresolved().count(), alert_kinds()) == ("failed", 1, [])


def test_a_job_that_is_delivered_twice_another_failure_and_a_pass_make_one_incident(orders):
    sync()
    with webhook() as hook:
        add_channel(None, "", hook.url, actor=SYSTEM)
        for job_id, result in (("1", BAD), ("2", BAD), ("3", GOOD)):
            name = orders.add_job(SCAN, job_id, **ending(orders, result))
            poll()
            store_job(saved(), orders.jobs[name])
            run_jobs()

    assert (statuses(), Incident.objects.get().state) == (["failed", "failed", "passed"], "resolved")
    assert [body["title"] for _, body in hook.received] == [f"Bad data in {TABLE}", f"Recovered: {TABLE}"]


def test_a_running_job_is_followed_and_a_poll_without_news_is_one_call(orders, google):
    for number in range(5):
        orders.add_job(add_scan(orders, RULE, name=f"other-{number}"), "1", **ending(orders, GOOD))
    sync()
    job = orders.add_job(SCAN, "1", state="RUNNING")
    poll()
    assert statuses() == ["scanning"]

    google.calls.clear()
    poll()
    assert google.calls == {"ListDataScans": 1}

    orders.jobs[job] |= ending(orders, BAD) | {"startTime": orders.jobs[job]["startTime"]}
    poll()
    assert google.calls == {"ListDataScans": 2, "GetDataScanJob": 1}
    assert (statuses(), alert_kinds()) == (["failed"], ["failed"])


def test_jobs_that_end_between_two_polls_are_all_told_in_order(orders):
    sync()
    orders.add_job(SCAN, "b", state="FAILED", message="Access denied", endTime=orders.now())
    orders.add_job(SCAN, "a", **ending(orders, BAD))
    poll()
    assert (statuses(), alert_kinds()) == (["could not run", "failed"], ["could not run", "failed"])


def test_a_change_and_a_removal_in_dataplex_arrive(orders):
    orders.add_job(SCAN, "1", **ending(orders, BAD))
    sync()
    add_scan(orders, RULE, in_range("id", "0", "9"))
    poll()
    assert len(saved().definition["dataQualitySpec"]["rules"]) == 2

    orders.delete_from_lakes(SCAN)
    poll()
    assert (Scan.objects.live().count(), Incident.objects.get().state) == (0, "resolved")
    assert (ScanRun.objects.count(), entry(TABLE).scan_status) == (1, "")


def test_a_poll_that_fails_says_so_and_loses_no_job(orders, google, pages):
    sync()
    orders.add_job(SCAN, "1", **ending(orders, BAD))
    fault = google.inject("GetDataScanJob", status=403)
    poll()
    assert "The scans of acme in eu cannot all be read" in text_of(pages("viewer").get("/quality"))

    google.faults.remove(fault)
    poll()
    assert (Watch.objects.get().problem, alert_kinds()) == ("", ["could not run", "failed"])


@pytest.mark.parametrize("path", ["/quality", "/quality/incidents"])
def test_scans_that_were_never_read_do_not_look_like_good_news(orders, google, pages, path):
    google.inject("GetDataScan", status=403)
    sync()
    assert not Scan.objects.exists()

    shown = text_of(pages("viewer").get(path))
    assert "The scans of acme in eu cannot all be read" in shown
    assert "No table has rules yet" not in shown


def test_a_profile_arrives_on_its_tab(orders, pages):
    name = orders.add_scan("shape", location="eu", data=orders.lakes[SCAN]["data"], dataProfileSpec={})
    field = {"name": "id", "type": "STRING", "profile": {"nullRatio": 0.25, "topNValues": [{"value": "x1"}]}}
    result = {"rowCount": "4", "profile": {"fields": [field]}}
    orders.add_job(name, "1", state="SUCCEEDED", endTime=orders.now(), dataProfileResult=result)
    sync()
    assert "25%" in page_of(pages("viewer"), TABLE, "profile")
    assert [("x1" in page_of(pages(role), TABLE, "profile")) for role in ("viewer", "oncall")] == [
        False,
        True,
    ]


def exported_row(job_id, days, failing, scan_id="orders-dq"):
    return {
        "data_quality_scan": {"data_scan_id": scan_id, "project_id": "acme", "location": "eu"},
        "data_quality_job_id": job_id,
        **dict.fromkeys(["job_start_time", "job_end_time"], ago(days=days)),
        "job_rows_scanned": 100,
        "job_quality_result": {"passed": not failing, "incremental_start": "", "incremental_end": ""},
        "rule_name": "",
        "rule_type": "Null Check",
        "rule_evaluation_type": "Per row",
        "rule_column": "id",
        "rule_dimension": "VALIDITY",
        "rule_parameters": "{}",
        "rule_threshold_percent": 100.0,
        "rule_passed": not failing,
        "rule_rows_evaluated": 100,
        "rule_rows_passed": 100 - failing,
        "rule_rows_null": failing,
        "rule_assertion_row_count": 0,
        "rule_failed_records_query": "",
    }


def test_history_is_backfilled_from_the_export_once_and_quietly(orders, google):
    table = "//bigquery.googleapis.com/projects/acme/datasets/audit/tables/results"
    add_scan(orders, RULE, spec={"postScanActions": {"bigqueryExport": {"resultsTable": table}}})
    orders.add_job(SCAN, "known", **ending(orders, GOOD, at=ago(days=1)))
    rows = [("old", 300, 0), ("bad", 100, 7), ("known", 1, 0), ("another's", 50, 9, "other")]
    orders.rows["acme.audit.results"] = pa.Table.from_pylist([exported_row(*each) for each in rows])
    sync()
    run_jobs()
    queries = len(orders.queries)
    poll()

    assert (statuses(), Mirrored.objects.get().backfill_problem) == (["passed", "failed", "passed"], "")
    assert [each.ratios for each in saved().runs.reverse()] == [[1], [0.93], [1]]
    assert (RuleTrack.objects.count(), saved().status, len(orders.queries)) == (1, "passed", queries)
    assert (alert_kinds(), Incident.objects.count()) == ([], 0)


def test_dbts_test_results_become_runs_once(db):
    for _ in range(2):
        command("import_dbt", corpus("dbt/v12_dbt1.9_elementary"))
    run_jobs()
    assert sum(len(each.result["rules"]) for each in ScanRun.objects.all()) == 20
    assert ScanRun.objects.count() == Scan.objects.filter(runner="dbt", status="outdated").count()
    # They passed years ago.
    assert entry("your-project.jaffle_shop.customers").health == "outdated"


def test_an_assertion_fails_until_it_passes_itself(db):
    def assert_that(run, **outcomes):
        said = [{"assertion": "not_null", "column": name, "success": each} for name, each in outcomes.items()]
        checked = dataset("d.t") | {"inputFacets": {"dataQualityAssertions": {"assertions": said}}}
        send(event("COMPLETE", [checked], run=run, eventTime=ago(minutes=10 - int(run)).isoformat()))
        return Scan.objects.get().status

    assert assert_that("1", a=True, b=True) == "passed"
    assert assert_that("2", a=True, b=False) == assert_that("3", a=True) == "failed"
    assert (assert_that("4", b=True), alert_kinds()) == ("passed", ["failed", "recovered"])


def test_a_run_dated_ahead_does_not_silence_the_next(db):
    for run, days, success in (("1", -2, True), ("2", 0, False)):
        said = [{"assertion": "not_null", "column": "a", "success": success}]
        checked = dataset("d.t") | {"inputFacets": {"dataQualityAssertions": {"assertions": said}}}
        send(event("COMPLETE", [checked], run=run, eventTime=ago(days=days).isoformat()))
    assert alert_kinds() == ["failed"]


def test_a_test_that_failed_stays_failed_however_long_other_tests_run(db):
    for run, days, name, success in (("1", 30, "accepted_values", False), ("2", 0, "relationships", True)):
        said = [{"assertion": name, "column": "a", "success": success}]
        checked = dataset("d.t") | {"inputFacets": {"dataQualityAssertions": {"assertions": said}}}
        send(event("COMPLETE", [checked], run=run, eventTime=ago(days=days).isoformat()))
    assert (Scan.objects.get().status, Incident.objects.unresolved().count()) == ("failed", 1)


@pytest.mark.parametrize("route", ["ListDataScanJobs", "GetDataScanJob"])
def test_a_scan_whose_calls_answer_500_is_told_and_silences_no_other(orders, google, api, route):
    odd = add_scan(orders, RULE, name="a-odd")
    sync()
    Mirrored.objects.filter(scan__name="a-odd").update(listed_at=ago(days=1))
    orders.add_job(odd, "1", **ending(orders, GOOD))
    orders.add_job(SCAN, "1", **ending(orders, BAD))
    fault = google.inject(route, status=500, name_has="a-odd")
    poll()
    poll()

    titles = [f"The check on {TABLE} cannot be read", f"Bad data in {TABLE}"]
    assert list(Alert.objects.reverse().values_list("title", flat=True)) == titles
    code, said = outcome_of("doctor")
    assert (code != 0, "The scan a-odd cannot be read" in said) == (True, True)
    assert "scans cannot be read" in str(api("admin").get("/api/v1/sources").json())

    google.faults.remove(fault)
    poll()
    assert (saved("a-odd").status, saved("a-odd").incidents.get().state) == ("passed", "resolved")
    assert "scans cannot be read" not in str(api("admin").get("/api/v1/sources").json())


def test_a_location_that_cannot_be_listed_for_long_alerts_on_its_scans(orders, google):
    sync()
    google.inject("ListDataScans", status=500)
    poll()
    assert alert_kinds() == []
    Watch.objects.update(polled_at=ago(minutes=11))
    poll()
    assert alert_kinds() == ["could not run"]


def test_a_window_that_failed_while_the_portal_was_down_is_still_told(estate):
    estate.add_table(TABLE)
    add_scan(estate, RULE, executionSpec={"field": "at"})
    sync()
    Watch.objects.update(since=ago(days=1))
    Mirrored.objects.update(listed_at=ago(days=1))
    for hours, result in ((5, BAD), (3, GOOD)):
        job = ending(estate, result, at=ago(hours=hours))
        job["dataQualityResult"] |= window(ago(hours=hours + 2).isoformat(), ago(hours=hours).isoformat())
        estate.add_job(SCAN, str(hours), **job)
    poll()
    assert (saved().status, alert_kinds()) == ("failed", ["failed"])
