"""Data products that stewards make in the portal. Those of Dataplex are changed there."""

from collections.abc import Collection

from django.db import transaction
from django.utils.text import slugify

from catalog_app.aspects.current import aspects_of
from catalog_app.aspects.own_types import PRODUCT, own_aspect, own_type
from catalog_app.custom.services import change_draft, create_entry
from catalog_app.descriptions.services import describe
from catalog_app.edits.aspects import save_aspect
from catalog_app.entries.lookup import entry_for_each
from catalog_app.entries.models import PRODUCT_KIND, Entry, EntryQuerySet, EntryType
from catalog_app.entries.names import EntryName, TypeName, key_of
from catalog_app.ownership.permissions import check_maintains
from catalog_app.products.models import ProductAsset
from portal.accounts.viewer import SYSTEM, Viewer
from portal.audit import log
from portal.db.locks import lock_catalog
from portal.errors import InvalidFields, NotAllowed, PortalError, StateConflict
from portal.sources.services import PORTAL_SOURCE

MOST_ASSETS = 100
_TYPE = TypeName(PORTAL_SOURCE, "global", "data-product")


def visible_products(viewer: Viewer) -> EntryQuerySet:
    return Entry.objects.visible_to(viewer).live().filter(kind=PRODUCT_KIND).order_by("display_name", "id")


def assets_of(product: Entry, viewer: Viewer) -> EntryQuerySet:
    own = ProductAsset.objects.filter(product=product).values("entry")
    return Entry.objects.visible_to(viewer).filter(pk__in=own).order_by("project", "dataset", "short_name")


def set_assets(product: Entry, entry_ids: Collection[int]) -> None:
    ProductAsset.objects.filter(product=product).exclude(entry__any=entry_ids).delete()
    ProductAsset.objects.bulk_create(
        (ProductAsset(product=product, entry_id=pk) for pk in entry_ids), ignore_conflicts=True
    )


def set_tables(product: Entry, tables: Collection[str], *, actor: Viewer) -> None:
    """Tables that the person may not see stay in the product."""
    if len(names := {each.strip() for each in tables} - {""}) > MOST_ASSETS:
        raise InvalidFields({"tables": f"Give at most {MOST_ASSETS}."})
    found = entry_for_each(Entry.objects.visible_to(actor).assets().exclude(kind=PRODUCT_KIND), names)
    if problems := [str(each) for each in found.values() if isinstance(each, PortalError)]:
        raise InvalidFields({"tables": " ".join(problems[:5])})
    before = set(assets_of(product, SYSTEM))
    hidden = before - set(assets_of(product, actor))
    after = {each for each in found.values() if isinstance(each, Entry)} | hidden
    set_assets(product, [each.pk for each in after])
    for each in before ^ after:
        said = {"before" if each in before else "after": {"table": each.label}}
        log.record("product.changed", product, product.label, actor, context={"scope": each.scope_id}, **said)


def _created(name: str, actor: Viewer) -> Entry:
    if not actor.is_steward:
        raise NotAllowed("Only a steward can make a data product.")
    defaults = _TYPE._asdict() | {"origin": EntryType.Origin.PORTAL, "display_name": "Data product"}
    entry_type, _ = EntryType.objects.get_or_create(key=str(_TYPE), defaults=defaults)
    entry_id = slugify(name)[:60].strip("-") or key_of(name).hex
    try:
        place = EntryName(PORTAL_SOURCE, "global", "products", entry_id)
        return create_entry(place, entry_type, {}, actor=actor, display_name=name, fqn=f"product:{entry_id}")
    except InvalidFields as error:
        raise InvalidFields({"name": "Another product has this name, or one very like it."}) from error


@transaction.atomic
def save_product(
    product: Entry | None, name: str, purpose: str, refresh: str, tables: Collection[str], *, actor: Viewer
) -> Entry:
    lock_catalog()
    if not 0 < len(name := name.strip()) <= 200:
        raise InvalidFields({"name": "Give from 1 to 200 characters."})
    product = product or _created(name, actor)
    check_maintains(actor, product)
    if not product.is_draft:
        raise StateConflict("Dataplex has this product, so it is changed there.")
    change_draft(product, actor=actor, display_name=name)
    try:
        describe(product, "", purpose, actor=actor)
    except InvalidFields as error:
        raise InvalidFields({"purpose": " ".join(error.problems.values())}) from error
    if refresh.strip() or own_aspect(aspects_of(product), PRODUCT):
        save_aspect(product, own_type(PRODUCT), {"refresh": refresh.strip()}, actor=actor)
    set_tables(product, tables, actor=actor)
    product.refresh_from_db()
    return product
