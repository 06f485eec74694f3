from datetime import timedelta

import pytest
from django.utils import timezone
from rest_framework.test import APIClient

from catalog_app.coverage.figures import JOB
from catalog_app.coverage.models import CoverageStep
from catalog_app.ownership.models import Confirmation
from portal.errors import PortalError
from portal.people.tokens import create_token
from portal.work import jobs
from tests.helpers import (
    CONTACTS,
    command,
    edit_owner,
    entry,
    exported,
    form_in,
    inbox,
    join,
    load,
    ownership,
    page_of,
    rows_of,
    run_jobs,
    team,
    team_of,
    text_of,
    used,
)


@pytest.fixture(autouse=True)
def catalog(person):
    load(
        exported("acme.sales", **ownership("Billing")),
        exported("acme.sales.orders", description="Orders."),
        exported("acme.sales.refunds", labels={"owner": "billing-team"}),
        exported("acme.web.hits", labels={"owner": "growth"}),
        exported("acme.web.quiet"),
        exported("acme.web.busy", aspects=used(70)),
    )
    person("viewer", name="member")
    join("Billing", "member")


def owner_path(dotted):
    return f"/api/v1/entries/{entry(dotted).pk}/owner"


def test_a_team_page_has_its_entries_people_and_gaps(pages, api):
    path = f"/api/v1/teams/{team('Billing').pk}"
    api("viewer", name="member").patch(path, {"on_call": "#billing", "contacts": ["billing@acme.example"]})
    page = text_of(pages("viewer").get(team("Billing").get_absolute_url()))
    for said in (
        "acme.sales. orders",
        "billing@acme.example",
        "Members member",
        "2 due for review",
        "1 without a description",
    ):
        assert said in page
    assert "#billing From the team's page" in page_of(pages("viewer"), "acme.sales.orders")


def test_spellings_are_merged_and_separated_again(pages, api):
    steward, billing, spelling = pages("steward"), team("Billing"), team("billing-team")
    assert "Is billing-team this team too?" in text_of(steward.get(billing.get_absolute_url()))
    steward.post(f"/teams/{billing.pk}/spellings", {"spelling": "billing-team"})
    load(exported("acme.web.later", labels={"owner": "Billing_Team"}))

    assert [team_of("acme.sales.refunds"), team_of("acme.web.later")] == ["Billing", "Billing"]
    assert "which says “billing-team”" in page_of(steward, "acme.sales.refunds")
    assert api("viewer").get("/api/v1/search?q=owner=billing-team").json()["count"] == 4
    assert steward.get(spelling.get_absolute_url()).context["team"] == billing

    steward.post(f"/teams/{billing.pk}/spellings", {"separate": spelling.pk})
    assert [team_of("acme.sales.refunds"), team_of("acme.sales.orders")] == ["billing-team", "Billing"]


def test_a_renamed_team_keeps_its_entries_members_and_confirmations(api):
    steward, path = api("steward"), f"/api/v1/teams/{team('Billing').pk}"
    steward.post(f"{path}/confirm", {"entries": [entry("acme.sales.orders").pk]})
    assert "Another team is called" in steward.patch(path, {"name": "growth"}).json()["name"][0]
    renamed = steward.patch(path, {"name": "Revenue"}).json()
    assert (renamed["members"], renamed["attention"]["review_due"], team_of("acme.sales.orders")) == (
        ["member"],
        1,
        "Revenue",
    )
    assert steward.patch(path, {"name": "Billing"}).json()["aliases"][0]["name"] == "Revenue"


def test_members_maintain_their_own_entries_and_no_others(api, pages, person):
    member = api("viewer", name="member")
    assert member.patch(owner_path("acme.sales.orders"), {"on_call": "pager"}).status_code == 200
    assert (
        member.put(
            f"/api/v1/entries/{entry('acme.sales.orders').pk}/aspects/overview", {"data": {"content": "x"}}
        ).status_code
        == 200
    )
    for dotted in ("acme.web.hits", "acme.web.quiet"):
        assert member.patch(owner_path(dotted), {"team": "Billing"}).status_code == 403
    assert member.patch(f"/api/v1/teams/{team('Billing').pk}", {"members": []}).status_code == 403
    assert "Edit owner" in page_of(pages("viewer", name="member"), "acme.sales.orders")
    assert "Edit owner" not in page_of(pages("viewer", name="member"), "acme.web.hits")
    reading_only = create_token(person("steward", name="member"), role="viewer")[1]
    client = APIClient(headers={"Authorization": f"Bearer {reading_only}"})
    assert client.patch(owner_path("acme.sales.orders"), {"on_call": "x"}).status_code == 403


