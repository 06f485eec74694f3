"""Why an entry is among the results."""

import functools
import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from catalog_app.entries.models import Entry
from catalog_app.index.vocabulary import Meaning
from catalog_app.search.syntax import Predicate
from catalog_app.words import folded
from portal.db.rows import rows_of

_PASSAGES = "SELECT entry_id, passages FROM catalog_app_searchdocument WHERE entry_id = ANY(%s)"
_LINKS = """
    SELECT link.entry_id, term.name, link."column"
    FROM catalog_app_link link JOIN catalog_app_term term ON term.entry_id = link.term_id
    WHERE term_id = ANY(%s::bigint[]) AND link.entry_id = ANY(%s::bigint[])
      AND kind = 'definition' AND state = 'linked'
    ORDER BY 3
"""
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_MOST_REASONS = 3
_MOST_MATCHES_WEIGHED = 60
_AROUND_A_MATCH = 45
_PREFERRED = {
    "synonym": 0,
    "column": 0,
    "description": 1,
    "overview": 2,
    "aspect": 3,
    "answer": 3,
    "label": 4,
}
_PASSAGE_OF = {"column": "column", "description": "description", "label": "label", "aspect": "aspect"}


@dataclass(frozen=True)
class Reason:
    field: str
    text: str


class Explainer:
    def __init__(self, meanings: list[Meaning], predicates: list[Predicate]) -> None:
        self._words = [_pattern([each.word, *each.forms, *each.parts]) for each in meanings]
        self._teams_by_word = {word: each.team_ids for word, each in zip(self._words, meanings, strict=True)}
        self._predicates = [(each, _pattern([folded(each.value)])) for each in predicates]
        values = [
            folded(each.value) for each in predicates if each.key in (*_PASSAGE_OF, "name", "displayname")
        ]
        self._marked = [
            *(text for each in meanings for text in (each.word, *each.forms, *each.parts)),
            *values,
        ]

    @functools.cached_property
    def _any(self) -> re.Pattern[str]:
        return _pattern(self._marked)

    def marked(self, text: str) -> list[tuple[str, bool]]:
        """Returns the text in pieces, each with whether it matched."""
        pieces, at = [], 0
        for found in self._any.finditer(_folded_in_place(text)):
            pieces += [(text[at : found.start()], False), (text[found.start() : found.end()], True)]
            at = found.end()
        return [piece for piece in [*pieces, (text[at:], False)] if piece[0]]

    def reasons(self, entries: list[Entry], term_ids: Collection[int] = ()) -> dict[int, list[Reason]]:
        """`term_ids` are the glossary terms that the search names."""
        found: dict[int, list[Reason]] = {entry.pk: [] for entry in entries}
        for entry_id, name, column in rows_of(_LINKS, [list(term_ids), list(found)]) if term_ids else []:
            found[entry_id].append(Reason("term", f"{name}, on {column}" if column else name))
        unexplained = {}
        for entry in entries:
            # A term explains its words, which may also happen to be inside others.
            left = [] if found[entry.pk] else self._words
            for field, text in (
                ("name", entry.display_name),
                ("name", entry.short_name),
                ("place", entry.qualifier),
            ):
                plain = folded(text)
                if (rest := [each for each in left if not each.search(plain)]) != left:
                    found[entry.pk].append(Reason(field, text))
                    left = rest
            if left or any(each.key in _PASSAGE_OF for each, _ in self._predicates):
                unexplained[entry.pk] = left
        passages = dict(rows_of(_PASSAGES, [list(unexplained)])) if unexplained else {}
        for entry in entries:
            found[entry.pk] += self._further(entry, unexplained.get(entry.pk, []), passages.get(entry.pk, ""))
        return {pk: list(dict.fromkeys(reasons))[:_MOST_REASONS] for pk, reasons in found.items()}

    def _further(self, entry: Entry, words: list[re.Pattern[str]], passages: str) -> Iterator[Reason]:
        shown = ""
        for pattern in words:
            if pattern.search(shown):
                continue
            if owners := [each for each in entry.owners if each["id"] in self._teams_by_word[pattern]]:
                yield Reason("owner", owners[0]["name"])
            elif reason := self._in_passages(pattern, passages):
                shown += "" if reason.field == "column" else folded(reason.text)
                yield reason
            elif pattern.search(entry.kind):
                yield Reason("kind", entry.kind)
        for predicate, pattern in self._predicates:
            kind = _PASSAGE_OF.get(predicate.key)
            said = f"{predicate.member or predicate.key}{predicate.operator}{predicate.value}"
            yield (kind and self._in_passages(pattern, passages, kind)) or Reason("filter", said)

    def _in_passages(self, pattern: re.Pattern[str], passages: str, only: str = "") -> Reason | None:
        best: tuple[tuple[bool, int, int], Reason] | None = None
        plain = _folded_in_place(passages)
        for found in itertools.islice(pattern.finditer(plain), _MOST_MATCHES_WEIGHED):
            start, end = plain.rfind("\n", 0, found.start()) + 1, plain.find("\n", found.start())
            kind, title, words = passages[start : end if end >= 0 else None].split("\t", 2)
            place = found.start() - start - len(kind) - 1
            if not kind or place < 0 or (only and kind != only):
                continue
            place -= len(title) + 1
            is_column_text = kind == "column" and place >= 0
            rank = (is_column_text, _PREFERRED[kind], len(title))
            if best is None or rank < best[0]:
                shown = [title] if kind == "column" and place < 0 else [title, _excerpt(words, max(place, 0))]
                best = rank, Reason(kind, ": ".join(filter(None, shown)))
        return best and best[1]


@functools.lru_cache(maxsize=8)
def _folded_in_place(text: str) -> str:
    """Each letter stays where it is."""
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda found: folded(found[0])[:1] or " ", text)
    return text.lower()


def _pattern(texts: list[str]) -> re.Pattern[str]:
    return re.compile(
        "|".join(map(re.escape, sorted(set(filter(None, texts)), key=len, reverse=True))) or "(?!)"
    )


def _excerpt(text: str, place: int) -> str:
    start = text.rfind(" ", 0, max(0, place - _AROUND_A_MATCH)) + 1
    start = max(start, place - 2 * _AROUND_A_MATCH)
    end = place + 2 * _AROUND_A_MATCH
    return ("…" if start > 0 else "") + text[start:end].strip() + ("…" if end < len(text) else "")
