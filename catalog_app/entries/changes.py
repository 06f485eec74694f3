"""Records which entries have changed, in order, and hands them to the code that follows such changes."""

from collections.abc import Callable, Iterable, Iterator

from django.db import connection, models
from django.db.models import Max

from portal.work import jobs
from portal.work.jobs import JobContext
from portal.work.models import Job

JOB = "catalog.follow_changes"
_BATCH = 1000
_RECORD = """
    INSERT INTO catalog_app_entrychange (entry_id) SELECT unnest(%s::bigint[])
    ON CONFLICT (entry_id) DO UPDATE SET id = EXCLUDED.id
"""

# Each is called with the ids of changed entries, in the transaction that marks them as followed.
# Its name is stored. A new one is first given every entry.
followers: dict[str, Callable[[list[int]], None]] = {}


class EntryChange(models.Model):
    """An entry's latest change. A further change gives the row a new id, so there is one row for an entry."""

    entry = models.OneToOneField("catalog_app.Entry", models.CASCADE, related_name="+", db_constraint=False)


class ChangeCursor(models.Model):
    follower = models.CharField(max_length=60, primary_key=True)
    position = models.BigIntegerField(default=0, help_text="The id of the last change that it has followed.")


def record_changes(entry_ids: Iterable[int]) -> None:
    """The caller holds the catalog's lock, so ids rise in the order of commits and no follower skips one."""
    with connection.cursor() as cursor:
        cursor.execute(_RECORD, [sorted(set(entry_ids))])


def unfollowed(follower: str) -> int:
    """Counts the changes that the follower has yet to get."""
    cursor = ChangeCursor.objects.filter(follower=follower).first()
    return EntryChange.objects.filter(id__gt=cursor.position if cursor else 0).count()


def start_followers() -> None:
    """Queues a job for each follower that is behind."""
    latest = EntryChange.objects.aggregate(latest=Max("id"))["latest"] or 0
    positions = dict(ChangeCursor.objects.values_list("follower", "position"))
    for name in followers:
        payload = {"follower": name}
        if positions.get(name, 0) < latest and not Job.objects.filter(kind=JOB, payload=payload).exists():
            jobs.enqueue(JOB, payload)


def follow_changes(context: JobContext) -> Iterator[None]:
    name = context.payload["follower"]
    while name in followers:
        with context.commit():
            cursor, _ = ChangeCursor.objects.select_for_update().get_or_create(follower=name)
            waiting = EntryChange.objects.filter(id__gt=cursor.position).order_by("id")
            changes = dict(waiting.values_list("id", "entry")[:_BATCH])
            if changes:
                followers[name](list(changes.values()))
                cursor.position = max(changes)
                cursor.save()
        if len(changes) < _BATCH:
            return
        yield
