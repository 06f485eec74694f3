"""A real company's catalog, served by the stand-in and synced through Celery."""

import pytest
from playwright.sync_api import expect

from tests.end_to_end.running_portal import Portal, eventually
from tests.google_stand_in import StandIn
from tests.helpers import CONTACTS, shared_catalog

LEAVER, HEIR = "person021@example.com", "heir@example.com"


def states(api):
    return [
        run["state"] if run["finished_at"] else "running" for run in api("GET", "sync-runs").json()["results"]
    ]


def listed_in(entry):
    aspects = {key.rpartition(".")[2]: each["data"] for key, each in entry.get("aspects", {}).items()}
    return [each["id"] for each in aspects.get("contacts", {}).get("identities", [])]


@pytest.fixture(scope="module")
def stand_in():
    with StandIn() as server:
        server.estate.load_export(shared_catalog())
        yield server


@pytest.fixture(scope="module")
def portal(stand_in, tmp_path_factory, migrated):
    with Portal(
        migrated(tmp_path_factory.mktemp("real") / "home"), PORTAL_GOOGLE_ENDPOINT=stand_in.url
    ).start() as running:
        api, projects = running.api(), {each["name"].split("/")[1] for each in shared_catalog()}
        api("POST", "sources", projects=sorted(projects), write_back=True)
        eventually(lambda: sum(state != "running" for state in states(api)) == len(projects), 240)
        assert set(states(api)) == {"succeeded"}
        yield running


@pytest.fixture(scope="module")
def signed_in(chromium, portal):
    portal.command("user", "set", "steward", "--role", "steward")
    page = chromium.new_page()
    page.goto(portal.command("user", "link", "steward").stdout.split()[-1])
    return {"base_url": portal.url, "storage_state": page.context.storage_state()}


def test_every_table_has_the_owners_that_it_lists(portal):
    api, found = portal.api("viewer"), {}
    for page in range(1, 6):
        found |= {
            each["fqn"]: each for each in api("GET", f"entries?page_size=500&page={page}").json()["results"]
        }
    for entry in shared_catalog():
        listed = sorted(listed_in(entry), key=lambda name: "@" in name)
        answer = found[entry["fullyQualifiedName"]]
        assert [each["name"] for each in answer["owners"]] == listed, answer["fqn"]
        assert answer["team"] == next(iter(listed), None)
    assert not any("@" in each["name"] for each in api("GET", "teams").json()["results"])
    sql = "SELECT " + "column_name, " * 1000 + "1 FROM ads.ppa_measurements"
    [answer] = api("GET", f"search?q={sql}").json()["answers"]
    assert len(answer["owners"]) == 3


def test_pasted_sql_keeps_its_lines_and_may_be_long(open_page):
    page = open_page(permissions=["clipboard-read", "clipboard-write"])
    sql = "#standardSQL\n-- FROM old.one, isn't it?\nSELECT\n" + "  column_name, -- why\n" * 400
    page.evaluate(
        "text => navigator.clipboard.writeText(text)", f"{sql} 1 FROM ads.ppa_measurements JOIN no.such"
    )
    page.get_by_role("combobox", name="Search").press("Control+V")
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="Answer")).to_contain_text("person103@example.com")
    expect(page.get_by_text("The catalog has no table no.such.")).to_be_visible()


def test_after_a_handover_the_leaver_is_on_no_page(portal, stand_in, open_page):
    api = portal.api()
    for name, address in (("leaver", LEAVER), ("heir", HEIR)):
        portal.command("user", "set", name, "--email", address)
    said = {"on_call": f"A Leaver <{LEAVER}>, #data", "contacts": [LEAVER], "members": ["leaver"]}
    team = api("POST", "teams", name="Data", **said).json()
    tables = api("GET", f"search?team={LEAVER}&page_size=100").json()["results"]
    api("PATCH", f"entries/{tables[0]['id']}/owner", team="Data")
    paths = [
        *("/", "/teams", "/teams?tab=people", "/teams?tab=people&page=2", "/teams?tab=people&page=3"),
        *(f"/teams/{team['id']}", f"/teams/{team['id']}/edit", "/reviews", "/reviews?page=2", "/inbox"),
        *(f"/search?q=who owns {tables[0]['table_id']}", f"/coverage?by=team&dataset={tables[0]['dataset']}"),
        *(f"{each['url']}{tab}" for each in tables for tab in ("", "?tab=aspects")),
    ]
    page = open_page(viewport={"width": 375, "height": 740})

    def showing_the_leaver():
        return [
            path
            for path in paths
            if page.goto(path).ok and (LEAVER in (markup := page.content()) or "leaver" in markup.lower())
        ]

    assert len(showing_the_leaver()) > 2 * len(tables)
    page.goto("/bulk")
    page.get_by_label("From").fill("leaver")
    page.get_by_label("To", exact=True).fill("heir")
    page.get_by_role("button", name="Preview the handover").click()
    expect(page.get_by_text("cannot be changed from here")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_role("button", name=f"Apply to {len(tables) + 1} places").click()
    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    eventually(lambda: not api("GET", "edits?state=sending").json()["count"])

    assert showing_the_leaver() == []
    assert api("GET", f"search?team={HEIR}").json()["count"] == len(tables)
    in_dataplex = stand_in.estate.aspect_data(tables[0]["name"], CONTACTS)
    assert HEIR in str(in_dataplex) and LEAVER not in str(in_dataplex)
