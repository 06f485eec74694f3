import pytest

from catalog_app.aspects.models import AspectEdit
from catalog_app.edits.owners import remove_owner, set_owner
from portal.accounts.viewer import SYSTEM
from portal.audit.log import records_about
from portal.errors import StateConflict
from portal.outbox.decisions import settle
from portal.outbox.delivery import due_items
from portal.outbox.models import OutboxItem
from portal.work.leases import Lease
from tests.google_stand_in.estate import WRITE
from tests.google_stand_in.templates import field, record
from tests.helpers import (
    OVERVIEW,
    OWNERSHIP,
    aspect_data,
    command,
    deliver,
    edit_owner,
    entry,
    exported,
    load,
    page_of,
    state_of,
    sync,
    team_of,
    text_of,
)

ORDERS = "acme.sales.orders"


@pytest.fixture
def orders(estate):
    aspects = {OWNERSHIP: {"team": "platform", "on_call": "#platform"}, OVERVIEW: {"content": "Orders."}}
    name = estate.add_table(ORDERS, aspects=aspects)
    sync()
    return name


@pytest.fixture
def conflict(estate, orders):
    edit = edit_owner(ORDERS, team="billing", retention="7 years")
    estate.set_aspect(orders, OWNERSHIP, {"team": "core", "on_call": "#core"})
    deliver()
    return edit


def test_an_edit_shows_at_once_and_then_arrives(estate, orders, pages, person):
    edit = set_owner(entry(ORDERS), {"team": "billing"}, actor=person("steward"))
    assert (team_of(ORDERS), estate.aspect_data(orders, OWNERSHIP)["team"]) == ("billing", "platform")
    assert "Sending steward" in page_of(pages("viewer"), ORDERS)

    deliver()

    assert (state_of(edit), estate.aspect_data(orders, OWNERSHIP)["team"]) == ("sent", "billing")
    assert estate.aspect_data(orders, OVERVIEW) == {"content": "Orders."}
    [audit] = records_about(entry(ORDERS))
    assert (audit.actor_name, audit.before["team"], audit.after["team"]) == ("steward", "platform", "billing")


def test_an_edit_and_its_outbox_item_commit_together(orders, monkeypatch):
    def fail(*arguments):
        raise RuntimeError

    monkeypatch.setattr("catalog_app.edits.services.refresh_entries", fail)
    with pytest.raises(RuntimeError):
        edit_owner(ORDERS, team="billing")
    assert (OutboxItem.objects.count(), AspectEdit.objects.count(), records_about(entry(ORDERS)).count()) == (
        0,
        0,
        0,
    )


def test_a_sync_never_overwrites_an_unsent_edit(estate, orders):
    edit_owner(ORDERS, team="billing")
    estate.set_aspect(orders, OWNERSHIP, {"team": "core", "retention": "1y"})
    sync(full=True)
    assert aspect_data(ORDERS)[OWNERSHIP] == {"team": "billing", "retention": "1y"}


def test_edits_of_one_entry_go_in_order_and_one_at_a_time(google, estate, orders):
    edits = [edit_owner(ORDERS, team=team) for team in ("first", "second", "third")]
    assert list(due_items()) == [edits[0].item]
    google.inject("UpdateEntry", status=503, times=1)

    deliver(rounds=2)

    assert [state_of(edit) for edit in edits] == ["sent"] * 3
    assert estate.aspect_data(orders, OWNERSHIP)["team"] == team_of(ORDERS) == "third"


def test_a_write_whose_answer_is_lost_is_not_made_twice(google, estate, orders):
    edit = edit_owner(ORDERS, team="billing")
    google.inject("UpdateEntry", drop="after", times=1)
    deliver()
    assert state_of(edit) == "sending"

    deliver()

    assert (state_of(edit), google.calls["UpdateEntry"]) == ("sent", 1)


def test_an_edit_outlasts_a_long_outage_and_says_why_it_waits(google, estate, orders, pages):
    edit = edit_owner(ORDERS, team="billing")
    google.inject(status=503)
    deliver(rounds=12)
    assert "still trying. Google is unavailable (503)" in page_of(pages("viewer"), ORDERS)
    google.faults.clear()

    deliver()

    assert state_of(edit) == "sent"


def test_a_refused_write_shows_the_reason_keeps_the_text_and_can_be_sent_again(estate, orders, pages):
    estate.projects["acme"].permissions.remove(WRITE)
    edit = edit_owner(ORDERS, team="billing")
    deliver()
    steward = pages("steward")
    page = page_of(steward, ORDERS)
    for told in (
        "Refused",
        "Google said: Permission for UpdateEntry denied",
        "roles/dataplex.catalogEditor",
        "billing",
    ):
        assert told in page
    estate.projects["acme"].permissions.add(WRITE)

    steward.post(f"/edits/{edit.pk}/settle", {"choice": "retry"})
    deliver()

    assert estate.aspect_data(orders, OWNERSHIP)["team"] == "billing"


def test_a_refused_edit_is_mended_by_editing_again(estate, orders):
    # The type changes in Dataplex, and the portal has not seen that yet.
    estate.add_aspect_type(OWNERSHIP, record(field("team", "enum", values=["core"]), field("on_call")))
    refused = edit_owner(ORDERS, team="billing", on_call="#new")
    deliver()
    assert "unknown enum value billing" in OutboxItem.objects.get().reason

    edit_owner(ORDERS, team="core", on_call="#new")
    deliver()

    assert state_of(refused) == "replaced"
    assert estate.aspect_data(orders, OWNERSHIP) == {"team": "core", "on_call": "#new"}


