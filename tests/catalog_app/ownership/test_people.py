"""People as owners."""

import pytest

from tests.helpers import (
    CONTACTS,
    OWNERSHIP,
    aspect_data,
    carry_out,
    command,
    contacts,
    deliver,
    edit_owner,
    entry,
    exported,
    form_in,
    inbox,
    join,
    load,
    owners_of,
    ownership,
    page_of,
    rows_of,
    sync,
    team,
    text_of,
    upload,
)
from tests.lineage_app.helpers import trace_and_save

ADA, BOB, CY = "ada@acme.example", "bob@acme.example", "cy@acme.example"
ORDERS, REFUNDS = "acme.sales.orders", "acme.sales.refunds"


@pytest.fixture
def catalog(db):
    load(
        exported("acme.sales", **ownership("Billing", on_call="#billing")),
        exported(ORDERS, aspects=contacts(ADA, BOB)),
        exported(REFUNDS, aspects=contacts(BOB) | {OWNERSHIP: {"team": "Payments"}}),
        exported("acme.sales.lines"),
    )


@pytest.mark.parametrize(
    ("said", "owners"),
    [
        ({"aspects": contacts(ADA, BOB)}, [ADA, BOB]),
        ({"aspects": contacts(ADA, ("owner", "org/reviewers", "org/reviewers"))}, ["org/reviewers", ADA]),
        ({"aspects": contacts(("Data owner", "Ada L", f"user:{ADA}"), ("Steward", "Bob", BOB))}, ["Ada L"]),
        ({"aspects": contacts(("owner", "Billing team", "billing@acme.example"))}, ["Billing team"]),
        ({"aspects": contacts(ADA), "labels": {"owner": "ada"}}, [ADA]),
        ({"aspects": contacts(ADA) | {OWNERSHIP: {"team": "Billing"}}}, ["Billing", ADA]),
        ({"aspects": contacts(ADA) | {OWNERSHIP: {"team": BOB}}}, [BOB]),
        (ownership(f"{ADA}, Billing, {BOB}"), ["Billing", ADA, BOB]),
        (ownership(["Billing", "Growth"]), ["Billing", "Growth"]),
        (ownership("-") | {"labels": {"owner": "unknown", "team": "core"}}, ["core"]),
    ],
)
def test_an_owner_is_a_team_people_or_both(api, said, owners):
    load(exported(ORDERS, **said))
    answer = api("viewer").get(f"/api/v1/owner?table={ORDERS}").json()
    assert (answer["team"], [each["name"] for each in answer["owners"]]) == (owners[0], owners)
    assert not any("@" in each["name"] for each in api("viewer").get("/api/v1/teams").json()["results"])


def test_every_owner_shows_wherever_owners_do(catalog, api, pages):
    viewer = api("viewer")
    trace_and_save(f"CREATE VIEW {ORDERS} AS SELECT 1 AS id FROM acme.sales.lines")
    both = [{"name": ADA, "email": ADA}, {"name": BOB, "email": BOB}]
    found = viewer.get("/api/v1/search?q=who owns orders").json()
    assert found["answers"][0]["owners"] == found["results"][0]["owners"] == both
    assert viewer.get("/api/v1/lineage/impact?node=acme.sales.lines").json()["teams"][0]["owners"] == both

    for query in ("", "q=type=table"):
        facet = viewer.get(f"/api/v1/search?kind=table&{query}").json()["facets"]["team"]
        assert {each["value"]: each["count"] for each in facet} == {
            BOB: 2,
            ADA: 1,
            "billing": 1,
            "payments": 1,
        }
    assert viewer.get(f"/api/v1/search?team={BOB}").json()["count"] == 2
    coverage = viewer.get("/api/v1/coverage?by=team").json()
    assert coverage["tables"] == 3
    assert {each["team"]: each["tables"] for each in coverage["groups"]}[BOB] == 2
    assert viewer.get(f"/api/v1/coverage?team_id={team(BOB).pk}").json()["tables"] == 2
    assert viewer.get("/api/v1/overview").json()["owned"] == 3
    for path in ("search/export?q=orders", "reviews/evidence"):
        assert f"{ADA}, {BOB}" in [row["owners"] for row in rows_of(viewer.get(f"/api/v1/{path}"))]
    for path in (
        *("/", "/search?q=who owns orders", "/search?q=orders", entry(ORDERS).get_absolute_url(), "/reviews"),
        *("/coverage?by=team", "/teams?tab=people", "/lineage/impact?node=acme.sales.lines"),
    ):
        page = text_of(pages("viewer").get(path))
        assert ADA in page and BOB in page, path


def test_a_second_owner_maintains_and_reviews_their_own_tables(catalog, api, pages):
    bob, browser = api("viewer", name="bob", email="Bob@acme.example"), pages("viewer", name="bob")
    assert bob.get("/api/v1/search?q=owner:me").json()["count"] == 2
    assert inbox(bob) == {"reviews": [f"Confirm or reassign what {BOB} owns."]}
    for dotted, status in ((ORDERS, 200), (REFUNDS, 200), ("acme.sales.lines", 403)):
        assert (
            bob.patch(f"/api/v1/entries/{entry(dotted).pk}/owner", {"retention": "1y"}).status_code == status
        )

    path = f"/teams/{team(BOB).pk}/review"
    browser.post(path, form_in(browser.get(path), "confirm_all") | {"choice": "confirm_all"})

    assert inbox(bob) == inbox(api("viewer", name="ada", email=ADA)) == {}
    confirmed = {row["table"]: row["confirmed_as"] for row in rows_of(bob.get("/api/v1/reviews/evidence"))}
    assert confirmed[ORDERS] == confirmed[REFUNDS] == "owner"


