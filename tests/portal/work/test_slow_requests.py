import gzip
import json
import zlib

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from catalog_app.bulk.models import BulkChange
from portal.accounts.models import User
from portal.audit.models import AuditRecord
from portal.work import sealed
from portal.work.models import Job
from portal.work.slow_requests import JOB
from portal.work.wake import note_heartbeat
from quality_app.scans.models import ScanRun
from tests.helpers import entry, exported, load, rows_of, run_jobs, text_of
from tests.lineage_app.dbt.test_import import manifest, model
from tests.quality_app.helpers import one_of
from tests.quality_app.rows.test_failing_rows import everything_stored
from tests.quality_app.saved import add_lake, apply, run_now, scan_file

CELL = "a-cell-of-a-row"


@pytest.fixture
def pages(pages, settings):
    """A worker checks a form's token again, and does not know that this is a test's client."""

    def with_token(role, **fields):
        client = pages(role, **fields)
        client.cookies[settings.CSRF_COOKIE_NAME] = client.defaults["HTTP_X_CSRFTOKEN"] = "t" * 32
        return client

    return with_token


@pytest.fixture
def workers(db, broker):
    note_heartbeat("scans")
    note_heartbeat("sync")


@pytest.fixture
def rows_page(db, tmp_path, request):
    add_lake(tmp_path, orders={"status": ["ODD", "PAID"], "note": [CELL, ""]})
    apply(scan_file(one_of("status", "PAID")))
    url = f"{run_now().get_absolute_url()}/rules/1"
    request.getfixturevalue("workers")
    return url


def reads():
    return AuditRecord.objects.filter(action="rows.read").count()


def owners_file(rows):
    text = "table,team\n" + "".join(f"acme.sales.table_{number},finance\n" for number in range(rows))
    return {"form": "upload", "file": SimpleUploadedFile("öwners.csv", text.encode())}


def test_a_worker_reads_the_rows_once_while_the_page_shows_progress(rows_page, pages, broker):
    client = pages("oncall")
    first, second = (client.post(rows_page).url for _ in range(2))
    assert (reads(), "<progress" in client.get(first).text) == (0, True)
    assert client.get(second).context["ahead"] == 1

    run_jobs()

    assert [CELL in text_of(client.get(first)) for _ in range(2)] == [True, True]
    assert (reads(), "no-store" in client.get(first)["Cache-Control"]) == (2, True)
    assert not any(CELL in each for each in everything_stored(broker))
    for key in broker.scan_iter("portal:request:*"):
        assert 0 < broker.ttl(key) <= 300
        with pytest.raises(zlib.error):
            zlib.decompress(broker.lindex(key, -1))


def test_a_download_comes_through_a_worker(rows_page, pages):
    client = pages("oncall")
    address = client.post(rows_page, {"csv": ""}).url
    run_jobs()
    assert rows_of(client.get(address)) == [{"status": "ODD", "note": CELL}]


def test_an_answer_is_only_for_who_asked_with_the_rights_they_had(rows_page, pages):
    client = pages("oncall", can_see_sensitive=True)
    address = client.post(rows_page).url
    run_jobs()

    assert "There is no answer to show" in text_of(pages("admin").get(address))
    assert CELL in text_of(client.get(address))
    User.objects.filter(username="oncall").update(can_see_sensitive=False)
    assert "There is no answer to show" in text_of(client.get(address))


def test_a_request_of_someone_who_was_since_deactivated_is_not_run(rows_page, pages):
    pages("oncall").post(rows_page)
    User.objects.filter(username="oncall").update(is_active=False)
    run_jobs()
    assert reads() == 0


def test_a_request_whose_worker_died_is_not_run_again(rows_page, pages):
    client = pages("oncall")
    address = client.post(rows_page).url
    sealed.read(Job.objects.get(kind=JOB).payload["name"], only_once=True)
    run_jobs()
    assert (reads(), "is lost if a worker stops" in text_of(client.get(address))) == (0, True)


