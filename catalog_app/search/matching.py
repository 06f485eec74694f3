"""Turns a parsed search into the condition that all results meet, and into tiers of how well they match."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from catalog_app.index import terms
from catalog_app.index.phrases import entries_that_may_have
from catalog_app.index.terms import (
    IN_DESCRIPTION,
    IN_NAME,
    IN_PLACE,
    Condition,
    all_of,
    any_of,
    either,
    every,
    has,
)
from catalog_app.index.vocabulary import Meaning, meanings_of
from catalog_app.search.named_terms import runs_of, terms_spelt
from catalog_app.search.predicates import condition_for
from catalog_app.search.syntax import (
    MOST_PARTS,
    And,
    Node,
    Not,
    Or,
    Phrase,
    Predicate,
    QueryError,
    Word,
    leaves_of,
)
from catalog_app.words import forms_of, runs_in, without_layer
from portal.accounts.models import User
from portal.db.rows import ids_text

# Places among the tiers.
EXACT_NAME, NEAR_NAME, WORDS_IN_NAME, BEGUN_NAME, IN_NAME_OR_PLACE = 0, 1, 4, 5, 7
# Results that lack a word come after all tiers.
CLOSE = 99
_FILLERS = frozenset("a an and by for from in is of on or the to with".split())  # noqa: SIM905


@dataclass(frozen=True)
class Tier:
    condition: Condition
    # The words may be spread over columns and aspects, so it may hold a large part of the catalog.
    is_broad: bool = False


@dataclass(frozen=True)
class Match:
    # Best first.
    tiers: list[Tier]
    # What the results of all tiers meet.
    condition: Condition
    # Of the words that a result should have, as typed.
    meanings: list[Meaning]
    # Met by all results of the tiers up to IN_NAME_OR_PLACE. If nothing meets it, those need not be tried.
    gate: Condition | None = None
    # The glossary terms that it names.
    term_ids: frozenset[int] = frozenset()

    def narrowed(self) -> "Match":
        kept = [each for each in self.tiers if not each.is_broad]
        return replace(self, tiers=kept, condition=either(each.condition for each in kept))


class Matcher:
    def __init__(self, node: Node, user: User, *, is_sentence: bool = False) -> None:
        """Any wide table has a sentence's words somewhere, so there only whole, prominent ones count."""
        self._node, self._user = node, user
        self._held = Meaning.prominent if is_sentence else Meaning.anywhere
        texts = [leaf for leaf in leaves_of(node) if not isinstance(leaf, Predicate)]
        runs = [run for leaf in texts for run in runs_in(leaf.text)]
        if len({word for run in runs for word in run}) > MOST_PARTS:
            raise QueryError(f"A search has at most {MOST_PARTS} words and predicates.")
        spellings = (word for run in runs for word in (*run, "".join(run)))
        self.meanings = meanings_of(spellings, only_whole=is_sentence)
        wanted = [leaf for leaf in leaves_of(node, wanted_only=True) if not isinstance(leaf, Predicate)]
        self.words = [word for leaf in wanted for word in self._words_in(leaf.text)]
        loose = (word for leaf in wanted if isinstance(leaf, Word) for word in self._words_in(leaf.text))
        self.loose_words = list(dict.fromkeys(loose))
        self.unknown_words = [word for word in self.loose_words if not self.meanings[word].is_known]
        self._predicates: dict[Predicate, Condition] = {}
        self._named: dict[str, set[int]] = {}

    def _words_in(self, text: str) -> list[str]:
        """PayPal is one word if the catalog has paypal. That word's parts then find PayPal too."""
        runs = [["".join(run)] if self.meanings["".join(run)].forms else run for run in runs_in(text)]
        return [word for run in runs for word in run]

    def match(self, instead: dict[str, list[str]]) -> Match:
        """`instead` gives, for a misspelt word, the words that may be meant."""
        meant = meanings_of(word for words in instead.values() for word in words)
        meanings = self.meanings | {
            typed: _joined([meant[word] for word in words]) for typed, words in instead.items()
        }
        needed = [word for word in self.words if word not in _FILLERS] or self.words
        wanted = [meanings[word] for word in dict.fromkeys(needed)]
        spellings = list(
            map(list, itertools.islice(itertools.product(*(instead.get(w, [w]) for w in self.words)), 12))
        )
        runs = {"".join(words[start:end]) for words in spellings for start, end in runs_of(words)}
        self._named = terms_spelt(runs, self._user)
        term_ids = frozenset(pk for ids in self._named.values() for pk in ids)
        if not wanted:
            condition = self._condition(self._node, meanings)
            return Match([Tier(condition, is_broad=True)], condition, [])
        exact, near, column = _whole_names(spellings)
        parts = self._node.parts if isinstance(self._node, And) else (self._node,)
        loose = [part for part in parts if isinstance(part, Word)]
        others = every(self._condition(part, meanings) for part in parts if part not in loose)
        by_words = every(self._condition(part, meanings) for part in loose)
        is_plain = sum(len(self._words_in(part.text)) for part in loose) == len(self.words)
        linked = any_of(self._linked_to(words) for words in spellings)
        if is_plain and self._named:
            by_words = either([by_words, Condition(self._partly_linked(spellings, meanings))])
        condition = every([by_words, others])

        def tier(query: str, *, has_all: bool = True, is_broad: bool = False) -> Tier:
            # The index's time grows with a query's terms, so the words are not asked for twice.
            return Tier(every([others if has_all and is_plain else condition, Condition(query)]), is_broad)

        def in_name_or_place(how: Callable[..., str]) -> str:
            return all_of(
                [
                    *(how(each, IN_NAME, IN_PLACE) for each in wanted),
                    any_of(how(each, IN_NAME) for each in wanted),
                ]
            )

        several = len(wanted) > 1
        if any(isinstance(part, Or) for part in parts) and not is_plain:
            forms = [form for each in wanted for form in each.forms]
            named = [has(terms.WHOLE_NAME, *forms), has(terms.NEAR_NAME, *forms)]
            in_name = tier(any_of(each.whole(IN_NAME) for each in wanted), is_broad=True)
            tiers = [*map(tier, named), in_name, Tier(condition, is_broad=True)]
            return Match(tiers, condition, wanted, term_ids=term_ids)
        inside = all_of(each.inside(IN_NAME, IN_PLACE) for each in wanted)
        tiers = [
            tier(exact),
            tier(near),
            tier(all_of(each.whole(IN_NAME) for each in wanted)),
            tier(linked),
            tier(in_name_or_place(Meaning.whole) if several else terms.NOTHING),
            tier(all_of(each.begun(IN_NAME) for each in wanted)),
            tier(column),
            tier(inside),
            tier(
                any_of(each.whole(IN_NAME) for each in wanted) if several else terms.NOTHING,
                has_all=False,
                is_broad=True,
            ),
            tier(all_of(each.begun(IN_DESCRIPTION) for each in wanted)),
            Tier(condition, is_broad=True),
        ]
        if is_plain:
            # "refund lines" also finds refundlines, and "customer id" a column customerid.
            condition = every([either([by_words, Condition(any_of([exact, near, column]))]), others])
        # Few names have three given words.
        gate = (
            tier(any_of([exact, near, linked, column, inside])).condition
            if len(wanted) > 2 or inside == terms.NOTHING
            else None
        )
        return Match(tiers, condition, wanted, gate, term_ids)

    def limits(self) -> Condition:
        """Returns what even a close match must meet: all of the search but its loose words."""
        parts = self._node.parts if isinstance(self._node, And) else (self._node,)
        return every(self._condition(part, self.meanings) for part in parts if not isinstance(part, Word))

    def _linked_to(self, words: list[str]) -> str:
        return has(terms.GLOSSARY_TERM, *sorted(self._named.get("".join(words), ())))

    def _partly_linked(self, spellings: list[list[str]], meanings: dict[str, Meaning]) -> str:
        """Some of the words name a term that the entry is linked to, and the entry has the others."""
        return any_of(
            all_of(
                [
                    linked,
                    *(
                        self._held(meanings[word])
                        for word in self.words[:start] + self.words[end:]
                        if word not in _FILLERS
                    ),
                ]
            )
            for words in spellings
            for start, end in runs_of(words)
            if (linked := self._linked_to(words[start:end])) != terms.NOTHING
        )

    def _condition(self, node: Node, meanings: dict[str, Meaning], *, strict: bool = False) -> Condition:
        """What is shut out is matched strictly, so that -test keeps testimonials."""
        if isinstance(node, Predicate):
            if node not in self._predicates:
                self._predicates[node] = condition_for(node, self._user)
            return self._predicates[node]
        if isinstance(node, Not):
            inner = self._condition(node.part, meanings, strict=not strict)
            is_idle = isinstance(node.part, Predicate) and node.part.key == "orgid"
            return inner if is_idle else terms.negated(inner)
        if isinstance(node, And | Or):
            parts = [self._condition(part, meanings, strict=strict) for part in node.parts]
            if isinstance(node, And):
                return every(parts)
            # A word that is left out, such as "the", is no alternative.
            return either(
                each
                for each, part in zip(parts, node.parts, strict=True)
                if each.query or not isinstance(part, Word)
            )
        words = self._words_in(node.text)
        if isinstance(node, Phrase):
            phrase = _phrase([meanings[word] for word in words])
            linked = terms.NOTHING if strict else self._linked_to(words)
            return phrase if linked == terms.NOTHING else either([phrase, Condition(linked)])
        if not words:
            return Condition("" if self.words or len(leaves_of(self._node)) > 1 else terms.NOTHING)
        if strict:
            return Condition(all_of(has(terms.ANYWHERE, *meanings[word].forms) for word in words))
        linked = self._linked_to(words)
        if set(self.words) - _FILLERS:
            words = [word for word in words if word not in _FILLERS]
        query = all_of(self._held(meanings[word]) for word in words)
        return Condition(query and any_of([query, linked]))


