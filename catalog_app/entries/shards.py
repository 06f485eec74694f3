"""Tables whose names differ only in a date. The newest stands for them all."""

import uuid
from collections.abc import Iterable

from django.db import connection

# A new shard takes over the family's confirmation, or the table would be due for review every day.
_RANK = """
    UPDATE catalog_app_entry entry
    SET is_older_shard = ranked.is_older,
        confirmation_id = CASE WHEN ranked.is_older THEN entry.confirmation_id ELSE ranked.confirmation_id END
    FROM (
        SELECT id,
            row_number() OVER (PARTITION BY family ORDER BY right(short_name, 8) DESC, id) > 1 AS is_older,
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
    with connection.cursor() as cursor:
        cursor.execute(_RANK, [keys])
        return [pk for (pk,) in cursor.fetchall()]
