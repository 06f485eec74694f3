import pyarrow as pa
import pytest

from quality_app.scans.models import Scan
from tests.helpers import form_in, run_jobs, sync, text_of
from tests.quality_app.helpers import not_null
from tests.quality_app.saved import add_lake, apply, scan_file

ROWS = {"id": list(range(200)), "status": ["open", "paid"] * 100}


def scanned():
    return sorted(Scan.objects.with_rules().live().values_list("entry__short_name", flat=True))


@pytest.fixture
def preview(db, tmp_path, pages):
    add_lake(tmp_path, orders=ROWS, refunds=ROWS, stock=ROWS, visits=ROWS)
    apply(scan_file(not_null("id")))
    steward = pages("steward")
    return steward, steward.post("/quality/bulk-rules?q=shop").url


def test_suggested_scans_are_saved_for_the_chosen_tables_and_undone(preview):
    steward, url = preview
    page = steward.get(url)
    assert ("It has rules already." in text_of(page), scanned()) == (True, ["orders"])
    form = form_in(page, 'name="entry"')
    steward.post(url, form | {"entry": form["entry"][:2]})
    assert "started already" in text_of(steward.post(url, form, follow=True))
    run_jobs()
    assert scanned() == ["orders", "refunds", "stock"]
    changed = Scan.objects.get(entry__short_name="stock", kind="quality")
    assert changed.status == "passed"

    apply(scan_file(not_null("status"), name=changed.name, table="lake.shop.stock"), options=["--overwrite"])
    assert "Somebody has changed its rules" in text_of(steward.post(url, {"undo": ""}, follow=True))
    assert scanned() == ["orders", "stock"]


def test_undoing_stops_a_batch_that_is_under_way(preview):
    steward, url = preview
    steward.post(url, form_in(steward.get(url), 'name="entry"'))
    steward.post(url, {"undo": ""})
    run_jobs()
    assert scanned() == ["orders"]


def test_the_preview_has_the_cost_and_bills_nothing(estate, api, settings):
    settings.PORTAL_ROWS_MAX_BYTES = 2**41
    for name, size in (("large", 2**40), ("huge", 2**42)):
        estate.add_table(table := f"acme.sales.{name}", columns=list(ROWS))
        estate.rows[table], estate.in_bigquery[table] = pa.table(ROWS), {"table": {"numBytes": str(size)}}
    sync()
    batch = api("steward").post("/api/v1/rule-batches", {"q": "sales"}, format="json").json()
    assert (batch["cost"]["dollars_a_run"], estate.queries) == (6.25, [])
    assert [each["state"] for each in batch["rows"]] == ["left out", "ready"]
