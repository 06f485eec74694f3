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
_TABLES = ", ".join(f"catalog_app_{name}" for name in ("entry", "remoteaspect", "knownterm", "owner"))


def tidy_index(context: JobContext) -> Iterator[None]:
    while context.job.run_id and backlog.is_waiting():
        if not backlog.work_on_one():
            time.sleep(0.1)
        yield
    counts = context.run.counts if context.job.run_id else {}
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT gin_clean_pending_list('document_terms'), gin_clean_pending_list('document_names')"
        )
    if counts.get("created", 0) + counts.get("updated", 0) >= _ENTRIES_THAT_CHANGE_QUERY_PLANS:
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE {_TABLES}, catalog_app_searchdocument ({_COMPARED})")
    yield