@pytest.mark.parametrize(
    ("choice", "result"),
    [
        ("ours", {"team": "billing", "retention": "7 years"}),
        ("theirs", {"team": "core", "on_call": "#core", "retention": "7 years"}),
        ("discard", {"team": "core", "on_call": "#core"}),
    ],
)
def test_settling_a_conflict(estate, orders, conflict, api, choice, result):
    steward = api("steward")
    [listed] = steward.get("/api/v1/edits?state=conflict").json()["results"]
    assert (listed["conflicting_fields"], listed["theirs"]["team"]) == (["on_call", "team"], "core")

    assert steward.post(f"/api/v1/edits/{conflict.pk}/settle", {"choice": choice}).status_code == 200
    deliver()

    assert estate.aspect_data(orders, OWNERSHIP) == aspect_data(ORDERS)[OWNERSHIP] == result
    assert team_of(ORDERS) == result["team"]
    assert steward.post(f"/api/v1/edits/{conflict.pk}/settle", {"choice": choice}).status_code == 409


def test_keeping_ours_does_not_overwrite_a_value_that_nobody_has_seen(estate, orders, conflict):
    estate.set_aspect(orders, OWNERSHIP, {"team": "newer still"})
    settle(conflict.item, "ours", actor=SYSTEM)
    deliver()
    assert (state_of(conflict), estate.aspect_data(orders, OWNERSHIP)) == (
        "conflict",
        {"team": "newer still"},
    )


def test_a_conflict_must_be_settled_before_the_next_edit(conflict):
    with pytest.raises(StateConflict, match="Settle that first"):
        edit_owner(ORDERS, on_call="#other")


def test_an_aspect_removed_upstream_is_a_conflict_and_ours_brings_it_back_whole(estate, orders):
    edit = edit_owner(ORDERS, retention="7 years")
    estate.set_aspect(orders, OWNERSHIP, None)
    deliver()
    assert state_of(edit) == "conflict"

    settle(edit.item, "ours", actor=SYSTEM)
    deliver()

    assert estate.aspect_data(orders, OWNERSHIP) == {
        "team": "platform",
        "on_call": "#platform",
        "retention": "7 years",
    }


def test_an_edit_cannot_be_discarded_while_it_is_being_sent(orders):
    edit = edit_owner(ORDERS, team="billing")
    Lease.claim(due_items())
    with pytest.raises(StateConflict, match="being sent"):
        settle(edit.item, "discard", actor=SYSTEM)


def test_an_edit_of_an_entry_that_has_gone_is_refused_and_kept(estate, orders):
    edit = edit_owner(ORDERS, team="billing")
    estate.delete_entry(orders)
    deliver()
    assert (state_of(edit), team_of(ORDERS)) == ("refused", "billing")


def test_removing_the_aspect_lets_the_dataset_decide_and_offers_no_restore(estate, orders, pages):
    estate.set_aspect(orders.partition("/tables/")[0], OWNERSHIP, {"team": "core"})
    sync()

    remove_owner(entry(ORDERS), actor=SYSTEM)
    assert team_of(ORDERS) == "core"
    deliver()

    assert (estate.aspect_data(orders, OWNERSHIP), team_of(ORDERS)) == (None, "core")
    assert estate.aspect_data(orders, OVERVIEW)
    assert "vanished" not in page_of(pages("steward"), ORDERS)


def test_edits_are_kept_and_marked_until_write_back_is_on(google, estate, orders, pages):
    command("source", "set", "acme", "--no-write-back")
    edit_owner(ORDERS, team="first")
    edit_owner(ORDERS, team="billing")
    deliver()
    assert google.calls["UpdateEntry"] == 0
    assert "Kept in the portal" in page_of(pages("viewer"), ORDERS)
    assert "Write-back is off for acme" in text_of(pages("steward").get("/edits"))

    command("source", "set", "acme", "--write-back")
    deliver()

    assert (estate.aspect_data(orders, OWNERSHIP)["team"], google.calls["UpdateEntry"]) == ("billing", 1)


def test_turning_write_back_off_stops_what_is_waiting(google, orders):
    edit = edit_owner(ORDERS, team="billing")
    command("source", "set", "acme", "--no-write-back")
    deliver()
    assert (state_of(edit), google.calls["UpdateEntry"]) == ("kept", 0)


@pytest.mark.parametrize("type_in_export", ["1234.global.ownership", OWNERSHIP, None])
def test_a_sync_adopts_an_exported_entry_with_its_edits(estate, type_in_export):
    load(exported(ORDERS, aspects={type_in_export: {"team": "platform"}} if type_in_export else {}))
    before = entry(ORDERS)
    edit_owner(ORDERS, team="billing")
    name = estate.add_table(ORDERS, aspects={OWNERSHIP: {"team": "platform"}} if type_in_export else {})

    sync()
    deliver()

    assert (entry(ORDERS).pk, entry(ORDERS).source.name, team_of(ORDERS)) == (before.pk, "acme", "billing")
    assert estate.aspect_data(name, OWNERSHIP) == {"team": "billing"}
    assert [key for key in aspect_data(ORDERS) if "ownership" in key] == [OWNERSHIP]


def test_a_kept_owner_meets_another_in_dataplex_as_a_conflict(estate):
    load(exported(ORDERS))
    edit = edit_owner(ORDERS, team="billing")
    name = estate.add_table(ORDERS, aspects={OWNERSHIP: {"team": "core"}})
    sync()
    deliver()
    assert (state_of(edit), estate.aspect_data(name, OWNERSHIP)) == ("conflict", {"team": "core"})


def test_an_old_export_does_not_undo_a_sync(orders):
    load(exported(ORDERS, aspects={OWNERSHIP: {"team": "long ago"}}, updated="2020-01-01T00:00:00Z"))
    assert (team_of(ORDERS), entry(ORDERS).source.name) == ("platform", "acme")
