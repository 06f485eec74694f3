"""Names that give away a table, as dbt's `relationships_orders_id__id__ref_salaries_` does."""

from collections.abc import Iterable

from django.db import models

from catalog_app.entries.names import key_of


class RevealingName(models.Model):
    key = models.UUIDField(primary_key=True)
    name = models.TextField()
    scope_key = models.TextField(db_index=True, help_text="The scope of the table that it gives away.")


def note_revealing_names(names_with_scope_keys: Iterable[tuple[str, str]]) -> None:
    """They are kept for good, since old results and alerts have them too."""
    rows = (RevealingName(key_of(f"{name} {key}"), name, key) for name, key in set(names_with_scope_keys))
    RevealingName.objects.bulk_create(rows, ignore_conflicts=True)
