from django.db import models

from catalog_app.entries.models import Entry


class ProductAsset(models.Model):
    """A table or a dataset in a data product.

    The product is an entry, with owners and terms like any other.
    """

    product = models.ForeignKey(Entry, models.CASCADE, related_name="+", db_index=False)
    entry = models.ForeignKey(Entry, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["product", "entry"], name="one_product_asset")]
