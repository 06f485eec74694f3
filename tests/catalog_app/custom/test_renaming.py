import pytest

from catalog_app.entries.models import Entry
from portal.outbox.models import OutboxItem
from tests.helpers import command, deliver, entry, form_in, sync, text_of

NAME = "projects/acme/locations/global/entryGroups/custom/entries/ledger"


@pytest.fixture
def ledger(estate):
    estate.add_table("acme.sales.orders")
    estate.add_entry_type("acme.global.report")
    estate.add_entry(NAME, "acme.global.report", entrySource={"displayName": "Ledger", "system": "ERP"})
    sync()
    return Entry.objects.get(display_name="Ledger")


def names(estate, ledger):
    ledger.refresh_from_db()
    return ledger.display_name, estate.find(NAME)["entrySource"]["displayName"]


def test_a_custom_entry_is_renamed_twice_and_keeps_the_rest(estate, ledger, pages):
    steward, url = pages("steward"), f"{ledger.get_absolute_url()}/description"
    for name in ("Books", "General ledger"):
        page = steward.post(url, form_in(steward.get(url), 'name="text"') | {"name": name}, follow=True)
    assert "Its new name is “Books”" in text_of(page)
    deliver(2)
    assert (names(estate, ledger), ledger.system) == (("General ledger", "General ledger"), "ERP")


@pytest.mark.parametrize("choice", ["ours", "theirs"])
def test_a_name_that_both_sides_changed_is_settled_on_the_page(estate, ledger, api, pages, choice):
    api("steward").patch(f"/api/v1/entries/{ledger.pk}", {"display_name": "ours"})
    estate.find(NAME).update(entrySource={"displayName": "theirs"}, updateTime=estate.now())
    deliver()
    steward = pages("steward")
    form = form_in(steward.get(ledger.get_absolute_url()), "/settle")
    steward.post(f"/writes/{OutboxItem.objects.get().pk}/settle", form | {"choice": choice})
    deliver()
    assert (names(estate, ledger), OutboxItem.objects.filter(closed_at=None).count()) == ((choice, choice), 0)


def test_a_table_or_an_entry_without_write_back_keeps_its_name(ledger, api):
    def refusal(pk):
        return api("steward").patch(f"/api/v1/entries/{pk}", {"display_name": "New"}).json()["detail"]

    assert "Only a custom entry" in refusal(entry("acme.sales.orders").pk)
    command("source", "set", "acme", "--no-write-back")
    assert "write-back is off" in refusal(ledger.pk)
