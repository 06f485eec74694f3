"""Keeps the index quick: after a sync or an import, and every minute for what else has changed it."""

import time
from collections.abc import Iterator
from datetime import timedelta

from django.db import connection

from catalog_app.index import backlog
from portal.work.jobs import JobContext

JOB = "catalog.tidy_index"
TIDIED_EVERY = timedelta(minutes=1)
_ENTRIES_THAT_CHANGE_QUERY_PLANS = 1000
_COMPARED = "entry_id, name, title, created_at, modified_at"
_TABLES = ", ".join(
    f"catalog_app_{name}" for name in ("entry", "remoteaspect", "knownterm", "owner", "documentcount")
)
_COUNTS = "catalog_app_documentcount"
_COUNTED = """
    scope_id, team_id, co_owner_ids, described, sensitive, is_older_shard, kind, project, dataset, lake, zone
"""
_MERGE_COUNTS = f"""
    WITH parts AS (DELETE FROM {_COUNTS} RETURNING *)
    INSERT INTO {_COUNTS} ({_COUNTED}, number, is_merged)
    SELECT {_COUNTED}, sum(number), true FROM parts GROUP BY {_COUNTED} HAVING sum(number) <> 0
"""


def tidy_index(context: JobContext) -> Iterator[None]:
    while context.job.run_id and backlog.is_waiting():
        if not backlog.work_on_one():
            time.sleep(0.1)
        yield
    counts = context.run.counts if context.job.run_id else {}
    with connection.cursor() as cursor:
        for index in ("document_terms", "document_names", "junction_hashes", "entry_fqn_trigrams"):
            cursor.execute("SELECT gin_clean_pending_list(%s)", [index])
        # Merging rewrites every row, so it waits until that pays.
        cursor.execute("SELECT count(*) FILTER (WHERE NOT is_merged) > 100 + count(*) / 10 FROM " + _COUNTS)
        if cursor.fetchone()[0]:
            cursor.execute(_MERGE_COUNTS)
    if counts.get("created", 0) + counts.get("updated", 0) >= _ENTRIES_THAT_CHANGE_QUERY_PLANS:
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE {_TABLES}, catalog_app_searchdocument ({_COMPARED})")
    yield
