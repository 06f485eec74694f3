import pytest

from catalog_app.entries.models import Entry
from catalog_app.ownership.models import Owner, OwnershipPolicy
from catalog_app.policy import services
from portal.work import jobs
from tests.google_stand_in.estate import WRITE, type_resource
from tests.google_stand_in.templates import field, record
from tests.helpers import (
    CONTACTS,
    OWNERSHIP,
    aspect_data,
    command,
    deliver,
    edit_owner,
    entry,
    exported,
    form_in,
    load,
    page_of,
    sync,
    team_of,
    text_of,
)

pytestmark = pytest.mark.django_db
ORDERS = "acme.sales.orders"


def says(aspect=None, contacts=(), **labels):
    aspects = {OWNERSHIP: aspect} if aspect else {}
    if contacts:
        aspects[CONTACTS] = {
            "identities": [dict(zip(("role", "name", "id"), each, strict=False)) for each in contacts]
        }
    return {"aspects": aspects, "labels": labels}


@pytest.mark.parametrize(
    ("table", "dataset", "team", "on_call", "inherited"),
    [
        (says(), says(), None, None, False),
        (says({"team": "a"}, [("owner", "b")], owner="c"), says({"team": "d"}), "a", None, False),
        (says(None, [("steward", "s"), ("Data Owner", "b")], owner="c"), says(), "b", None, False),
        (says(team="t", owner="c"), says({"team": "d"}), "c", None, False),
        (says(), says({"team": "d", "on_call": "#d"}), "d", "#d", True),
        (says(), says(team="d", oncall="rota"), "d", "rota", True),
        (says({"on_call": "#own"}), says({"team": "d", "on_call": "#d"}), "d", "#own", True),
        (says({"team": "a"}), says({"team": "d", "on_call": "#d"}), "a", None, False),
        (says({"team": "d"}), says({"team": "d", "on_call": "#d"}), "d", "#d", False),
        (
            says({"team": "a"}, [("On-call", "Rota", "rota@example.com")]),
            says(),
            "a",
            "rota@example.com",
            False,
        ),
        (says({"team": "a"}, owner="c", oncall="c-rota"), says(), "a", None, False),
        (says({"team": "  "}, owner=""), says(), None, None, False),
    ],
)
@pytest.mark.parametrize("dataset_last", [False, True])
def test_who_owns_and_whom_to_page(api, table, dataset, team, on_call, inherited, dataset_last):
    lines = [exported("acme.sales", **dataset), exported(ORDERS, **table)]
    for line in reversed(lines) if dataset_last else lines:
        load(line)

    assert api("viewer").get("/api/v1/owner?table=sales.orders").json() == {
        "fqn": f"bigquery:{ORDERS}",
        "team": team,
        "on_call": on_call,
        "inherited_from": "bigquery:acme.sales" if inherited else None,
        "owners": [{"name": team, "email": None}] if team else [],
    }


def test_the_page_says_where_the_owner_comes_from_and_what_disagrees(pages):
    table = says(
        {"team": "Billing"},
        [("owner", "Billing team"), ("steward", "Stewards")],
        owner="core",
        team="billing",
    )
    load(exported("acme.sales", **says({"team": "platform"})), exported(ORDERS, **table))

    page = page_of(pages("viewer"), ORDERS)

    assert "Billing Named in this table's ownership aspect. The dataset sales says platform." in page
    assert "Not everything agrees. The label “owner” says core. Owner Billing team" in page


def test_spellings_of_a_team_are_one_team():
    load(
        exported("acme.a", **says({"team": "Data Platform"})),
        exported("acme.b", **says(owner="data_platform")),
    )
    assert list(Owner.objects.values_list("name", flat=True)) == ["Data Platform"]


