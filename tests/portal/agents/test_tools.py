import json

import pytest
from asgiref.sync import async_to_sync, sync_to_async

from catalog_app.statuses.services import set_status
from portal.accounts.viewer import SYSTEM
from portal.agents.tools import Tools
from tests.helpers import contacts, entry, exported, load

WIDE = "acme.sales.wide"


@pytest.fixture
def describe(api):
    client = api("viewer")
    tools = Tools(sync_to_async(lambda path, body: client.get(f"/api/v1/{path}").json()))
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
    set_status(entry(WIDE), "deprecated", "Counts refunds twice", "", "acme.sales.better", actor=SYSTEM)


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
    assert all(each in " ".join(table["warnings"]) for each in ("Counts refunds twice", "acme.sales.better"))
    assert any(each.startswith("Last changed") for each in table["facts"])


def test_an_agent_can_ask_for_some_columns_or_for_whole_texts(wide, describe):
    assert [each["path"] for each in describe(WIDE, columns="C899")["columns"]] == ["c899"]
    whole = describe(WIDE, full=True)
    assert (len(whole["columns"]), "…" in json.dumps(whole, ensure_ascii=False)) == (300, False)
