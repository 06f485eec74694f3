"""The last stage of a sync or an import."""

from collections.abc import Iterator

from django.db import connection

from portal.work.jobs import JobContext

_ENTRIES_THAT_CHANGE_QUERY_PLANS = 1000
_TABLES = ", ".join(f"catalog_app_{name}" for name in ("entry", "remoteaspect", "knownterm", "team"))


def tidy_index(context: JobContext) -> Iterator[None]:
    """After many changes, so that the first searches need not wait for autovacuum."""
    counts = context.run.counts
    if counts.get("created", 0) + counts.get("updated", 0) >= _ENTRIES_THAT_CHANGE_QUERY_PLANS:
        with connection.cursor() as cursor:
            cursor.execute("SELECT gin_clean_pending_list('document_terms')")
            cursor.execute(
                f"ANALYZE {_TABLES}, catalog_app_searchdocument (entry_id, created_at, modified_at)"
            )
    yield
