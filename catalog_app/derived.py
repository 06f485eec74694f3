"""Keeps true what follows from an entry's aspects: its owner, its health and its search document."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Q
from django.utils import timezone

from catalog_app.aspects.contributed import QUERY_HISTORY, contributed_data, said_by_project
from catalog_app.aspects.current import Aspect, aspects_by_entry, system_data
from catalog_app.aspects.lifecycle import lifecycle_of
from catalog_app.aspects.models import AspectEdit, RemoteAspect
from catalog_app.aspects.own_types import STATUS, written_descriptions
from catalog_app.aspects.sensitivity import sensitive_columns
from catalog_app.aspects.signals import OUTDATED_AFTER, queries_in_a_month, scorecard_health
from catalog_app.entries.bigquery_facts import BigQueryFacts
from catalog_app.entries.changes import record_changes
from catalog_app.entries.columns import column_count
from catalog_app.entries.models import CERTIFIED, Entry
from catalog_app.entries.names import family_key, shard_prefix
from catalog_app.entries.owner_names import Spellings
from catalog_app.entries.refresh_queue import REFRESH_JOB, SYNC, Cause, refresh_later
from catalog_app.entries.shards import rank_shards
from catalog_app.index.documents import Indexer, follow_entries, learn_terms
from catalog_app.ownership.models import Owner
from catalog_app.ownership.resolver import OWNER_FIELDS, OwnerResolver
from catalog_app.ownership.selectors import may_name
from portal.accounts.viewer import Viewer
from portal.db.locks import is_previewing, lock_catalog
from portal.db.rows import update_rows
from portal.work import jobs
from portal.work.jobs import JobContext

REFRESH_BATCH = 400
_DERIVED = (
    *(*OWNER_FIELDS, "description", "borrows_description", "covered_description", "described"),
    *("column_count", "use_count", "health", "sensitive_columns", "family", "lifecycle"),
)

# Called, in the same transaction, with the entries in which a column has become sensitive.
sensitivity_listeners: list[Callable[[list[Entry]], None]] = []


@contextlib.contextmanager
def deriving(
    entries: list[Entry],
    aspects: Mapping[int, list[Aspect]],
    *,
    stored: list[int],
    cause: Cause,
    index_new: bool = True,
) -> Iterator[None]:
    """Sets the derived fields, for the block to save. `stored` has the ids of those that are not new."""
    owners, indexer, families = OwnerResolver(cause, stored), Indexer(), {entry.family for entry in entries}
    for entry in entries:
        prefix = shard_prefix(entry.short_name) if entry.is_table and entry.dataset else None
        entry.family = family_key(entry.project, entry.dataset, prefix) if prefix else None
    owners.assign(entries, aspects)
    tags = (
        dict(BigQueryFacts.objects.filter(entry__any=stored).values_list("entry", "policy_tags"))
        if stored
        else {}
    )
    more_sensitive = []
    for entry in entries:
        own = [aspect for aspect in aspects.get(entry.pk, []) if aspect.exists]
        _take_stock(entry, own)
        known, entry.sensitive_columns = (
            entry.sensitive_columns,
            sensitive_columns(own, tags.get(entry.pk, {})),
        )
        if entry.sensitive_columns and not set(entry.sensitive_columns) <= set(known):
            more_sensitive.append(entry)
        if not entry.deleted_at and (index_new or entry.pk in stored):
            indexer.add(entry, own)
    yield
    for listener in sensitivity_listeners if more_sensitive else ():
        listener(more_sensitive)
    if is_previewing():
        return
    indexer.save(maybe_indexed=stored)
    learn_terms(indexer.vocabulary)
    families.update(entry.family for entry in entries)
    others = [*owners.pass_on(), *rank_shards(filter(None, families))]
    follow_entries(others)
    record_changes([*(entry.pk for entry in entries), *others])


def _take_stock(entry: Entry, aspects: list[Aspect]) -> None:
    texts = (
        system_data(aspects, "overview").get("content"),
        system_data(aspects, "descriptions").get("description"),
    )
    own = entry.description_in_source
    other = written_descriptions(aspects).get("") or (
        "" if own else said_by_project(aspects).get("description", "")
    )
    entry.description, entry.borrows_description = other or own, bool(other)
    entry.covered_description = own if other else ""
    entry.column_count = column_count(system_data(aspects, "schema").get("fields"))
    entry.described = bool(entry.description or any(str(text or "").strip() for text in texts))
    entry.lifecycle = lifecycle_of(entry, aspects)
    entry.use_count = max(
        queries_in_a_month(aspects), contributed_data(aspects, QUERY_HISTORY).get("reads", 0)
    )
    entry.health = entry.scan_status or scorecard_health(aspects)
    if entry.has_failing_upstream and entry.health in ("", "passed", "no rows", "outdated"):
        entry.health = "upstream failing"


@transaction.atomic
def refresh_entries(entry_ids: Iterable[int], cause: Cause = SYNC) -> None:
    if is_previewing():
        return
    lock_catalog()
    # The lock keeps catalog_app.index.backlog off them.
    entries = list(Entry.objects.assets().filter(pk__any=list(entry_ids)).select_for_update(no_key=True))
    if not entries:
        return

    def values(entry: Entry) -> list[Any]:
        return [getattr(entry, name) for name in _DERIVED]

    before = {entry.pk: values(entry) for entry in entries}
    with deriving(entries, aspects_by_entry(before), stored=list(before), cause=cause):
        update_rows([entry for entry in entries if values(entry) != before[entry.pk]], _DERIVED)


def refresh_owners(entries: list[Entry], aspects: Mapping[int, list[Aspect]], cause: Cause) -> None:
    """For entries of which only the owners' aspects have changed. The caller has them indexed again."""
    ids = [entry.pk for entry in entries]
    owners = OwnerResolver(cause, ids)
    owners.assign(entries, aspects)
    update_rows(entries, OWNER_FIELDS)
    followed = owners.pass_on()
    follow_entries(followed)
    record_changes([*ids, *followed])


