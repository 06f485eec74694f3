import json
import subprocess
import sys
import time
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest

from portal.runtime.programs import child_environment
from quality_app.runs import gates
from quality_app.scans.models import ScanRun
from tests.google_stand_in.estate import EDIT_SCANS
from tests.helpers import command, run_jobs, sync
from tests.quality_app.helpers import in_range, not_null
from tests.quality_app.saved import add_lake, apply, outcome_of, scan_file

DATA = {"resource": "//bigquery.googleapis.com/projects/acme/datasets/sales/tables/orders"}
RULE = not_null("id", name="has-id", dimension="COMPLETENESS")
GOOD = {"passed": True, "score": 100, "rowCount": "9", "rules": [{"rule": RULE, "passed": True}]}
# Dataplex leaves out what is false.
BAD = {"rowCount": "9", "rules": [{"rule": RULE, "evaluatedCount": "9", "passedCount": "6"}]}


@pytest.fixture
def in_dataplex(estate):
    estate.add_table("acme.sales.orders")
    sync()
    scan = estate.add_scan("orders-dq", location="eu", data=DATA, dataQualitySpec={"rules": [RULE]})
    estate.add_job(scan, "older", state="SUCCEEDED", dataQualityResult=GOOD)
    return scan


@pytest.mark.parametrize(
    ("ending", "code", "said"),
    [
        ({"state": "SUCCEEDED", "dataQualityResult": GOOD}, 0, "orders-dq passed"),
        ({"state": "SUCCEEDED", "dataQualityResult": BAD}, 1, "has-id (id is not NULL): 3 of 9 rows fail"),
        ({"state": "SUCCEEDED"}, 2, "without a result"),
        ({"state": "SUCCEEDED", "dataQualityResult": {"passed": True}}, 2, "without a result"),
        (
            {"state": "SUCCEEDED_WITH_ERRORS", "dataQualityResult": GOOD, "partialFailureMessage": "Rule 2"},
            2,
            "ended with errors. Rule 2",
        ),
        ({"state": "FAILED", "message": "No such column"}, 2, "failed. No such column"),
        ({"state": "CANCELLED"}, 2, "was cancelled"),
    ],
)
def test_every_ending_of_a_dataplex_job(estate, in_dataplex, ending, code, said):
    estate.next_jobs[in_dataplex].append([{"state": "RUNNING"}, ending])
    outcome = outcome_of("gate", "orders-dq")
    assert outcome[0] == code
    assert said in outcome[1]
    assert ScanRun.objects.get().get_absolute_url() in outcome[1]


@pytest.mark.parametrize("state", ["RUNNING", "CANCELING", 99])
def test_a_job_that_has_not_ended_is_waited_for_though_an_older_one_passed(estate, in_dataplex, state):
    estate.next_jobs[in_dataplex].append([{"state": state}])
    gate = gates.ThisPortal()
    run = gate.start("orders-dq", "")
    assert [gate.follow(run)["state"] for _ in range(2)] == ["RUNNING", "RUNNING"]


@pytest.mark.parametrize("route", ["GetDataScan", "RunDataScan", "GetDataScanJob"])
@pytest.mark.parametrize("status", [403, 503])
def test_an_error_of_the_api_is_not_a_verdict(google, in_dataplex, route, status):
    google.inject(route, status=status)
    code, said = outcome_of("gate", "orders-dq")
    assert code == 2
    assert {403: "Permission denied", 503: "Google is unavailable"}[status] in said


def test_it_names_the_missing_role_the_schedule_and_the_nearest_scan(estate, in_dataplex):
    estate.projects["acme"].permissions.remove(EDIT_SCANS)
    assert "roles/dataplex.dataScanEditor" in outcome_of("gate", in_dataplex)[1]
    estate.lakes[in_dataplex]["executionSpec"] = {"trigger": {"schedule": {"cron": "0 5 * * *"}}}
    estate.projects["acme"].permissions.add(EDIT_SCANS)
    assert "a scan of its own with an onDemand trigger" in outcome_of("gate", "orders-dq")[1]
    assert "Did you mean orders-dq?" in outcome_of("gate", "order-dq")[1]


def test_a_scan_outside_the_sources_runs_by_its_full_name(estate):
    scan = estate.add_scan("orders-dq", data=DATA, dataQualitySpec={"rules": [RULE]})
    estate.next_jobs[scan].append([{"state": "SUCCEEDED", "dataQualityResult": BAD}])
    assert outcome_of("gate", scan)[0] == 1


@pytest.fixture
def bad_orders(tmp_path, db):
    add_lake(tmp_path / "lake", orders={"qty": [1, -1], "at": [datetime(2026, 3, 1, tzinfo=UTC)] * 2})
    apply(scan_file(in_range("qty", 0), not_null("qty"), executionSpec={"field": "at"}))


def test_asking_again_does_not_open_the_gate(bad_orders, tmp_path):
    assert outcome_of("gate", "orders-dq")[0] == 1
    assert "no rows were checked" in command("scans", "run", "orders-dq")
    code, said = outcome_of("gate", "orders-dq", "--json", "--junit", tmp_path / "out.xml")

    assert (code, json.loads(said)["passed"]) == (1, False)
    suite = ElementTree.parse(tmp_path / "out.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["2", "1", "0"]


def test_a_crash_of_our_own_is_exit_2(bad_orders, monkeypatch, tmp_path):
    monkeypatch.setattr(gates, "advance", lambda run: 1 / 0)
    code, said = outcome_of("gate", "orders-dq", "--junit", tmp_path / "out.xml")
    assert (code, "ZeroDivisionError" in said) == (2, True)
    assert ElementTree.parse(tmp_path / "out.xml").find("testsuite").get("errors") == "1"


@pytest.mark.django_db(transaction=True)
def test_a_pipeline_needs_only_the_url_and_a_token(bad_orders, live_server, broker, tmp_path):
    def gate(token, *options, with_worker=False):
        environment = child_environment() | {"PORTAL_TOKEN": token, "PORTAL_HOME": str(tmp_path / "none")}
        arguments = [sys.executable, "-m", "portal", "gate", "orders-dq", "--url", live_server.url, *options]
        with subprocess.Popen(
            arguments, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            while with_worker and process.poll() is None:
                run_jobs()
                time.sleep(0.05)
            return process.wait(), process.stdout.read()

    oncall, viewer = (command("token", "--role", role).strip() for role in ("oncall", "viewer"))
    code, said = gate(oncall, with_worker=True)
    assert (code, "qty >= 0: 1 of 2 rows fail" in said) == (1, True)

    code, said = gate(oncall, "--timeout", "1.5")
    assert (code, "did not end within 1.5 seconds" in said) == (2, True)
    assert ScanRun.objects.first().state == "CANCELLED"
    for token, cause in (
        (viewer, "needs the oncall role"),
        ("wrong", "not known"),
        ("", "A token is needed"),
    ):
        code, said = gate(token)
        assert (code, cause in said) == (2, True)
    assert not (tmp_path / "none").exists()
