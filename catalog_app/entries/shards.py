"""Tables whose names differ only in a date. Dataplex's one entry, or else the newest, stands for all."""

import uuid
from collections.abc import Iterable

from portal.db.rows import rows_of

# A new shard takes over the family's confirmation, or the table would be due for review every day.
_RANK = """
    UPDATE catalog_app_entry entry
    SET is_older_shard = ranked.is_older,
        confirmation_id = CASE WHEN ranked.is_older THEN entry.confirmation_id ELSE ranked.confirmation_id END
    FROM (
        SELECT id,
            row_number() OVER (
                PARTITION BY family ORDER BY right(short_name, 1) = '*' DESC, right(short_name, 8) DESC, id
            ) > 1 AS is_older,
            max(confirmation_id) OVER (PARTITION BY family) AS confirmation_id
        FROM catalog_app_entry WHERE family = ANY(%s) AND deleted_at IS NULL
    ) ranked
    WHERE entry.id = ranked.id AND (
        entry.is_older_shard <> ranked.is_older
        OR (NOT ranked.is_older AND entry.confirmation_id IS DISTINCT FROM ranked.confirmation_id)
    )
    RETURNING entry.id
"""


def rank_shards(families: Iterable[uuid.UUID]) -> list[int]:
    """Returns the ids of the entries that changed."""
    if not (keys := list(families)):
        return []
    return [pk for (pk,) in rows_of(_RANK, [keys])]


def has_older_shards() -> bool:
    return bool(
        rows_of("SELECT 1 FROM catalog_app_entry WHERE family IS NOT NULL AND is_older_shard LIMIT 1", [])
    )