def test_anyone_suggests_a_steward_decides_and_the_outcome_is_told(api, pages):
    quiet, steward = entry("acme.web.quiet"), api("steward")
    pages("viewer").post(f"/entries/{quiet.pk}/owner/suggest", {"team": "growth", "note": "They write it."})
    api("oncall").post("/api/v1/owner-suggestions", {"entry": quiet.pk, "team": "Billing"})
    owned = api("viewer").post("/api/v1/owner-suggestions", {"entry": entry("acme.web.hits").pk, "team": "x"})
    assert (owned.status_code, team_of("acme.web.quiet"), inbox(api("viewer"))) == (409, None, {})
    assert inbox(steward)["suggestions"][0] == "viewer suggests growth for acme.web.quiet."
    assert "They write it." in text_of(pages("steward").get("/inbox"))

    first = steward.get("/api/v1/owner-suggestions?state=open").json()["results"][0]["id"]
    pages("steward").post(f"/suggestions/{first}/decide", {"choice": "accept", "comment": "Thanks."})

    assert (team_of("acme.web.quiet"), inbox(steward)) == ("growth", {})
    assert inbox(api("viewer")) == {
        "news": ["steward accepted your suggestion of growth for acme.web.quiet. Thanks."]
    }
    assert "It went to growth." in inbox(api("oncall"))["news"][0]
    assert steward.post(f"/api/v1/owner-suggestions/{first}/decide", {"accept": False}).status_code == 409


def test_a_review_confirms_reassigns_expires_and_leaves_evidence(pages, api):
    member, path = pages("viewer", name="member"), f"/teams/{team('Billing').pk}/review"
    assert inbox(member) == {"reviews": ["Confirm or reassign what Billing owns."]}
    member.post(path, form_in(member.get(path), "confirm_all") | {"choice": "confirm_all"})
    assert inbox(member) == {}
    assert "Confirmed just now by member" in page_of(member, "acme.sales.orders")

    Confirmation.objects.update(at=timezone.now() - timedelta(days=93))
    assert "reviews" in inbox(member)
    assert "which has expired" in page_of(member, "acme.sales.orders")
    preview = member.post(
        path, {"choice": "reassign", "entry": entry("acme.sales.orders").pk, "team": "growth"}
    )
    member.post(preview.url, {"choice": "apply"})

    auditor = api("viewer")
    status = {
        row["table"]: (row["review"], row["confirmed_as"])
        for row in rows_of(auditor.get("/api/v1/reviews/evidence"))
    }
    assert [status[f"acme.{name}"] for name in ("sales", "sales.orders", "web.quiet")] == [
        ("expired", "member"),
        ("never confirmed", ""),
        ("no owner", ""),
    ]
    decisions = rows_of(auditor.get("/api/v1/reviews/evidence?decisions=true"))
    assert [(row["decision"], row["new_team"], row["by"]) for row in decisions] == [
        ("confirmed", "", "member")
    ] * 2 + [("reassigned", "growth", "member")]
    assert (
        len(rows_of(member.get("/reviews/evidence", {"decisions": 1, "first_day": timezone.now().date()})))
        == 1
    )


def test_a_new_shard_is_not_due_for_review_again(api):
    load(exported("acme.sales.hits_20260301"))
    path = f"/api/v1/teams/{team('Billing').pk}"
    api("steward").post(f"{path}/confirm", {"entries": [entry("acme.sales.hits_20260301").pk]})
    load(exported("acme.sales.hits_20260302"))
    assert [each["display_name"] for each in api("viewer").get(f"{path}/due").json()["results"]] == [
        "sales",
        "orders",
    ]


