import html
import re

import pytest

from catalog_app.aspects.models import AspectType
from catalog_app.aspects.sensitivity import marks_sensitive
from tests.google_stand_in.estate import READ_BIGQUERY, column
from tests.google_stand_in.templates import field, record
from tests.helpers import (
    CONTACTS,
    OVERVIEW,
    OWNERSHIP,
    SCHEMA,
    aspect_data,
    deliver,
    entry,
    join,
    page_of,
    sync,
    text_of,
)

TERMS, PII = "acme.global.terms", "acme.global.pii"
PARTY = field("party", "record", fields=[field("name", required=True), field("share", "double")]) | {
    "typeId": "party"
}
TEMPLATE = record(
    field("tier", "enum", required=True, values=["GOLD", "SILVER"]),
    field("days", "int"),
    field("signed", "bool"),
    field("since", "datetime"),
    field("notes", string_type="markdown"),
    PARTY,
    field("readers", "array", items={"name": "reader", "type": "record", "typeRef": "party"}),
    field("limits", "map", items=field("limit", "int")),
)
FULL = {
    "tier": "GOLD",
    "days": 30,
    "signed": False,
    "since": "2026-03-01T00:00:00Z",
    "notes": "one\ntwo",
    "party": {"name": "a", "share": 0.5},
    "readers": [{"name": "b"}],
    "limits": {"rows.max": 9},
}


@pytest.fixture
def table(estate):
    estate.add_aspect_type(TERMS, TEMPLATE)
    estate.add_aspect_type(PII, record())
    name = estate.add_table(
        "acme.sales.orders",
        columns=["id", column("buyer", "RECORD", column("Email"))],
        labels={"owner": "billing"},
    )
    sync()
    return name


def api_path(key="terms"):
    return f"/api/v1/entries/{entry('acme.sales.orders').pk}/aspects/{key}"


def form_path(key=TERMS):
    return f"/entries/{entry('acme.sales.orders').pk}/aspect?type={key}"


def filled_in(page):
    """What a browser would send back."""
    markup = page.text.partition('name="seen"')[2]
    values = {"seen": page.context["seen"]}
    for tag in re.findall(r"<input[^>]*>", markup):
        attributes = dict(re.findall(r'([\w-]+)="([^"]*)"', tag))
        values[attributes["name"]] = attributes.get("value", "")
    values |= dict(
        re.findall(
            r'<textarea[^>]* name="([^"]*)"[^>]*>\n(.*?)</textarea>',
            markup.replace("\n", "\r\n").replace(">\r\n", ">\n"),
            re.S,
        )
    )
    values |= dict(
        re.findall(r'<select[^>]* name="([^"]*)"(?:(?!</select).)*?value="([^"]*)" selected', markup, re.S)
    )
    return {name: html.unescape(value) for name, value in values.items()}


def test_a_generated_form_takes_every_kind_of_field_to_dataplex(table, estate, pages):
    steward = pages("steward")
    page = steward.get(form_path())
    for group in ("f/readers", "f/readers", "f/limits"):
        page = steward.post(form_path(), filled_in(page) | {"add_row": group})
    page = steward.post(form_path(), filled_in(page) | {"f/readers/1/name": "b", "remove_row": "f/readers/0"})
    typed = {"tier": "GOLD", "days": " 30 ", "signed": "false", "since": "2026-03-01", "notes": "one\r\ntwo"}
    typed |= {"party/name": "a", "party/share": "0.5", "limits/0-key": "rows.max", "limits/0": "9"}
    assert (
        steward.post(
            form_path(), filled_in(page) | {f"f/{name}": value for name, value in typed.items()}
        ).status_code
        == 302
    )
    deliver()
    assert estate.aspect_data(table, TERMS) == FULL
    steward.post(form_path(), filled_in(steward.get(form_path())))
    assert entry("acme.sales.orders").edits.count() == 1