def test_the_look_up_names_the_candidates_and_refuses_nonsense(api):
    load(
        exported("acme.eu.invoices"),
        exported("acme.us.invoices"),
        exported("acme.us.Invoices", **says(owner="x")),
    )
    viewer = api("viewer")

    ambiguous = viewer.get("/api/v1/owner?table=invoices")

    assert ambiguous.status_code == 409
    assert "acme.eu.invoices, acme.us.invoices" in ambiguous.json()["detail"]
    assert viewer.get("/api/v1/owner?table=us.Invoices").json()["team"] == "x"
    assert viewer.get("/api/v1/owner?table=ACME.EU.INVOICES").json()["fqn"] == "bigquery:acme.eu.invoices"
    assert [viewer.get(f"/api/v1/owner?table={name}").status_code for name in ("nothing", "", "a%00")] == [
        404,
        400,
        400,
    ]


def test_the_set_up_page_previews_before_it_saves(pages):
    steward_aspect = {"acme.global.stewardship": {"owning_squad": "billing", "pager": "#billing"}}
    load(
        exported(ORDERS, aspects=steward_aspect),
        exported("acme.sales.b", labels={"dept": "core"}),
        exported("acme.sales.c"),
    )
    admin = pages("admin")
    form = admin.get("/setup/ownership").context["form"].data | {
        "aspect_type": "acme.global.stewardship",
        "team_labels": "dept",
    }

    preview = admin.get("/setup/ownership", form)

    assert "66% of tables would have an owner (0% now)" in text_of(preview)
    assert (team_of(ORDERS), OwnershipPolicy.objects.count()) == (None, 0)
    guessed = preview.context["form"].data
    assert (guessed["team"], guessed["on_call"]) == ("owning_squad", "pager")
    assert admin.post("/setup/ownership", guessed | {"save": ""}).status_code == 302
    assert (team_of(ORDERS), entry(ORDERS).on_call, team_of("acme.sales.b")) == (
        "billing",
        "#billing",
        "core",
    )


def test_a_large_catalog_is_sampled_for_the_preview_and_updated_in_the_background(api, monkeypatch):
    monkeypatch.setattr("catalog_app.derived.REFRESH_BATCH", 4)
    monkeypatch.setattr(services, "PREVIEW_TABLES", 4)
    load(*(exported(f"acme.sales.t{number}", **says({"team": "a"}, owner="b")) for number in range(10)))
    admin, change = api("admin"), {"order": ["labels", "aspect"]}

    preview = admin.post("/api/v1/ownership-policy/preview", change).json()
    admin.patch("/api/v1/ownership-policy", change)

    assert [preview[name] for name in ("tables", "examined", "changing", "disputed")] == [10, 2, 2, 2]
    assert services.is_being_applied()
    while jobs.work_on_one(jobs.due_jobs()):
        pass
    assert set(Entry.objects.values_list("team__name", "owner_rule")) == {("b", "labels")}


@pytest.mark.parametrize(
    ("change", "field_name"),
    [
        ({"aspect_type": "acme.global.nothing"}, "aspect_type"),
        ({"aspect_type": OWNERSHIP, "fields": {"team": "squad"}}, "fields"),
        ({"fields": {"on_call": "x"}}, "fields"),
        ({"order": ["labels"]}, "order"),
        ({"oder": []}, "oder"),
    ],
)
def test_a_bad_policy_is_refused_by_field(api, change, field_name):
    load(exported(ORDERS, **says({"team": "a"})))
    response = api("admin").patch("/api/v1/ownership-policy", change)
    assert (response.status_code, list(response.json())) == (400, [field_name])


def test_creating_the_type_sends_the_owners_that_waited_for_it(estate, pages):
    del estate.resources[type_resource(OWNERSHIP)]
    name = estate.add_table(ORDERS)
    sync()
    edit_owner(ORDERS, team="billing")
    admin = pages("admin")
    assert "Dataplex has no ownership type for this entry yet" in page_of(admin, ORDERS)
    estate.projects["acme"].permissions.remove(WRITE)
    admin.post("/setup/ownership/type", {"source": "acme"})
    deliver()
    assert "roles/dataplex.catalogEditor" in text_of(admin.get("/setup/ownership"))
    estate.projects["acme"].permissions.add(WRITE)

    admin.post("/setup/ownership/type", {"source": "acme"})
    deliver(rounds=2)

    assert "acme.global.ownership exists in Dataplex" in text_of(admin.get("/setup/ownership"))
    assert estate.aspect_data(name, OWNERSHIP) == {"team": "billing"}
    assert team_of(ORDERS) == "billing"


