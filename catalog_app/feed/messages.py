"""Reads a feed's message. What Google sends differs from what it documents, and both are taken."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

import orjson

from catalog_app.entries.names import BIGQUERY_GROUP, LONGEST_ENTRY_ID, EntryName, TableName, read_pasted_name


class Message(NamedTuple):
    name: EntryName
    fqn: str
    is_deletion: bool
    published_at: datetime

    @property
    def has_a_false_name(self) -> bool:
        """When BigQuery has made the change, the name ends in an id that no call takes."""
        return self.name.group == BIGQUERY_GROUP and self.name.in_bigquery() is None

    def name_by_fqn(self) -> EntryName | None:
        """Returns the name that Dataplex gives a BigQuery table or dataset."""
        table = read_pasted_name(self.fqn)
        if not (isinstance(table, TableName) and table.project) or table.table.endswith("*"):
            return None
        resource = f"projects/{table.project}/datasets/{table.dataset}/tables/{table.table}".removesuffix(
            "/tables/"
        )
        return self.name._replace(project=table.project, entry_id=f"bigquery.googleapis.com/{resource}")


def read_message(data: bytes, attributes: Mapping[str, str], published_at: datetime) -> Message | None:
    """Returns None for a message that names no entry."""
    try:
        body = orjson.loads(data)
    except orjson.JSONDecodeError:
        body = None
    said = {**(body if isinstance(body, dict) else {}), **attributes}

    def text(*keys: str) -> str:
        texts = (said.get(key) for key in keys)
        return next((each for each in texts if isinstance(each, str) and each and "\x00" not in each), "")

    name = EntryName.parse(text("entryName", "entry_name").removeprefix("//dataplex.googleapis.com/"))
    if name is None or len(name.entry_id) > LONGEST_ENTRY_ID:
        return None
    fqn = text("fullyQualifiedName", "fullQualifiedName", "entry_fqn")[:LONGEST_ENTRY_ID]
    return Message(name, fqn, text("entry_change_type").upper().startswith("DELETE"), published_at)
