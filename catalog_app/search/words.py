"""Cuts names, text and queries into the same words, whatever the database's locale."""

import functools
import re
import unicodedata

_RUNS = re.compile(r"[^\W_]+")
_HUMPS = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_LONGEST_WORD = 60


def words_in(text: str) -> list[str]:
    if not text.isascii():
        text = "".join(
            each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each)
        )
    return [word for run in _RUNS.findall(text) for word in _words_of_run(run)]


def _words_of_run(run: str) -> tuple[str, ...]:
    return tuple(_singular(part.casefold()[:_LONGEST_WORD]) for part in _HUMPS.split(run))


def _singular(word: str) -> str:
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    if len(word) > 4 and word.endswith(("sses", "xes", "ches", "shes")):
        return word[:-2]
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is")):
        return word[:-1]
    return word


def indexed_words(text: str) -> set[str]:
    return set().union(*map(_indexed_words_of_token, set(text.split())))


@functools.lru_cache(maxsize=20_000)
def _indexed_words_of_token(token: str) -> tuple[str, ...]:
    """Also the run-together form of camelCase, which people type in lower case."""
    return tuple({*words_in(token), *words_in(token.lower())})
