from catalog_app.aspects.current import aspects_of
from tests.helpers import OWNERSHIP, deliver, edit_owner, entry, sync, text_of


def test_an_edit_that_arrives_while_the_card_is_read_shows_as_saved(estate, pages, monkeypatch):
    def read_after_delivery(table):
        deliver()
        return aspects_of(table)

    estate.add_table("acme.sales.orders", aspects={OWNERSHIP: {"team": "billing"}})
    sync()
    edit_owner("acme.sales.orders", team="growth")
    monkeypatch.setattr("catalog_app.entry_page.views.owners.aspects_of", read_after_delivery)
    url = f"/entries/{entry('acme.sales.orders').pk}/owner?polled"
    assert "Saved in Dataplex" in text_of(pages("viewer").get(url, headers={"HX-Request": "true"}))