def test_a_review_reassigns_only_the_reviewers_own_share(catalog, pages):
    bob = pages("viewer", name="bob", email=BOB)
    sent = {"choice": "reassign", "entry": entry(ORDERS).pk, "team": CY}
    preview = bob.post(f"/teams/{team(BOB).pk}/review", sent).url
    bob.post(preview, {"choice": "apply"})
    assert (owners_of(ORDERS), owners_of(REFUNDS)) == ([ADA, CY], ["Payments", BOB])
    bob.post(preview, {"choice": "undo"})
    assert owners_of(ORDERS) == [ADA, BOB]


def test_an_owner_gets_the_conflicts_of_their_table(estate, api):
    name = estate.add_table(ORDERS, aspects=contacts(ADA, BOB) | {OWNERSHIP: {"retention": "1y"}})
    sync()
    edit_owner(ORDERS, retention="2y")
    estate.set_aspect(name, OWNERSHIP, {"retention": "3y"})
    deliver()
    assert "conflicts" in inbox(api("viewer", name="bob", email=BOB))


def test_the_card_says_to_which_team_a_person_belongs(catalog, pages, person):
    person("viewer", name="ada", email=ADA)
    join("Growth", "ada")
    for page in (page_of(pages("viewer"), ORDERS), text_of(pages("viewer").get("/search?q=who owns orders"))):
        assert "member of Growth" in page


@pytest.mark.parametrize(
    ("dotted", "values", "owners"),
    [
        (ORDERS, {"people": f"{BOB}, cy"}, [BOB, CY]),
        (ORDERS, {"team": "Growth"}, ["Growth", ADA, BOB]),
        (ORDERS, {"team": "Growth", "people": ""}, ["Growth"]),
        (ORDERS, {"people": ""}, ["Billing"]),
        (REFUNDS, {"team": ""}, [BOB]),
        ("acme.sales.lines", {"people": f"Cy Young <{CY}>"}, ["Billing", "Cy Young"]),
    ],
)
def test_the_form_sets_the_team_and_the_people(catalog, pages, person, dotted, values, owners):
    person("viewer", name="cy", email=CY)
    steward, path = pages("steward"), f"/entries/{entry(dotted).pk}/owner/edit"
    assert steward.post(path, form_in(steward.get(path), "Edit the owner") | values).status_code == 302
    assert owners_of(dotted) == owners


def test_people_move_from_the_teams_field_to_the_contacts_when_a_team_joins_them(pages):
    load(exported(ORDERS, **ownership(ADA)))
    steward, path = pages("steward"), f"/entries/{entry(ORDERS).pk}/owner/edit"
    steward.post(path, form_in(steward.get(path), "Edit the owner") | {"team": "Growth"})
    assert owners_of(ORDERS) == ["Growth", ADA]
    assert aspect_data(ORDERS)[CONTACTS] == {"identities": [{"role": "Owner", "name": ADA, "id": ADA}]}


def test_bad_and_stale_lists_of_people_change_nothing(catalog, api, pages):
    command("user", "set", "cy", "--email", CY, "--no-active")
    path = f"/entries/{entry(ORDERS).pk}/owner"
    for people, cause in (
        ("nobody-here", "is no address"),
        (CY, "is deactivated"),
        ("a@x," * 3000, "at most"),
    ):
        assert cause in api("steward").patch(f"/api/v1{path}", {"people": people}).json()["people"][0]
    steward = pages("steward")
    older_tab = form_in(steward.get(f"{path}/edit"), "Edit the owner")
    edit_owner(ORDERS, people=[ADA])
    assert f"has changed this to “{ADA}”" in text_of(
        steward.post(f"{path}/edit", older_tab | {"people": BOB})
    )
    assert owners_of(ORDERS) == [ADA]


def test_an_export_with_people_reads_back_and_takes_new_ones(catalog, api):
    load(exported("acme.sales.named", aspects=contacts(("owner", "Young, Cy", CY))))
    steward = api("steward")
    text = steward.get("/api/v1/search/export").getvalue().decode()
    assert upload(steward, text)[0]["counts"] == {"unchanged": 5}
    carry_out(steward, upload(steward, f'table,team,people\n{ORDERS},{ADA},"{BOB}; {CY}"\n')[0])
    assert owners_of(ORDERS) == [BOB, "Young, Cy"]


def test_a_steward_says_that_an_address_is_a_teams(catalog, api):
    billing = team("Billing").pk
    api("steward").post(f"/api/v1/teams/{billing}/merge", {"team": team(BOB).pk})
    assert (owners_of(ORDERS), entry(ORDERS).on_call) == (["Billing", ADA], "#billing")


def test_a_contact_that_has_a_teams_name_becomes_that_team_once_it_is_set_up(db):
    load(exported(ORDERS, aspects=contacts(("owner", "Growth", "growth@acme.example"))))
    join("Growth")
    assert [(each["name"], each["email"]) for each in entry(ORDERS).owners] == [("Growth", None)]


def test_what_was_set_on_a_person_is_exported_and_applied(db, api, tmp_path):
    load(exported(ORDERS, aspects=contacts(("owner", "Ada L", ADA))))
    api("steward").patch(f"/api/v1/teams/{team(ADA).pk}", {"on_call": "#ada"})
    command("export", tmp_path)
    api("steward").patch(f"/api/v1/teams/{team(ADA).pk}", {"on_call": ""})
    command("apply", tmp_path)
    assert (owners_of(ORDERS), entry(ORDERS).on_call) == (["Ada L"], "#ada")
