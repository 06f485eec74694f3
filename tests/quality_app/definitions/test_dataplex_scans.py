"""Scans of BigQuery tables: written to Dataplex by `apply`, or run by the portal."""

import json

import pyarrow as pa
import pytest
import yaml
from django.db.models.functions import Now

from portal.outbox.models import OutboxItem
from portal.work.models import Job
from quality_app.scans.models import Scan
from tests.google_stand_in.estate import EDIT_SCANS
from tests.helpers import command, deliver, run_jobs, sync, text_of
from tests.quality_app.helpers import in_range, not_null
from tests.quality_app.saved import add_lake, apply, run_now, saved, scan_file, try_to_apply

TABLE, NAME = "acme.sales.orders", "projects/acme/locations/eu/dataScans/orders-dq"
EXPORT = {"postScanActions": {"bigqueryExport": {"resultsTable": "acme.audit.results"}}}


def orders_scan(*rules, **more):
    return scan_file(*rules, table=TABLE, **more)


@pytest.fixture
def orders(estate):
    estate.add_table(TABLE, columns=["id", "qty", "email"])
    estate.rows[TABLE] = pa.table({"id": [1, 2], "qty": [5, -1], "email": ["a@example.com"] * 2})
    sync()
    return estate


def columns_in_dataplex(estate):
    return [rule["column"] for rule in estate.lakes[NAME]["dataQualitySpec"]["rules"]]


def test_apply_creates_and_updates_a_scan_in_dataplex(orders, google, tmp_path):
    more = {
        "executionSpec": {"field": "at", "trigger": {"schedule": {"cron": "CRON_TZ=Europe/Paris 0 5 * * *"}}},
        "executionIdentity": {"serviceAccount": {"email": "dq@acme.iam.gserviceaccount.com"}},
        "spec": EXPORT | {"samplingPercent": 33.3},
    }
    assert "Would apply 1 change." in apply(orders_scan(not_null("id"), **more), options=["--dry-run"])
    assert NAME not in orders.lakes

    google.calls.clear()
    apply(orders_scan(not_null("id"), **more), {"name": "shape", "table": TABLE, "dataProfileSpec": {}})
    made = orders.lakes[NAME]
    assert made["data"] == {
        "resource": "//bigquery.googleapis.com/projects/acme/datasets/sales/tables/orders"
    }
    assert all(made[key] == more[key] for key in ("executionSpec", "executionIdentity"))
    assert orders.lakes[NAME.replace("orders-dq", "shape")]["dataProfileSpec"] == {}
    made["dataQualitySpec"]["rules"][0]["threshold"] = 1
    assert "No changes." in apply(orders_scan(not_null("id"), **more))

    assert "+   - column: qty" in apply(orders_scan(not_null("id"), in_range("qty", 0), **more))
    assert columns_in_dataplex(orders) == ["id", "qty"]
    command("export", tmp_path)
    assert yaml.safe_load((tmp_path / "scans/acme/eu/orders-dq.yaml").read_text())["table"] == TABLE
    assert "No changes." in command("apply", tmp_path)
    assert (google.calls["CreateDataScan"], google.calls["UpdateDataScan"]) == (2, 1)


def test_drift_is_reported_and_overwritten_only_on_request(orders):
    apply(orders_scan(not_null("id")))
    orders.lakes[NAME]["dataQualitySpec"]["rules"][0]["column"] = "email"

    code, said = try_to_apply(orders_scan(not_null("qty")))
    assert (code, columns_in_dataplex(orders)) == (2, ["email"])
    assert "+   - column: email" in said
    assert "was changed in Dataplex since it was last applied" in said

    report = json.loads(
        apply(orders_scan(not_null("qty")), options=["--overwrite", "--json"]).partition("\n")[0]
    )
    assert [each["subject"] for each in report["drift"]] == [f"scan {NAME}"]
    assert columns_in_dataplex(orders) == ["qty"]

    del orders.lakes[NAME]
    assert "was deleted in Dataplex" in try_to_apply(orders_scan(not_null("qty")))[1]


def test_a_scan_that_was_made_in_dataplex_is_adopted_only_as_it_is(orders):
    data = {"resource": "//bigquery.googleapis.com/projects/1234/datasets/sales/tables/orders"}
    rules = [not_null("id", dimension="COMPLETENESS")]
    orders.add_scan("orders-dq", location="eu", data=data, dataQualitySpec={"rules": rules})
    assert "is in Dataplex already" in try_to_apply(orders_scan(not_null("qty")))[1]
    assert "No changes." in apply(orders_scan(not_null("id")))
    apply(orders_scan(not_null("qty")))
    assert columns_in_dataplex(orders) == ["qty"]
    said = try_to_apply(orders_scan(not_null("qty"), executionSpec={"field": "at"}))[1]
    assert "The incremental field of a scan cannot be changed." in said


