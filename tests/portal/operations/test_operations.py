import json
import os
import time
from unittest.mock import MagicMock

import pyarrow as pa
import pytest
from django.db import connection, transaction
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from lineage_app.openlineage.models import UnsentEvent
from lineage_app.retention import RETENTION_JOB
from portal.errors import PortalError
from portal.operations import backups
from portal.outbox.models import OutboxItem
from portal.sources.models import Source
from portal.work import jobs
from quality_app.incidents.models import Incident
from quality_app.runs import retention
from quality_app.scans.models import ScanRun
from tests.google_stand_in.errors import api_disabled
from tests.google_stand_in.estate import READ_DATA, WRITE
from tests.helpers import edit_owner, run_jobs, sync
from tests.quality_app.helpers import in_range, not_null
from tests.quality_app.saved import outcome_of, saved
from tests.quality_app.watched import SCAN, TABLE, add_scan, ago, counted, ending, report


@pytest.fixture
def acme(estate, broker):
    estate.add_table(TABLE)
    add_scan(estate, not_null("id"))
    sync()
    return estate.project("acme")


def troubles(*arguments):
    code, said = outcome_of("doctor", "--json", *arguments)
    found = json.loads(said)["findings"]
    return code, [each for each in found if each["level"] != "ok" and each["subject"] != "workers"]


def test_doctor_prints_the_command_for_each_missing_permission_and_api(acme, settings):
    assert troubles() == (0, [])
    acme.permissions -= {WRITE, READ_DATA}
    code, [data, edits, terms] = troubles("acme")
    assert (code, data["level"], edits["level"], terms["level"]) == (1, "warning", "failed", "warning")
    assert "--permissions=dataplex.entries.getData && gcloud projects" in data["remedy"]
    assert edits["remedy"] == (
        "gcloud projects add-iam-policy-binding acme --member=serviceAccount:ACCOUNT "
        "--role=roles/dataplex.catalogEditor"
    )

    acme.api_enabled, settings.REDIS_URL = False, f"unix://{settings.PORTAL_HOME}/gone"
    said = outcome_of("doctor")[1]
    assert all(
        each in said for each in ("gcloud services enable dataplex", "failed   broker", "warning  workers")
    )


def test_doctor_names_a_key_file_that_is_missing(acme, settings, monkeypatch, tmp_path):
    # A named file is never a reason to look for default credentials.
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "gone.json"))
    settings.PORTAL_GOOGLE_ENDPOINT = ""
    code, [found] = troubles()
    assert (code, found["subject"], "gone.json" in found["text"]) == (1, "credentials", True)


def test_doctor_compares_verdicts_within_the_jobs_window(estate, broker):
    rules = [not_null("id"), in_range("id", "0", "1")]
    estate.add_table(TABLE)
    add_scan(estate, *rules, executionSpec={"field": "at"})
    job = ending(estate, *(counted(each, rows=2) for each in rules))
    job["dataQualityResult"]["scannedData"] = {
        "incrementalField": {"field": "at", "end": f"{ago(days=1):%FT%T}Z"}
    }
    estate.add_job(SCAN, "1", **job)
    sync()
    estate.rows[TABLE] = pa.table({"id": [1, 2, None], "at": [ago(days=2), ago(days=2), ago(hours=1)]})
    code, [found] = troubles("--compare", "orders-dq")
    assert (code, "Dataplex says passed" in found["text"], "failed (1 of 2" in found["text"]) == (
        1,
        True,
        True,
    )


def test_metrics_give_lag_age_and_request_times(acme, api):
    edit_owner(TABLE, team="Sales")
    OutboxItem.objects.update(created_at=ago(hours=1))
    Source.objects.update(last_success_at=ago(hours=2))
    client = api("viewer")
    client.get("/api/v1/me")
    families = text_string_to_metric_families(
        client.get("/metrics", HTTP_ACCEPT="text/plain").content.decode()
    )
    found = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert (
        found["portal_sync_lag_seconds", "acme"]
        >= 7200
        > found["portal_outbox_age_seconds", "sending"]
        >= 3600
    )
    assert (found["portal_outbox_items", "sending"], found["portal_outbox_age_seconds", "conflict"]) == (1, 0)
    assert found["portal_request_seconds_count", "api-me", "2xx"] >= 1


