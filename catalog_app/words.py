"""Cuts names, text and queries into the same words, whatever the database's locale."""

import functools
import re
import string
import unicodedata
from collections.abc import Collection

_RUNS = re.compile(r"[^\W_]+")
# No part is a single letter, so that iOS, B2B and SaaS stay whole.
_HUMPS = re.compile(r"(?<=\w[a-z0-9])(?=[A-Z]\w)|(?<=\w[A-Z])(?=[A-Z][a-z]{2})")
_BESIDE_DIGITS = re.compile(r"\D{3,}|\d{3,}")
_PLAIN_LETTERS = str.maketrans(dict(zip("øØłŁđĐı", "oOlLdDi", strict=True)) | {"æ": "ae", "œ": "oe"})
_LONGEST_WORD = 60
_IRREGULAR = {"person": "people", "child": "children", "index": "indices", "analysis": "analyses"}
_IRREGULAR |= {plural: singular for singular, plural in _IRREGULAR.items()}
_HISSING = ("s", "x", "z", "ch", "sh", "o")
_LAYERS = frozenset("agg base dim f fact fct int mart raw rpt src staging stg t tbl v vw".split())  # noqa: SIM905


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    letters = unicodedata.normalize("NFKD", text).translate(_PLAIN_LETTERS)
    return "".join(each for each in letters if not unicodedata.combining(each))


def folded(text: str) -> str:
    return without_accents(text).casefold()


def runs_in(text: str) -> list[list[str]]:
    """Returns the words of each stretch of letters and digits."""
    return [list(_words_of(run)) for run in _RUNS.findall(without_accents(text))]


@functools.lru_cache(maxsize=5000)
def _words_of(run: str) -> tuple[str, ...]:
    return tuple(part.casefold()[:_LONGEST_WORD] for part in _HUMPS.split(run))


def words_in(text: str) -> list[str]:
    return [word for run in _RUNS.findall(without_accents(text)) for word in _words_of(run)]


def indexed_words(text: str) -> set[str]:
    """Returns the words to index. A word such as address2024 also gives its two parts."""
    words = words_in(text)
    mixed = [part for word in words if not word.isalpha() for part in _BESIDE_DIGITS.findall(word)]
    return {*words, *mixed}


def without_layer(words: list[str]) -> list[str]:
    """People say orders for fct_orders."""
    return words[1:] if len(words) > 1 and words[0] in _LAYERS else words


def forms_of(word: str) -> list[str]:
    """The word, then what may be its singular or plural. The vocabulary tells which of them exist."""
    forms = [word, _IRREGULAR.get(word, word)]
    if len(word) > 1 and word[-1].isalpha():
        forms.append(word + ("es" if word.endswith(_HISSING) else "s"))
        forms.append(word[:-1] + "ies" if word.endswith("y") else word + "s" if word[-1] == "o" else word)
    if len(word) > 2 and word.endswith("s") and not word.endswith("ss"):
        forms.append(word[:-1])
        if word.endswith("ies"):
            forms.append(word[:-3] + "y")
        elif word.endswith("es") and word[:-2].endswith(_HISSING):
            forms.append(word[:-2])
    return list(dict.fromkeys(forms))


def pieces_of(word: str) -> set[str]:
    """Returns what a run-together word might be made of."""
    if not 5 <= len(word) <= 40:
        return set()
    starts = [0, *range(2, len(word) - 1)]
    return {word[start:end] for start in starts for end in range(start + 2, min(len(word), start + 16) + 1)}


def split_into(word: str, known: Collection[str]) -> list[str]:
    """Returns the fewest known words that make it up, or nothing."""
    best: dict[int, list[str]] = {0: []}
    for end in range(2, len(word) + 1):
        ways = [[*parts, word[start:end]] for start, parts in best.items() if word[start:end] in known]
        if ways := [way for way in ways if way != [word] and len(way[-1]) > 1]:
            best[end] = min(ways, key=lambda way: (len(way), -min(map(len, way))))
    parts = best.get(len(word), [])
    # Short pieces would make up almost anything.
    return parts if sum(len(part) < 3 for part in parts) <= 1 else []


def one_slip_from(word: str) -> set[str]:
    letters = {*string.ascii_lowercase, *word}
    cuts = [(word[:place], word[place:]) for place in range(len(word) + 1)]
    return (
        {left + right[1:] for left, right in cuts}
        | {left + right[1] + right[0] + right[2:] for left, right in cuts if len(right) > 1}
        | {left + letter + rest for left, right in cuts for rest in (right, right[1:]) for letter in letters}
    ) - {word}


def slips_between(one: str, other: str) -> int:
    """Letters to add, drop, change or swap."""
    rows = [list(range(len(other) + 1))]
    for i, letter in enumerate(one, 1):
        row = [i]
        for j, theirs in enumerate(other, 1):
            row.append(min(row[-1] + 1, rows[-1][j] + 1, rows[-1][j - 1] + (letter != theirs)))
            if i > 1 and j > 1 and (letter, one[i - 2]) == (other[j - 2], theirs):
                row[j] = min(row[j], rows[-2][j - 2] + 1)
        rows.append(row)
    return rows[-1][-1]
