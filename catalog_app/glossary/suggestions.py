"""Links that nobody has made yet, found by name in the search index. The most used tables come first."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from catalog_app.entries.models import Entry
from catalog_app.glossary.targets import Target, columns_by_entry
from catalog_app.index import terms as index
from catalog_app.ownership.permissions import acting_owner_ids
from catalog_app.terms.models import Link, Status, Term
from catalog_app.terms.text import spelling_of
from catalog_app.words import folded, forms_of, without_layer, words_in
from portal.accounts.models import User
from portal.db.rows import in_batches, rows_of

MOST_SUGGESTIONS = 200
_TERMS_AT_ONCE = 250
# What a column's name may have around a term's.
_PREFIXES = ("is", "has", "total")
_SUFFIXES = ("amount", "eur", "flag", "gbp", "minor", "pct", "usd")
_KNOWN = "SELECT text FROM catalog_app_knownterm WHERE text = ANY(string_to_array(%s, E'\\n'))"
_MATCHES = """
    SELECT wanted.place, found.entry_id
    FROM unnest(%(terms)s::bigint[], %(queries)s::text[], %(columns)s::text[])
        WITH ORDINALITY wanted(term_id, query, name, place),
    LATERAL (
        SELECT entry_id FROM catalog_app_searchdocument document
        WHERE terms @@ wanted.query::tsquery AND kind NOT IN ('term', 'dataset') AND NOT is_older_shard
          AND scope_id <> ALL(%(hidden)s::bigint[])
          AND (%(teams)s::bigint[] IS NULL OR team_id = ANY(%(teams)s) OR co_owner_ids && %(teams)s::bigint[])
          AND (%(entry)s::bigint IS NULL OR entry_id = %(entry)s)
          AND NOT EXISTS (
            SELECT FROM catalog_app_link link
            WHERE link.term_id = wanted.term_id AND link.entry_id = document.entry_id
              AND regexp_replace(lower(link."column"), '.*[.]', '') = wanted.name
          )
        ORDER BY merit DESC, entry_id LIMIT %(most)s
    ) found
    LIMIT %(most)s