def test_the_page_answers_by_itself_while_redis_is_away(workers, pages, settings):
    load(exported("acme.sales.table_1"))
    settings.REDIS_URL = "redis://127.0.0.1:0"
    response = pages("steward").post("/bulk", owners_file(3000))
    change = BulkChange.objects.get()
    assert (response.url, change.rows.count()) == (change.get_absolute_url(), 3000)


def test_only_a_large_upload_goes_to_a_worker(workers, pages):
    load(exported("acme.sales.table_1"))
    client = pages("steward")
    assert client.post("/bulk", owners_file(2)).url == BulkChange.objects.get().get_absolute_url()

    address = client.post("/bulk", owners_file(3000)).url
    assert BulkChange.objects.count() == 1
    run_jobs()

    change = BulkChange.objects.latest("id")
    assert (client.get(address)["Location"], change.rows.count()) == (change.get_absolute_url(), 3000)
    assert "öwners.csv" in text_of(client.get(change.get_absolute_url()))


LATER = {"Prefer": "respond-async"}


def test_a_program_can_leave_a_query_of_rows_to_a_worker(rows_page, api):
    client, path = api("oncall"), f"/api/v1/scan-runs/{ScanRun.objects.get().pk}/rules/1/rows"
    accepted = client.post(path, {"page_size": 1}, headers=LATER)
    waiting = client.get(address := accepted["Location"])
    assert (accepted.status_code, waiting.status_code, waiting.json()["ahead"], reads()) == (202, 202, 0, 0)

    run_jobs()

    assert client.get(address).json()["rows"] == client.post(path).json()["rows"] == [["ODD", CELL]]
    assert api("admin").get(address).status_code == 404


def test_a_program_gets_the_result_or_the_refusal_of_an_upload_from_a_worker(workers, api):
    load(exported("acme.sales.table_1"))
    client = api("steward")
    addresses = [
        client.post("/api/v1/bulk-changes/upload", {"file": file}, format="multipart", headers=LATER)[
            "Location"
        ]
        for file in (owners_file(2)["file"], SimpleUploadedFile("empty.csv", b""))
    ]
    assert not BulkChange.objects.exists()
    run_jobs()
    assert [client.get(each).status_code for each in addresses] == [201, 400]
    assert BulkChange.objects.get().rows.count() == 2


def large_manifest(megabytes, pack=bytes):
    padding = {"macro.a": {"macro_sql": "ü" * (megabytes * 500_000)}}
    content = json.dumps(json.loads(manifest(model("orders"))) | {"macros": padding}, ensure_ascii=False)
    return {"manifest": SimpleUploadedFile("manifest.json", pack(content.encode()))}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_worker_reads_a_large_manifest_of_a_program_that_waits(workers, api, monkeypatch, pack):
    waited = []
    monkeypatch.setattr("portal.api.answers.time.sleep", lambda _: waited.append(run_jobs()))

    reply = api("steward").post("/api/v1/lineage/dbt", large_manifest(25, pack), format="multipart")

    assert (reply.status_code, reply.json()["source"], len(waited)) == (202, "dbt-shop", 1)
    assert entry("acme.d.orders")


def test_the_form_for_dbt_takes_more_than_other_forms_do(workers, pages, client):
    steward = pages("steward")
    assert "answer=" in steward.post("/lineage/dbt", large_manifest(25)).url
    run_jobs()
    assert entry("acme.d.orders")
    for who, path, length, limit in (
        (steward, "/lineage/dbt", 501_000_000, 500),
        (steward, "/search/assign", 21_000_000, 20),
        (client, "/lineage/dbt", 21_000_000, 20),
    ):
        refused = who.post(path, CONTENT_LENGTH=str(length))
        assert (refused.status_code, refused["Content-Type"]) == (413, "text/html; charset=utf-8")
        assert f"An upload has at most {limit} MB. Nothing was changed." in refused.text