def test_creating_a_type_that_exists_is_success_and_needs_write_back(estate, api):
    command("source", "add-google", "acme")
    admin = api("admin")
    assert (
        "Write-back is off"
        in admin.post("/api/v1/ownership-policy/type", {"source": "acme"}).json()["detail"]
    )
    admin.patch("/api/v1/sources/acme", {"write_back": True})
    assert admin.post("/api/v1/ownership-policy/type", {"source": "acme"}).status_code == 202
    deliver()
    assert admin.get("/api/v1/ownership-policy/type").json()["state"] == "sent"


def test_a_new_aspect_asks_for_required_fields_that_are_not_mapped(estate, pages, api):
    template = record(
        field("team", required=True), field("on_call"), field("cost_centre", "int", required=True)
    )
    estate.add_aspect_type(OWNERSHIP, template)
    estate.add_dataset("acme.sales", labels={"owner": "core"})
    name = estate.add_table(ORDERS)
    sync()
    path = f"/entries/{entry(ORDERS).pk}/owner"
    refused = api("steward").patch(f"/api/v1{path}", {"on_call": "#x"})
    assert (refused.status_code, list(refused.json())) == (400, ["cost_centre"])
    steward = pages("steward")
    mistyped = steward.post(f"{path}/edit", {"on_call": "#x", "other-cost_centre": "ten"})
    assert "Cost centre 'ten' is not a whole number" in text_of(mistyped)

    steward.post(f"{path}/edit", {"on_call": "#x", "other-cost_centre": "410"})
    deliver()

    assert estate.aspect_data(name, OWNERSHIP) == {"team": "core", "on_call": "#x", "cost_centre": 410}


def test_two_stewards_with_the_form_open_lose_nothing(pages):
    load(exported(ORDERS, **says({"team": "a", "on_call": "#a"})))
    steward, path = pages("steward"), f"/entries/{entry(ORDERS).pk}/owner/edit"
    opened = form_in(steward.get(path), "Edit the owner")
    edit_owner(ORDERS, team="b", retention="1 year")

    steward.post(path, opened | {"classification": "open"})
    both = {"retention": "1 year", "classification": "open"}
    assert aspect_data(ORDERS)[OWNERSHIP] == {"team": "b"} | both
    # This on-call was meant for the team that the form showed.
    assert "team was changed to 'b'" in text_of(steward.post(path, opened | {"on_call": "#new"}))

    warned = steward.post(path, opened | {"team": "c"})
    assert "Somebody has changed this to “b”" in text_of(warned)
    assert team_of(ORDERS) == "b"
    steward.post(path, form_in(warned, "Edit the owner"))
    assert aspect_data(ORDERS)[OWNERSHIP] == {"team": "c"} | both


def test_the_api_edits_explains_and_removes(api):
    load(exported("acme.sales", **says(owner="core")), exported(ORDERS))
    steward, path = api("steward"), f"/api/v1/entries/{entry(ORDERS).pk}/owner"

    edited = steward.patch(path, {"team": "billing", "retention": "7 years"}).json()

    assert (edited["team"], edited["retention"], edited["edit"]["state"]) == ("billing", "7 years", "kept")
    assert [(each["team"], each["verdict"]) for each in edited["statements"]] == [
        ("billing", "decides"),
        ("core", "overridden"),
    ]
    assert steward.patch(path, {"team": "billing"}).json()["edit"] is None
    assert steward.patch(path, {"team": "x", "expected": {"team": "stale"}}).status_code == 409
    assert steward.delete(path).json()["inherited_from"] == "bigquery:acme.sales"
