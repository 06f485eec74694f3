"""Reads the assets of Dataplex's data products. The products themselves come with the other entries."""

import re
from collections.abc import Iterator

from catalog_app.entries.lookup import entries_named
from catalog_app.entries.models import PRODUCT_KIND, Entry
from catalog_app.mirror.dataplex import listed_by
from catalog_app.products.services import set_assets
from portal.errors import PortalError
from portal.google.clients import product_client
from portal.google.errors import GoogleRefusal
from portal.google.limiter import Quota
from portal.work.jobs import JobContext

JOB = "catalog.read_product_assets"
_ROLE = "roles/dataplex.dataProductsViewer"
_PRODUCT = re.compile(r"/entries/projects/[^/]+(/locations/[^/]+/dataProducts/[^/]+)$")


def read_product_assets(context: JobContext) -> Iterator[None]:
    products = Entry.objects.live().filter(source=context.run.source, kind=PRODUCT_KIND)
    for product in products.filter(pk__gt=context.checkpoint.get("after", 0)).order_by("pk"):
        if not (found := _PRODUCT.search(product.name)):
            continue
        name = f"projects/{product.project}{found[1]}"
        try:
            assets = list(
                listed_by(
                    product_client(name).list_data_assets, "data_assets", name, Quota.LAKE_READS, role=_ROLE
                )
            )
        except GoogleRefusal as refusal:
            if refusal.status == 404:
                continue
            message = f"The tables of data products were not read. {refusal.message}"
            context.report(PortalError(message, remedy=refusal.remedy), warning=True)
            break
        context.checkpoint["after"] = product.pk
        with context.commit():
            named = (entries_named(Entry.objects.live(), each["resource"], most=1) for each in assets)
            set_assets(product, [each.pk for entries in named for each in entries])
        yield
