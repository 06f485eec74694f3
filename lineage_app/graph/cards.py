"""Nodes as a reader sees them: with their entries, and without those that are hidden."""

import functools
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote

import orjson

from catalog_app.aspects.current import aspects_by_entry, system_data
from catalog_app.aspects.models import AspectType
from catalog_app.entries.columns import columns_of
from catalog_app.entries.owner_names import listed_names, plain_owners
from catalog_app.mirror.snapshots import SCHEMA
from lineage_app.graph import names
from portal.accounts.viewer import Viewer
from portal.db.rows import ids_text, rows_of

# The newest shard stands for them all.
WITH_ENTRIES = """
    lineage_app_node node LEFT JOIN catalog_app_entry entry ON entry.fqn_key = CASE
        WHEN NOT node.is_sharded THEN node.key
        ELSE (
            SELECT fqn_key FROM catalog_app_entry
            WHERE family = node.key AND NOT is_older_shard ORDER BY deleted_at DESC LIMIT 1
        )
    END
"""
# If the planner saw that there are a few thousand ids, it would read every entry.
_CARDS = f"""
    SELECT node.id, CASE WHEN node.is_sharded THEN node.fqn ELSE coalesce(entry.fqn, node.fqn) END,
        entry.id, entry.kind, entry.display_name, entry.owners::text, entry.on_call, entry.health,
        entry.deleted_at, entry.use_count, entry.sensitive_columns, entry.lifecycle
    FROM {WITH_ENTRIES}
    WHERE node.id = ANY((SELECT %s::bigint[])::bigint[])
"""
_HIDDEN = f"""
    SELECT node.id FROM {WITH_ENTRIES} WHERE node.id = ANY(%(ids)s::bigint[]) AND (
        entry.scope_id = ANY(%(scopes)s::bigint[])
        OR 'source:' || node.project = ANY(%(keys)s)
        OR 'bigquery:' || node.project || '.' || node.dataset = ANY(%(keys)s)
    )
"""


@dataclass(slots=True)
class Card:
    # 0 for an entry of which no lineage is recorded.
    id: int
    fqn: str
    entry_id: int | None = None
    kind: str | None = None
    display_name: str | None = None
    # As JSON, since many cards have the same owners and they are then read once.
    owners_json: str | None = None
    on_call: str | None = None
    health: str | None = None
    deleted_at: datetime | None = None
    use_count: int | None = None
    sensitive_columns: list[str] | None = None
    lifecycle: str | None = None

    @property
    def owners(self) -> list[dict[str, Any]]:
        return _owners_in(self.owners_json)

    @property
    def team(self) -> str | None:
        return self.owners[0]["name"] if self.owners else None

    @property
    def owner_names(self) -> str:
        return listed_names(self.owners)

    @property
    def label(self) -> str:
        return self.display_name if self._goes_by_name and self.display_name else names.label_of(self.fqn)

    @property
    def place(self) -> str:
        return names.split_label(self.fqn)[0]

    @property
    def name(self) -> str:
        return self.label if self._goes_by_name else names.split_label(self.fqn)[1]

    @property
    def _goes_by_name(self) -> bool:
        return bool(self.entry_id) and not self.fqn.startswith(("bigquery:", "files:"))

    @property
    def url(self) -> str:
        return f"/entries/{self.entry_id}" if self.entry_id else self.lineage_url

    @property
    def lineage_url(self) -> str:
        return f"/lineage?node={quote(self.fqn, safe=':')}"

    @property
    def impact_url(self) -> str:
        return self.lineage_url.replace("?", "/impact?", 1)

    @property
    def sensitive(self) -> set[str]:
        """Returns the sensitive columns as lineage names them: top-level, and in lower case."""
        return {top_level(path) for path in self.sensitive_columns or ()}

    def as_json(self) -> dict[str, Any]:
        return {
            "fqn": self.fqn,
            "label": self.label,
            "entry": self.entry_id,
            "kind": self.kind,
            "team": self.team,
            "owners": self.owners,
            "on_call": self.on_call or None,
            "health": self.health or None,
            "lifecycle": self.lifecycle or None,
            "deleted": bool(self.deleted_at),
        }


@functools.lru_cache(maxsize=2048)
def _owners_in(text: str | None) -> list[dict[str, Any]]:
    return plain_owners(orjson.loads(text or "[]"))


def top_level(path: str) -> str:
    return path.partition(".")[0].lower()


def cards_for(ids: Iterable[int]) -> dict[int, Card]:
    return {row[0]: Card(*row) for row in rows_of(_CARDS, [ids_text(ids)])}


def column_names(entry_id: int | None) -> list[str]:
    """Returns the entry's column names, with the members of records as dotted paths."""
    if entry_id is None:
        return []
    aspects = aspects_by_entry([entry_id], AspectType.objects.filter(key=str(SCHEMA)))[entry_id]
    return [each.path for each in columns_of(system_data(aspects, "schema"))]


def hidden_among(ids: Collection[int], viewer: Viewer) -> set[int]:
    """Returns the nodes that are hidden from the viewer. A walk stops at one, as if it did not exist."""
    if viewer.sees_every_scope or not ids:
        return set()
    given = {
        "ids": ids_text(ids),
        "scopes": ids_text(viewer.hidden_scope_ids),
        "keys": viewer.hidden_scope_keys,
    }
    return {pk for (pk,) in rows_of(_HIDDEN, given)}
