"""A list costs the same number of queries, however many rows it has."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from catalog_app.bulk.drafts import draft_for_entries
from catalog_app.bulk.jobs import apply_change
from catalog_app.entries.models import Entry
from catalog_app.glossary.proposals import propose_change
from catalog_app.ownership.reviews import confirm
from catalog_app.suggestions.services import suggest_owner
from tests.catalog_app.glossary.helpers import add, link
from tests.helpers import OWNERSHIP, deliver, edit_owner, entry, join, sync, team

PAGES = """
    / /search /search?q=orders /search?q=who+owns+orders /search?q=sku /search/suggestions?q=ord
    /search/export
    /teams /teams/{team} /teams/{team}/review /reviews /reviews/evidence /reviews/evidence?decisions=1
    /coverage?by=team /coverage?by=dataset /bulk /bulk/{change} /inbox /inbox/count /edits?tab=decide
    /edits?tab=sending /setup/types /entries/{dataset} /admin/catalog_app/entry/
    /api/v1/search?q=orders /api/v1/entries /api/v1/teams /api/v1/teams/{team}/due /api/v1/owner-suggestions
    /api/v1/coverage?by=team /api/v1/coverage/gaps /api/v1/bulk-changes /api/v1/bulk-changes/{change}/rows
    /api/v1/inbox /api/v1/edits /api/v1/aspect-types
    /glossary /glossary/terms/{term} /glossary/terms/{term}?tab=history /glossary/proposals /search?q=word
    /glossary/links/suggested /glossary/{glossary}/export /api/v1/terms /api/v1/term-links
    /api/v1/term-proposals /api/v1/glossary-categories /api/v1/terms/{term}/history
    /lakes /api/v1/lakes /api/v1/zones /api/v1/lake-entities /api/v1/lake-actions
"""


def test_no_list_queries_once_for_each_row(estate, pages, person):
    client, admin = pages("admin"), person("admin")
    estate.add_dataset("acme.sales", labels={"owner": "billing"})
    stock = add("Stock")

    def counts_with(numbers):
        for n in numbers:
            estate.add_aspect_type(f"acme.global.type{n}", {"type": "record"})
            estate.add_table(f"acme.sales.t{n}", columns=["sku"])
            estate.add_table(f"acme.d{n}.orders", labels={"owner": f"team{n}"})
            estate.add_table(f"acme.d{n}.unowned")
            zone = estate.add_zone(estate.add_lake(f"lake{n}"), "zone")
            estate.add_action(estate.add_asset(zone, "asset"), "1"), estate.add_entity(zone, f"found{n}")
        sync()
        for n in numbers:
            confirm(join(f"team{n}", "admin"), [entry(f"acme.d{n}.orders").pk], actor=admin)
            suggest_owner(entry(f"acme.d{n}.unowned"), "billing", actor=admin)
            edit_owner(f"acme.d{n}.orders", on_call="ours")
            estate.set_aspect(entry(f"acme.d{n}.orders").name, OWNERSHIP, {"on_call": "theirs"})
        deliver()
        for n in numbers:
            made = add(f"Word {n}", category=f"Part {n} > Inner", related=["Stock"], synonyms=["sku"])
            link("Stock", f"acme.d{n}.orders.id"), link(made.name, f"acme.d{n}.orders")
            propose_change(made, {"definition": "Other"}, actor=admin)
        tables = Entry.objects.filter(dataset="sales").values_list("pk", flat=True)
        for n in numbers:
            change = apply_change(draft_for_entries(tables, {"retention": f"{n}"}, actor=admin), actor=admin)
        # The home page lists what was last opened.
        client.get(f"/entries/{tables[0]}")
        counts = {}
        for page in PAGES.split():
            address = page.format(
                team=team("billing").pk,
                change=change.pk,
                dataset=entry("acme.sales").pk,
                term=stock.pk,
                glossary=stock.glossary_id,
            )
            # The first request may fill a cache.
            client.get(address)
            with CaptureQueriesContext(connection) as queries:
                response = client.get(address)
                assert (response.status_code, bool(response.getvalue())) == (200, True), page
            counts[page] = len(queries)
        return counts

    few, many = counts_with(range(2)), counts_with(range(2, 6))
    assert many == few
    assert max(many.values()) <= 26
