"""One indexed document per live entry."""

import functools
import hashlib
import html
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import orjson
from django.db import connection

from catalog_app.aspects.contributed import ANSWERS, contributed_data, described_columns, tags_of
from catalog_app.aspects.current import Aspect
from catalog_app.aspects.fields import as_text
from catalog_app.aspects.own_types import DESCRIPTION
from catalog_app.entries.models import Entry
from catalog_app.entries.names import shard_prefix
from catalog_app.index import terms
from catalog_app.index.models import SearchDocument
from catalog_app.index.terms import quoted, term
from catalog_app.terms.models import Link, Term
from catalog_app.words import folded, indexed_words, without_layer, words_in
from portal.db.locks import Lock, hold_until_commit
from portal.db.rows import copy_rows, new_row

# PostgreSQL's limit for a document's terms is 1 MB.
_LARGEST_DOCUMENT = 900_000
_TAGS = re.compile(r"</?[a-zA-Z][^<>]*>")
_NOT_FACTS = ("schema", "usage", "overview")
_HEALTH_MERIT = {"passed": 6, "failed": 0}
_OWNER_TERMS = f"""
    ARRAY['{terms.TEAM}' || coalesce({{row}}.team_id::text, '{terms.NO_TEAM}')]
    || ARRAY(SELECT '{terms.TEAM}' || unnest({{co_owners}}))
    || CASE WHEN {{row}}.is_older_shard THEN ARRAY['{terms.OLDER_SHARD}'] END
"""
_FOLLOW_ENTRIES = f"""
    UPDATE catalog_app_searchdocument document
    SET terms = ts_delete(terms, {_OWNER_TERMS.format(row="document", co_owners="document.co_owner_ids")})
            || array_to_tsvector({_OWNER_TERMS.format(row="entry", co_owners="entry.owner_ids[2:]")}),
        team_id = entry.team_id, co_owner_ids = entry.owner_ids[2:], is_older_shard = entry.is_older_shard
    FROM catalog_app_entry entry
    WHERE entry.id = ANY(%(ids)s) AND document.entry_id = ANY(%(ids)s) AND entry.id = document.entry_id
      AND (document.team_id, document.co_owner_ids, document.is_older_shard)
          IS DISTINCT FROM (entry.team_id, entry.owner_ids[2:], entry.is_older_shard)
"""


def merit_of(entry: Entry) -> int:
    """Being described is worth about three times the use, and passing its checks a little less."""
    if entry.is_term:
        # Where a table fits as well, it is more often what is meant.
        return 0
    used = min(84, round(4 * math.log2(1 + entry.use_count)))
    return used + 6 * entry.described + _HEALTH_MERIT.get(entry.health, 3) + 2 * entry.is_table


def _all_tags(aspects: list[Aspect]) -> list[str]:
    return tags_of(aspects) + tags_of(aspects, of_columns=True)


def _passages(entry: Entry, aspects: list[Aspect]) -> Iterator[tuple[str, str, str]]:
    yield "description", "", entry.description
    for key, value in entry.labels.items():
        yield "label", key, value
    for tag in _all_tags(aspects):
        yield "label", tag, ""
    for each in contributed_data(aspects, ANSWERS).get(ANSWERS, ()):
        yield "answer", "", each
    for aspect in aspects:
        if aspect.type.is_system and aspect.type.type_id == "overview":
            yield "overview", "", html.unescape(_TAGS.sub(" ", as_text(aspect.data.get("content"))))
        elif aspect.type.type_id != DESCRIPTION and (
            aspect.type.is_curated or aspect.type.type_id == "descriptions"
        ):
            values = "" if aspect.type.holds_data else ", ".join(_texts_in(aspect.data))
            yield "aspect", aspect.type.title, values


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(member)
    elif value is not None and not isinstance(value, bool):
        yield _TAGS.sub(" ", str(value))


def _facts(entry: Entry, aspects: list[Aspect]) -> dict[str, list[Any]]:
    facts = defaultdict(
        list, {f"label.{folded(key)}": [folded(value)] for key, value in entry.labels.items()}
    )
    for aspect in aspects:
        is_bulky = aspect.type.is_contributed or (aspect.type.is_system and aspect.type.type_id in _NOT_FACTS)
        if aspect.type.holds_data or is_bulky:
            continue
        for name, value in aspect.data.items():
            known: list[Any] = facts[f"{aspect.type.pk}.{name.lower()}"]
            for item in value if isinstance(value, list) else [value]:
                fact = folded(as_text(item)) if isinstance(item, str | bool) else item
                if isinstance(fact, str | int | float) and fact not in known:
                    known.append(fact)
    return dict(facts)


