"""BigQuery has no table for all shards of a name such as hits_*, so the newest one speaks for them."""

import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from google.cloud.bigquery import Client, TableReference


def table_reference(
    client: "Client", project: str, dataset: str, name: str, **options: Any
) -> "TableReference":
    """`options` are for the call that lists the dataset's tables."""
    from google.api_core.exceptions import NotFound
    from google.cloud.bigquery import DatasetReference

    holder = DatasetReference(project, dataset)
    if not name.endswith("*"):
        return holder.table(name)
    listed = (each.table_id for each in client.list_tables(holder, page_size=10_000, **options))
    if not (shards := list(filter(re.compile(rf"{re.escape(name[:-1])}\d{{8}}").fullmatch, listed))):
        raise NotFound(f"{project}.{dataset}.{name} has no shards.")
    return holder.table(max(shards))
