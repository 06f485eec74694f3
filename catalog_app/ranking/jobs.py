"""Keeps the indexes of ranking up to date in the background, and tells `doctor` how far they are."""

import hashlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F, Max

from catalog_app.entries.changes import unfollowed
from catalog_app.index import backlog
from catalog_app.ranking import indexes, model_service
from catalog_app.ranking.models import Embedding, StoredSegment
from catalog_app.ranking.texts import Text, texts_of
from catalog_app.words import words_in
from portal.db.locks import Lock, held_if_free
from portal.operations.checks import OK, WARNING, Finding
from portal.runtime.priority import do_last
from portal.work import jobs
from portal.work.jobs import JobContext
from portal.work.models import Job

if TYPE_CHECKING:
    from catalog_app.ranking.model import Model

SEGMENTS_JOB, EMBEDDING_JOB = "catalog.store_segments", "catalog.embed_entries"
FOLLOWER = "embeddings"
_INDEXES = (indexes.WORDS, indexes.VECTORS)
_EMBEDDED_AT_ONCE = 100
_LONGEST_DESCRIPTION, _MOST_COLUMNS, _WORDS_OF_A_COLUMN = 300, 60, 8
_MARK_CHANGED = """
    INSERT INTO catalog_app_embedding (entry_id, changes, merit)
    SELECT id, 1, least(84, round(4 * log(2, 1 + use_count))) + described::int FROM catalog_app_entry
    WHERE id = ANY(%s) ORDER BY id
    ON CONFLICT (entry_id) DO UPDATE SET changes = catalog_app_embedding.changes + 1, merit = EXCLUDED.merit
"""


def mark_changed(entry_ids: list[int]) -> None:
    with connection.cursor() as cursor:
        cursor.execute(_MARK_CHANGED, [entry_ids])


def _start(kind: str, queue: str = Job.Queue.SYNC) -> None:
    if not Job.objects.filter(kind=kind).exists():
        jobs.enqueue(kind, {}, queue=queue)


def start_due_work() -> None:
    """An entry that an import has yet to index would be taken for a deleted one, so this waits for those."""
    has_model = settings.PORTAL_SEARCH_MODEL and Embedding.objects.exists() and model_service.own_model()
    if backlog.is_waiting():
        return
    if any(each.unstored(indexes.FEWEST_STORED) == indexes.FEWEST_STORED for each in _INDEXES):
        _start(SEGMENTS_JOB)
    # The oldest vector is the last that another model would replace.
    oldest = Embedding.objects.exclude(position=None).order_by("position").first() if has_model else None
    if oldest and oldest.model != settings.PORTAL_SEARCH_MODEL and not oldest.changes:
        Embedding.objects.exclude(model=settings.PORTAL_SEARCH_MODEL).update(changes=F("changes") + 1)
    if has_model and Embedding.objects.filter(changes__gt=0).exists():
        _start(EMBEDDING_JOB, Job.Queue.MODEL)


def store_segments(context: JobContext) -> Iterator[None]:
    with held_if_free(Lock.RANKING, SEGMENTS_JOB) as is_alone:
        if is_alone and not backlog.is_waiting():
            StoredSegment.objects.exclude(index__in=[each.name for each in _INDEXES]).delete()
            for index in _INDEXES:
                for _ in index.store_segments():
                    if backlog.is_waiting():
                        break
    yield


def passages_of(text: Text) -> tuple[str, ...]:
    """Returns what is embedded of an entry: its name with its description, and with its columns."""

    def spoken(name: str) -> str:
        return " ".join(words_in(name))

    name = spoken(text.name) + (f" ({spoken(text.place)})" if text.place else "")
    columns = "; ".join(
        " ".join([spoken(path.rpartition(".")[2]), *description.split()[:_WORDS_OF_A_COLUMN]])
        for path, description in text.columns[:_MOST_COLUMNS]
    )
    about = f"{name}. {' '.join(text.description.split())[:_LONGEST_DESCRIPTION]}"
    return (about, f"{name}: {columns}") if columns else (about,)


def embed_entries(context: JobContext) -> Iterator[None]:
    while (model := model_service.own_model()) and not backlog.is_waiting():
        with held_if_free(Lock.RANKING, EMBEDDING_JOB) as is_alone:
            if not (is_alone and embed_some(model)):
                return
        yield


def embed_some(model: "Model") -> bool:
    """Embeds the most used of the entries that have changed, if their words have.

    Returns False if none had.
    """
    from catalog_app.ranking.vectors import as_stored

    due = list(Embedding.objects.filter(changes__gt=0).order_by("-merit", "entry_id")[:_EMBEDDED_AT_ONCE])
    texts, changed = {each.entry_id: each for each in texts_of([each.pk for each in due])}, []
    position = Embedding.objects.aggregate(last=Max("position"))["last"] or 0
    to_embed = {}
    for row in due:
        before, text = (row.model, row.digest, row.scope_id), texts.get(row.pk)
        passages = passages_of(text) if text else ()
        row.digest = int.from_bytes(hashlib.sha256(repr(passages).encode()).digest()[:8], signed=True)
        row.model, row.scope_id = settings.PORTAL_SEARCH_MODEL, text.scope_id if text else None
        if (row.model, row.digest) != before[:2]:
            to_embed[row] = passages
        if (row.model, row.digest, row.scope_id) != before:
            row.position = position = position + 1
            changed.append(row)

    def embed() -> None:
        for row, passages in to_embed.items():
            row.vector = as_stored(model.vector_of(*passages)) if passages else None

    do_last(embed)
    with transaction.atomic(), connection.cursor() as cursor:
        # In the order in which mark_changed locks them.
        list(
            Embedding.objects.filter(pk__in=[each.pk for each in due])
            .order_by("pk")
            .select_for_update()
            .values("pk")
        )
        cursor.executemany(
            "UPDATE catalog_app_embedding SET changes = greatest(0, changes - %s) WHERE entry_id = %s",
            [(each.changes, each.pk) for each in due],
        )
        fields = ["model", "digest", "scope_id", "vector", "position"]
        Embedding.objects.bulk_create(
            changed, update_conflicts=True, unique_fields=["entry_id"], update_fields=fields
        )
    return bool(due)


def check_search() -> Iterator[Finding]:
    if indexes.WORDS.unstored(indexes.MOST_UNSTORED + 1) > indexes.MOST_UNSTORED:
        yield Finding(WARNING, "search", "It is still indexing, so close matches do not cover every entry.")
    if not (name := settings.PORTAL_SEARCH_MODEL):
        yield Finding(OK, "search", "It works on words alone, since PORTAL_SEARCH_MODEL is none.")
    elif (status := model_service.model_status()) != model_service.READY:
        cause = status or "No worker has loaded the model, which one does once the catalog has entries."
        yield Finding(WARNING, "search", f"It works on words alone. {cause}")
    elif left := Embedding.objects.filter(changes__gt=0).count() + unfollowed(FOLLOWER):
        yield Finding(
            WARNING, "search", f"It is still indexing: it finds {left:,} entries by their words alone."
        )
    else:
        yield Finding(OK, "search", f"It works on words and on meaning, with the model {name}.")
