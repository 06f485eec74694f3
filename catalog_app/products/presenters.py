"""A data product's tables, and whether they keep its promise of how often they are refreshed."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from catalog_app.aspects.current import Aspect, aspects_of
from catalog_app.aspects.refresh_schedule import refresh_schedule
from catalog_app.entries.models import PRODUCT_KIND, Entry, EntryQuerySet
from catalog_app.products.models import ProductAsset
from catalog_app.products.services import assets_of, visible_products
from catalog_app.search.cards import Fact
from portal.accounts.models import User

KEPT, BROKEN, UNKNOWN = "kept", "broken", "unknown"
_VERDICTS = {
    KEPT: "Its tables are refreshed as promised.",
    BROKEN: "One of its tables is late.",
    UNKNOWN: "It is not known whether all its tables are refreshed as promised.",
}
# Given a schedule in words, one says whether a table keeps to it. The monitors supply it.
promise_judges: list[Callable[[Entry, str, User], str]] = []


class Promise(NamedTuple):
    refresh: str
    # Each with KEPT, BROKEN or UNKNOWN.
    tables: list[tuple[Entry, str]]
    verdict: str


def promise_of(product: Entry, aspects: list[Aspect], user: User) -> Promise:
    schedule = refresh_schedule(product, aspects, None)
    refresh, assets = schedule.text if schedule else "", assets_of(product, user)
    tables = [
        (each, next((judge(each, refresh, user) for judge in promise_judges), UNKNOWN)) for each in assets
    ]
    said = {verdict for _, verdict in tables}
    is_whole = len(tables) == ProductAsset.objects.filter(product=product).count()
    return Promise(
        refresh, tables, BROKEN if BROKEN in said else KEPT if said == {KEPT} and is_whole else UNKNOWN
    )


def facts_on_promise(entry: Entry, user: User) -> Iterator[Fact]:
    if entry.kind == PRODUCT_KIND and (promise := promise_of(entry, aspects_of(entry), user)).refresh:
        url = f"{entry.get_absolute_url()}?tab=tables"
        yield Fact("Promise", _VERDICTS[promise.verdict], "its tables' loads", url, promise.verdict == BROKEN)


def products_holding(entry: Entry, user: User) -> EntryQuerySet:
    return visible_products(user).filter(pk__in=ProductAsset.objects.filter(entry=entry).values("product"))
