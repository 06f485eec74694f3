"""The two indexes that ranking reads, of words and of vectors.

Each is made from rows that get a new, higher position whenever they change. A worker turns stretches of those
rows into segments, and stores them. A web process maps the stored segments from files, which all processes on
a machine share, and makes one small segment of the rows that have come since.
"""

import contextlib
import mmap
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Max, QuerySet

from catalog_app.entries.changes import EntryChange
from catalog_app.ranking.models import Embedding, StoredSegment
from catalog_app.ranking.texts import texts_of
from portal.db.rows import in_batches

if TYPE_CHECKING:
    from catalog_app.ranking.segments import Segment

LARGEST_SEGMENT = 32_000
# Fewer new rows than this are left to the web processes, which take on at most the second number.
FEWEST_STORED, MOST_UNSTORED = 30, 3000


def _of_words(entry_ids: list[int]) -> "Segment":
    from catalog_app.ranking.postings import word_segment

    texts = (text for batch in in_batches(sorted(entry_ids), 500) for text in sorted(texts_of(batch)))
    return word_segment(texts, entry_ids)


def _of_vectors(entry_ids: list[int]) -> "Segment":
    from catalog_app.ranking.vectors import vector_segment

    stored = Embedding.objects.filter(pk__in=entry_ids, model=settings.PORTAL_SEARCH_MODEL)
    rows: Any = stored.exclude(vector=None).order_by("entry_id").values_list("entry_id", "scope_id", "vector")
    return vector_segment(list(rows), entry_ids)


@dataclass
class Index:
    # Segments that were stored under another name are dropped, so it changes whenever their format does.
    name: str
    rows: QuerySet[Any]
    position: str
    build: Callable[[list[int]], "Segment"]
    _loaded: dict[object, "Segment"] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def _stored(self) -> list[tuple[UUID, int, int, int]]:
        own = StoredSegment.objects.filter(index=self.name).order_by("end")
        return list(own.values_list("pk", "start", "end", "size"))

    def _between(self, start: int, end: int | None = None) -> QuerySet[Any]:
        bounds = {f"{self.position}__gt": start} | ({} if end is None else {f"{self.position}__lte": end})
        return self.rows.filter(**bounds).order_by(self.position)

    def unstored(self, most: int) -> int:
        """Counts the rows that no stored segment has, up to `most`."""
        end = StoredSegment.objects.filter(index=self.name).aggregate(end=Max("end"))["end"]
        return self._between(end or 0)[:most].count()

    def store_segments(self) -> Iterator[None]:
        """Stores the new rows.

        They take in the last segments that are not much larger, which keeps those few.
        """
        while (size := self.unstored(LARGEST_SEGMENT)) >= FEWEST_STORED:
            stored, replaced = self._stored(), []
            while stored and stored[-1][3] <= min(2 * size, LARGEST_SEGMENT - size):
                size += stored[-1][3]
                replaced.append(stored.pop()[0])
            self._store(stored[-1][2] if stored else 0, None, replaced)
            yield
        # A row that changes leaves its segment, so old segments fill up with what is out of date.
        for pk, start, end, size in self._stored():
            if self._between(start, end).count() * 2 < size:
                self._store(start, end, [pk])
                yield

    def _store(self, start: int, end: int | None, replaced: list[UUID]) -> None:
        rows = dict(self._between(start, end).values_list(self.position, "entry_id")[:LARGEST_SEGMENT])
        content = self.build(list(rows.values())).as_bytes()
        with transaction.atomic():
            StoredSegment.objects.filter(pk__in=replaced).delete()
            if rows:
                StoredSegment.objects.create(
                    index=self.name, start=start, end=max(rows), size=len(rows), content=content
                )

    def segments(self) -> list["Segment"]:
        """Returns all that is indexed, the oldest segment first."""
        from catalog_app.ranking.segments import forget_segments

        stored = self._stored()
        new = self._between(stored[-1][2] if stored else 0).values_list(self.position, "entry_id")
        new_rows = tuple(new[:MOST_UNSTORED])
        with self._lock:
            known = self._loaded
            loaded: dict[object, Any] = {pk: known[pk] if pk in known else _mapped(pk) for pk, *_ in stored}
            if new_rows:
                loaded[new_rows] = (
                    known[new_rows] if new_rows in known else self.build([pk for _, pk in new_rows])
                )
            if known.keys() - loaded.keys():
                forget_segments()
            self._loaded = loaded
        return [each for each in loaded.values() if each is not None]


def _mapped(pk: UUID) -> "Segment | None":
    """Returns None if a worker has replaced the segment in the meantime."""
    from catalog_app.ranking.segments import Segment

    folder = settings.PORTAL_HOME / "search"
    with contextlib.suppress(FileNotFoundError), (folder / pk.hex).open("rb") as file:
        return Segment.from_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    with connection.cursor() as cursor:
        cursor.execute("SELECT content FROM catalog_app_storedsegment WHERE id = %s", [pk])
        if (row := cursor.fetchone()) is None:
            return None
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        in_use = {each.hex for each in StoredSegment.objects.values_list("pk", flat=True)}
        for path in (each for each in folder.iterdir() if each.stem not in in_use):
            path.unlink(missing_ok=True)
        with (draft := folder / f"{pk.hex}.{os.getpid()}").open("wb") as file:
            file.write(row[0])
            file.flush()
            os.fsync(file.fileno())
        draft.rename(folder / pk.hex)
    except OSError:
        return Segment.from_buffer(bytes(row[0]))
    return _mapped(pk)


WORDS = Index("words 1", EntryChange.objects.all(), "id", _of_words)
VECTORS = Index(
    f"vectors 1 of {settings.PORTAL_SEARCH_MODEL}", Embedding.objects.all(), "position", _of_vectors
)
