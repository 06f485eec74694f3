"""What a manifest says besides its SQL, in the forms of dbt 1 and of Fusion."""

import json

import pytest

from portal.errors import PortalError, StateConflict
from tests.helpers import command, entry, exported, load, page_of
from tests.lineage_app.dbt.test_import import manifest, model
from tests.lineage_app.helpers import edges

pytestmark = pytest.mark.django_db
A = "acme.d.a"


@pytest.fixture
def written(tmp_path):
    def write(*nodes, name="manifest.json", project="shop", **parts):
        (path := tmp_path / name).write_text(
            json.dumps(json.loads(manifest(*nodes, project=project)) | parts)
        )
        return path

    return write


@pytest.mark.parametrize("is_fusion", [False, True])
def test_documented_columns_show_without_a_catalog_with_their_tags_and_meta(written, pages, api, is_fusion):
    said = {"tags": ["join-key"], "meta": {"maturity": "gold"}}
    column = {"description": "Who bought", "data_type": "int64"}
    column |= {"config": said, "meta": None} if is_fusion else said
    command("import_dbt", written(model("a", columns={"buyer_ref": column})))
    page = page_of(pages("viewer"), A)
    assert "It may have more" in page
    assert "buyer_ref int64 Who bought join-key maturity: gold" in page
    for query in ('tag="join-key"', "column:buyer_ref"):
        assert api("viewer").get("/api/v1/search", {"q": query}).json()["results"][0]["table_id"] == A
    described = api("steward").put(
        f"/api/v1/entries/{entry(A).pk}/description", {"column": "buyer_ref", "text": "Ours"}
    )
    assert (described.status_code, "buyer_ref int64 Ours" in page_of(pages("viewer"), A)) == (204, True)


def test_a_contract_is_a_schema_and_an_edit_that_leaves_it_breaks(written):
    def with_sql(sql, name):
        contract = {"contract": {"enforced": True}, "columns": {"x": {"data_type": "int64"}, "y": {}}}
        return written(model("a", sql=sql, **contract), name=name)

    base, head = with_sql("SELECT 1 AS x, 2 AS y", "base.json"), with_sql("SELECT 1 AS x", "head.json")
    command("import_dbt", base)
    assert entry(A).column_count == 2
    assert "Its contract and its SQL differ in y" in command("impact", "--base", base, "--head", head)


def test_a_test_is_listed_until_it_has_run_and_never_names_another_dataset(written, pages, tmp_path):
    def test(name, *parents):
        about = {"test_metadata": {"name": name.partition("_")[0]}, "column_name": "id", "attached_node": "a"}
        return model(name, *parents, kind="test", **about)

    nodes = [
        model("a"),
        model("pay", schema="secret"),
        test("unique_a_id", "a"),
        test("related_a_pay", "pay", "a"),
    ]
    command("import_dbt", written(*nodes))
    page = page_of(pages("viewer"), A, "quality")
    assert ("unique id unique_a_id" in page, "related id" in page, "a_pay" in page) == (True, True, False)

    about = {"dbt_schema_version": "https://example.com/dbt/run-results/v6.json", "invocation_id": "1"}
    results = [{"unique_id": each, "status": "pass"} for each in ("unique_a_id", "related_a_pay")]
    (tmp_path / "run_results.json").write_text(json.dumps({"metadata": about, "results": results}))
    command("import_dbt", written(*nodes))
    assert "Tests without a result" not in page_of(pages("viewer"), A, "quality")


def test_a_metric_reads_the_model_behind_its_semantic_model_and_a_date_deprecates(written):
    def node(kind, parent):
        return {"resource_type": kind, "name": "revenue", "depends_on": {"nodes": [parent]}}

    parts = {"semantic_models": {"s": node("semantic_model", "a")}, "metrics": {"m": node("metric", "s")}}
    command("import_dbt", written(model("a", deprecation_date="2031-05-01T00:00:00+00:00"), **parts))
    assert (len(edges()), entry(A).lifecycle) == (1, "deprecated")
    assert "revenue" in command("impact", A)


def test_a_model_is_found_by_name_id_and_file_unless_the_name_fits_several(written, api):
    more = {"name": "stg_customers", "alias": "customers_v2", "original_file_path": "models/c.sql"}
    command("import_dbt", written({"model.shop.c": model("a")["a"] | more}))
    for name in ("STG_CUSTOMERS", "model.shop.c", "models/c.sql"):
        assert (
            api("viewer").get("/api/v1/owner", {"table": name}).json()["fqn"]
            == "bigquery:acme.d.customers_v2"
        )
        assert "customers_v2" in command("impact", name)
    load(exported("other.d.stg_customers"))
    with pytest.raises(StateConflict, match="Several tables are called STG_CUSTOMERS"):
        command("impact", "STG_CUSTOMERS")
    with pytest.raises(PortalError, match="Neither the catalog"):
        command("impact", "models/nothing.sql")
