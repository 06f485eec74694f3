"""Scores entries by the stems that they share with a question, with BM25 over weighted fields."""

import array
import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from catalog_app.ranking.segments import Array, Segment, best_places, common_arrays, places_in
from catalog_app.ranking.stems import Wanted, key_of, link_stem, stems_in

if TYPE_CHECKING:
    from catalog_app.ranking.texts import Text

IN_NAME, IN_PLACE, IN_DESCRIPTION, IN_COLUMN, IN_COLUMN_TEXT, IN_NOTES = 1, 2, 4, 8, 16, 32
# The larger this is, the more a word counts for standing in several places.
_SATURATION = 3.0
_FULL_IMPACT = 255
# A name that the question spells in full counts for this much more.
_WHOLE_NAME_BONUS = 0.3


class _Field(NamedTuple):
    mark: int
    weight: float
    # In stems. It is fixed, so that scores from different segments can be compared.
    usual_length: int
    # How much less a word counts in a longer text, from 0 to 1.
    dilution: float


_FIELDS = (
    _Field(IN_NAME, 3, 4, 0.3),
    _Field(IN_PLACE, 2, 2, 0),
    _Field(IN_DESCRIPTION, 1, 30, 0.5),
    _Field(IN_COLUMN, 1, 60, 0.6),
    _Field(IN_COLUMN_TEXT, 0.2, 200, 0.75),
    _Field(IN_NOTES, 0.5, 20, 0.5),
)


def _stems_by_field(text: "Text") -> Iterator[list[str]]:
    yield stems_in(text.name)
    yield stems_in(text.place) + list(map(link_stem, text.term_ids))
    yield stems_in(text.description)
    yield stems_in(" ".join(path for path, _ in text.columns))
    yield stems_in(" ".join(description for _, description in text.columns))
    yield stems_in(text.notes)


def word_segment(texts: Iterator["Text"], replaces: Collection[int]) -> Segment:
    """The texts come in rising order of their entries, and are at most 65,536."""
    entries, scopes, name_lengths = [], [], []
    keys, counts = array.array("q"), array.array("f")
    # Of each field of each text: how many stems it has, and what one of them weighs.
    sizes, weights = [], []
    for text in texts:
        entries.append(text.entry_id)
        scopes.append(text.scope_id)
        for field, stems in zip(_FIELDS, _stems_by_field(text), strict=True):
            counted = Counter(stems)
            keys.extend(map(key_of, counted))
            counts.extend(counted.values())
            sizes.append(len(counted))
            weights.append(
                field.weight / (1 - field.dilution + field.dilution * len(stems) / field.usual_length)
            )
        name_lengths.append(min(sizes[-len(_FIELDS)], 255))
    order = np.argsort(every_key := np.array(keys, np.int64), kind="stable")
    every_key, slots = every_key[order], np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)[order]
    places, fields = np.divmod(slots, len(_FIELDS))
    # A stem that stands in several fields of a text becomes one posting.
    firsts = np.flatnonzero(np.diff(every_key, prepend=every_key[:1] - 1) | np.diff(places, prepend=-1))
    frequencies = np.add.reduceat(np.array(counts)[order] * np.array(weights, np.float32)[slots], firsts)
    marks = np.array([each.mark for each in _FIELDS], np.uint8)[fields]
    distinct, starts = np.unique(every_key[firsts], return_index=True)
    return Segment(
        common_arrays(entries, scopes, replaces)
        | {
            "name_lengths": np.array(name_lengths, np.uint8),
            "keys": distinct,
            "starts": np.append(starts, len(firsts)),
            "places": places[firsts].astype(np.uint16),
            "impacts": np.ceil(_FULL_IMPACT * frequencies / (frequencies + _SATURATION)).astype(np.uint8),
            "marks": np.bitwise_or.reduceat(marks, firsts),
        }
    )


class WordScores:
    """The score of every allowed entry for one question."""

    def __init__(self, segments: Sequence[Segment], masks: Sequence[Array], wanted: Sequence[Wanted]) -> None:
        self._segments, self._masks, self._wanted = segments, masks, wanted
        keys = np.array([key_of(each.stem) for each in wanted], np.int64)
        # By segment: the stretch of postings of each wanted stem that it has.
        self._stretches = [
            {
                int(number): slice(*each["starts"][place : place + 2].tolist())
                for number, place in zip(*places_in(each["keys"], keys), strict=True)
            }
            for each in segments
        ]
        # Rarity is counted among the allowed entries, so that hidden ones leave no trace in the order.
        self.counts, total = [0] * len(wanted), 0
        for segment, mask, stretches in zip(segments, masks, self._stretches, strict=True):
            total += (allowed := int(np.count_nonzero(mask)))
            for number, stretch in stretches.items():
                places = segment["places"][stretch]
                self.counts[number] += (
                    len(places) if allowed == len(mask) else int(np.count_nonzero(mask[places]))
                )
        self.worth = [
            each.weight * math.log(1 + (total - count + 0.5) / (count + 0.5)) / _FULL_IMPACT
            for each, count in zip(wanted, self.counts, strict=True)
        ]
        self._scores = list(map(self._scored, segments, masks, self._stretches))

    def _scored(self, segment: Segment, mask: Array, stretches: dict[int, slice]) -> Array:
        if not stretches:
            return np.zeros(len(segment))
        places = np.concatenate([segment["places"][each] for each in stretches.values()], dtype=np.intp)
        impacts = np.concatenate(
            [segment["impacts"][each] * self.worth[number] for number, each in stretches.items()]
        )
        return np.bincount(places, impacts, len(segment)) * mask

    def best(self, most: int) -> Array:
        """Returns the ids of the best entries, in no order."""
        found = [
            (each, scores, best_places(scores, most))
            for each, scores in zip(self._segments, self._scores, strict=True)
        ]
        entries = np.concatenate(
            [np.empty(0, np.int64), *(each.entries[places] for each, _, places in found)]
        )
        scores = np.concatenate([np.empty(0), *(scores[places] for _, scores, places in found)])
        return entries[np.argsort(-scores, kind="stable")[:most]]

    def of(self, entry_ids: Array) -> tuple[Array, Array]:
        """Returns the entries' scores and, for each entry and wanted stem, the marks of the fields that have
        it.
        """
        scores, marks = np.zeros(len(entry_ids)), np.zeros((len(entry_ids), len(self._wanted)), np.uint8)
        for segment, mask, stretches, own in zip(
            self._segments, self._masks, self._stretches, self._scores, strict=True
        ):
            rows, places = segment.places_of(entry_ids)
            rows, places = rows[mask[places]], places[mask[places]].astype(np.uint16)
            for number, stretch in stretches.items() if len(rows) else ():
                found, postings = places_in(segment["places"][stretch], places)
                marks[rows[found], number] = segment["marks"][stretch][postings]
            spelt = np.count_nonzero(marks[rows] & IN_NAME, axis=1) / segment["name_lengths"][places].clip(
                min=1
            )
            scores[rows] = own[places] * (1 + _WHOLE_NAME_BONUS * spelt)
        return scores, marks
