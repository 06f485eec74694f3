"""Mends the entries of sharded tables, and those that are no assets or no tables."""

import hashlib
import uuid
from typing import Any

from django.db import migrations
from django.db.models import Q
from django.utils import timezone

_SUFFIX = "@BigQueryDateShardedTable"
_OF_THE_CATALOG = "entrygroup entrytype aspecttype glossary glossary-category data-product data-domain"
_ONLY_CALLED_SO = r"^((looker|semantic)[-_](.*[-_])?(view|model|table)|.*feature-view)$"


def mend(apps: Any, schema_editor: Any) -> None:
    entries = apps.get_model("catalog_app", "Entry").objects
    sharded = entries.filter(short_name__endswith=_SUFFIX, table_id="").exclude(dataset="")
    no_assets = entries.filter(
        entry_type__project="dataplex-types", entry_type__type_id__in=_OF_THE_CATALOG.split(), deleted_at=None
    )
    no_tables = entries.filter(entry_type__type_id__iregex=_ONLY_CALLED_SO)
    ids = [pk for rows in (sharded, no_assets, no_tables) for pk in rows.values_list("pk", flat=True)]
    for entry in sharded:
        entry.short_name = entry.display_name = entry.short_name.replace(_SUFFIX, "*")
        table_id = f"{entry.project}.{entry.dataset}.{entry.short_name}"
        project = f"`{entry.project}`" if ":" in entry.project else entry.project
        fqn = f"bigquery:{project}.{entry.dataset}.{entry.short_name}"
        key = uuid.UUID(bytes=hashlib.sha256(fqn.encode()).digest()[:16])
        if not entries.filter(Q(table_id=table_id) | Q(fqn_key=key)).exists():
            entry.table_id, entry.fqn_key = table_id, key
        # The next sync stores it afresh.
        entry.digest = entry.remote_updated_at = None
        entry.save()
    no_assets.update(deleted_at=timezone.now())
    no_tables.update(kind="entry")
    if ids:
        payload = {"entries": sorted(set(ids)), "cause": {"how": ""}}
        apps.get_model("portal", "Job").objects.create(kind="catalog.refresh_entries", payload=payload)


class Migration(migrations.Migration):
    dependencies = [("catalog_app", "0013_entry_changes"), ("portal", "0009_row_queue")]

    operations = [migrations.RunPython(mend, migrations.RunPython.noop)]
