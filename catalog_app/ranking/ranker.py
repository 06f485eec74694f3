"""Ranks entries for a question: by its words, fused with the model's sense of it where there is one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from catalog_app.ranking import indexes
from catalog_app.ranking.postings import WordScores
from catalog_app.ranking.segments import Array, Segment
from catalog_app.ranking.stems import Wanted
from catalog_app.ranking.vectors import VectorScores

# Each of the two rankings brings this many. The last of them counts for nothing, and the first for one.
DEPTH = 200
_SHARE_OF_MEANING = 0.45
# An entry that has none of the words is a match only if its cosine is this high.
_LEAST_COSINE = 0.34
_LEAST_TELLING_WEIGHT = 0.5


class Ranked(NamedTuple):
    score: float
    # Bit N is set if it has the question's word N.
    words: int
    # It has the words or the sense of the question, and is not just the least distant.
    is_a_match: bool


def _masks(segments: list[Segment], hidden_scopes: Sequence[int], only: Array | None) -> list[Array]:
    return [each.allowed(segments[place + 1 :], hidden_scopes, only) for place, each in enumerate(segments)]


def _from_zero_to_one(scores: Array) -> Array:
    known = np.sort(scores[~np.isnan(scores)])
    if not len(known):
        return scores
    floor = known[-DEPTH] if len(known) >= DEPTH else 0
    return (scores - floor).clip(min=0) / max(known[-1] - floor, 1e-9)


def ranked(
    wanted: Sequence[Wanted],
    vector: Callable[[], bytes],
    hidden_scopes: Sequence[int],
    *,
    also: Sequence[int] = (),
    only: Sequence[int] | None = None,
) -> dict[int, Ranked]:
    """Ranks the best entries, and those in `also`. `vector` is what `ask_for_vector` returned."""
    among, segments = None if only is None else np.sort(np.array(only, np.int64)), indexes.WORDS.segments()
    by_words = WordScores(segments, _masks(segments, hidden_scopes, among), wanted)
    found, by_meaning = [by_words.best(DEPTH), np.array(also, np.int64)], None
    if answer := vector():
        segments = indexes.VECTORS.segments()
        question = np.frombuffer(answer[1:], np.float32)
        by_meaning = VectorScores(segments, _masks(segments, hidden_scopes, among), question)
        found.append(by_meaning.best(DEPTH))
    entries = np.unique(np.concatenate(found))
    scores, marks = by_words.of(entries)
    is_telling = np.array([each.weight >= _LEAST_TELLING_WEIGHT for each in wanted], bool)
    is_a_match: Any = (marks[:, is_telling] if is_telling.any() else marks).any(axis=1)
    scores = _from_zero_to_one(scores)
    if by_meaning:
        cosines = by_meaning.of(entries)
        if answer[0]:
            is_a_match |= cosines >= _LEAST_COSINE
        # An entry that waits for its embedding goes by its words.
        nearness = np.where(np.isnan(cosines), scores / 2, _from_zero_to_one(cosines))
        scores = (1 - _SHARE_OF_MEANING) * scores + _SHARE_OF_MEANING * nearness
    bits = np.array([sum(1 << place for place in each.words) for each in wanted], np.uint64)
    words = np.bitwise_or.reduce(np.where(marks, bits, np.uint64(0)), axis=1)
    return dict(
        zip(entries.tolist(), map(Ranked, scores.tolist(), words.tolist(), is_a_match.tolist()), strict=True)
    )
