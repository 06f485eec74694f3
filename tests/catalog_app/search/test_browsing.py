import itertools

import pytest

from catalog_app.search.browsing import browse
from catalog_app.search.finder import all_matches
from portal.accounts.models import User
from tests.helpers import exported, load, ownership

FILTERS = [
    {},
    {"kind": "table,view"},
    {"kind": "view"},
    {"project": "beta"},
    {"project": "acme", "dataset": "Sales"},
    {"team": "billing"},
    {"team": "ada@example.com"},
    {"team": "-"},
    {"team": "unheard of"},
    {"state": "undescribed", "team": "core"},
    {"state": "described"},
    {"state": "sensitive"},
]


@pytest.fixture
def reader(db):
    owners = itertools.cycle([ownership("Billing"), {}, ownership("Core, ada@example.com"), {}, {}])
    places = itertools.product(("acme", "beta"), ("sales", "Sales", "hr"), "abc")
    load(
        *(
            exported(".".join(place), description="" if number % 4 else "Described.", **next(owners))
            for number, place in enumerate(places)
        )
    )
    return User.objects.create(username="reader", role="viewer")


def test_pages_of_any_size_list_what_the_index_finds(reader):
    totals = []
    for filters, size in itertools.product(FILTERS, (1, 4, 50)):
        expected = all_matches(reader, "", filters)
        pages = [browse(reader, filters, start, size) for start in range(0, len(expected) + size, size)]
        assert [pk for page in pages for pk in page.entry_ids] == expected, filters
        assert {page.total for page in pages} == {len(expected)}
        totals += [len(expected)] if size == 1 else []
    assert totals == [18, 18, 0, 9, 3, 4, 4, 10, 0, 3, 5, 0]
