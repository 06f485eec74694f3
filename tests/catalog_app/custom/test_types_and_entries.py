import pytest

from catalog_app.aspects.models import AspectType
from catalog_app.entries.models import Entry
from catalog_app.types.field_rows import record_from, rows_of
from catalog_app.types.templates import BadTemplate, checked_template
from portal.outbox.models import OutboxItem
from tests.catalog_app.edits.test_aspects import TEMPLATE
from tests.google_stand_in.estate import type_resource
from tests.helpers import OWNERSHIP, command, deliver, sync, text_of

TERMS, REPORT = "acme.global.terms", "acme.global.report"
NAME = "projects/acme/locations/global/entryGroups/custom/entries/board"
DAYS = {"name": "days", "type": "int"}


@pytest.fixture
def admin(estate, api):
    estate.add_table("acme.sales.orders")
    sync()
    return api("admin")


def states():
    return list(OutboxItem.objects.order_by("id").values_list("state", flat=True))


def test_a_type_defined_on_the_page_reaches_dataplex(admin, estate, pages):
    rows = {
        "rows": 2,
        "0/name": "tier",
        "0/kind": "choice",
        "0/choices": "GOLD, SILVER",
        "0/required": "true",
    }
    rows |= {
        "1/name": "readers",
        "1/kind": "record",
        "1/amount": "a list",
        "1/fields/rows": 1,
        "1/fields/0/name": "team",
    }
    form = {"type_id": "terms", "project": "acme", "location": "global", "marks_sensitive": "auto"}
    form |= {f"f/fields/{name}": value for name, value in rows.items()}
    page = pages("admin").post("/setup/aspect-types/new", form | {"f/fields/0/choices": ""})
    assert "tier: An enum needs its values." in text_of(page)
    assert pages("admin").post("/setup/aspect-types/new", form).status_code == 302
    path = f"/api/v1/entries/{Entry.objects.tables().get().pk}/aspects/terms"
    assert (
        admin.put(path, {"data": {"tier": "gold", "readers": [{"team": "a"}]}}).json()["edit"]["state"]
        == "kept"
    )
    deliver(2)
    assert (states(), AspectType.objects.get(key=TERMS).origin) == (["sent", "sent"], "dataplex")
    assert estate.aspect_data(Entry.objects.tables().get().name, TERMS) == {
        "tier": "GOLD",
        "readers": [{"team": "a"}],
    }


def test_rows_give_back_the_template_that_they_were_made_from():
    template = checked_template(TEMPLATE)
    assert checked_template(record_from(rows_of(template), template), template) == template


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ([DAYS, DAYS], "days comes twice"),
        ([{"name": "a.b", "type": "int"}], "Field 1: A name starts with a letter"),
        ([{"name": "a", "type": "integer"}], "a: The type is integer"),
        ([{"name": "a", "type": "array"}], "a.items: The type is missing"),
        ([{"name": "a", "typeRef": "b"}], "No record has the typeId b"),
        ([DAYS | {"constrains": {}}], "Did you mean constraints?"),
    ],
)
def test_a_bad_template_is_refused_with_its_field(fields, cause):
    with pytest.raises(BadTemplate, match=cause):
        checked_template({"recordFields": fields})


def test_a_change_of_a_type_merges_survives_a_sync_and_can_conflict(admin, estate, pages):
    admin.post("/api/v1/aspect-types", {"key": TERMS, "template": {"recordFields": [DAYS]}})
    deliver()
    path, resource = f"/api/v1/aspect-types/{TERMS}", type_resource(TERMS)
    assert "stays as it is" in admin.patch(path, {"template": {"recordFields": []}}).json()["template"][0]
    admin.patch(path, {"template": {"recordFields": [{"name": "note", "type": "string"}, DAYS]}})
    estate.resources[resource]["description"] = "Theirs"
    sync()
    assert len(admin.get(path).json()["template"]["recordFields"]) == 2
    deliver()
    assert [each["index"] for each in estate.resources[resource]["metadataTemplate"]["recordFields"]] == [
        2,
        1,
    ]
    assert admin.get(path).json()["description"] == "Theirs"

    for choice, kept in (("discard", "Theirs 2"), ("ours", "Ours")):
        admin.patch(path, {"description": "Ours"})
        estate.resources[resource]["description"] = "Theirs 2" if choice == "discard" else "Theirs 3"
        deliver()
        assert "In Dataplex Theirs" in text_of(pages("admin").get("/inbox"))
        admin.post(
            f"/api/v1/writes/{admin.get('/api/v1/writes').json()['results'][0]['id']}/settle",
            {"choice": choice},
        )
        deliver()
        assert admin.get(path).json()["description"] == estate.resources[resource]["description"] == kept


