"""Scores entries by how near their embeddings lie to that of a question."""

from collections.abc import Collection, Sequence

import numpy as np

from catalog_app.ranking.segments import Array, Segment, best_places, common_arrays

# About this many are compared exactly. The signs of their numbers choose them.
_MOST_COMPARED = 1500


def as_stored(vector: Array) -> bytes:
    """Keeps a byte for each number. Only the direction counts."""
    return np.round(vector * (127 / np.abs(vector).max())).astype(np.int8).tobytes()


def _signs(vectors: Array) -> Array:
    """Returns a bit for each number, in words of 64 bits, with a column for each vector."""
    bits = np.packbits(vectors > 0, axis=1)
    return np.ascontiguousarray(np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64).T)


def vector_segment(rows: Sequence[tuple[int, int, bytes]], replaces: Collection[int]) -> Segment:
    """A row has an entry, its scope and its stored vector. They come in rising order of their entries."""
    width = len(rows[0][2]) if rows else 8
    vectors = np.frombuffer(b"".join(vector for _, _, vector in rows), np.int8).reshape(len(rows), width)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32))
    common = common_arrays((row[0] for row in rows), (row[1] for row in rows), replaces)
    return Segment(common | {"vectors": vectors, "lengths": lengths, "signs": _signs(vectors)})


class VectorScores:
    def __init__(self, segments: Sequence[Segment], masks: Sequence[Array], question: Array) -> None:
        self._parts = [(each, mask) for each, mask in zip(segments, masks, strict=True) if len(each)]
        self._question = question

    def _cosines(self, segment: Segment, places: Array) -> Array:
        # A matrix product would start a thread on every core.
        return np.einsum("ij,j->i", segment["vectors"][places], self._question) / segment["lengths"][places]

    def best(self, most: int) -> Array:
        """Returns the ids of the nearest entries, in no order."""
        signs, entries, cosines = _signs(self._question[None]), [np.empty(0, np.int64)], [np.empty(0)]
        total = sum(len(each) for each, _ in self._parts)
        for segment, mask in self._parts:
            agreeing = np.bitwise_count(segment["signs"] ^ ~signs).sum(axis=0, dtype=np.int16) * mask
            places = best_places(agreeing, max(most, _MOST_COMPARED * len(segment) // total))
            entries.append(segment.entries[places])
            cosines.append(self._cosines(segment, places))
        return np.concatenate(entries)[np.argsort(-np.concatenate(cosines), kind="stable")[:most]]

    def of(self, entry_ids: Array) -> Array:
        """Returns the entries' cosines, and NaN for those that have no embedding yet."""
        cosines = np.full(len(entry_ids), np.nan)
        for segment, mask in self._parts:
            rows, places = segment.places_of(entry_ids)
            cosines[rows[mask[places]]] = self._cosines(segment, places[mask[places]])
        return cosines
