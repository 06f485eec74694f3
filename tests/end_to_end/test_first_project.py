"""A company's first project, with all that such projects have, served by the stand-in to a running portal."""

import json
import re

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from playwright.sync_api import expect

from tests import google_sql
from tests.end_to_end.running_portal import Portal, eventually
from tests.google_stand_in import StandIn, templates
from tests.google_stand_in.errors import Refusal
from tests.google_stand_in.estate import SYSTEM, USE_TYPES
from tests.google_stand_in.pubsub_service import Subscription
from tests.quality_app.helpers import in_range, not_null
from tests.quality_app.watched import add_scan, counted, ending

OWNERSHIP, ORDERS, STAFF = "governance.global.ownership", "acme.sales.orders", "acme.hr.staff"
SECRET = "projects/governance/locations/eu/taxonomies/1/policyTags/2"
WITH_LINEAGE = {"PORTAL_JOBS_MAX_BYTES": str(10**10), "PORTAL_LINEAGE_CALLS": "100"}
ROWS = pa.table({"qty": [1, -4, 2], "region": ["eu", "us", "eu"], "email": ["ada@example.com"] * 3})


def fill(estate):
    estate.analyser, estate.longest_pull_seconds = google_sql.analyse, 1
    estate.add_project("acme", "1234")
    estate.regions.append("me-central2")
    estate.forbidden_locations = {"me-central2": Refusal(403, "Not allowed.")}
    estate.add_aspect_type(OWNERSHIP, templates.OWNERSHIP)
    estate.add_term(estate.add_glossary("terms", project="governance"), "Order")
    estate.add_sharded_table("acme.ga.events_", {"20260101": ROWS}, aspects={OWNERSHIP: {"team": "Growth"}})

    estate.add_table(ORDERS, columns=ROWS.column_names, aspects={OWNERSHIP: {"team": "Sales"}})
    estate.rows[ORDERS], estate.closed_tags = ROWS, {SECRET}
    estate.in_bigquery[ORDERS] = {"policy_tags": {"email": [SECRET]}}
    scan = add_scan(estate, rule := in_range("qty", "0"))
    estate.add_job(scan, "1", **ending(estate, counted(rule, 1, rows=3)))

    policies = {f"{SYSTEM}.global.bigquery-policy": {"numRowAccessPolicies": 1}}
    estate.add_table(STAFF, columns=ROWS.column_names, aspects=policies)
    estate.rows[STAFF], estate.in_bigquery[STAFF] = ROWS, {"row_policy": pc.field("region") == "eu"}

    estate.add_project("compute")
    fills_orders = f"INSERT {ORDERS} (qty) SELECT qty FROM `acme.ga.events_*`"
    estate.add_query_job(
        fills_orders, "INSERT", into=ORDERS, reads=["acme.ga.events_20260101"], project="compute"
    )


@pytest.fixture(scope="module")
def connected(tmp_path_factory, migrated):
    with StandIn(checks_discovery=True) as google:
        fill(google.estate)
        Subscription(google.estate, "projects/acme/subscriptions/portal")
        with Portal(
            migrated(tmp_path_factory.mktemp("first") / "home"),
            PORTAL_GOOGLE_ENDPOINT=google.url,
            **WITH_LINEAGE,
        ).start() as portal:
            portal.command("source", "add-google", "acme", "governance", "--write-back")
            portal.command("source", "set", "acme", "--job-project", "compute", "--feed", "portal")
            portal.command("sync")
            yield portal, google.estate
        assert google.own_errors == []


@pytest.fixture
def signed_in(connected):
    return {"base_url": connected[0].url}


def troubles(portal, status=0):
    findings = json.loads(portal.command("doctor", "--json", status=status).stdout)["findings"]
    return [each for each in findings if each["level"] != "ok"]


def test_the_three_jobs_get_done_and_every_warning_can_be_cleared(connected, open_page, tmp_path):
    portal, estate = connected
    analyst, steward, on_call = map(portal.api, ("viewer", "steward", "oncall"))

    # The only trouble is a missing grant, and doctor says where to give it.
    estate.project("governance").permissions.remove(USE_TYPES)
    assert {each["subject"] for each in troubles(portal, status=1)} == {"governance"}
    estate.project("governance").permissions.add(USE_TYPES)
    assert troubles(portal) == []
    runs = portal.api()("GET", "sync-runs").json()["results"]
    assert {(each["state"], len(each["problems"])) for each in runs if each["finished_at"]} == {
        ("succeeded", 0)
    }

    # The analyst asks about a shard, and sees a change in Google without a sync.
    assert analyst("GET", "owner?table=acme.ga.events_20260101").json()["team"] == "Growth"
    estate.set_aspect(estate.bigquery_name(STAFF.split("."), "eu"), OWNERSHIP, {"team": "People"})
    eventually(lambda: analyst("GET", f"owner?table={STAFF}").json()["team"] == "People")

    # The steward's edit reaches Google, in the type of the governance project.
    [orders] = steward("GET", f"search?q={ORDERS} type=table").json()["results"]
    steward("PATCH", f"entries/{orders['id']}/owner", team="Billing").raise_for_status()
    name = estate.bigquery_name(ORDERS.split("."), "eu")
    eventually(lambda: estate.aspect_data(name, OWNERSHIP) == {"team": "Billing"})

    # On-call goes from the failure to its rows, and upstream through the compute project's job.
    [run] = eventually(lambda: on_call("GET", "scan-runs").json()["results"])
    rows = on_call("POST", f"scan-runs/{run['id']}/rules/1/rows").json()
    assert (rows["columns"], rows["rows"]) == (["qty", "region"], [["-4", "us"]])
    assert "events_" in on_call("GET", f"lineage/graph?node={ORDERS}").text

    # A scan that a row policy cuts short is no pass, until the account sees every row.
    scan = {"name": "staff", "table": STAFF, "runner": "portal"}
    scan["dataQualitySpec"] = {"rules": [not_null("qty", dimension="COMPLETENESS")]}
    (file := tmp_path / "staff.json").write_text(json.dumps(scan))
    portal.command("apply", file)
    assert "row-level security" in "".join(
        vars(portal.command("gate", "staff", status=2))[each] for each in ("stdout", "stderr")
    )
    estate.in_bigquery[STAFF]["row_policy"] = pc.scalar(True)
    portal.command("gate", "staff")

    page = open_page()
    page.goto(portal.link)
    page.goto("/sources")
    expect(page.get_by_text(re.compile("The change feed is alive"))).to_be_visible()
    assert troubles(portal) == []
