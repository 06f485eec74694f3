"""graph.json is what `dataform compile --json` of @dataform/cli 3.0.52 prints for the project beside it."""

import json
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from portal.errors import PortalError
from tests.helpers import command, entry, page_of, text_of
from tests.lineage_app.helpers import edge, edges

GRAPH = Path(__file__).parent / "dataform_project/graph.json"
pytestmark = pytest.mark.django_db


@pytest.fixture
def edited(tmp_path):
    def with_text(old="", new="", **parts):
        assert old in GRAPH.read_text()
        graph = json.loads(GRAPH.read_text().replace(old, new)) | parts
        (path := tmp_path / "edited.json").write_text(json.dumps(graph))
        return path

    return with_text


def test_a_graph_gives_tables_columns_descriptions_and_assertions(pages):
    assert "dataform-shop: 4 created" in command("import_dataform", GRAPH, "--name", "shop")
    assert edges() == [
        "raw.orders > shop.orders",
        "shop.orders > shop.log",
        "shop.orders > shop.op",
        "shop.orders > shop.revenue",
    ]
    traced = edge("acme.raw.orders", "acme.shop.orders")
    assert (traced.columns["amount"], traced.origins) == (["total"], ["dataform"])
    assert (entry("acme.raw.orders").description, entry("acme.shop.revenue").kind) == (
        "From the till",
        "view",
    )
    viewer = pages("viewer")
    assert "buyer.email Mail" in page_of(viewer, "acme.shop.orders")
    assert "shop_orders_assertions_rowConditions" in page_of(viewer, "acme.shop.orders", "quality")
    assert "shop.revenue" in command("impact", "definitions/orders.sqlx")


def test_a_file_that_does_not_compile_changes_nothing_of_its_own(edited):
    def with_error_in(file):
        return edited(graphErrors={"compilationErrors": [{"fileName": file, "message": "Could not resolve"}]})

    command("import_dataform", GRAPH, "--name", "shop")
    before = edges()
    said = command("import_dataform", with_error_in("definitions/revenue.sqlx"), "--name", "shop")
    assert ("acme.shop.revenue was not read" in said, edges()) == (True, before)
    with pytest.raises(PortalError, match=r"includes/x\.js does not compile"):
        command("import_dataform", with_error_in("includes/x.js"), "--name", "shop")


def test_an_upload_needs_a_name(pages):
    def upload(name):
        file = SimpleUploadedFile("graph.json", GRAPH.read_bytes())
        return pages("steward").post("/lineage/dbt", {"manifest": file, "name": name})

    assert "Give the project a name" in text_of(upload(""))
    assert upload("shop").url == "/sources/dataform-shop"


def test_two_graphs_are_compared_with_their_assertions(edited):
    def compared(old, new):
        return json.loads(command("impact", "--base", GRAPH, "--head", edited(old, new), "--json"))

    assert compared("SELECT SUM", "select  SUM")["changes"] == []
    assert compared("AS total", "AS gross")["breaks"] == [
        "acme.checks.shop_orders_assertions_rowConditions",
        "acme.shop.revenue",
    ]
    later = compared("id > (SELECT", "id >= (SELECT")
    assert (later["breaks"], "acme.shop.revenue" in later["alters"]) == ([], True)
