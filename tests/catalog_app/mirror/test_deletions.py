import pytest

from catalog_app.entries.models import Entry
from catalog_app.mirror.deletions import is_mass_deletion
from tests.helpers import command, edit_owner, entry, page_of, sync, team_of, text_of


def test_a_deleted_table_is_marked_and_comes_back_with_its_edits(estate, pages, api):
    name = estate.add_table("acme.sales.orders")
    sync(write_back=False)
    edit_owner("acme.sales.orders", team="billing")
    estate.delete_entry(name)

    assert sync(write_back=False).counts["deleted"] == 1

    assert "This table was deleted upstream" in page_of(pages("viewer"), "acme.sales.orders")
    assert api("viewer").get("/api/v1/search?q=orders").json()["count"] == 0
    assert api("viewer").get("/api/v1/owner?table=acme.sales.orders").status_code == 404
    assert api("viewer").get("/api/v1/entries?deleted=true").json()["count"] == 1
    estate.add_table("acme.sales.orders")
    sync(write_back=False)
    assert (entry("acme.sales.orders").deleted_at, team_of("acme.sales.orders")) == (None, "billing")
    history = page_of(pages("viewer"), "acme.sales.orders", "history")
    assert "Came back after being deleted" in history
    assert "Ownership edited" in history


def test_an_entry_that_a_listing_misses_stays_while_a_get_finds_it(google, estate):
    estate.add_table("acme.sales.orders")
    sync()
    google.inject("ListEntries", reply={"entries": []})
    google.calls.clear()

    sync()

    assert (google.calls["GetEntry"], Entry.objects.live().count()) == (2, 2)


def test_a_403_does_not_confirm_a_deletion(google, estate):
    name = estate.add_table("acme.sales.orders")
    sync()
    estate.delete_entry(name)
    google.inject("GetEntry", status=403)

    assert sync().state == "failed"
    assert entry("acme.sales.orders").deleted_at is None


def test_a_mass_deletion_waits_for_an_admin(estate, pages):
    names = [estate.add_table(f"acme.sales.t{number}") for number in range(30)]
    sync()
    for name in names[:20]:
        estate.delete_entry(name)

    assert [sync().held_deletions, sync().held_deletions] == [20, 20]

    assert Entry.objects.live().count() == 31
    assert "20 entries are no longer listed" in page_of(pages("viewer"), "acme.sales.t0")
    admin = pages("admin")
    assert "Approve 20 deletions" in text_of(admin.get("/sources"))
    admin.post("/sources/acme/approve-deletions")
    assert sync().counts["deleted"] == 20
    assert "no longer listed" not in text_of(admin.get("/"))


def test_an_approval_does_not_cover_what_has_gone_since(estate):
    names = [estate.add_table(f"acme.sales.t{number}") for number in range(30)]
    sync()
    for name in names[:12]:
        estate.delete_entry(name)
    sync()
    command("source", "approve-deletions", "acme")
    for name in names[12:]:
        estate.delete_entry(name)

    assert sync().held_deletions == 30
    assert Entry.objects.live().count() == 31


@pytest.mark.parametrize(
    ("unlisted", "mirrored", "held"),
    [(9, 9, False), (10, 39, True), (10, 40, False), (999, 100_000, False), (1000, 100_000, True)],
)
def test_what_counts_as_a_mass_deletion(unlisted, mirrored, held):
    assert is_mass_deletion(unlisted, mirrored) is held
