"""Searching the catalog. The ranking work is bounded, and the best matches are drawn first."""

import functools
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from catalog_app.entries.models import TERM_KIND
from catalog_app.entries.shards import has_older_shards
from catalog_app.index.terms import Condition, every
from catalog_app.index.vocabulary import corrections_of
from catalog_app.search import candidates
from catalog_app.search.candidates import Candidate
from catalog_app.search.facets import facets_of, filter_condition
from catalog_app.search.matching import EXACT_NAME, NEAR_NAME, WORDS_IN_NAME, Match, Matcher
from catalog_app.search.predicates import ASSETS_ONLY, asks_for_terms
from catalog_app.search.subject import Subject, subject_of
from catalog_app.search.syntax import (
    Node,
    Predicate,
    QueryError,
    Word,
    leaves_of,
)
from catalog_app.words import without_accents
from portal.accounts.models import User
from portal.errors import InvalidFields

MOST_CANDIDATES = 500
_PASTED = -1
_FACETED = operator.attrgetter(
    "project", "dataset", "kind", "owner_ids", "described", "sensitive", "lake", "zone"
)
_MOST_WORDS_CORRECTED = 6
_DATE_LIKE = re.compile(r"(?<!\d)(?:19|20)\d\d(?:0[1-9]|1[0-2])\d{0,2}(?!\d)")
_DRAWN_PER_SUGGESTION = 8
_NO_ORGANISATIONS = "orgid is ignored, because entries do not say which organisation they are in."


class BadQuery(InvalidFields):
    def __init__(self, error: QueryError, text: str) -> None:
        place = "" if error.position is None else f" (At character {error.position + 1}.)"
        super().__init__({"q": f"{error}{place}"})
        self.problem, self.text, self.position = str(error), text, error.position


@dataclass
class Found:
    """Which entries match, before any of them is read."""

    subject: Subject = field(default_factory=lambda: Subject(""))
    ranked: list[Candidate] = field(default_factory=list)
    capped: bool = False
    corrected: str = ""
    match: Match | None = None
    predicates: list[Predicate] = field(default_factory=list)

    def is_exact(self, candidate: Candidate) -> bool:
        if self.subject.pasted or self.subject.is_a_miss or (self.subject.missing and not self.corrected):
            return candidate.tier == _PASTED
        return candidate.tier == EXACT_NAME and bool(self.match and self.match.meanings)

    @property
    def answering(self) -> list[Candidate]:
        """The results that a question is about. A table that only resembles what it names is none of them."""
        if not (self.subject.wants_answer and self.ranked) or self.subject.is_a_miss:
            return []
        best = self.ranked[0].tier
        is_loose = " " in self.subject.text and not self.corrected
        worst = _PASTED if self.subject.pasted else WORDS_IN_NAME if is_loose else NEAR_NAME
        return [each for each in self.ranked if each.tier == best <= worst]

    @property
    def notes(self) -> list[str]:
        notes, missing = [], self.subject.missing if self.subject.is_surely_a_table else []
        if missing:
            notes.append(f"The catalog has no table {', '.join(name[:300] for name in missing)}.")
        if self.subject.is_a_miss and self.ranked:
            notes[-1] += " The results are other tables with a similar name."
        if any(each.key == "orgid" for each in self.predicates):
            notes.append(_NO_ORGANISATIONS)
        return notes

    @property
    def facets(self) -> dict[str, list[dict[str, Any]]]:
        return facets_of(map(_FACETED, self.ranked))


def find(
    user: User,
    text: str,
    filters: Mapping[str, str],
    *,
    enough: int | None = None,
    correct: bool = True,
    assets_only: bool = False,
) -> Found:
    """Runs a search. With `enough`, it looks only for about that many of the best. Raises BadQuery."""
    subject = Subject("")
    try:
        subject = subject_of(user, text)
        node = subject.node()
        with_terms = not (assets_only or subject.wants_answer or subject.is_a_miss) and _can_mean_terms(
            node, filters
        )
        return _find(user, subject, node, browsed(user, filters, with_terms=with_terms), correct, enough)
    except QueryError as error:
        raise BadQuery(error, subject.text) from error


def _can_mean_terms(node: Node | None, filters: Mapping[str, str]) -> bool:
    """Predicates alone describe assets, unless they ask for terms."""
    return lists_terms(filters) or any(
        not isinstance(leaf, Predicate) or (leaf.key == "type" and asks_for_terms(leaf.value))
        for leaf in (leaves_of(node, wanted_only=True) if node else [])
    )


def lists_terms(filters: Mapping[str, str]) -> bool:
    return TERM_KIND in filters.get("kind", "").split(",")