def test_a_runaway_caller_is_refused_and_others_are_not(api, pages, settings, monkeypatch):
    settings.PORTAL_REQUESTS_A_MINUTE, runaway = 3, api("oncall")
    monkeypatch.setattr(time, "time", lambda frozen=time.time(): frozen)  # noqa: B008
    assert [runaway.get("/api/v1/me").status_code for _ in range(4)] == [200, 200, 200, 429]
    assert 0 < int(pages("oncall").get("/account")["Retry-After"]) <= 60
    assert (api("viewer").get("/api/v1/me").status_code, runaway.post("/api/v1/lineage").status_code) == (
        200,
        400,
    )


def test_probes_need_no_sign_in_and_no_known_host(db):
    statuses = [
        Client().get(each, HTTP_HOST="10.0.0.7").status_code for each in ("/health", "/ready", "/sign-in")
    ]
    assert statuses == [200, 200, 400]


def test_old_history_goes_but_what_a_scan_still_needs_stays(acme):
    rule = not_null("id")
    runs = [
        report(saved(), counted(rule, failing), at=ago(days=500 - day))
        for day, failing in enumerate([1, 0, 0, 1, 1])
    ]
    runs.append(report(saved(), state="FAILED", at=ago(days=450)))
    ScanRun.objects.update(ended_at=ago(days=450))
    Incident.objects.exclude(resolved_at=None).update(resolved_at=ago(days=450))
    jobs.enqueue(retention.JOB, {})
    run_jobs()
    assert (list(ScanRun.objects.reverse()), Incident.objects.get().state) == (
        [runs[4], runs[5]],
        "open",
    )


def test_an_old_incident_stays_while_its_alert_waits(acme):
    for failing in (1, 0):
        report(saved(), counted(not_null("id"), failing))
    Incident.objects.update(resolved_at=ago(days=450))
    alert = Incident.objects.get().alerts.create(kind="recovered")
    for state, left in (("waiting", 1), ("sent", 0)):
        alert.state = state
        alert.save()
        next(retention.forget_history(MagicMock(checkpoint={})))
        assert Incident.objects.count() == left


def test_a_restore_drops_no_table_of_another_program(db):
    assert b'"socialaccount_socialaccount"' in backups._clearing()
    connection.cursor().execute("CREATE TABLE account_balances ()")
    with pytest.raises(PortalError, match="account_balances"):
        backups._clearing()


def test_a_backup_is_private_and_replaces_only_a_file(db, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(PortalError, match="is not a file"):
        backups.back_up(pipe)
    backups.back_up(backup := tmp_path / "backup")
    assert (backup.read_bytes()[:5], backup.stat().st_mode & 0o077) == (b"PGDMP", 0)
    assert not list(tmp_path.glob(".backup-*"))


def test_an_agents_message_that_is_nested_too_deeply_is_refused(api):
    body = "[" * 300 + "]" * 300
    assert api("viewer").post("/mcp", body, content_type="application/json").status_code == 400


def test_readiness_fails_without_the_tables_and_liveness_does_not(db):
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE portal_source RENAME TO gone")
    with transaction.atomic():
        assert [Client().get(each).status_code for each in ("/health", "/ready")] == [200, 503]
        transaction.set_rollback(True)


def test_doctor_only_warns_when_it_cannot_ask_for_permissions(acme, google):
    google.inject("TestIamPermissions", status=403, reply=api_disabled(acme.number).body)
    code, [found] = troubles()
    assert (code, found["level"], "gcloud services enable" in found["remedy"]) == (0, "warning", True)


def test_an_event_that_was_never_forwarded_expires(db):
    kept, _ = (UnsentEvent.objects.create(body=b"{}", received_at=ago(days=days)) for days in (1, 401))
    jobs.enqueue(RETENTION_JOB, {})
    run_jobs()
    assert list(UnsentEvent.objects.all()) == [kept]