@pytest.mark.parametrize(
    ("data", "inputs", "path", "cause"),
    [
        ({"tier": None}, {"tier": ""}, "tier", "This field is required."),
        ({"tier": "TIN"}, {"tier": "TIN"}, "tier", "'TIN' is not one of GOLD, SILVER."),
        ({"days": 1.5}, {"days": "1.5"}, "days", "'1.5' is not a whole number."),
        ({"since": "soon"}, {"since": "soon"}, "since", "'soon' is not a date"),
        ({"party": {"share": 1}}, {"party/share": "1"}, "party.name", "This field is required."),
        (
            {"readers": [{"name": "b", "share": "x"}]},
            {"readers/rows": "1", "readers/0/name": "b", "readers/0/share": "x"},
            "readers.0.share",
            "'x' is not a number.",
        ),
        (
            {"limits": {"a": "x"}},
            {"limits/rows": "1", "limits/0-key": "a", "limits/0": "x"},
            "limits.a",
            "'x' is not a whole number.",
        ),
    ],
)
def test_the_page_the_api_and_bulk_refuse_alike(table, api, pages, data, inputs, path, cause):
    steward, data = api("steward"), {"tier": "GOLD"} | data
    assert steward.put(api_path(), {"data": data}).json()[path][0].startswith(cause)
    page = pages("steward").post(
        form_path(), {"f/tier": "GOLD"} | {f"f/{name}": value for name, value in inputs.items()}
    )
    assert (cause in text_of(page), page.context["errors"]) == (True, [])
    change = steward.post(
        "/api/v1/bulk-changes", {"entries": [entry("acme.sales.orders").pk], "aspects": {"terms": data}}
    ).json()
    assert cause in steward.get(f"/api/v1/bulk-changes/{change['id']}/rows").json()["results"][0]["message"]
    assert TERMS not in aspect_data("acme.sales.orders")


def test_the_api_replaces_merges_and_removes(table, estate, api):
    steward = api("steward")
    assert "Did you mean days?" in steward.put(api_path(), {"data": FULL | {"dyas": 1}}).json()["dyas"][0]
    assert "can edit" in steward.put(api_path(SCHEMA), {"data": {}}).json()["detail"]
    steward.put(api_path(), {"data": FULL})
    merged = steward.patch(api_path(), {"data": {"days": None, "party": {"share": None}}}).json()["data"]
    assert merged == {key: FULL[key] for key in FULL if key != "days"} | {"party": {"name": "a"}}
    assert steward.put(api_path(), {"data": FULL | {"days": 5}, "expected": FULL}).status_code == 409
    assert steward.delete(api_path()).json()["data"] is None
    deliver()
    assert (
        estate.aspect_data(table, TERMS),
        set(entry("acme.sales.orders").edits.values_list("item__state", flat=True)),
    ) == (None, {"sent"})


def test_two_people_in_one_form_lose_nothing(table, api, pages):
    api("admin").put(api_path(), {"data": {"tier": "GOLD", "days": 1}})
    steward = pages("steward")
    typed = filled_in(steward.get(form_path())) | {"f/days": "2"}
    api("admin").patch(api_path(), {"data": {"tier": "SILVER", "days": 3}})
    page = steward.post(form_path(), typed)
    assert "days was changed to '3'" in text_of(page)
    steward.post(form_path(), filled_in(page))
    assert aspect_data("acme.sales.orders")[TERMS] == {"tier": "SILVER", "days": 2}


def test_overview_and_contacts_are_edited_though_no_entry_had_them(table, estate, pages):
    steward = pages("steward")
    steward.post(form_path(OVERVIEW), {"f/content": "<p>All <b>orders</b></p><script>x()</script>"})
    steward.post(
        form_path(CONTACTS),
        {"f/identities/rows": 1, "f/identities/0/role": "On-call", "f/identities/0/id": "p@acme.example"},
    )
    deliver()
    assert estate.aspect_data(table, CONTACTS) == {
        "identities": [{"role": "On-call", "id": "p@acme.example"}]
    }
    assert (
        entry("acme.sales.orders").described,
        "x()" in steward.get(entry("acme.sales.orders").get_absolute_url()).text,
    ) == (True, False)


def test_an_aspect_without_fields_marks_a_column_and_only_a_steward_unmarks_it(table, estate, api):
    member, path = api("viewer"), api_path("pii") + "?column=buyer.email"
    join("billing", "viewer")
    assert "has no column" in member.put(api_path("pii") + "?column=fax", {"data": {}}).json()["column"][0]
    assert member.put(path, {"data": {}}).json()["data"] == {}
    deliver()
    assert f"{PII}@Schema.buyer.Email" in estate.find(table)["aspects"]
    assert (entry("acme.sales.orders").sensitive_columns, member.delete(path).status_code) == (
        ["buyer.Email"],
        403,
    )
    api("steward").delete(path)
    deliver()
    assert (
        entry("acme.sales.orders").sensitive_columns,
        f"{PII}@Schema.buyer.Email" in estate.find(table)["aspects"],
    ) == ([], False)


