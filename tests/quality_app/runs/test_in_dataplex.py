"""Starting, cancelling, checking and changing scans in Dataplex."""

import pyarrow as pa
import pytest
from django.db.models.functions import Now

from portal.accounts.viewer import SYSTEM
from portal.outbox.models import OutboxItem
from portal.work import jobs
from portal.work.models import Job
from quality_app.runs.services import start_run
from quality_app.scans.models import Scan
from tests.google_stand_in.estate import EDIT_SCANS, type_resource
from tests.google_stand_in.scan_service import MOST_VALUES
from tests.helpers import run_jobs, sync, text_of
from tests.quality_app.helpers import in_range, not_null, one_of, write_spec
from tests.quality_app.saved import apply, outcome_of, saved, scan_file, try_to_apply
from tests.quality_app.watched import SCAN, TABLE, add_scan, counted, ending

RULE = not_null("id")


@pytest.fixture
def orders(estate):
    estate.add_table(TABLE, columns=["id", "qty"])
    estate.rows[TABLE] = pa.table({"id": [1], "qty": [1]})
    add_scan(estate, RULE)
    sync()
    return estate


@pytest.mark.parametrize("fault", [{"drop": "after"}, {"drop": "before"}, {"status": 429}], ids=str)
def test_a_request_to_run_that_gets_no_answer_starts_one_job(orders, google, fault):
    orders.add_job(SCAN, "earlier", **ending(orders, counted(RULE, 5)))
    orders.next_jobs[SCAN] += [[ending(orders, counted(RULE))] for _ in range(2)]
    google.inject("RunDataScan", times=1, **fault)
    assert (outcome_of("gate", "orders-dq")[0], len(orders.jobs)) == (0, 2)


def test_google_decides_whether_a_scheduled_scan_runs_on_request(orders):
    orders.lakes[SCAN]["executionSpec"] = {"trigger": {"schedule": {"cron": "0 5 * * *"}}}
    orders.runs_scheduled_scans = True
    orders.next_jobs[SCAN].append([ending(orders, counted(RULE))])
    assert outcome_of("gate", "orders-dq")[0] == 0


@pytest.mark.parametrize("may_cancel", [True, False])
def test_cancelling_a_run_cancels_its_job(orders, pages, settings, may_cancel):
    run, oncall = start_run(saved(), actor=SYSTEM), pages("oncall")
    jobs.work_on_one(jobs.due_jobs().filter(kind="quality.run_scan"))
    orders.project("acme").permissions -= set() if may_cancel else {EDIT_SCANS}
    assert "Cancel" in text_of(oncall.get(run.get_absolute_url()))
    oncall.post(f"{run.get_absolute_url()}/cancel")
    for kind in ("quality.cancel_job", "quality.run_scan"):
        Job.objects.update(due_at=Now())
        jobs.work_on_one(jobs.due_jobs().filter(kind=kind))
    run.refresh_from_db()
    assert (run.state, orders.jobs[run.job_name]["state"]) == ("CANCELLED" if may_cancel else "PENDING",) * 2
    assert ("roles/dataplex.dataScanEditor" in run.message) != may_cancel


def test_fields_that_are_newer_than_the_client_survive_an_edit(orders):
    orders.newer_fields = {"severity", "newSetting", "futureExpectation", "tolerance"}
    spec = orders.lakes[SCAN]["dataQualitySpec"]
    spec["newSetting"] = True
    spec["rules"] = [
        {"dimension": "VALIDITY", "severity": "HIGH", **RULE},
        {"dimension": "VALIDITY", "column": "qty", "rangeExpectation": {"minValue": "0", "tolerance": 2}},
    ]
    apply(scan_file(in_range("qty", 5), not_null("qty"), RULE, table=TABLE), options=["--overwrite"])
    spec = orders.lakes[SCAN]["dataQualitySpec"]
    assert (spec["newSetting"], [each.get("severity") for each in spec["rules"]]) == (
        True,
        [None, None, "HIGH"],
    )
    assert spec["rules"][0]["rangeExpectation"] == {"minValue": "5", "tolerance": 2}


@pytest.mark.parametrize("name", ["orders-dq", "a-new-one"])
def test_a_dry_run_asks_dataplex_and_changes_nothing(orders, name):
    before, options = repr(orders.lakes), ["--dry-run", "--overwrite"]
    too_many = one_of("id", *map(str, range(MOST_VALUES + 1)))
    code, said = try_to_apply(scan_file(too_many, name=name, table=TABLE), options=options)
    assert (code, "Dataplex would not take this" in said) == (2, True)
    apply(scan_file(not_null("qty"), name=name, table=TABLE), options=options)
    orders.project("acme").permissions.remove(EDIT_SCANS)
    assert "could not check" in apply(scan_file(too_many, name=name, table=TABLE), options=options)
    assert (repr(orders.lakes), OutboxItem.objects.count()) == (before, 0)


@pytest.mark.parametrize("key", ["acme.global.ownership", "acme.global.retention"])
def test_a_dry_run_of_a_type_asks_dataplex(orders, google, key):
    before, document = repr(orders.resources), {"kind": "aspect-type", "key": key, "description": "New"}
    if type_resource(key) not in orders.resources:
        document["template"] = {
            "name": "t",
            "type": "record",
            "recordFields": [{"name": "days", "type": "int"}],
        }
    apply(document, options=["--dry-run"])
    assert (repr(orders.resources), google.calls["CreateAspectType"] + google.calls["UpdateAspectType"]) == (
        before,
        1,
    )
    for route in ("CreateAspectType", "UpdateAspectType"):
        google.inject(route, status=400)
    assert try_to_apply(document, options=["--dry-run"])[0] == 2


def test_a_dimension_that_dataplex_would_refuse_is_caught_first(orders, google, tmp_path):
    rule = RULE | {"dimension": "DATA_QUALITY"}
    assert outcome_of("scan", write_spec(tmp_path, rule), "--lint")[0] == 1
    assert "only the letters A to Z" in try_to_apply(scan_file(rule, name="other", table=TABLE))[1]
    apply(scan_file(rule, name="other", table=TABLE, runner="portal"))


def test_a_scan_of_an_entity_or_an_iceberg_table_finds_its_entry(orders):
    zone = orders.add_zone(orders.add_lake("lake"), "raw")
    entity = orders.add_entity(zone, "clicks", asset="bucket")
    path = "projects/acme/catalogs/lakehouse/namespaces/web/tables/visits"
    orders.add_entry(
        f"projects/acme/locations/eu/entryGroups/@biglake/entries/biglake.googleapis.com/{path}",
        "dataplex-types.global.iceberg-table",
    )
    data = [
        {"entity": orders.with_number(entity)},
        {"resource": f"//biglake.googleapis.com/iceberg/v1/restcatalog/v1/{path}"},
    ]
    for number, each in enumerate(data):
        orders.add_scan(f"of-{number}", data=each, dataQualitySpec={"rules": [RULE]}, updateTime=orders.now())
    sync()
    run_jobs()
    assert [each.entry.short_name for each in Scan.objects.filter(name__startswith="of-")] == [
        "clicks",
        "visits",
    ]
