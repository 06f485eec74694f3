"""Searching the catalog. The ranking work is bounded, and the best matches are drawn first."""

import functools
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from catalog_app.entries.lookup import entries_named
from catalog_app.entries.models import Entry
from catalog_app.entries.names import TableName, read_pasted_name
from catalog_app.search import candidates
from catalog_app.search.candidates import Candidate
from catalog_app.search.facets import facets_of, filter_condition
from catalog_app.search.matching import EXACT_NAME, Match, Matcher
from catalog_app.search.syntax import (
    LONGEST_QUERY,
    MOST_PARTS,
    Node,
    Predicate,
    QueryError,
    Word,
    leaves_of,
    parse,
)
from catalog_app.search.terms import Condition, every
from catalog_app.search.vocabulary import corrections_of
from catalog_app.search.words import without_accents, words_in
from portal.accounts.models import User
from portal.accounts.scopes import hidden_scope_ids
from portal.errors import InvalidFields

MOST_CANDIDATES = 500
_PASTED = -1
_FACETED = operator.attrgetter("project", "dataset", "kind", "team_id", "described", "sensitive")
_MOST_WORDS_CORRECTED = 6
_QUESTION = re.compile(
    r"(?:who(?: owns|(?:['\u2019]s| is) (?:on.?call for|responsible for|the owner of)"
    r"| do i (?:page|ask) (?:for|about))|(?:the )?owner of) "
    r"(?:the )?(?:(?:table|dataset|view) )?(.+?)(?: (?:table|dataset|view))? ?\?*",
    re.I,
)
_IN_SQL = re.compile(r"(?:select\b.*?\b)?from (`[^`]+`(?:\.[\w`-]+)*|[\w-]+(?:[.:][\w*`-]+)+).*", re.I)
_LOOKS_QUALIFIED = re.compile(r"\S*[.:/`$*]\S*|`.+`;?")
_DATE_LIKE = re.compile(r"\d{6}")
_DRAWN_PER_SUGGESTION = 8
_NO_ORGANISATIONS = "orgid is ignored, because entries do not say which organisation they are in."


class BadQuery(InvalidFields):
    def __init__(self, error: QueryError, text: str) -> None:
        place = "" if error.position is None else f" (At character {error.position + 1}.)"
        super().__init__({"q": f"{error}{place}"})
        self.cause, self.text, self.position = str(error), text, error.position


@dataclass
class Found:
    """Which entries match, before any of them is read."""

    ranked: list[Candidate] = field(default_factory=list)
    capped: bool = False
    corrected: str = ""
    is_question: bool = False
    match: Match | None = None
    predicates: list[Predicate] = field(default_factory=list)

    def is_exact(self, candidate: Candidate) -> bool:
        if self.ranked[0].tier == _PASTED:
            return candidate.tier == _PASTED
        return candidate.tier == EXACT_NAME and bool(self.match and self.match.meanings)

    @property
    def notes(self) -> list[str]:
        return [_NO_ORGANISATIONS] * any(each.key == "orgid" for each in self.predicates)

    @property
    def facets(self) -> dict[str, list[dict[str, Any]]]:
        return facets_of(map(_FACETED, self.ranked))


def find(
    user: User, text: str, filters: Mapping[str, str], *, enough: int | None = None, correct: bool = True
) -> Found:
    """With `enough`, only about that many of the best are looked for. Raises BadQuery."""
    if len(text) > LONGEST_QUERY:
        raise BadQuery(QueryError(f"A search has at most {LONGEST_QUERY:,} characters."), "")
    text = " ".join(text.split())
    question = _QUESTION.fullmatch(text)
    subject = question[1] if question else text
    limits = every([candidates.visible_to(user), filter_condition(filters)])
    try:
        found = _find(user, subject, limits, correct, enough)
    except QueryError as error:
        raise BadQuery(error, subject) from error
    found.is_question = bool(question)
    if found.corrected and question:
        found.corrected = text[: question.start(1)] + found.corrected + text[question.end(1) :]
    return found


