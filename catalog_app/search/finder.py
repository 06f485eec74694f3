"""Searching the catalog. The ranking work is bounded, and the best matches are drawn first."""

import functools
import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from catalog_app.entries.models import DEPRECATED, TABLE_KINDS, TERM_KIND
from catalog_app.entries.shards import has_older_shards
from catalog_app.index.terms import KIND, NOTHING, Condition, every, has
from catalog_app.index.vocabulary import corrections_of
from catalog_app.search import candidates
from catalog_app.search.candidates import Candidate
from catalog_app.search.close_matches import Relevance, relevance_to
from catalog_app.search.facets import commonest_values, facets_of, filter_condition
from catalog_app.search.lookalikes import without_version
from catalog_app.search.matching import CLOSE, EXACT_NAME, NEAR_NAME, WORDS_IN_NAME, Match, Matcher
from catalog_app.search.predicates import ASSETS_ONLY, asks_for_terms
from catalog_app.search.questions import MEANING, OWNER
from catalog_app.search.sentences import sentence_in
from catalog_app.search.subject import Subject, subject_of
from catalog_app.search.syntax import (
    And,
    Node,
    Or,
    Predicate,
    QueryError,
    Word,
    leaves_of,
)
from catalog_app.words import without_accents, words_in
from portal.accounts.models import User
from portal.errors import InvalidFields

MOST_CANDIDATES = 500
_PASTED = -1
_FACETED = operator.attrgetter(
    "project", "dataset", "kind", "owner_ids", "described", "sensitive", "lake", "zone"
)
_MOST_WORDS_CORRECTED = 6
_A_PAGE = 25
# Hardly a table has every word of a longer sentence, and looking for one would be most of the work.
_MOST_WORDS_DEMANDED = 8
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
    # By a misspelt word, the one that was searched for.
    meant: dict[str, str] = field(default_factory=dict)
    drops_conditions: bool = False
    match: Match | None = None
    predicates: list[Predicate] = field(default_factory=list)
    # What a close match must meet besides the filters. It is None where the search can have none.
    strict_part: Condition | None = None
    relevance: Relevance | None = None
    # By the result that stands for them, how many versions a table has.
    versions: dict[int, int] = field(default_factory=dict)

    @property
    def close_count(self) -> int:
        return sum(each.tier == CLOSE for each in self.ranked)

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
        if self.drops_conditions and self.ranked:
            notes.append(
                "Nothing meets the predicates in this sentence, so the close matches leave them out."
            )
        if any(each.key == "orgid" for each in self.predicates):
            notes.append(_NO_ORGANISATIONS)
        return notes

    @property
    def facets(self) -> dict[str, list[dict[str, Any]]]:
        return facets_of(commonest_values(map(_FACETED, self.ranked)))


def find(
    user: User,
    text: str,
    filters: Mapping[str, str],
    *,
    enough: int | None = None,
    correct: bool = True,
    assets_only: bool = False,
    with_close: bool = False,
) -> Found:
    """Runs a search. With `enough`, it looks only for about that many of the best. Raises BadQuery."""
    subject = Subject("")
    try:
        for reads_questions in (True, False):
            subject = subject_of(user, text, reads_questions=reads_questions)
            node = subject.node()
            with_terms = not (assets_only or subject.wants_answer or subject.is_a_miss) and _can_mean_terms(
                node, filters
            )
            limits = browsed(user, filters, with_terms=with_terms)
            if subject.sentence and len(set(subject.sentence.words)) > _MOST_WORDS_DEMANDED:
                conditions = subject.sentence.conditions
                found = Found(subject, strict_part=Matcher(And(tuple(conditions)), user).limits())
            else:
                found = _find(user, subject, node, limits, correct, enough)
            # "Where does our revenue come from?" need not be about a table of that name.
            is_understood = found.answering or (subject.column and found.ranked) or subject.is_a_miss
            if is_understood or subject.topic in (OWNER, MEANING) or not with_close:
                break
        if with_close and _wants_close_matches(found):
            _add_close_matches(found, user, limits, is_filtered=bool(filters))
        return found
    except QueryError as error:
        raise BadQuery(error, subject.text) from error


def _wants_close_matches(found: Found) -> bool:
    """A name that was found needs none, and nor do a few words that fill a page."""
    subject = found.subject
    if found.strict_part is None or subject.pasted or subject.is_a_miss or subject.missing or found.answering:
        return False
    if subject.sentence or not found.ranked:
        return True
    return " " in subject.text and found.ranked[0].tier > WORDS_IN_NAME and len(found.ranked) < _A_PAGE