@pytest.mark.parametrize(
    ("type_id", "data", "marks"),
    [
        ("personal-data", {"category": "CONTACT", "erase": False}, True),
        ("data-classification", {"level": "Public", "note": "Checked."}, False),
        ("data-classification", {"level": "RESTRICTED"}, True),
        ("data-classification", {"level": "RESTRICTED", "audience": "internal", "has_pii": False}, True),
        ("pii", {"type": "EMAIL", "masking": "NONE"}, True),
        ("governance", {"has_pii": True}, True),
        ("governance", {"has_pii": False, "level": "high"}, False),
        ("pii", {"present": False}, False),
        ("shipping", {"note": "x"}, False),
    ],
)
def test_which_aspects_mark_a_column(type_id, data, marks):
    assert marks_sensitive(AspectType(type_id=type_id), data) == marks


def test_an_admin_says_that_a_type_marks_columns(table, api):
    admin = api("admin")
    admin.put(api_path() + "?column=id", {"data": {"tier": "GOLD"}})
    assert admin.get("/api/v1/search?q=is:sensitive").json()["count"] == 0
    admin.patch(f"/api/v1/aspect-types/{TERMS}", {"marks_sensitive": "always"})
    assert admin.get("/api/v1/search?q=is:sensitive").json()["count"] == 1


def test_bigquery_tells_policy_tags_access_and_a_schedule(table, estate, google, pages, api):
    estate.in_bigquery["acme.sales"] = {
        "access": [{"role": "READER", "groupByEmail": "finance@acme.example"}]
    }
    estate.in_bigquery["acme.sales.orders"] = {
        "policy_tags": {"buyer": ["projects/acme/locations/eu/taxonomies/1/policyTags/2"]},
        "bindings": [{"role": "roles/bigquery.dataViewer", "members": ["allUsers"]}],
        "table": {"materializedView": {"refreshIntervalMs": "3600000"}, "lastModifiedTime": "1767225600000"},
    }
    sync(full=True)
    viewer, reads = pages("viewer"), google.calls["GetTable"]
    assert entry("acme.sales.orders").sensitive_columns == ["buyer", "buyer.Email"]
    page = page_of(viewer, "acme.sales.orders")
    assert all(
        said in page for said in ("Sensitive , by a policy tag", "At most every 60 minutes", "Last changed")
    )
    assert "group:finance@acme.example Read the dataset" in page_of(viewer, "acme.sales.orders", "access")
    sync()
    assert google.calls["GetTable"] == reads
    grants = api("viewer").post(f"/api/v1/entries/{entry('acme.sales.orders').pk}/access").json()["grants"]
    assert (grants[0]["member"], grants[0]["granted_on"]) == ("allUsers", "table")


def test_without_bigquerys_role_the_sync_warns_once_and_keeps_the_tags(table, estate, google):
    estate.in_bigquery["acme.sales.orders"] = {"policy_tags": {"id": ["projects/acme/policyTags/2"]}}
    sync(full=True)
    estate.project("acme").permissions.remove(READ_BIGQUERY)
    run = sync(full=True)
    assert (run.state, google.refusals[403], entry("acme.sales.orders").sensitive_columns) == (
        "succeeded",
        1,
        ["id"],
    )
    assert "roles/bigquery.metadataViewer" in run.problems.get().message


def test_conflicts_and_refusals_wait_in_the_inbox_of_those_who_can_settle_them(
    table, estate, google, api, pages
):
    member = api("viewer")
    join("billing", "viewer")
    member.put(api_path("ownership"), {"data": {"team": "billing", "on_call": "ours"}})
    estate.set_aspect(table, OWNERSHIP, {"team": "billing", "on_call": "theirs"})
    deliver()
    [conflicts, _] = member.get("/api/v1/inbox").json()["sections"]
    assert api("oncall").get("/api/v1/inbox").json()["sections"] == []
    assert "Here ours In Dataplex theirs" in text_of(pages("viewer").get("/inbox"))
    google.inject("UpdateEntry", status=403)
    member.post(f"/api/v1/edits/{conflicts['items'][0]['id']}/settle", {"choice": "ours"})
    deliver()
    assert "Refused writes 1" in text_of(pages("steward").get("/inbox"))