def refresh_soon(entry_ids: Iterable[int], cause: Cause = SYNC) -> None:
    """Derives the entries again: at once if they are few, and otherwise in a job."""
    ids = list(entry_ids)
    (refresh_entries if len(ids) <= REFRESH_BATCH else refresh_later)(ids, cause)


def refresh_in_batches(context: JobContext) -> Iterator[None]:
    while not context.ended:
        start = context.checkpoint.get("done", 0)
        context.checkpoint["done"] = end = start + REFRESH_BATCH
        with context.commit(last=end >= len(context.payload["entries"])):
            refresh_entries(context.payload["entries"][start:end], Cause(**context.payload.get("cause", {})))
        yield


def finish_refreshing(plan: Sequence[object] = (), **signalled: Any) -> None:
    """Does the refreshes that migrations have asked for, so that no answer comes from half-upgraded rows."""
    executor = MigrationExecutor(connection)
    if plan and not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        while jobs.work_on_one(jobs.due_jobs().filter(kind=REFRESH_JOB)):
            pass


def outdate_scorecards(context: JobContext) -> Iterator[None]:
    """Derives again the entries that are healthy by a scorecard which has grown old."""
    old = RemoteAspect.objects.filter(
        type__type_id="data-quality-scorecard", changed_at__lt=timezone.now() - OUTDATED_AFTER
    )
    refresh_soon(old.filter(entry__health="passed", entry__scan_status="").values_list("entry", flat=True))
    yield


def expire_certifications(context: JobContext) -> Iterator[None]:
    certified = AspectEdit.objects.unsent().filter(type__type_id=STATUS, entry__lifecycle=CERTIFIED)
    refresh_soon(certified.values_list("entry", flat=True))
    yield


def follow_departures(names: set[str], actor: Viewer) -> None:
    """Derives again what names people who have been deactivated, or have come back."""
    spellings = Spellings.of(names)
    paging = Owner.objects.filter(on_call__iregex=spellings.pattern).values_list("pk", flat=True)
    naming = Entry.objects.filter(may_name(spellings) | Q(team__any=list(paging)))
    refresh_soon(naming.values_list("pk", flat=True), Cause.of("account deactivated or reactivated", actor))


def mark_deleted(entry_ids: list[int]) -> None:
    Entry.objects.filter(pk__any=entry_ids).update(deleted_at=timezone.now())
    refresh_entries(entry_ids)
