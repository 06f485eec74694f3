"""Indexes entries beside an import or a long write, on another core and without the catalog lock."""

import contextlib
import functools
import multiprocessing
import os
import time
import uuid
from collections.abc import Iterator

from django.db import connections
from django.db.models import QuerySet

from catalog_app.aspects.current import aspects_by_entry
from catalog_app.entries.models import Entry
from catalog_app.index.documents import Indexer, learn_terms
from portal.db.compiled import CompiledQuery
from portal.db.rows import skip_waiting_for_disk
from portal.work import jobs
from portal.work.jobs import JobContext
from portal.work.models import Job

JOB = "catalog.index_entries"
# A writer that has more of its jobs waiting than these does some itself.
_MOST_JOBS_BEHIND = 2
_UNUSED = ("claims", "ancestors", "resource", "name", "digest", "name_key", "fqn_key", "first_seen_at")


@functools.cache
def _unlocked() -> CompiledQuery[Entry]:
    used = [each.name for each in Entry._meta.concrete_fields if each.name not in _UNUSED]
    return CompiledQuery(Entry, "id = ANY(%s) FOR NO KEY UPDATE SKIP LOCKED", only=used, is_prepared=False)


def index_entries(context: JobContext) -> Iterator[None]:
    """A writer locks an entry's row before it reads its document, so the later of the two sees the other."""
    checkpoint = context.checkpoint
    checkpoint.setdefault("left", context.payload["entries"])
    while checkpoint["left"]:
        with context.commit():
            skip_waiting_for_disk()
            # It never waits for a row, so it cannot deadlock with a writer.
            entries = {entry.pk: entry for entry in _unlocked().rows(checkpoint["left"])}
            aspects, indexer = aspects_by_entry(entries), Indexer()
            for pk, entry in entries.items():
                if not entry.deleted_at:
                    indexer.add(entry, [each for each in aspects[pk] if each.exists])
            indexer.save(maybe_indexed=list(entries))
            checkpoint["left"] = [pk for pk in checkpoint["left"] if pk not in entries]
            checkpoint["terms"] = [*checkpoint.get("terms", []), *indexer.vocabulary]
        if checkpoint["left"]:
            time.sleep(0.1)
            yield
    with context.commit(last=True):
        learn_terms(checkpoint.get("terms", []))
    yield


def add(entry_ids: list[int], batch: uuid.UUID | None) -> None:
    jobs.enqueue(JOB, {"entries": entry_ids, "batch": str(batch)})


def _waiting() -> QuerySet[Job]:
    """A job that keeps failing does not count."""
    return Job.objects.filter(kind=JOB, attempts__lte=jobs.MOST_ATTEMPTS)


def is_waiting() -> bool:
    return _waiting().exists()


def work_on_one() -> bool:
    return jobs.work_on_one(jobs.due_jobs().filter(kind=JOB))


def keep_up(batch: uuid.UUID, *, is_done: bool) -> None:
    """A long write calls this between its turns, so that search is never far behind it, and at its end."""
    own = _waiting().filter(payload__batch=str(batch), faults=0)
    while own.count() > (0 if is_done else _MOST_JOBS_BEHIND):
        if not jobs.work_on_one(jobs.due_jobs() & own):
            time.sleep(0.02)


@contextlib.contextmanager
def own_helper() -> Iterator[None]:
    """A second process that does what a worker would."""
    forking = multiprocessing.get_context("fork")
    ended, parent = forking.Event(), os.getpid()

    def help_out() -> None:
        with contextlib.suppress(KeyboardInterrupt):
            while os.getppid() == parent and not ended.wait(0 if work_on_one() else 0.1):
                pass

    connections.close_all()
    helper = forking.Process(target=help_out)
    helper.start()
    try:
        yield
    finally:
        ended.set()
        helper.join()
