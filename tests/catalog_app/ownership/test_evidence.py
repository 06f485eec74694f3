"""What an auditor gets."""

import pytest

from tests.helpers import (
    OWNERSHIP,
    carry_out,
    command,
    deliver,
    edit_owner,
    entry,
    form_in,
    ownership,
    rows_of,
    sync,
    team,
    text_of,
    upload,
)

ORDERS, LINES = "acme.sales.orders", "acme.sales.lines"


@pytest.fixture
def orders(estate):
    estate.add_dataset("acme.sales", **ownership("Billing"))
    estate.add_table(LINES)
    name = estate.add_table(ORDERS, **ownership("Core"))
    sync()
    return name


def decisions(client, *columns):
    return [
        tuple(map(row.get, columns)) for row in rows_of(client.get("/api/v1/reviews/evidence?decisions=true"))
    ]


def test_every_change_of_owner_is_a_decision_whatever_its_path(estate, orders, api, tmp_path):
    steward, path = api("steward"), f"/api/v1/entries/{entry(ORDERS).pk}/owner"
    steward.patch(path, {"team": "A"})
    steward.patch(path, {"retention": "1y"})
    carry_out(steward, change := upload(steward, "table,team\norders,B\n")[0])
    carry_out(steward, change, "undo")
    carry_out(steward, steward.post("/api/v1/bulk-changes/handover", {"giver": "A", "successor": "C"}).json())
    (tmp_path / "e.yaml").write_text(
        f"kind: entries\nentries:\n  orders: {{aspects: {{{OWNERSHIP}: {{team: D}}}}}}\n"
    )
    command("apply", tmp_path)
    deliver()
    estate.set_aspect(orders, OWNERSHIP, {"team": "E"})
    sync()
    edit = edit_owner(ORDERS, team="F")
    steward.post(f"/api/v1/edits/{edit.pk}/settle", {"choice": "discard"})
    steward.patch(path, {"people": "ada@acme.example"})

    assert decisions(steward, "team", "new_owners", "by", "how") == [
        ("Core", "A", "steward", "edit"),
        ("A", "B", "steward", "file"),
        ("B", "A", "steward", "undo"),
        ("A", "C", "steward", "handover"),
        ("C", "D", "a command", "apply"),
        ("D", "E", "", "sync of acme"),
        ("E", "F", "a command", "edit"),
        ("F", "E", "steward", "discarded edit"),
        ("E", "E, ada@acme.example", "steward", "edit"),
    ]
    command("scope", "restrict", "bigquery:acme.sales")
    assert decisions(api("viewer"), "table") == []


def test_the_tables_that_follow_a_dataset_are_in_the_preview_and_the_evidence(orders, pages, api):
    steward = pages("steward")
    sent = {"choice": "reassign", "entry": entry("acme.sales").pk, "team": "Growth"}
    preview = steward.post(f"/teams/{team('Billing').pk}/review", sent).url
    listed = text_of(steward.get(f"{preview}?tab=follows"))
    assert f"{LINES} Billing It follows acme.sales to Growth." in listed
    assert ORDERS not in listed

    steward.post(preview, {"choice": "apply"})

    assert decisions(api("viewer"), "table", "team", "new_team", "by", "followed") == [
        ("acme.sales", "Billing", "Growth", "steward", ""),
        (LINES, "Billing", "Growth", "steward", "acme.sales"),
    ]


def test_confirm_all_confirms_exactly_what_was_shown(orders, pages, api):
    steward, path = pages("steward"), f"/teams/{team('Billing').pk}/review"
    shown = form_in(steward.get(path), "confirm_all")
    edit_owner(LINES, team="Core")
    edit_owner(ORDERS, team="Billing")

    page = text_of(steward.post(path, shown | {"choice": "confirm_all"}, follow=True))

    assert [row[0] for row in decisions(api("viewer"), "table", "decision") if "confirmed" in row] == [
        "acme.sales"
    ]
    assert "Confirmed 1 entry. 1 had another owner by now" in page


def test_a_period_that_ends_before_it_starts_gets_a_message(pages, api):
    query = "reviews/evidence?decisions=true&first_day=2026-03-02&last_day=2026-03-01"
    assert "before it starts" in api("viewer").get(f"/api/v1/{query}").json()["last_day"][0]
    assert "before it starts" in text_of(pages("viewer").get(f"/{query}", follow=True))