def _filter_terms(entry: Entry, aspects: list[Aspect], facts: dict[str, list[Any]]) -> Iterator[str]:
    names = [words_in(name) for name in {entry.short_name, entry.display_name}]
    yield from (term(terms.WHOLE_NAME, "".join(words)) for words in names)
    stems = [words_in(shard_prefix(entry.short_name) or "")] if entry.family else []
    yield from (
        term(terms.NEAR_NAME, "".join(words)) for words in [*stems, *map(without_layer, names + stems)]
    )
    yield term(terms.KIND, entry.kind)
    yield term(terms.ENTRY_TYPE, entry.entry_type_id)
    yield term(terms.DATASET, entry.dataset)
    if entry.lake:
        yield from (term(terms.LAKE, entry.lake), term(terms.ZONE, entry.zone))
    yield term(terms.PARENT, entry.parent_key.hex if entry.parent_key else "")
    yield term(terms.SYSTEM, folded(entry.system))
    yield term(terms.LOCATION, entry.location)
    yield from (f"{terms.MERIT}{level + 1}" for level in range(merit_of(entry) // terms.MERIT_PER_LEVEL))
    if entry.pk % terms.SAMPLED_ONE_IN == 0:
        yield terms.SAMPLE
    yield term(terms.STATE, "described" if entry.described else "undescribed")
    if entry.sensitive_columns:
        yield term(terms.STATE, "sensitive")
    if entry.lifecycle:
        yield term(terms.STATE, entry.lifecycle)
    if entry.health == "failed":
        yield term(terms.STATE, "failing")
    yield from (term(terms.CONTACT, address) for address in entry.contact_addresses)
    yield from (term(terms.ASPECT, aspect.type.pk) for aspect in aspects)
    for name, values in facts.items():
        tag = terms.LABEL_VALUE if name.startswith("label.") else terms.ASPECT_VALUE
        yield from (term(tag, f"{name}={value}") for value in values)


class Indexer:
    """Collects the documents of one batch of entries."""

    def __init__(self) -> None:
        self._added: list[tuple[Entry, list[Aspect]]] = []
        self._terms: dict[int, Term] = {}
        self._linked: dict[int, set[int]] = defaultdict(set)
        self.vocabulary: set[str] = set()

    def add(self, entry: Entry, aspects: list[Aspect]) -> None:
        self._added.append((entry, sorted(aspects, key=lambda each: (each.path, each.type.pk))))

    def add_term(self, entry: Entry, glossary_term: Term) -> None:
        self._terms[entry.pk] = glossary_term
        self.add(entry, [])

    def save(self, *, maybe_indexed: list[int]) -> None:
        """Stores the documents. An entry in `maybe_indexed` that was not added loses its document."""
        indexed = SearchDocument.objects.filter(entry__any=maybe_indexed).values_list("entry", "digest")
        stored = dict(indexed) if maybe_indexed else {}
        links = Link.objects.filter(
            entry__any=maybe_indexed, kind=Link.Kind.DEFINITION, state=Link.State.LINKED
        )
        for entry_id, term_id in links.values_list("entry", "term") if maybe_indexed else []:
            self._linked[entry_id].add(term_id)
        again = [self._document(*each) for each in self._added if each[0].pk in stored]
        same = {each.entry_id for each in again if each.digest == stored[each.entry_id]}
        if outdated := stored.keys() - same:
            SearchDocument.objects.filter(entry__any=outdated).delete()
        follow_entries(same)
        if len(same) == len(self._added):
            return
        with connection.cursor() as cursor:
            # Every search reads the index's pending list, but a long one makes a large batch far cheaper.
            cursor.execute(
                "SET LOCAL gin_pending_list_limit = %s", ["16MB" if len(self._added) > 50 else "256kB"]
            )
            # Made one by one, so that PostgreSQL indexes each while the next is being made.
            new = (self._document(*each) for each in self._added if each[0].pk not in stored)
            copy_rows(itertools.chain((each for each in again if each.entry_id not in same), new))

    def _document(self, entry: Entry, aspects: list[Aspect]) -> SearchDocument:
        if entry.pk in self._terms:
            return self._term_document(entry, self._terms[entry.pk])
        columns = described_columns(aspects)
        passages, facts = (
            [each for each in _passages(entry, aspects) if each[1] or each[2]],
            _facts(entry, aspects),
        )
        name = f"{entry.short_name} {entry.display_name}"
        place = f"{entry.project} {entry.dataset} {'' if entry.dataset else entry.fqn} {entry.kind}"
        said = " ".join(
            [f"{title} {text}" for _, title, text in passages] + [each.description for each in columns]
        )
        known = _tagged(terms.ANYWHERE, f"{name} {place} {said}")
        known.update(*map(_column_terms, [(each.name, each.path) for each in columns]))
        known.update(
            [term(terms.LABEL, folded(key)) for key in (*entry.labels, *_all_tags(aspects))],
            [term(terms.PROJECT, entry.project)],
        )
        self.vocabulary |= known
        filters = sorted(_filter_terms(entry, aspects, facts))
        filters += [term(terms.GLOSSARY_TERM, pk) for pk in sorted(self._linked.get(entry.pk, ()))]
        described = _tagged(
            terms.IN_DESCRIPTION, " ".join([text for _, title, text in passages if not title])
        )
        vector = _vector(
            [*filters, *_tagged(terms.IN_NAME, name), *_tagged(terms.IN_PLACE, place)], [*known, *described]
        )
        lines = _lines(passages + [("column", each.path, each.description) for each in columns])
        return _document(entry, vector, lines, facts, [name, place, filters])

    def _term_document(self, entry: Entry, glossary_term: Term) -> SearchDocument:
        passages = [("synonym", "", word) for word in glossary_term.synonyms]
        passages += [("description", "", entry.description), ("overview", "", glossary_term.overview)]
        names = " ".join([entry.display_name, *glossary_term.synonyms])
        known = _tagged(terms.ANYWHERE, " ".join([names, entry.description, glossary_term.overview]))
        self.vocabulary |= known
        filters = [
            term(terms.WHOLE_NAME, "".join(words_in(entry.display_name))),
            *(term(terms.NEAR_NAME, spelling) for spelling in glossary_term.spellings),
            term(terms.KIND, entry.kind),
            term(terms.GLOSSARY_TERM, entry.pk),
        ]
        described = _tagged(terms.IN_DESCRIPTION, entry.description)
        vector = _vector([*filters, *_tagged(terms.IN_NAME, names)], [*known, *described])
        return _document(entry, vector, _lines([each for each in passages if each[2]]), {}, filters)


def _tagged(tag: str, text: str) -> set[str]:
    return set().union(*map(_tagger(tag), set(text.split())))


@functools.cache
def _tagger(tag: str) -> Callable[[str], list[str]]:
    return functools.lru_cache(maxsize=20_000)(lambda token: [tag + word for word in indexed_words(token)])


@functools.lru_cache(maxsize=20_000)
def _column_terms(names: tuple[str, str]) -> set[str]:
    return _tagged(terms.ANYWHERE, names[1]) | {term(terms.COLUMN, folded(name)) for name in names}


def _vector(first: list[str], rest: list[str]) -> str:
    """If they are too many, the shortest of the rest are kept."""
    indexed = first + rest
    joined = "".join(indexed)
    if len(joined) * 4 > _LARGEST_DOCUMENT:
        room = _LARGEST_DOCUMENT
        by_length = first + sorted(rest, key=lambda each: (len(each), each))
        indexed = [each for each in by_length if (room := room - len(each.encode())) > 0]
    if "'" in joined or "\\" in joined:
        return " ".join(map(quoted, indexed))
    return "'" + "' '".join(indexed) + "'"


def _lines(passages: list[tuple[str, str, str]]) -> str:
    if not "".join(itertools.chain.from_iterable(passages)).isprintable():
        passages = [(kind, " ".join(title.split()), " ".join(text.split())) for kind, title, text in passages]
    lines = list(map("\t".join, passages))
    # A phrase is looked for without accents.
    lines += ["\t\t" + folded(line).partition("\t")[2] for line in lines if not line.isascii()]
    return "\n".join(lines)


def _document(
    entry: Entry, vector: str, passages: str, facts: dict[str, list[Any]], more: list[Any]
) -> SearchDocument:
    """`more` is what else its terms were made from."""
    name, title = folded(entry.short_name), folded(entry.display_name)
    content = {
        "scope_id": entry.scope_id,
        "merit": merit_of(entry),
        "family": entry.family,
        "created_at": entry.created_at,
        "modified_at": entry.modified_at or entry.remote_updated_at,
        "name": name,
        "title": "" if title == name else title,
        "facts": facts,
        "passages": passages,
    } | ({"lifecycle": entry.lifecycle} if entry.lifecycle else {})
    digest = hashlib.sha256(orjson.dumps([content, more], option=orjson.OPT_SORT_KEYS)).digest()
    owner_terms = [term(terms.TEAM, pk) for pk in entry.owner_ids] or [term(terms.TEAM, terms.NO_TEAM)]
    if entry.is_older_shard:
        owner_terms.append(terms.OLDER_SHARD)
    return new_row(
        SearchDocument,
        entry_id=entry.pk,
        team_id=entry.team_id,
        co_owner_ids=entry.owner_ids[1:],
        is_older_shard=entry.is_older_shard,
        described=entry.described,
        sensitive=bool(entry.sensitive_columns),
        kind=entry.kind,
        name_words=" ".join(without_layer(words_in(entry.short_name)))[:200],
        project=entry.project,
        dataset=entry.dataset,
        lake=entry.lake,
        zone=entry.zone,
        digest=int.from_bytes(digest[:8], signed=True),
        terms=vector if entry.is_term else " ".join([*owner_terms, vector]),
        **content,
    )


def follow_entries(entry_ids: Iterable[int]) -> None:
    """Updates the documents of entries in which only the owner or the newest shard has changed."""
    if ids := list(entry_ids):
        with connection.cursor() as cursor:
            cursor.execute(_FOLLOW_ENTRIES, {"ids": ids})


def learn_terms(vocabulary: Collection[str]) -> None:
    if vocabulary:
        # Two writers that add the same terms in another order would wait for each other.
        hold_until_commit(Lock.VOCABULARY)
        with connection.cursor() as cursor:
            cursor.execute(
                "INSERT INTO catalog_app_knownterm SELECT jsonb_array_elements_text(%s::jsonb) "
                "ON CONFLICT DO NOTHING",
                [orjson.dumps(list(vocabulary)).decode()],
            )
