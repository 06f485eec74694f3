import json

import pytest
from django.utils import timezone

from tests.helpers import entry, exported, form_in, load, rows_of, sync, text_of
from tests.lineage_app.helpers import add_trips, event, send, short, trace_and_save
from tests.quality_app.saved import outcome_of

pytestmark = pytest.mark.django_db


def reached(subject):
    code, said = outcome_of("impact", subject, "--json")
    assert code == 0, said
    impact = json.loads(said)
    found = {short(each["fqn"]): each["use"] for group in impact["teams"] for each in group["tables"]}
    return found | {short(each["fqn"]): "unaffected" for each in impact["unaffected"]}


def test_direct_indirect_and_unaffected():
    add_trips()
    tables = ["staging.trips", "marts.daily_borough_revenue", "marts.borough_summary"]
    assert reached("raw.trips") == reached("acme.raw.trips.Fare_Amount") == dict.fromkeys(tables, "direct")
    assert reached("raw.trips.tolls_amount") == dict.fromkeys(tables, "unaffected")
    assert reached("raw.trips.pu_location_id") == dict(
        zip(tables, ["direct", "indirect", "indirect"], strict=True)
    )


def test_untraced_columns_are_unknown_all_the_way_down_and_a_ring_ends():
    add_trips()
    send(event("COMPLETE", ["staging.trips"], ["ml.features"]))
    trace_and_save(
        "INSERT ml.model (w) SELECT w FROM ml.features; INSERT ml.features (w) SELECT w FROM ml.model"
    )
    assert [reached("raw.trips.tip_amount")[each] for each in ("ml.features", "ml.model")] == ["unknown"] * 2
    assert reached("raw.trips.tolls_amount")["ml.model"] == "unaffected"


def test_a_table_that_only_filters_reaches_indirectly():
    trace_and_save(
        "CREATE VIEW d.v AS SELECT a.x FROM d.a WHERE a.x IN (SELECT b.y FROM d.b); "
        "CREATE VIEW d.w AS SELECT x FROM d.v"
    )
    assert reached("d.b") == {"d.v": "indirect", "d.w": "indirect"}


def test_it_can_fail_a_build():
    add_trips()
    load(exported("acme.d.alone"))
    for subject, least, code in [
        ("raw.trips.fare_amount", "direct", 1),
        ("staging.trips.zone_id", "direct", 0),
        ("staging.trips.zone_id", "indirect", 1),
        ("raw.trips.tolls_amount", "unknown", 0),
        ("alone", "indirect", 0),
        ("alone", "unknown", 1),
        ("raw.nothing", "direct", 2),
    ]:
        assert outcome_of("impact", subject, "--fail-on", least)[0] == code, subject
    assert "Did you mean tip_amount?" in outcome_of("impact", "raw.trips.tip_amuont")[1]


def test_text_markdown_a_page_and_csv_group_by_team(pages):
    add_trips()
    assert (
        "Platform (#platform)\n  direct    1 hop    acme.staging.trips: fare_amount"
        in outcome_of("impact", "raw.trips.fare_amount")[1]
    )
    markdown = outcome_of("impact", "raw.trips", "--format", "markdown")[1]
    assert "**Finance**\n" in markdown and "| acme.marts.borough\\_summary | direct | 3 |" in markdown
    client = pages("viewer")
    assert "reaches 3 tables: 3 directly" in text_of(client.get("/lineage/impact?node=raw.trips"))
    assert [each["team"] for each in rows_of(client.get("/lineage/impact?node=raw.trips&view=csv"))] == [
        "Finance",
        "Finance",
        "Platform",
    ]


