import json

import pytest
from asgiref.sync import async_to_sync, sync_to_async

from catalog_app.statuses.services import set_status
from portal.accounts.viewer import SYSTEM
from portal.agents.tools import Tools
from tests.helpers import columns, contacts, entry, exported, load, ownership
from tests.lineage_app.helpers import trace_and_save

WIDE = "acme.sales.wide"


@pytest.fixture
def tools(api):
    client = api("viewer")
    return Tools(sync_to_async(lambda path, body: client.get(f"/api/v1/{path}").json()))


@pytest.fixture
def describe(tools):
    return async_to_sync(tools.describe_table)


@pytest.fixture
def wide(db):
    fields = [{"name": f"c{each}", "dataType": "STRING", "description": "Long. " * 60} for each in range(900)]
    aspects = {
        "dataplex-types.global.schema": {"fields": fields},
        "dataplex-types.global.overview": {"content": "Do not sum across currencies. " * 500},
        "acme.global.usage": {"restricted_to": "finance"},
        "acme.global.usage@Schema.c1": {"restricted_to": "hr"},
    }
    aspects |= contacts("ada@acme.example", "bob@acme.example")
    load(exported(WIDE, aspects=aspects), exported("acme.sales.better"))
    set_status(
        entry(WIDE), "deprecated", "Counts refunds twice", "2030-01-31", "acme.sales.better", actor=SYSTEM
    )


def test_a_wide_table_is_described_briefly_with_all_that_should_stop_an_agent(wide, describe):
    table = describe("sales.wide")
    assert len(json.dumps(table)) < 12_000
    assert (len(table["columns"]), table["columns_left_out"], table["column_count"]) == (40, 860, 900)
    assert [each["email"] for each in table["owners"]] == ["ada@acme.example", "bob@acme.example"]
    assert "Do not sum across currencies." in table["overview"]
    assert table["aspects"] == [
        {"type": "acme.global.usage", "data": '{"restricted_to": "finance"}'},
        {"type": "acme.global.usage", "column": "c1", "data": '{"restricted_to": "hr"}'},
    ]
    warned = " ".join(table["warnings"])
    assert all(each in warned for each in ("Counts refunds twice", "31 Jan 2030", "acme.sales.better"))
    assert any(each.startswith("Last changed") for each in table["facts"])


def test_an_agent_can_ask_for_some_columns_or_for_whole_texts(wide, describe):
    assert [each["path"] for each in describe(WIDE, columns="C899")["columns"]] == ["c899"]
    whole = describe(WIDE, full=True)
    assert (len(whole["columns"]), "…" in json.dumps(whole, ensure_ascii=False)) == (300, False)


def test_an_agent_hears_what_a_table_inherits_and_what_is_deprecated_upstream(wide, describe, tools):
    dataset = exported("acme.hr", **ownership("People", classification="restricted"))
    table = exported("acme.hr.pay", aspects=columns("c1"))
    table["entry"]["parentEntry"] = dataset["entry"]["name"]
    load(dataset, table)
    trace_and_save("CREATE TABLE hr.pay AS SELECT c1 FROM sales.wide")
    said = describe("hr.pay")
    assert "Classification: restricted" in said["facts"]
    assert (said["columns"][0]["description"][:5], said["columns"][0]["inherited_from"]) == ("Long.", WIDE)
    nodes = async_to_sync(tools.lineage)("hr.pay")["nodes"]
    assert {each.get("lifecycle") for each in nodes} == {None, "deprecated"}