def _find(user: User, text: str, limits: Condition, correct: bool, enough: int | None) -> Found:
    pasted, node = _read(user, text)
    named = Condition("", "entry_id = ANY(%s)", ([entry.pk for entry in pasted],))
    first = sorted(candidates.meeting(every([limits, named]), _PASTED, len(pasted))) if pasted else []
    if node is None:
        return Found(first)
    # Only a date in the search can be about one particular shard.
    draw = functools.partial(candidates.draw, limits=limits, all_shards=bool(_DATE_LIKE.search(text)))
    matcher, most = Matcher(node, user), enough * _DRAWN_PER_SUGGESTION if enough else MOST_CANDIDATES
    match, corrected = matcher.match({}), ""
    # Whoever types a table's very name does not mean its words, scattered over other tables' columns.
    if (
        isinstance(node, Word)
        and len(matcher.words) > 1
        and not enough
        and (first or candidates.meeting(every([limits, match.tiers[EXACT_NAME].condition]), 0, 1))
    ):
        match = match.narrowed()
    drawn, capped = draw(match, most=most, enough=enough)
    doubts = {"hides": bool(hidden_scope_ids(user)), "is_filtered": bool(limits.query)}
    if correct and not drawn and not first and (meant := _meant(matcher, node, draw, **doubts)):
        match = matcher.match({typed: [word] for typed, word in meant.items()})
        drawn, capped = draw(match, most=most, enough=enough)
        corrected = _respelt(text, meant) if drawn else ""
    predicates = [leaf for leaf in leaves_of(node, wanted_only=True) if isinstance(leaf, Predicate)]
    return Found(_one_of_each_family(first, drawn), capped, corrected, match=match, predicates=predicates)


def _one_of_each_family(first: list[Candidate], drawn: list[Candidate]) -> list[Candidate]:
    distinct: dict[object, Candidate] = {each.family or each.entry_id: each for each in first}
    for each in drawn:
        distinct.setdefault(each.family or each.entry_id, each)
    return list(distinct.values())


def _read(user: User, text: str) -> tuple[list[Entry], Node | None]:
    """The entries that the text names outright, and what to search for besides."""
    text = in_sql[1] if (in_sql := _IN_SQL.fullmatch(text)) else text
    name = read_pasted_name(text) if _LOOKS_QUALIFIED.fullmatch(text) else None
    is_link = text.startswith(("https://", "http://", "//", "projects/", "bigquery:"))
    entries = Entry.objects.visible_to(user).live().only("short_name", "dataset")
    pasted = entries_named(entries, text) if name or _LOOKS_QUALIFIED.fullmatch(text) else []
    if pasted:
        words = words_in(pasted[0].short_name)
        return pasted, Word(pasted[0].short_name) if 0 < len(words) <= MOST_PARTS else None
    if is_link and isinstance(name, TableName):
        return [], Word(name.table or name.dataset)
    return [], parse(text)


def _meant(
    matcher: Matcher, node: Node, draw: Callable[..., Any], *, hides: bool, is_filtered: bool
) -> dict[str, str]:
    """For the misspelt words, the ones that give results that the reader may see."""
    loose = [leaf for leaf in leaves_of(node, wanted_only=True) if isinstance(leaf, Word)]
    words = list(dict.fromkeys(word for leaf in loose for word in words_in(leaf.text)))
    unknown = [word for word in words if not matcher.meanings[word].is_known]
    # A known word may be a slip too, or be known only from hidden entries.
    suspects = words if hides or not (unknown or is_filtered) else unknown
    if len(suspects) > _MOST_WORDS_CORRECTED:
        return {}
    near = {word: corrections_of(word, far=word in unknown or len(words) == 1) for word in suspects}
    options = {word: [word] * (word not in unknown) + near[word] for word in suspects if near[word]}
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


def browsed(user: User, filters: Mapping[str, str]) -> Condition:
    return every([candidates.visible_to(user), filter_condition(filters), candidates.NEWEST_BY_COLUMN])


def all_matches(user: User, text: str, filters: Mapping[str, str], *, correct: bool = True) -> list[int]:
    """The ids of every result and every shard, however many: the ranked ones first."""
    limits = every([candidates.visible_to(user), filter_condition(filters)])
    if not text.strip():
        return list(candidates.in_order_of_name(limits))
    found = find(user, text, filters, correct=correct)
    rest = candidates.in_order_of_name(every([found.match.condition, limits])) if found.match else ()
    return list(dict.fromkeys([*(each.entry_id for each in found.ranked), *rest]))