def _add_close_matches(found: Found, user: User, limits: Condition, *, is_filtered: bool) -> None:
    subject, strict = found.subject, found.strict_part or Condition()
    text = subject.text if subject.sentence or not found.corrected else _respelt(subject.text, found.meant)
    if not (words := (subject.sentence or sentence_in(text)).words):
        return
    said = " ".join(each for each in text.split() if ":" not in each[:-1]) if found.predicates else text
    is_strict = strict != Condition()
    ranks = functools.partial(relevance_to, said, words, user, exact=found.ranked)
    relevance = ranks(every([limits, strict]), is_filtered=is_filtered or is_strict)
    # In a sentence, location='US' may be about the rows.
    if subject.sentence and is_strict and not (found.ranked or relevance.close):
        relevance, found.drops_conditions = ranks(limits, is_filtered=is_filtered), True
    found.relevance = relevance
    found.ranked.sort(
        key=lambda each: (
            min(each.tier, NEAR_NAME + 1),
            each.tier > NEAR_NAME and -relevance.scores[each.entry_id],
        )
    )
    found.ranked = _one_of_each_family([], found.ranked + relevance.close)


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
    matcher = Matcher(node, user, is_sentence=bool(subject.sentence))
    # Without words there is less to do for each result.
    most = enough * _DRAWN_PER_SUGGESTION if enough else MOST_CANDIDATES * (1 if matcher.words else 2)
    draw = functools.partial(candidates.draw, limits=limits, all_shards=all_shards, most=most, enough=enough)
    found = Found(subject, match=(match := matcher.match({})))
    found.predicates = [leaf for leaf in leaves_of(node, wanted_only=True) if isinstance(leaf, Predicate)]
    if matcher.loose_words and not isinstance(node, Or):
        # In a sentence, quotation marks are as often around a value in the rows.
        own = Matcher(And(tuple(subject.sentence.conditions)), user) if subject.sentence else matcher
        found.strict_part = own.limits()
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
    if correct and not drawn and not first and not subject.sentence:
        doubts_known = bool(user.hidden_scope_ids) or not (matcher.unknown_words or limits.query)
        if meant := _meant(matcher, draw, doubts_known=doubts_known):
            found.match = matcher.match({typed: [word] for typed, word in meant.items()})
            drawn, found.capped = draw(found.match)
            # A table's name is never corrected into another's. Those results are only offered.
            if drawn and not subject.is_a_miss:
                found.meant = meant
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


def fold_versions(found: Found) -> None:
    """Leaves one result of orders, orders_v1 and orders_v2: the one without a version, or else the newest.

    It takes the place of the best of them. A version that the search names is never folded away.
    """
    said = set(words_in(found.subject.text))
    groups: dict[object, list[Candidate]] = {}
    for each in found.ranked:
        name, version = without_version(each.name)
        is_named = version is not None and f"v{version}" in said
        is_apart = each.tier == _PASTED or is_named or each.kind not in TABLE_KINDS
        groups.setdefault(each.entry_id if is_apart else (each.project, each.dataset, name), []).append(each)

    def currency(each: Candidate) -> tuple[bool, bool, float]:
        version = without_version(each.name)[1]
        return each.tier != CLOSE, each.lifecycle != DEPRECATED, math.inf if version is None else version

    found.ranked = [max(group, key=currency) if len(group) > 1 else group[0] for group in groups.values()]
    found.versions = {
        one.entry_id: len(group) for one, group in zip(found.ranked, groups.values(), strict=True)
    }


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
    ranked, condition = _every_match(user, text, filters, correct=correct, to_change=to_change)
    return list(dict.fromkeys([*(each.entry_id for each in ranked), *candidates.in_order_of_name(condition)]))


def tables_to_change(user: User, text: str, filters: Mapping[str, str], most: int) -> list[int]:
    """Returns the ids of some results, among them up to `most` tables that are no views or older shards."""
    ranked, condition = _every_match(user, text, filters, correct=False, to_change=True)
    tables = every([condition, Condition(has(KIND, "table")), candidates.NEWEST_BY_COLUMN])
    return [each.entry_id for each in (*ranked, *candidates.meeting(tables, CLOSE, most))]


def count_to_change(user: User, text: str, filters: Mapping[str, str]) -> int:
    ranked, condition = _every_match(user, text, filters, correct=False, to_change=True)
    return candidates.count_of(condition, ranked)


def _every_match(
    user: User, text: str, filters: Mapping[str, str], *, correct: bool, to_change: bool
) -> tuple[list[Candidate], Condition]:
    """Returns the ranked results, and the condition that the rest meet."""
    limits = browsed(user, filters)
    if not text.strip():
        return [], limits
    found = find(user, text, filters, correct=correct and not to_change, assets_only=True)
    subject = found.subject
    if to_change and (subject.pasted or subject.is_a_miss):
        ids = [each.pk for each in subject.pasted]
        families = [each.family for each in subject.pasted if each.family] if subject.names_shards else []
        named = Condition("", "(entry_id = ANY(%s::bigint[]) OR family = ANY(%s::uuid[]))", (ids, families))
        return [], every([limits, named])
    return found.ranked, every([found.match.condition if found.match else Condition(NOTHING), limits])
