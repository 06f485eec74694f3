"""Finds the entries that fit a search well without having every word, and orders those that have."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from catalog_app.index.terms import Condition
from catalog_app.index.vocabulary import corrections_of, unknown_among
from catalog_app.ranking.model_service import ask_for_vector
from catalog_app.ranking.stems import ARITHMETIC_WORDS, Wanted, link_stem, spelt_out, stem_of, stems_in
from catalog_app.search import candidates
from catalog_app.search.candidates import Candidate
from catalog_app.search.lookalikes import drawbacks
from catalog_app.search.matching import CLOSE
from catalog_app.search.named_terms import runs_of, terms_spelt
from catalog_app.terms.models import Term
from portal.accounts.models import User

MOST_CLOSE = 50
# A close match scores at least this share of the best one.
_LEAST_SHARE = 0.15
_COST_OF_A_DRAWBACK, _GAIN_OF_MERIT = 0.04, 0.002
_ARITHMETIC_WEIGHT, _SYNONYM_WEIGHT, _CORRECTION_WEIGHT = 0.35, 0.7, 0.7
_LONGEST_CORRECTED, _LONGEST_TERM = 8, 4


@dataclass
class Relevance:
    # Those of the search, each once.
    words: list[str]
    scores: dict[int, float] = field(default_factory=dict)
    # By entry: a bit for each of the words that it has.
    held: dict[int, int] = field(default_factory=dict)
    close: list[Candidate] = field(default_factory=list)
    term_ids: set[int] = field(default_factory=set)

    def words_of(self, entry_id: int) -> tuple[list[str], list[str]]:
        """Returns the words that the entry has, and those that it lacks."""
        has = [bool(self.held.get(entry_id, 0) >> place & 1) for place in range(len(self.words))]
        return list(itertools.compress(self.words, has)), [
            word for word, held in zip(self.words, has, strict=True) if not held
        ]


def _own_stems(words: list[str], places: dict[str, int]) -> Iterator[Wanted]:
    for word, place in places.items():
        weight = _ARITHMETIC_WEIGHT if word in ARITHMETIC_WORDS or word.isdigit() else 1
        long = spelt_out(word)
        yield from (Wanted(stem, weight, (place,)) for stem in stems_in(word) if stem not in long)
        yield from (Wanted(stem, 1 / len(long), (place,)) for stem in long)
    # "new tab" also finds newtab.
    for pair in itertools.pairwise(words):
        yield Wanted(stem_of("".join(pair)), 1, tuple({places[each] for each in pair}))
    for word in unknown_among(list(places)) if len(places) <= _LONGEST_CORRECTED else ():
        for meant in corrections_of(word, far=False)[:2] if len(word) > 4 else ():
            yield Wanted(stem_of(meant), _CORRECTION_WEIGHT, (places[word],))


def _of_glossary(
    words: list[str], places: dict[str, int], user: User, relevance: Relevance
) -> Iterator[Wanted]:
    """A term that the words name also stands for its links and its synonyms."""
    runs = {
        "".join(words[start:end]): words[start:end]
        for start, end in runs_of(words)
        if end - start <= _LONGEST_TERM
    }
    named = terms_spelt(runs, user)
    relevance.term_ids = {pk for ids in named.values() for pk in ids}
    terms = (
        Term.objects.filter(pk__in=relevance.term_ids).values_list("pk", "name", "synonyms") if named else []
    )
    spellings = {pk: [name, *synonyms] for pk, name, synonyms in terms}
    for run, ids in named.items():
        own = tuple({places[each] for each in runs[run]})
        for pk in ids:
            yield Wanted(link_stem(pk), 1, own)
            for stems in map(stems_in, spellings.get(pk, [])[:10]):
                yield from (
                    Wanted(stem, _SYNONYM_WEIGHT / len(stems), own if len(stems) == 1 else ())
                    for stem in stems
                )


def relevance_to(
    text: str, words: list[str], user: User, limits: Condition, *, exact: list[Candidate], is_filtered: bool
) -> Relevance:
    """Scores the `exact` results too. `is_filtered` says that the limits are more than visibility."""
    from catalog_app.ranking.ranker import ranked

    vector, relevance = ask_for_vector(text), Relevance(list(dict.fromkeys(words)))
    places = {word: place for place, word in enumerate(relevance.words)}
    by_stem: dict[str, Wanted] = {}
    for each in itertools.chain(_own_stems(words, places), _of_glossary(words, places, user, relevance)):
        first = by_stem.setdefault(each.stem, each)
        by_stem[each.stem] = Wanted(
            each.stem, max(first.weight, each.weight), tuple({*first.words, *each.words})
        )
    found = ranked(
        list(by_stem.values()),
        vector,
        user.hidden_scope_ids,
        also=[each.entry_id for each in exact],
        only=candidates.ids_meeting(limits) if is_filtered else None,
    )
    known, said = {each.entry_id for each in exact}, frozenset(words)
    best = sorted(
        (pk for pk, each in found.items() if each.is_a_match and pk not in known),
        key=lambda pk: -found[pk].score,
    )
    close = candidates.with_ids(best[: 2 * MOST_CLOSE], limits, CLOSE) if best else []
    for one in [*exact, *close]:
        against = drawbacks(one.name, one.dataset, one.lifecycle, said)
        factor = 1 - _COST_OF_A_DRAWBACK * against - _GAIN_OF_MERIT * one.demerit
        relevance.scores[one.entry_id] = found[one.entry_id].score * factor
        relevance.held[one.entry_id] = found[one.entry_id].words
    close.sort(key=lambda each: (-relevance.scores[each.entry_id], each))
    least = _LEAST_SHARE * max(relevance.scores.values(), default=0)
    relevance.close = [each for each in close if relevance.scores[each.entry_id] >= least][:MOST_CLOSE]
    return relevance
