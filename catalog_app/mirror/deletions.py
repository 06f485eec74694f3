"""The second stage of a Google sync. A deletion needs a listing that finished, and then a 404."""

from collections.abc import Iterator

from django.db import connection

from catalog_app.entries.models import Entry
from catalog_app.mirror.dataplex import ENTRIES_PER_PAGE
from catalog_app.mirror.models import ListedPage
from portal.errors import PortalError
from portal.work.jobs import JobContext
from portal.work.runs import SyncRun

# Entries that an export brought are checked too, once their project is a Google source. Those found
# by a Get are adopted.
_UNLISTED = """
    SELECT name FROM catalog_app_entry WHERE name_key IN (
        SELECT entry.name_key
        FROM catalog_app_entry entry
        JOIN catalog_app_entrygroup entry_group ON entry_group.id = entry.group_id
        WHERE entry_group.listed_in_run = %(run)s AND entry.deleted_at IS NULL AND NOT entry.is_draft
          AND entry.kind <> 'term'
        EXCEPT
        SELECT unnest(name_keys) FROM catalog_app_listedpage WHERE run_id = %(run)s
    ) ORDER BY id
"""


def is_mass_deletion(unlisted: int, mirrored: int) -> bool:
    return unlisted >= 1000 or (unlisted >= 10 and unlisted * 4 > mirrored)


def holds_deletions(context: JobContext, unlisted: int, mirrored: int, what: str) -> bool:
    """Says whether they are so many that they wait for an admin, which the run then says."""
    if unlisted <= context.run.approved_deletions or not is_mass_deletion(unlisted, mirrored):
        return False
    context.counts["held_deletions"] = unlisted
    warning = PortalError(
        f"{unlisted:,} of {mirrored:,} {what} are no longer listed. None was marked deleted.",
        remedy="If that is expected, approve it on the Sources page or with "
        f"`portal source approve-deletions {context.run.source.name}`.",
    )
    context.report(warning, warning=True)
    return True


def find_unlisted(context: JobContext) -> Iterator[None]:
    run: SyncRun = context.run
    with connection.cursor() as cursor:
        cursor.execute(_UNLISTED, {"run": run.pk})
        names = [name for (name,) in cursor.fetchall()]
    mirrored = Entry.objects.assets().live().filter(group__source=run.source).count() if names else 0
    if not holds_deletions(context, len(names), mirrored, "entries"):
        context.counts["to_do"] = len(names)
        for start in range(0, len(names), ENTRIES_PER_PAGE):
            context.spawn(
                "catalog.fetch_entries", names=names[start : start + ENTRIES_PER_PAGE], unlisted=True
            )
    with context.commit(last=True):
        ListedPage.objects.filter(run__source=run.source).delete()
    yield