def _joined(meanings: list[Meaning]) -> Meaning:
    if len(meanings) == 1:
        return meanings[0]
    return Meaning(meanings[0].word, forms=[form for each in meanings for form in each.forms])


def _whole_names(spellings: list[list[str]]) -> tuple[str, str, str]:
    """Queries for the exact name, for nearly that name, and for a column of that name."""
    names = ["".join(words) for words in spellings]
    variants = [form for name in names for form in forms_of(name)]
    bare = ["".join(without_layer(words)) for words in spellings]
    near = any_of([has(terms.NEAR_NAME, *variants), has(terms.WHOLE_NAME, *variants, *bare)])
    return has(terms.WHOLE_NAME, *names), near, has(terms.COLUMN, *names, *map("_".join, spellings))


def _phrase(meanings: list[Meaning]) -> Condition:
    if not (words := [each.word for each in meanings]):
        return Condition(terms.NOTHING)
    query = all_of(replace(each, forms=[each.word]).whole(terms.ANYWHERE) for each in meanings)
    if len(words) == 1:
        return Condition(query)
    pattern = "[^[:alnum:]\n]*".join(map(re.escape, words))
    has_it = "concat_ws(E'\\n', project || '.' || dataset || '.' || name, title, passages) ~* %s"
    if (ids := entries_that_may_have(words)) is None:
        return Condition(query, has_it, (pattern,))
    among = Condition("", "entry_id = ANY(%s::bigint[])", (ids_text(ids),))
    return every([among, Condition(query if ids else terms.NOTHING, has_it, (pattern,))])
