"""What changed in a text, word by word."""

import difflib
import re
from typing import NamedTuple

_WORDS = re.compile(r"\w+|\s+|[^\w\s]")
_LINES = re.compile(r"[^\n]*\n|[^\n]+")
# Comparing takes quadratic time, so longer texts are compared by line, and the longest not at all.
_MOST_COMPARED = 1500


class Piece(NamedTuple):
    how: str  # same, removed or added
    text: str


def word_diff(before: str, after: str) -> list[Piece]:
    pieces: list[Piece] = []
    removed = added = ""
    runs = _runs(before, after, [_WORDS, _LINES])
    for place, (old, new) in enumerate(runs):
        # A lone space between two changes would cut a rewritten phrase into confetti.
        if old == new and not (old == " " and 0 < place < len(runs) - 1):
            pieces += [Piece("removed", removed), Piece("added", added), Piece("same", old)]
            removed = added = ""
        else:
            removed, added = removed + old, added + new
    return [each for each in [*pieces, Piece("removed", removed), Piece("added", added)] if each.text]


def _runs(before: str, after: str, patterns: list[re.Pattern[str]]) -> list[tuple[str, str]]:
    for pattern in patterns:
        old, new = pattern.findall(before), pattern.findall(after)
        start = _shared(old, new)
        end = _shared(old[start:][::-1], new[start:][::-1])
        head, tail = "".join(old[:start]), "".join(old[len(old) - end :])
        old, new = old[start : len(old) - end], new[start : len(new) - end]
        if max(len(old), len(new)) > _MOST_COMPARED:
            continue
        runs = []
        # Matching on spaces and common words would take cubic time in a text that was rewritten.
        for how, i, j, k, m in difflib.SequenceMatcher(str.isspace, old, new).get_opcodes():
            pair = "".join(old[i:j]), "".join(new[k:m])
            runs += _runs(*pair, [_WORDS]) if pattern is _LINES and how == "replace" else [pair]
        return [run for run in [(head, head), *runs, (tail, tail)] if any(run)]
    return [(before, after)]


def _shared(one: list[str], other: list[str]) -> int:
    unequal = (place for place, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(unequal, min(len(one), len(other)))
