"""The SDK's client against the demo's MCP server."""

import asyncio
import json
import sys

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.helpers import ROOT


def talk(demo, way, token, *calls):
    async def conversation():
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http:
            variables = {"PORTAL_URL": demo.url, "PORTAL_TOKEN": token}
            server = (
                StdioServerParameters(
                    command=sys.executable, args=[str(ROOT / "manage.py"), "mcp"], env=variables
                )
                if way == "stdio"
                else streamable_http_client(f"{demo.url}/mcp", http_client=http)
            )
            async with Client(server, **{"mode": "legacy"} if way == "older http" else {}) as client:
                assert len((await client.list_tools()).tools) == 7
                return [await client.call_tool(name, arguments) for name, arguments in calls]

    results = asyncio.run(conversation())
    return [each.content[0].text if each.is_error else json.loads(each.content[0].text) for each in results]


@pytest.fixture(scope="module")
def token(demo):
    return demo.command("token", "--role", "viewer", "--user", "agent").stdout.strip()


@pytest.mark.parametrize("way", ["http", "older http", "stdio"])
def test_an_agent_finds_describes_and_proposes(demo, token, way):
    found, table, several, term, graph, impact, incidents, proposal, refused = talk(
        demo,
        way,
        token,
        ("search", {"query": "daily revenue"}),
        ("describe_table", {"table": "finance.daily_revenue"}),
        ("describe_table", {"table": "invoices"}),
        ("define_term", {"term": "top line"}),
        ("lineage", {"table": "finance.daily_revenue", "direction": "upstream", "depth": 1}),
        ("impact", {"table": "online_orders", "column": "status"}),
        ("open_incidents", {}),
        (
            "propose_glossary_change",
            {"term": f"Basket over {way}", "definition": "Its lines.", "reason": "New"},
        ),
        ("search", {"query": "x", "limit": 0}),
    )
    assert found["results"][0]["table_id"] == table["table_id"] == "larkspur-analytics.finance.daily_revenue"
    assert (table["team"], table["health"]) == ("Finance Analytics", "upstream failing")
    assert table["owners"][0] == found["results"][0]["owners"][0] == {"name": table["team"], "email": None}
    assert "net_revenue" in {each["path"] for each in table["columns"]} & {
        each.get("column") for each in table["terms"]
    }
    assert ("Several tables" in several, "page_size" in refused) == (True, True)
    assert all(term["terms"][0][key] for key in ("definition", "links"))
    assert any(each["source"].endswith("fct_orders") for each in graph["edges"])
    assert "Finance Analytics" in [each["team"] for each in impact["teams"]]
    assert "Bad data in lake.curated.online_orders" in [each["title"] for each in incidents["incidents"]]
    assert (proposal["state"], proposal["author"]) == ("open", "agent")


def test_an_agent_sees_no_more_than_its_token(demo, token):
    calls = [
        ("search", {"query": "online orders"}),
        ("lineage", {"table": "finance.daily_revenue", "depth": 9}),
        ("open_incidents", {}),
    ]
    assert all("online_orders" in str(each) for each in talk(demo, "http", token, *calls))
    demo.command("scope", "restrict", "source:lake")
    try:
        assert "online_orders" not in str(talk(demo, "http", token, *calls))
    finally:
        demo.command("scope", "open", "source:lake")
    assert httpx2.post(f"{demo.url}/mcp", json={}, trust_env=False).status_code == 401
