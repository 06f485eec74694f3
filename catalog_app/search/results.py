"""One page of results, as people and programs get it."""

import functools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Count

from catalog_app.entries.models import VISIBLE_BY_ID, Entry
from catalog_app.index.terms import Condition
from catalog_app.index.vocabulary import Meaning
from catalog_app.ownership.answer import Answer, answers_for
from catalog_app.ranking.stems import ARITHMETIC_WORDS, stem_of
from catalog_app.search.browsing import browse
from catalog_app.search.cards import Card, cards_for
from catalog_app.search.close_matches import Relevance
from catalog_app.search.facets import product_facet
from catalog_app.search.finder import BadQuery, Found, find, fold_versions
from catalog_app.search.lookalikes import without_version
from catalog_app.search.matching import CLOSE
from catalog_app.search.questions import OWNER
from catalog_app.search.reasons import Explainer, Reason
from catalog_app.terms.models import Term
from portal.accounts.models import User
from portal.db.compiled import CompiledQuery
from portal.db.rows import ids_text

_MOST_ANSWERS = 10
_SUGGESTIONS = 8
_MOST_WORDS_EXPLAINED = 5
_SHOWN = """
    fqn table_id display_name short_name kind description name project location dataset on_call deleted_at
    owners lifecycle family use_count health sensitive_columns source__name team__name inherited_from__fqn
    inherited_from__name
""".split()  # noqa: SIM905


@dataclass
class Hit:
    entry: Entry
    is_exact: bool = False
    shards: int = 0
    reasons: list[Reason] = field(default_factory=list)
    term: Term | None = None
    versions: int = 0
    # A close match lacks a word of the search, or has it only in another form.
    is_close: bool = False
    words_found: list[str] = field(default_factory=list)
    words_missing: list[str] = field(default_factory=list)

    @property
    def unversioned_name(self) -> str:
        return without_version(self.entry.short_name)[0]


@dataclass
class Results:
    hits: list[Hit]
    count: int
    facets: dict[str, list[dict[str, Any]]]
    found: Found = field(default_factory=Found)
    answers: list[Answer] = field(default_factory=list)
    more_answers: int = 0
    cards: list[Card] = field(default_factory=list)
    explainer: Explainer | None = None

    @functools.cached_property
    def exact_count(self) -> int:
        return self.count - self.found.close_count


def search(
    user: User,
    text: str,
    filters: Mapping[str, str],
    *,
    offset: int = 0,
    limit: int = 25,
    correct: bool = True,
) -> Results:
    """Raises BadQuery."""
    if not text.strip():
        listing = browse(user, filters, offset, limit)
        return Results(hits_for(user, listing.entry_ids), listing.total, listing.facets)
    found = find(user, text, filters, correct=correct, with_close=correct)
    if (found.match and found.match.meanings) or found.relevance:
        fold_versions(found)
    page = found.ranked[offset : offset + limit]
    among = Condition("", "entry_id = ANY(%s::bigint[])", (ids_text(each.entry_id for each in found.ranked),))
    facets = found.facets | product_facet(among, user)
    results = Results(hits_for(user, [each.entry_id for each in page]), len(found.ranked), facets, found)
    close = {each.entry_id for each in page if each.tier == CLOSE}
    meanings, term_ids = (found.match.meanings, found.match.term_ids) if found.match else ([], frozenset())
    if found.relevance and close:
        meanings, term_ids = meanings or _telling(found.relevance, close), term_ids | found.relevance.term_ids
    results.explainer = Explainer(meanings, found.predicates)
    reasons = results.explainer.reasons([hit.entry for hit in results.hits], term_ids)
    exact = {each.entry_id for each in page if found.is_exact(each)}
    for hit in results.hits:
        hit.is_exact = hit.entry.pk in exact
        hit.reasons = [Reason("name", hit.entry.display_name)] if hit.is_exact else reasons[hit.entry.pk]
        hit.versions, hit.is_close = found.versions.get(hit.entry.pk, 0), hit.entry.pk in close
        if found.relevance and hit.is_close:
            hit.words_found, hit.words_missing = found.relevance.words_of(hit.entry.pk)
    results.cards = [] if offset else cards_for(found, user)
    if (meant := [each.entry_id for each in found.answering]) and not offset and found.subject.topic == OWNER:
        shown = len(meant) if found.subject.names else _MOST_ANSWERS
        results.answers, results.more_answers = answers_for(user, meant[:shown]), len(meant[shown:])
    return results


def _telling(relevance: Relevance, entry_ids: set[int]) -> list[Meaning]:
    """Returns a few of the words that these have, each with its stem, which its other forms start with."""
    counts = Counter(word for pk in entry_ids for word in relevance.words_of(pk)[0])
    words = sorted(counts, key=lambda word: (word in ARITHMETIC_WORDS or word.isdigit(), -counts[word]))
    starts = {word: stem_of(word).removesuffix("i") for word in words[:_MOST_WORDS_EXPLAINED]}
    return [Meaning(word, forms=[start if len(start) > 3 else word]) for word, start in starts.items()]


@functools.cache
def _shown_by_id() -> CompiledQuery[Entry]:
    related = ("team", "inherited_from", "source")
    return CompiledQuery(Entry, f"{VISIBLE_BY_ID} AND own.deleted_at IS NULL", related=related, only=_SHOWN)


def hits_for(user: User, entry_ids: list[int]) -> list[Hit]:
    if not entry_ids:
        return []
    rows = _shown_by_id().rows(entry_ids, user.hidden_scope_ids)
    entries = {entry.pk: entry for entry in rows}
    families = [entry.family for entry in entries.values() if entry.family]
    sizes = (
        dict(
            Entry.objects.visible_to(user)
            .live()
            .filter(family__any=families)
            .values_list("family")
            .annotate(Count("id"))
        )
        if families
        else {}
    )
    term_ids = [pk for pk, entry in entries.items() if entry.is_term]
    terms = (
        Term.objects.select_related("glossary__source", "replacement").in_bulk(term_ids) if term_ids else {}
    )
    return [
        Hit(entries[pk], shards=sizes.get(entries[pk].family, 0), term=terms.get(pk))
        for pk in entry_ids
        if pk in entries
    ]


def suggestions(
    user: User, text: str, filters: Mapping[str, str] | None = None, *, assets_only: bool = False
) -> list[Hit]:
    """Returns hits for a search that is still being typed, and so may not parse yet."""
    try:
        found = find(user, text, filters or {}, enough=_SUGGESTIONS, assets_only=assets_only)
    except BadQuery:
        return []
    return hits_for(user, [each.entry_id for each in found.ranked[:_SUGGESTIONS]])
