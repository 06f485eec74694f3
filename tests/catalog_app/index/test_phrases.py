import pytest

from catalog_app.index.phrases import entries_that_may_have
from tests.helpers import entry, exported, follow_changes, load

pytestmark = pytest.mark.django_db
DESCRIPTIONS = {
    "spaced": "The net revenue of a day",
    "apart": "Revenue, net of tax",
    "marked": "NET-Revenue",
    "humped": "Has netRevenue",
    "accented": "Le nét revenue",
}


@pytest.fixture
def found(api):
    load(*(exported(f"acme.d.{name}", description=text) for name, text in DESCRIPTIONS.items()))
    load(exported("acme.net.revenue"))
    client = api("viewer")
    return lambda text: {
        each["display_name"] for each in client.get("/api/v1/search", {"q": text}).json()["results"]
    }


@pytest.mark.parametrize(
    "text",
    [
        '"net revenue"',
        'revenue -"net revenue"',
        '"revenue of a day"',
        '"of a"',
        '"tax net"',
        '"net revenue" OR tax',
    ],
)
def test_a_phrase_has_the_same_results_before_and_after_it_is_indexed(found, text):
    before = found(text)
    follow_changes()
    assert found(text) == before
    assert bool(before) == (text != '"tax net"')


def test_the_index_leaves_only_the_entries_with_the_phrase_and_those_that_changed(found):
    follow_changes()
    having = ["acme.net.revenue", *(f"acme.d.{name}" for name in DESCRIPTIONS if name != "apart")]
    assert set(entries_that_may_have(["net", "revenue"])) == {entry(each).pk for each in having}
    load(exported("acme.d.apart", description="Now net revenue", updated="2026-04-01T00:00:00Z"))
    assert "apart" in found('"net revenue"')


def test_words_that_are_run_together_are_still_found(found):
    load(exported("acme.d.netrevenue", description="Revenue, net"))
    follow_changes()
    assert "netrevenue" in found('"net revenue"')