def test_personal_data_is_followed_marked_dismissed_and_exported(api, pages):
    def statuses():
        found = client.get(url).json()["results"]
        return {f"{short(each['fqn'])}.{each['column']}": each["standing"] for each in found}

    def decide(table, column, choice, **more):
        return client.post(
            url,
            {"columns": [{"fqn": f"bigquery:acme.d.{table}", "column": column}], "choice": choice, **more},
        )

    def table(name, *names, **aspects):
        schema = {"fields": [{"name": each} for each in names]}
        return exported(f"acme.d.{name}", aspects={"dataplex-types.global.schema": schema} | aspects)

    marks = {f"acme.global.pii@Schema.{each}": {"kind": "CONTACT"} for each in ("Email", "phone")}
    load(
        table("people", "Email", "phone", **marks),
        table("mails", "Address", "digest"),
        table("counts", "digest"),
    )
    sql = "INSERT d.mails SELECT email, SHA256({}) FROM d.people; "
    sql += "INSERT d.counts SELECT digest FROM d.mails WHERE address = ''"
    trace_and_save(sql.format("email"))
    send(event("COMPLETE", ["d.mails"], ["d.copy"]))
    client, url = api("steward"), "/api/v1/lineage/personal-data"
    unmarked = dict.fromkeys(["d.mails.address", "d.mails.digest", "d.counts.digest"], "unmarked")
    assert statuses() == unmarked | {"d.copy.None": "unknown"}

    assert (decide("mails", "digest", "dismiss").status_code, decide("copy", None, "accept").status_code) == (
        400,
        400,
    )
    assert decide("mails", "digest", "dismiss", reason="=A salted hash").status_code == 204
    pages("steward").post(
        "/lineage/personal-data/decide", {"place": "bigquery:acme.d.mails|address", "choice": "accept"}
    )
    assert statuses() == {
        "d.mails.address": "marked",
        "d.mails.digest": "dismissed",
        "d.copy.None": "unknown",
    }
    assert (entry("acme.d.mails").sensitive_columns, entry("acme.d.mails").edits.get().type.type_id) == (
        ["Address"],
        "pii",
    )
    assert decide("mails", "address", "accept").status_code == 409
    *_, marked, last = rows_of(pages("viewer").get("/lineage/personal-data?view=csv"))
    assert (marked["column"], marked["decided_by"]) == ("address", "steward")
    assert marked["decided_at"].startswith(f"{timezone.now():%Y-%m-%d}")
    assert "steward just now" in text_of(pages("viewer").get("/lineage/personal-data?tab=marked"))
    assert (last["first_source"], last["decided_by"], last["reason"]) == (
        "acme.d.people.email",
        "steward",
        "'=A salted hash",
    )

    trace_and_save(sql.format("email || phone"))
    assert statuses()["d.counts.digest"] == "unmarked"


def test_one_column_that_cannot_be_marked_stays_ticked_and_the_others_are_marked(estate, pages):
    estate.add_table("acme.d.people", columns=["email"])
    estate.add_table("acme.d.known", columns=["email"])
    estate.in_bigquery["acme.d.people"] = {"policy_tags": {"email": ["tag"]}}
    sync()
    trace_and_save(
        ";".join(f"CREATE TABLE d.{each} AS SELECT email FROM d.people" for each in ("outside", "known"))
    )
    steward, url = pages("steward"), "/lineage/personal-data/decide"
    places = [f"bigquery:acme.d.{each}|email" for each in ("outside", "known")]

    assert steward.post(url, {"place": places, "choice": "dismiss"}).content.count(b" checked ") == 2
    page = steward.post(url, {"place": places, "choice": "accept"})
    assert all(each in text_of(page) for each in ("Marked 1 column.", "outside cannot be marked"))
    assert (form_in(page, "Dismiss")["place"], entry("acme.d.known").sensitive_columns) == (
        places[:1],
        ["email"],
    )


def test_a_column_that_is_selected_and_filters_reaches_all_that_follows(db, api):
    trace_and_save(
        "CREATE TABLE d.b AS SELECT id, status FROM d.orders WHERE status = 'PAID';"
        "CREATE TABLE d.c AS SELECT id FROM d.b"
    )
    found = api("viewer").get("/api/v1/lineage/impact", {"node": "acme.d.orders", "column": "status"}).json()
    assert found["counts"] == {"direct": 1, "indirect": 1, "unknown": 0, "unaffected": 0}