def test_coverage_has_groups_a_trend_and_the_most_used_gaps_first(api, pages):
    for _ in range(2):
        jobs.enqueue(JOB, {})
        run_jobs()
    CoverageStep.objects.update(day=timezone.now().date() - timedelta(days=3))
    viewer = api("viewer")
    assert [
        each["display_name"] for each in viewer.get("/api/v1/coverage/gaps?gap=unowned").json()["results"]
    ] == ["busy", "quiet"]
    edit_owner("acme.web.busy", team="growth")

    coverage = viewer.get("/api/v1/coverage?by=dataset").json()
    assert [
        [each[key] for key in ("dataset", "tables", "owned", "described")] for each in coverage["groups"]
    ] == [["web", 3, 2, 0], ["sales", 2, 2, 1]]
    assert [(each["tables"], each["owned"]) for each in coverage["trend"]] == [(5, 3), (5, 4)]
    assert "80% of 5 tables are owned" in text_of(pages("viewer").get("/coverage?by=team"))
    command("scope", "restrict", "bigquery:acme.web")
    assert [(each["tables"], each["owned"]) for each in viewer.get("/api/v1/coverage").json()["trend"]] == [
        (2, 2)
    ] * 2


def test_a_leaver_is_handed_over_in_one_step(api, person):
    leaver = {"role": "Owner", "name": "Old desk", "id": "user:Leaver@acme.example"}
    load(
        exported(
            "acme.web.a",
            aspects={CONTACTS: {"identities": [leaver, {"role": "Steward", "id": "s@acme.example"}]}},
        ),
        exported("acme.web.b", **ownership("growth", on_call="x@acme.example, leaver@acme.example")),
    )
    command("user", "set", "leaver", "--email", "leaver@acme.example", "--no-active")
    steward = api("steward")
    change = steward.post(
        "/api/v1/bulk-changes/handover", {"giver": "leaver", "successor": "heir@acme.example"}
    ).json()
    steward.post(f"/api/v1/bulk-changes/{change['id']}/apply")
    assert (team_of("acme.web.a"), entry("acme.web.b").on_call) == (
        "heir@acme.example",
        "x@acme.example, heir@acme.example",
    )
    assert entry("acme.web.a").contact_addresses == ["heir@acme.example", "s@acme.example"]


def test_a_team_hands_over_and_its_pager_stops_ringing(pages):
    edit_owner("acme.sales", on_call="billing-pager")
    member = pages("viewer", name="member")
    assert "Only stewards and the members" in text_of(
        member.post("/bulk", {"form": "handover", "giver": "growth", "successor": "Billing"})
    )
    preview = member.post("/bulk", {"form": "handover", "giver": "billing", "successor": "Growth"})
    member.post(preview.url, {"choice": "apply"})
    assert (
        team_of("acme.sales.orders"),
        entry("acme.sales.orders").on_call,
        entry("acme.sales.orders").claims,
    ) == ("growth", "", [])
    member.post(preview.url, {"choice": "undo"})
    assert (team_of("acme.sales.orders"), entry("acme.sales.orders").on_call) == ("Billing", "billing-pager")


def test_the_django_admin_searches_filters_edits_and_assigns(pages):
    steward, listing = pages("steward"), "/admin/catalog_app/entry/"

    def listed(query):
        return [each.short_name for each in steward.get(f"{listing}?{query}").context["cl"].result_list]

    assert (listed("q=refnds"), listed("owner=-&project=acme")) == (["refunds"], ["quiet", "busy"])
    steward.post(f"{listing}{entry('acme.web.quiet').pk}/change/", {"team": "core"})
    chosen = {
        "action": "assign_owner",
        "index": 0,
        "_selected_action": [entry("acme.web.busy").pk],
        "team": "core",
    }
    steward.post(steward.post(listing, chosen).url, {"choice": "apply"})
    for dotted in ("acme.web.quiet", "acme.web.busy"):
        assert (team_of(dotted), entry(dotted).edits.get().item.author.username) == ("core", "steward")


def test_separating_takes_back_members_and_confirmations(api, tmp_path):
    steward, billing, growth = api("steward"), team("Billing").pk, team("growth").pk
    steward.post(f"/api/v1/teams/{billing}/confirm", {"entries": [entry("acme.sales.orders").pk]})
    command("export", tmp_path)
    assert steward.post(f"/api/v1/teams/{growth}/merge", {"team": billing}).json()["members"] == ["member"]
    with pytest.raises(PortalError, match="Nothing was applied"):
        command("apply", tmp_path)
    assert steward.post(f"/api/v1/teams/{growth}/separate", {"team": billing}).json()["members"] == []
    assert steward.get(owner_path("acme.sales.orders")).json()["confirmed_at"]
