"""The catalog in order of name, for a search that has only filters."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from catalog_app.index.counts import kept_until_counts_change
from catalog_app.index.terms import Condition, every
from catalog_app.search import candidates
from catalog_app.search.facets import Commonest, commonest_values, facets_of, on_columns, product_facet
from catalog_app.search.finder import browsed, lists_terms
from portal.accounts.models import User

_IN_PLACES = """(project, left(dataset, 200), dataset) IN (
    SELECT project, left(dataset, 200), dataset FROM unnest(%s::text[], %s::text[]) place (project, dataset)
)"""


class Totals(NamedTuple):
    # The number of entries by project and dataset, in the order in which they are listed.
    places: dict[tuple[str, str], int]
    commonest: Commonest


class Listing(NamedTuple):
    entry_ids: list[int]
    total: int
    facets: dict[str, list[dict[str, Any]]]


def _totals(condition: Condition, *, is_stored: bool = False) -> Totals:
    groups, by_owners = candidates.counted(condition, is_by_place=is_stored)
    places: dict[tuple[str, str], int] = {}
    for project, dataset, *_, count in groups:
        places[project, dataset] = places.get((project, dataset), 0) + count
    return Totals(places, commonest_values(groups, by_owners))


@kept_until_counts_change
def _stored_totals(condition: Condition) -> Totals:
    return _totals(condition, is_stored=True)


def browse(user: User, filters: Mapping[str, str], offset: int, limit: int) -> Listing:
    """Older shards are listed only where nothing else is."""
    with_terms = lists_terms(filters)
    if simple := None if with_terms else on_columns(filters):
        limits, totals_of = every([browsed(user, {}), simple]), _stored_totals
    else:
        limits, totals_of = browsed(user, filters, with_terms=with_terms), _totals
    totals = totals_of(condition := every([limits, candidates.NEWEST_BY_COLUMN]))
    if not totals.places:
        totals = totals_of(condition := limits)
    facets = facets_of(totals.commonest) | product_facet(condition, user)
    return Listing(_page(condition, totals, offset, limit), sum(totals.places.values()), facets)


def _page(condition: Condition, totals: Totals, offset: int, limit: int) -> list[int]:
    """Reads only the datasets that the page touches, however far down it is."""
    projects, datasets, passed = list[str](), list[str](), 0
    for (project, dataset), count in totals.places.items():
        if count <= offset and not projects:
            offset -= count
            continue
        projects.append(project)
        datasets.append(dataset)
        if (passed := passed + count) >= offset + limit:
            break
    within = every([condition, Condition("", _IN_PLACES, (projects, datasets))])
    return list(candidates.in_order_of_name(within, offset, limit)) if projects else []
