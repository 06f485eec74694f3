"""Scans that the portal runs: from `apply` to a stored result."""

import json
import os
import threading
import time
from datetime import UTC, datetime, timedelta

import psutil
import pytest
import yaml
from django.db import connection
from django.utils import timezone

from portal import tasks
from portal.accounts.viewer import SYSTEM
from portal.runtime import priority
from portal.work.models import Job
from quality_app.definitions.services import store_scan
from quality_app.runs import services
from quality_app.scans.models import Scan, ScanRun
from tests.catalog_app.lakes.helpers import write
from tests.end_to_end.running_portal import eventually
from tests.helpers import command, run_jobs, text_of
from tests.quality_app.helpers import assertion, in_range, not_null, row_condition, table_condition
from tests.quality_app.saved import (
    TABLE,
    add_lake,
    apply,
    outcome_of,
    run_now,
    saved,
    scan_file,
    try_to_apply,
)

pytestmark = pytest.mark.django_db
INCREMENTAL = {"executionSpec": {"field": "at"}}
ENDLESS = assertion(
    "SELECT a FROM UNNEST(GENERATE_ARRAY(1, 300000)) a, UNNEST(GENERATE_ARRAY(1, 300000)) b "
    "WHERE a * b = -a - b"
)


def day(number):
    return datetime(2026, 3, number, tzinfo=UTC)


@pytest.fixture
def lake(tmp_path):
    orders = {"id": [1, 2], "qty": [1, -1], "at": [day(1), day(2)]}
    return add_lake(tmp_path / "lake", orders=orders, known={"id": [1]})


def test_a_run_stores_its_spec_window_clock_and_result(lake, pages, api):
    apply(scan_file(in_range("qty", 0, name="<b>positive"), not_null("id", suspended=True), **INCREMENTAL))
    run = run_now(as_of=day(5))
    apply(scan_file(not_null("id"), **INCREMENTAL))

    shown = api("viewer").get(f"/api/v1/scan-runs/{run.pk}").json()
    assert (shown["state"], shown["passed"], shown["score"], shown["row_count"]) == ("SUCCEEDED", False, 0, 2)
    assert (shown["clock"], shown["window_end"]) == ("2026-03-05T00:00:00Z", "2026-03-02T00:00:00Z")
    assert shown["spec"]["dataQualitySpec"]["rules"][0]["name"] == "<b>positive"
    assert f'"{TABLE}"' in shown["result"]["rules"][0]["failingRowsQuery"]
    assert str(lake) not in json.dumps(shown)
    for url in (run.get_absolute_url(), saved().get_absolute_url()):
        page = text_of(pages("viewer").get(url))
        assert "Failed <b>positive 1 of 2 rows fail" in page
        assert "Suspended id is not NULL" in page


def test_only_a_run_that_completes_moves_the_mark(lake):
    volume = table_condition("COUNT(*) > 0")
    apply(scan_file(row_condition("1 / qty != 0"), volume, **INCREMENTAL))
    assert run_now().row_count == 2

    write(lake, {"shop/orders/part-1.parquet": {"id": [3], "qty": [0], "at": [day(3)]}})
    broken = run_now()
    assert (broken.status, broken.result) == ("could not run", {})
    assert "division by zero" in broken.message
    services.cancel_run(services.start_run(saved()), actor=SYSTEM)

    write(lake, {"shop/orders/part-1.parquet": {"id": [3], "qty": [5], "at": [day(3)]}})
    mended, empty = run_now(), run_now()
    assert (mended.row_count, mended.window_start) == (1, "2026-03-02T00:00:00Z")
    assert (empty.state, empty.row_count) == ("SUCCEEDED", 0)
    assert [each["passed"] for each in empty.result["rules"]] == [True, False]
    assert run_now(as_of=day(1)).row_count == 1
    assert saved().last_run == empty


def test_sql_reads_other_tables_of_the_catalog_and_no_others(lake):
    apply(scan_file(assertion("SELECT id FROM ${data()} WHERE id NOT IN (SELECT id FROM shop.known)")))
    assert run_now().result["rules"][0]["assertionRowCount"] == "1"

    code, said = try_to_apply(scan_file(assertion("SELECT 1 FROM `lake.shop.unknown`")))
    assert code == 2
    assert "lake.shop.unknown, which is not a table in the catalog" in said


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (scan_file(row_condition("qty > 0 FROM a JOIN b")), "sqlAssertion"),
        (scan_file(not_null("id"), name="Orders DQ"), "A saved scan needs a name"),
        (scan_file(not_null("id"), table="lake.shop.ordres"), "The catalog has nothing called"),
        (scan_file(not_null("id"), table="other.shop.orders"), "other is not a Google source"),
        (scan_file(not_null("id"), runner="dataplex"), "Dataplex cannot read"),
        (scan_file({"templateReference": {"name": "t"}}), "runs only in Dataplex"),
        ({"name": "x", "rules": [not_null("id")]}, "needs a table"),
    ],
)
def test_a_scan_that_could_not_run_is_not_saved(lake, document, cause):
    code, said = try_to_apply(scan_file(not_null("id"), name="fine"), document)
    assert code == 2
    assert cause in said
    assert not Scan.objects.exists()


def test_export_writes_what_apply_reads(lake, tmp_path):
    trigger = {"executionSpec": {"trigger": {"schedule": {"cron": "0 5 * * *"}}}}
    profile = {"name": "orders-profile", "table": "orders", "data_profile_spec": None}
    said = apply(scan_file(not_null("idd", suspended=True), in_range("qty", 0), **trigger), profile)
    assert "The table has no column idd. Did you mean id?" in said

    command("export", tmp_path / "out")
    written = yaml.safe_load((tmp_path / "out/scans/orders-dq.yaml").read_text())
    assert (written["table"], written["executionSpec"]) == (TABLE, trigger["executionSpec"])
    assert written["dataQualitySpec"]["rules"][0]["suspended"] is True
    assert "No changes." in command("apply", tmp_path / "out")