@pytest.fixture
def create(admin):
    admin.post("/api/v1/entry-types", {"key": REPORT, "required_aspects": ["ownership"]})
    body = {"entry_type": REPORT, "entry_id": "board", "display_name": "Board report"}
    return lambda **more: admin.post(
        "/api/v1/entries", body | {"aspects": {"ownership": {"team": "finance"}}} | more
    )


def test_a_type_that_requires_ownership_refuses_an_entry_without_it(create, admin, pages):
    for aspects in ({}, {"ownership": {"on_call": "x"}}):
        assert "must have an owner" in create(aspects=aspects).json()[f"{OWNERSHIP}.team"][0]
    form = {
        "display_name": "Board",
        "entry_id": "board",
        "project": "acme",
        "location": "global",
        "group": "custom",
    }
    assert "must have an owner" in text_of(pages("steward").post(f"/entries/new?type={REPORT}", form))
    assert not Entry.objects.filter(name=NAME).exists()
    path = (
        "/api/v1"
        + pages("steward")
        .post(f"/entries/new?type={REPORT}", form | {"a0/team": "finance", "a0/on_call": "x"})
        .url
    )
    assert "must have Ownership" in admin.delete(f"{path}/owner").json()["detail"]
    assert (
        "must have an owner"
        in admin.patch(f"{path}/owner", {"team": None, "on_call": "#x"}).json()["team"][0]
    )
    assert "has an entry with this id" in create().json()["entry_id"][0]


def test_a_custom_entry_goes_through_the_outbox_once_even_if_the_answer_is_lost(
    create, admin, estate, google
):
    path = f"/api/v1/entries/{create().json()['id']}"
    admin.patch(f"{path}/owner", {"team": "treasury"})
    assert sync().counts.get("deleted") is None
    assert admin.get("/api/v1/search?q=board").json()["results"][0]["team"] == "treasury"
    google.inject("CreateEntry", drop="after", times=1)
    deliver(3)
    assert (estate.aspect_data(NAME, OWNERSHIP), set(states())) == ({"team": "treasury"}, {"sent"})
    assert (admin.get(path).json()["is_draft"], admin.delete(path).status_code) == (False, 400)
    assert "updated" not in sync().counts


def test_a_refused_entry_waits_in_the_inbox_and_can_be_discarded(create, admin, google, pages):
    create()
    google.inject("CreateEntry", status=403)
    deliver(2)
    assert "needs roles/dataplex.catalogEditor" in text_of(pages("steward").get("/inbox"))
    pages("steward").post(
        f"/writes/{OutboxItem.objects.get(state='refused').pk}/settle", {"choice": "discard"}
    )
    assert (admin.get("/api/v1/search?q=board").json()["count"], states()) == (
        0,
        ["sent", "discarded", "discarded"],
    )
    assert create().json()["team"] == "finance"


def test_with_write_back_off_all_of_it_waits_and_then_goes_in_order(admin, estate, request):
    command("source", "set", "acme", "--no-write-back")
    request.getfixturevalue("create")()
    deliver()
    assert set(states()) == {"kept"}
    command("source", "set", "acme", "--write-back")
    deliver(2)
    assert estate.aspect_data(NAME, OWNERSHIP) == {"team": "finance"}


def test_types_and_entries_need_no_cloud_account(api, pages):
    admin = api("admin")
    form = {
        "type_id": "report",
        "project": "_portal",
        "location": "global",
        "required_aspects": "_portal.global.ownership",
    }
    pages("admin").post("/setup/entry-types/new", form)
    body = {"entry_type": "_portal.global.report", "entry_id": "board", "fqn": "custom:board"}
    made = admin.post("/api/v1/entries", body | {"aspects": {"ownership": {"team": "finance"}}}).json()
    assert admin.get("/api/v1/owner?table=custom:board").json()["team"] == "finance"
    assert "exists only in the portal" in text_of(pages("viewer").get(made["url"]))
    assert "Entries made in the portal" in text_of(pages("admin").get("/sources"))
    assert admin.delete(f"/api/v1/entries/{made['id']}").status_code == 204
