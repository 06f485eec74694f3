"""Turns messages into notices, one for each entry, and reads the entries that they name."""

import uuid
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from catalog_app.entries.lookup import entry_for_each
from catalog_app.entries.models import Entry
from catalog_app.entries.names import LAKES_GROUP, EntryName, key_of
from catalog_app.entries.project_numbers import project_ids
from catalog_app.feed.messages import Message
from catalog_app.feed.models import FeedNotice
from catalog_app.mirror.deletions import is_mass_deletion
from catalog_app.mirror.entry_jobs import read_all, store_deletions
from catalog_app.mirror.snapshots import Snapshot
from catalog_app.mirror.store import store_snapshots
from catalog_app.mirror.types import fetch_types_used_by
from portal.sources.models import Source
from portal.work.jobs import JobContext

_ENTRIES_AT_ONCE = 50
_DELETIONS_COUNTED_FOR = timedelta(hours=1)


def waiting(subscription: str) -> QuerySet[FeedNotice]:
    return FeedNotice.objects.filter(subscription=subscription, is_waiting=True)


def _with_true_names(messages: list[Message]) -> Iterator[tuple[EntryName, Message]]:
    fqns = {each.fqn for each in messages if each.has_a_false_name and each.fqn}
    known, ids = entry_for_each(Entry.objects.filter(source__kind=Source.Kind.GOOGLE), fqns), project_ids()
    for message in messages:
        name: EntryName | None = message.name.with_project_id(ids)
        if message.has_a_false_name:
            entry = known.get(message.fqn)
            name = EntryName.parse(entry.name) if isinstance(entry, Entry) else message.name_by_fqn()
        elif table := message.name.in_bigquery():
            name = message.name._replace(project=ids.get(table[0].project, table[0].project))
        # The glossary's own sync reads terms.
        if name and not name.in_glossary() and name.group != LAKES_GROUP:
            yield name, message


def note_messages(subscription: str, messages: list[Message]) -> None:
    """A feed may cover more than the portal mirrors, and the rest is dropped."""
    sources = {each.name: each for each in Source.objects.filter(kind=Source.Kind.GOOGLE)}
    named = [(key_of(str(name)), name, message) for name, message in _with_true_names(messages)]
    stored = FeedNotice.objects.in_bulk([key for key, _, _ in named])
    changed: dict[uuid.UUID, FeedNotice] = {}
    for key, name, message in named:
        source, notice = sources.get(name.project), changed.get(key) or stored.get(key)
        if source is None or (source.locations and name.location not in source.locations):
            continue
        is_news = notice is None or message.published_at > notice.covers_until
        if notice is None:
            notice = FeedNotice(key, str(name), source.pk, covers_until=message.published_at)
        elif not is_news and (notice.is_deletion or not message.is_deletion):
            continue
        notice.is_deletion = message.is_deletion or (notice.is_waiting and notice.is_deletion)
        notice.covers_until = max(notice.covers_until, message.published_at)
        notice.subscription, notice.is_waiting = subscription, True
        changed[key] = notice
    fields = ["subscription", "is_deletion", "is_waiting", "covers_until"]
    FeedNotice.objects.bulk_create(
        changed.values(), update_conflicts=True, unique_fields=["key"], update_fields=fields
    )


def read_noticed_entries(context: JobContext, subscription: str, newest: datetime) -> None:
    """Reads some, the latest first. These reads come after `newest`, the time of the newest message."""
    notices = list(
        waiting(subscription).select_related("source").order_by("-covers_until")[:_ENTRIES_AT_ONCE]
    )
    known = Entry.objects.filter(name_key__in=[each.key for each in notices])
    write_counts = dict(known.values_list("name_key", "write_count"))
    answers, outage = read_all([each.name for each in notices])
    fetch_types_used_by([each for each in answers.values() if isinstance(each, Snapshot)])
    by_source = defaultdict(list)
    for notice in (each for each in notices if each.name in answers):
        by_source[notice.source].append(notice)
    with context.commit():
        # What Google refuses is left to the next sync, which reports it.
        for source, own in by_source.items():
            snapshots = [answer for each in own if isinstance(answer := answers[each.name], Snapshot)]
            store_snapshots(source, snapshots, write_counts=write_counts)
            gone = [each.name for each in own if each.is_deletion and answers[each.name] is None]
            if gone and not _are_too_many_gone(source):
                store_deletions(gone)
            # Another subscription may have brought later word meanwhile.
            done = waiting(subscription).filter(pk__in=[each.key for each in own], covers_until__lte=newest)
            done.update(is_waiting=False, covers_until=newest)
    if outage:
        raise outage


def _are_too_many_gone(source: Source) -> bool:
    """A mass deletion is left to the sync, where it waits for an admin."""
    lately = timezone.now() - _DELETIONS_COUNTED_FOR
    gone = FeedNotice.objects.filter(source=source, is_deletion=True, covers_until__gt=lately).count()
    return is_mass_deletion(gone, 0) and is_mass_deletion(
        gone, Entry.objects.live().filter(source=source).count()
    )