def test_a_folder_may_hold_scans_in_json_beside_other_json(lake, tmp_path):
    files = {"scan.json": json.dumps(scan_file(not_null("id"))), "package.json": "{}", "list.json": "[1]"}
    said = command("apply", write(tmp_path / "code", files))
    assert "Applied 1 change." in said
    assert "list.json: A document must be a mapping" in said


def test_a_change_made_in_the_portal_is_drift(lake):
    apply(scan_file(not_null("id")))
    scan = saved()
    changed = json.loads(json.dumps(scan.definition).replace('"id"', '"qty"'))
    store_scan(scan.name, changed, source=scan.source, entry=scan.entry)

    code, said = try_to_apply(scan_file(not_null("id")))
    assert (code, saved().definition) == (2, changed)
    assert "+   - column: qty" in said
    apply(scan_file(not_null("id")), options=["--overwrite"])
    assert saved().definition == scan.definition


def test_a_removed_scan_comes_back_with_its_history_unless_it_is_another(lake):
    apply(scan_file(not_null("id")))
    run = run_now()
    assert (
        "The table of a scan cannot be changed" in try_to_apply(scan_file(not_null("id"), table="known"))[1]
    )
    command("scans", "remove", "orders-dq")
    assert "No scans yet" in command("scans", "list")

    apply(scan_file(not_null("id"), table="known"))
    assert saved().last_run is None
    command("scans", "remove", "orders-dq")
    apply(scan_file(not_null("qty")))
    assert saved().last_run == run


def test_a_schedule_runs_once_for_all_the_times_that_were_missed(lake, broker):
    apply(scan_file(not_null("id"), executionSpec={"trigger": {"schedule": {"cron": "0 5 * * *"}}}))
    tasks.tick()
    assert not ScanRun.objects.exists()

    Scan.objects.update(next_run_at=timezone.now() - timedelta(days=3))
    tasks.tick()
    tasks.tick()
    run_jobs()
    assert [(run.trigger, run.passed) for run in ScanRun.objects.all()] == [("schedule", True)]
    assert timezone.now() < saved().next_run_at <= timezone.now() + timedelta(days=1)
    assert saved().next_run_at.hour == 5


def test_runs_of_one_scan_go_in_order(lake):
    apply(scan_file(not_null("id"), **INCREMENTAL))
    first, second = services.start_run(saved(), head_start=60), services.start_run(saved())
    run_jobs()
    assert ScanRun.objects.active().count() == 2

    assert outcome_of("scans", "run", "orders-dq")[0] == 0
    assert [ScanRun.objects.get(pk=run.pk).row_count for run in (first, second)] == [2, 0]


def scanning_children():
    return [each for each in psutil.Process().children() if "isolation" in " ".join(each.cmdline())]


@pytest.mark.parametrize(
    ("limit", "value"), [("PORTAL_SCAN_SECONDS", 1), ("PORTAL_SCAN_MEGABYTES", 20)], ids=["time", "memory"]
)
def test_a_run_past_a_limit_is_killed(lake, settings, limit, value):
    apply(scan_file(ENDLESS))
    setattr(settings, limit, value)
    run = run_now()
    assert run.state == "FAILED"
    assert limit in run.message
    assert scanning_children() == []


def start_endless_run(client):
    """Returns the run's address, its worker and its process."""
    apply(scan_file(ENDLESS))
    url = client.post(f"{saved().get_absolute_url()}/run").url
    worker = threading.Thread(target=lambda: (run_jobs(), connection.close()))
    worker.start()
    while not (children := scanning_children()):
        assert worker.is_alive()
        time.sleep(0.02)
    [child] = children
    return url, worker, child


@pytest.mark.django_db(transaction=True)
def test_cancelling_kills_the_process(lake, pages, broker):
    client = pages("oncall")
    url, worker, _ = start_endless_run(client)

    assert "oncall cancelled it." in text_of(client.post(f"{url}/cancel", follow=True))
    worker.join()
    assert (scanning_children(), ScanRun.objects.get().state, saved().last_run) == ([], "CANCELLED", None)


@pytest.mark.django_db(transaction=True)
def test_work_on_rows_gives_way_a_little_at_first_and_wholly_once_it_is_long(lake, pages, broker):
    client = pages("oncall")
    url, worker, child = start_endless_run(client)

    def of_its_threads():
        return {os.getpriority(os.PRIO_PROCESS, each.id) for each in child.threads()}

    try:
        eventually(lambda: child.nice() == os.nice(0) + priority.LOW)
        eventually(lambda: len(child.threads()) > 1 and of_its_threads() == {priority.LOWEST})
    finally:
        client.post(f"{url}/cancel")
        worker.join()


def test_a_run_that_keeps_losing_its_worker_ends(lake):
    apply(scan_file(not_null("id")))
    run = services.start_run(saved())
    Job.objects.update(attempts=3)
    run_jobs()
    run.refresh_from_db()
    assert run.state == "FAILED"
    assert "Workers kept stopping" in run.message


def test_a_file_that_does_not_fit_is_never_left_out(lake):
    apply(scan_file(not_null("id")))
    write(lake, {"shop/orders/part-1.parquet": b"PAR1 cut short"})
    run = run_now()
    assert run.status == "could not run"
    assert "part-1.parquet" in run.message