@pytest.mark.parametrize(("choice", "left"), [("ours", "qty"), ("discard", "email")])
def test_a_kept_scan_waits_for_write_back_and_a_person_settles_a_conflict(orders, pages, choice, left):
    apply(orders_scan(not_null("id")))
    command("source", "set", "acme", "--no-write-back")
    assert "is kept in the portal until" in apply(orders_scan(not_null("qty")))
    assert "No changes." in apply(orders_scan(not_null("qty")))
    assert "does not have the last change" in run_now().message

    orders.lakes[NAME]["dataQualitySpec"]["rules"][0]["column"] = "email"
    command("source", "set", "acme", "--write-back")
    deliver()
    steward, item = pages("steward"), OutboxItem.objects.get(closed_at=None)
    for url in ("/inbox", saved().get_absolute_url()):
        assert "In Dataplex - column: email" in text_of(steward.get(url))
    steward.post(f"/writes/{item.pk}/settle", {"choice": choice})
    deliver()
    assert columns_in_dataplex(orders) == [left]
    assert saved().definition["dataQualitySpec"]["rules"][0]["column"] == left


def test_a_refused_write_is_an_error_and_keeps_the_scan(orders):
    orders.projects["acme"].permissions.remove(EDIT_SCANS)
    code, said = try_to_apply(orders_scan(not_null("id")))
    assert (code, Scan.objects.count()) == (2, 1)
    assert "roles/dataplex.dataScanEditor" in said

    orders.projects["acme"].permissions.add(EDIT_SCANS)
    apply(orders_scan(not_null("id")))
    assert columns_in_dataplex(orders) == ["id"]


def test_a_lost_answer_makes_no_second_scan(orders, google):
    google.inject("CreateDataScan", drop="after", times=1)
    apply(orders_scan(not_null("id")))
    assert (google.calls["CreateDataScan"], saved().applied) == (1, saved().definition)


def test_what_dataplex_would_refuse_is_refused_with_its_line(orders):
    code, said = try_to_apply(orders_scan(not_null("id", ignoreNull=True)))
    assert (code, NAME in orders.lakes) == (2, False)
    assert "scan.yaml, line 7: ignoreNull has no effect" in said


def finish_jobs():
    Job.objects.update(due_at=Now())
    run_jobs()


def test_the_portal_scans_bigquery_and_exports_the_results(orders, settings):
    orders.add_project("payer")
    settings.PORTAL_BILLING_PROJECT = "payer"
    apply(orders_scan(in_range("qty", 0, threshold=0.9), not_null("id"), runner="portal", spec=EXPORT))
    run = run_now()
    finish_jobs()
    run.refresh_from_db()

    assert (run.passed, NAME in orders.lakes) == (False, False)
    assert {each["project"] for each in orders.queries} == {"payer"}
    assert run.result["postScanActionsResult"]["bigqueryExportResult"] == {"state": "SUCCEEDED"}
    assert orders.made_tables["acme.audit.results"]["timePartitioning"]["field"] == "job_start_time"
    first, second = orders.inserted["acme.audit.results"].values()
    cells = ("rule_type", "rule_passed", "rule_rows_passed_percent", "rule_threshold_percent")
    assert [first[key] for key in cells] == ["Range Check", False, 50, 90]
    assert (second["job_quality_result"]["score"], second["data_source"]["table_id"]) == (50, "orders")


def test_an_export_that_fails_leaves_the_verdict(orders, google):
    apply(orders_scan(not_null("id"), runner="portal", spec=EXPORT))
    google.inject("CreateTable", status=403)
    run = run_now()
    assert run.status == "passed"
    assert "bigquery.dataEditor" in run.result["postScanActionsResult"]["bigqueryExportResult"]["message"]


def test_without_a_google_source_the_export_is_skipped(db, google, tmp_path):
    add_lake(tmp_path, orders={"id": [1]})
    apply(scan_file(not_null("id"), spec=EXPORT))
    assert run_now().result["postScanActionsResult"]["bigqueryExportResult"]["state"] == "SKIPPED"
    assert not google.calls


def test_a_profile_guards_the_values_that_it_holds(orders, api, pages):
    def values_for(role):
        fields = api(role).get(f"/api/v1/scan-runs/{first.pk}").json()["result"]["profile"]["fields"]
        return {each["name"] for each in fields if "topNValues" in each["profile"]}

    apply({"name": "shape", "table": TABLE, "runner": "portal", "dataProfileSpec": EXPORT})
    first = run_now("shape")
    finish_jobs()
    assert (values_for("viewer"), values_for("oncall")) == (set(), {"id", "qty", "email"})
    for role, sees in (("viewer", False), ("oncall", True)):
        assert ("a@example.com" in text_of(pages(role).get(first.get_absolute_url()))) is sees
    assert [row["max_value"] for row in orders.inserted["acme.audit.results"].values()] == ["2", "5", None]

    orders.in_bigquery[TABLE] = {"policy_tags": {"email": ["tag"]}}
    rows = orders.rows.pop(TABLE)
    sync(full=True)
    orders.rows[TABLE] = rows
    assert values_for("admin") == {"id", "qty"}
    assert "a@example.com" not in json.dumps(run_now("shape").result)