def _find(
    user: User, subject: Subject, node: Node | None, limits: Condition, correct: bool, enough: int | None
) -> Found:
    named = Condition("", "entry_id = ANY(%s)", ([entry.pk for entry in subject.pasted],))
    first = (
        sorted(candidates.meeting(every([limits, named]), _PASTED, len(subject.pasted)))
        if subject.pasted
        else []
    )
    if subject.names:
        order = [entry.pk for entry in subject.pasted]
        first.sort(key=lambda each: order.index(each.entry_id))
    if node is None:
        return Found(subject, first)
    # Only a date in the search can be about one particular shard.
    all_shards = bool(_DATE_LIKE.search(subject.text)) and not first
    matcher = Matcher(node, user)
    # Without words there is less to do for each result.
    most = enough * _DRAWN_PER_SUGGESTION if enough else MOST_CANDIDATES * (1 if matcher.words else 2)
    draw = functools.partial(candidates.draw, limits=limits, all_shards=all_shards, most=most, enough=enough)
    found = Found(subject, match=(match := matcher.match({})))
    found.predicates = [leaf for leaf in leaves_of(node, wanted_only=True) if isinstance(leaf, Predicate)]
    # Whoever types a table's very name does not mean its words, scattered over other tables' columns.
    is_one_name = isinstance(node, Word) and len(matcher.words) > 1 and not enough
    if is_one_name and (
        subject.pasted
        or candidates.meeting(every([browsed(user, {}), match.tiers[EXACT_NAME].condition]), 0, 1)
    ):
        found.match = match = match.narrowed()
    drawn, found.capped = draw(match)
    if (
        not drawn
        and not first
        and not all_shards
        and (found.predicates or not matcher.unknown_words)
        and has_older_shards()
    ):
        drawn, found.capped = draw(match, all_shards=True)
    if correct and not drawn and not first:
        doubts_known = bool(user.hidden_scope_ids) or not (matcher.unknown_words or limits.query)
        if meant := _meant(matcher, draw, doubts_known=doubts_known):
            found.match = matcher.match({typed: [word] for typed, word in meant.items()})
            drawn, found.capped = draw(found.match)
            # A table's name is never corrected into another's. Those results are only offered.
            if drawn and not subject.is_a_miss:
                found.corrected = _respelt(subject.text, meant).join(subject.around or ("", ""))
    found.ranked = _one_of_each_family(first, drawn)
    return found


def _one_of_each_family(first: list[Candidate], drawn: list[Candidate]) -> list[Candidate]:
    distinct: dict[object, Candidate] = {each.family or each.entry_id: each for each in first}
    for each in drawn:
        shown = distinct.setdefault(each.family or each.entry_id, each)
        if shown.tier == each.tier and shown.name_words < each.name_words:
            distinct[each.family] = each
    return list(distinct.values())


def _meant(matcher: Matcher, draw: Callable[..., Any], *, doubts_known: bool) -> dict[str, str]:
    """Finds a correction for each misspelt word that gives results which the reader may see.

    A known word may be a slip too, or be known only from hidden entries.
    """
    words, unknown = matcher.loose_words, matcher.unknown_words
    suspects = words if doubts_known else unknown
    if len(suspects) > _MOST_WORDS_CORRECTED:
        return {}
    near = {word: corrections_of(word, far=word in unknown or len(words) == 1) for word in suspects}
    options = {word: ([word] if word not in unknown else []) + near[word] for word in suspects if near[word]}
    if all(len(each) == 1 for each in options.values()):
        return {word: each[0] for word, each in options.items()}
    best = draw(matcher.match(options), most=_DRAWN_PER_SUGGESTION, enough=1)[0]
    held = {word: candidates.which_are_in(best[0].entry_id, each) for word, each in options.items() if best}
    return {word: each[0] for word, each in held.items() if each and word not in each}


def _respelt(text: str, meant: dict[str, str]) -> str:
    text = without_accents(text)
    for typed, word in meant.items():
        alone = re.sub(rf"(?<![^\W_]){re.escape(typed)}(?![^\W_])", word, text, flags=re.I)
        text = (
            alone if alone != text else re.sub(re.escape(typed), word.capitalize(), text, count=1, flags=re.I)
        )
    return text


def browsed(user: User, filters: Mapping[str, str], *, with_terms: bool = False) -> Condition:
    return every(
        [candidates.visible_to(user), filter_condition(filters), *([] if with_terms else [ASSETS_ONLY])]
    )


def all_matches(
    user: User, text: str, filters: Mapping[str, str], *, correct: bool = True, to_change: bool = False
) -> list[int]:
    """The ids of every asset that is a result, and of every shard, however many: the ranked ones first.

    With `to_change`, nothing is guessed: no typo is corrected, and a pasted name stands for itself alone.
    """
    limits = browsed(user, filters)
    if not text.strip():
        return list(candidates.in_order_of_name(limits))
    found = find(user, text, filters, correct=correct and not to_change, assets_only=True)
    subject = found.subject
    if to_change and (subject.pasted or subject.is_a_miss):
        ids = [each.pk for each in subject.pasted]
        families = [each.family for each in subject.pasted if each.family] if subject.names_shards else []
        named = Condition("", "(entry_id = ANY(%s::bigint[]) OR family = ANY(%s::uuid[]))", (ids, families))
        return list(candidates.in_order_of_name(every([limits, named])))
    rest = candidates.in_order_of_name(every([found.match.condition, limits])) if found.match else ()
    return list(dict.fromkeys([*(each.entry_id for each in found.ranked), *rest]))