"""


@dataclass(frozen=True)
class Suggestion:
    term: Term
    target: Target
    reason: str
    # Of the column or the table, to judge it by.
    description: str = ""

    @property
    def key(self) -> tuple[int, int, str]:
        return self.term.pk, self.target.entry.pk, self.target.column


@dataclass(frozen=True)
class _Clue:
    term: Term
    # Folded. Empty where the table's own name is meant.
    column: str
    query: str
    reason: str


def suggested_links(
    user: User, *, term: Term | None = None, entry: Entry | None = None, most: int = MOST_SUGGESTIONS
) -> list[Suggestion]:
    """Suggests links for the entries that the person maintains.

    What they have unlinked or dismissed is left out.
    """
    terms = Term.objects.visible_to(user).live().filter(status=Status.APPROVED).order_by("folded_name", "pk")
    terms = terms.filter(pk=term.pk) if term else terms
    found = list(_lost(user, terms, entry, most))
    likely = terms.filter(_could_fit(entry)) if entry else terms
    for batch in in_batches(likely.only("name", "synonyms", "definition").iterator(), _TERMS_AT_ONCE):
        if len(found) >= most:
            break
        found += _matches(user, _clues(batch, user), entry, most - len(found))
    return list({each.key: each for each in reversed(found)}.values())[::-1][:most]


def _lost(user: User, terms: QuerySet[Term], entry: Entry | None, most: int) -> Iterator[Suggestion]:
    """A table that is dropped and created again loses its links in Dataplex."""
    lost = Link.objects.visible_to(user).filter(
        kind=Link.Kind.DEFINITION, state=Link.State.LOST, term__in=terms, entry__deleted_at=None
    )
    lost = lost.filter(entry=entry) if entry else lost
    lost = lost if user.is_steward else lost.filter(entry__owner_ids__overlap=list(acting_owner_ids(user)))
    links = list(lost.select_related("term", "entry").order_by("term__folded_name", "id")[:most])
    columns = columns_by_entry({link.entry_id for link in links})
    for link in links:
        if link.column in ("", *(each.path for each in columns[link.entry_id])):
            yield Suggestion(link.term, Target(link.entry, link.column), "This link vanished in Dataplex.")


def _could_fit(entry: Entry) -> Q:
    columns = columns_by_entry([entry.pk])[entry.pk]
    names = [words_in(each.name) for each in columns] + [without_layer(words_in(entry.short_name))]
    cores = {"".join(part) for words in names for part in (words, words[1:], words[:-1])}
    linked_alike = Link.objects.definitions().filter(column__in={each.name for each in columns})
    spellings = [form for core in [*cores, spelling_of(entry.short_name)] for form in forms_of(core)]
    return Q(spellings__overlap=spellings) | Q(pk__in=linked_alike.values("term"))


def _clues(terms: list[Term], user: User) -> list[_Clue]:
    linked = Link.objects.visible_to(user).definitions().filter(term__any=[term.pk for term in terms])
    elsewhere = defaultdict(list)
    for term_id, column in linked.exclude(column="").values_list("term", "column").distinct():
        elsewhere[term_id].append(folded(column.rpartition(".")[2]))
    clues: dict[tuple[int, str, str], _Clue] = {}
    for term in terms:
        for name in [term.name, *term.synonyms]:
            if words := words_in(name):
                what = "the term" if name == term.name else f"its synonym {name}"
                tables = index.any_of(
                    index.has(tag, *forms_of("".join(words))) for tag in (index.WHOLE_NAME, index.NEAR_NAME)
                )
                clues.setdefault((term.pk, "", tables), _Clue(term, "", tables, f"It is named like {what}."))
                for column in _column_names(words):
                    clues.setdefault(
                        (term.pk, column, ""), _Clue(term, column, "", f"It is named like {what}.")
                    )
        for column in elsewhere[term.pk]:
            clues.setdefault(
                (term.pk, column, ""), _Clue(term, column, "", "A column of this name has the term.")
            )
    asked = "\n".join({index.COLUMN + each.column for each in clues.values()})
    known = {text[1:] for (text,) in rows_of(_KNOWN, [asked])}
    return [each for each in clues.values() if each.column in known or not each.column]


def _column_names(words: list[str]) -> Iterator[str]:
    for joiner in ("_", ""):
        yield from (joiner.join([*words[:-1], last]) for last in forms_of(words[-1]))
    name = "_".join(words)
    yield from (f"{prefix}_{name}" for prefix in _PREFIXES)
    yield from (f"{name}_{suffix}" for suffix in _SUFFIXES)


def _matches(user: User, clues: list[_Clue], entry: Entry | None, most: int) -> Iterator[Suggestion]:
    parameters = {
        "terms": [each.term.pk for each in clues],
        "queries": [each.query or index.has(index.COLUMN, each.column) for each in clues],
        "columns": [each.column for each in clues],
        "hidden": user.hidden_scope_ids,
        "teams": None if user.is_steward else list(acting_owner_ids(user)),
        "entry": entry and entry.pk,
        "most": most,
    }
    rows = rows_of(_MATCHES, parameters)
    entries = Entry.objects.in_bulk({pk for _, pk in rows})
    columns = columns_by_entry(entries)
    # The query above misses those whose names have accents.
    decided = set(Link.objects.filter(entry__any=entries).values_list("term", "entry", "column"))
    for place, pk in rows:
        clue = clues[place - 1]
        fitting = {each.path: each.description for each in columns[pk] if folded(each.name) == clue.column}
        for path, description in fitting.items() if clue.column else [("", entries[pk].description)]:
            if (clue.term.pk, pk, path) not in decided:
                yield Suggestion(clue.term, Target(entries[pk], path), clue.reason, description)
