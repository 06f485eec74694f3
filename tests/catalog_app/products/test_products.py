import json
from datetime import timedelta

from django.utils import timezone

from catalog_app.entries.models import Entry
from catalog_app.products.models import ProductAsset
from portal.work import jobs
from quality_app.monitors.registration import PASS_JOB
from tests.helpers import command, exported, form_in, load, run_jobs, sync, text_of
from tests.lineage_app.helpers import event, send

ORDERS, PAY = "acme.sales.orders", "acme.hr.pay"


def test_a_stewards_product_is_a_result_and_a_facet_and_keeps_hidden_tables(pages, api):
    load(exported(ORDERS), exported(PAY), exported("acme.sales.other"))
    admin, steward, viewer = pages("admin"), pages("steward"), api("viewer")
    given = {
        "name": "Month end",
        "purpose": "For the close",
        "refresh": "daily",
        "tables": f"{ORDERS}\r\nhr.pay",
    }
    url = admin.post("/products/new", given).url
    assert "Another product has this name" in text_of(admin.post("/products/new", given))
    command("scope", "restrict", "bigquery:acme.hr", "--group", "insiders")
    [hit] = viewer.get("/api/v1/search?q=close").json()["results"]
    for query in ("", "sales"):
        assert viewer.get("/api/v1/search", {"q": query}).json()["facets"]["product"] == [
            {"value": str(hit["id"]), "label": "Month end", "count": 1}
        ]
    assert [
        each["table_id"] for each in viewer.get("/api/v1/search", {"product": hit["id"]}).json()["results"]
    ] == [ORDERS]
    assert not any(
        "hr.pay" in text_of(steward.get(url, {"tab": tab})) for tab in ("tables", "history", "aspects")
    )
    edit = f"/products/{hit['id']}/edit"
    steward.post(edit, form_in(steward.get(edit), "entry-form") | {"tables": "", "refresh": ""})
    shown = api("admin").get(f"/api/v1/products/{hit['id']}").json()
    assert (shown["tables"], shown["refresh"]) == ([PAY], "")


def test_a_product_is_rebuilt_whole_from_its_export(api, pages, tmp_path):
    load(exported(ORDERS), exported(PAY))
    steward, given = api("steward"), {"name": "Close", "purpose": "p" * 3000, "tables": [PAY, ORDERS]}
    pk = steward.post("/api/v1/products", given, format="json").json()["id"]
    browser, edit = pages("steward"), f"/products/{pk}/edit"
    assert (
        browser.post(edit, form_in(browser.get(edit), "entry-form") | {"refresh": "daily"}).status_code == 302
    )
    before = steward.get(f"/api/v1/products/{pk}").json()
    command("export", tmp_path)
    assert json.loads(command("apply", tmp_path, "--json"))["changes"] == []
    browser.post(f"/entries/{pk}/delete")
    ProductAsset.objects.all().delete()
    command("apply", tmp_path)
    assert steward.get(f"/api/v1/products/{pk}").json() == before


def test_a_refused_description_keeps_the_name_too(api, pages):
    pk = api("steward").post("/api/v1/products", {"name": "Close"}, format="json").json()["id"]
    browser, url = pages("steward"), f"/entries/{pk}/description"
    refused = browser.post(
        url, form_in(browser.get(url), "entry-form") | {"name": "New", "text": "x" * 17_000}
    )
    assert ("at most 16,384" in refused.text, Entry.objects.get(pk=pk).display_name) == (True, "Close")


def test_a_promise_is_judged_by_the_tables_loads(api):
    load(exported(ORDERS), exported(PAY))
    send(event("COMPLETE", [], ["sales.orders"], eventTime=(timezone.now() - timedelta(hours=5)).isoformat()))
    jobs.enqueue(PASS_JOB, {})
    run_jobs()
    for refresh, tables, verdict in (
        ("daily", [ORDERS], "kept"),
        ("hourly", [ORDERS, PAY], "broken"),
        ("weekly", [ORDERS, PAY], "unknown"),
    ):
        given = {"name": refresh, "refresh": refresh, "tables": tables}
        assert api("steward").post("/api/v1/products", given, format="json").json()["promise"] == verdict
    assert "One of its tables is late." in api("viewer").get("/api/v1/search?q=is+hourly+fresh").text


def test_dataplexs_products_are_mirrored(estate, api):
    estate.add_table(ORDERS)
    estate.add_entry_type("dataplex-types.global.data-product")
    place = "locations/europe-west1"
    name = f"projects/acme/{place}/entryGroups/@dataplex/entries/projects/1234/{place}/dataProducts/close"
    estate.add_entry(name, "dataplex-types.global.data-product", entrySource={"displayName": "Month end"})
    resource = "//bigquery.googleapis.com/projects/acme/datasets/sales/tables/orders"
    estate.product_assets[f"projects/acme/{place}/dataProducts/close"] = [{"resource": resource}]
    sync()
    url, steward = f"/api/v1/products/{Entry.objects.get(kind='product').pk}", api("steward")
    assert (steward.get(url).json()["name"], steward.get(url).json()["tables"]) == ("Month end", [ORDERS])
    assert steward.put(url, {"name": "Another"}, format="json").status_code == 409
