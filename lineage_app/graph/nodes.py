"""Making nodes, and locking them."""

from collections.abc import Iterable
from datetime import datetime

import orjson

from lineage_app.graph.names import is_sharded, key_for, table_in
from portal.db.rows import ids_text, rows_of

_KNOWN = "SELECT key, coalesce(same_as_id, id) FROM lineage_app_node WHERE key = ANY(%s::uuid[])"
_ADD = """
    INSERT INTO lineage_app_node (key, fqn, project, dataset, is_sharded)
    SELECT key, fqn, project, dataset, is_sharded
    FROM jsonb_populate_recordset(NULL::lineage_app_node, %s::jsonb) ORDER BY key
    ON CONFLICT (key) DO NOTHING RETURNING id
"""
_LOCK = """
    SELECT id, greatest(dropped_at, deleted_at) FROM lineage_app_node
    WHERE id = ANY(%s::bigint[]) ORDER BY id FOR NO KEY UPDATE
"""


def known_node_ids(fqns: Iterable[str]) -> dict[str, int]:
    """Returns node ids by canonical name. A symlink gives the node that it points to."""
    keys = {fqn: key_for(fqn) for fqn in fqns}
    ids = dict(rows_of(_KNOWN, [list(keys.values())])) if keys else {}
    return {fqn: ids[key] for fqn, key in keys.items() if key in ids}


def node_ids(fqns: Iterable[str]) -> dict[str, int]:
    """Adds those that are new."""
    wanted = set(fqns)
    ids = known_node_ids(wanted)
    if new := {fqn: key_for(fqn) for fqn in wanted - ids.keys()}:
        rows: dict[object, dict[str, object]] = {}
        for fqn, key in new.items():
            project, dataset, _ = table_in(fqn) or ("", "", "")
            rows[key] = {"key": key, "fqn": fqn, "project": project, "dataset": dataset}
            rows[key]["is_sharded"] = is_sharded(fqn)
        rows_of(_ADD, [orjson.dumps(list(rows.values())).decode()])
        ids |= known_node_ids(new)
    return ids


def lock_nodes(ids: Iterable[int]) -> dict[int, datetime | None]:
    """Whoever changes what leads into a node holds its lock. Returns when each was dropped or deleted."""
    return dict(rows_of(_LOCK, [ids_text(ids)]))
