"""One indexed document per live entry."""

import hashlib
import html
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import orjson
from django.db import connection

from catalog_app.aspects.current import Aspect
from catalog_app.aspects.fields import as_text
from catalog_app.entries.columns import Column
from catalog_app.entries.models import Entry
from catalog_app.entries.names import shard_prefix
from catalog_app.search import terms
from catalog_app.search.models import SearchDocument
from catalog_app.search.terms import quoted, term
from catalog_app.search.words import folded, indexed_words, without_layer, words_in
from portal.bulk import copy_rows

HIGHEST_MERIT = 100
# PostgreSQL's limit for a document's terms is 1 MB.
_LARGEST_DOCUMENT = 900_000
_TAGS = re.compile(r"</?[a-zA-Z][^<>]*>")
_NOT_FACTS = ("schema", "usage", "overview")
_HEALTH_MERIT = {"passed": 6, "failed": 0}
_STANDING = f"ARRAY['{terms.TEAM}' || coalesce({{0}}.team_id::text, '{terms.NO_TEAM}')]" + (
    f" || CASE WHEN {{0}}.is_older_shard THEN ARRAY['{terms.OLDER_SHARD}'] END"
)
_FOLLOW_ENTRIES = f"""
    UPDATE catalog_app_searchdocument document
    SET terms = ts_delete(terms, {_STANDING.format("document")})
            || array_to_tsvector({_STANDING.format("entry")}),
        team_id = entry.team_id, is_older_shard = entry.is_older_shard
    FROM catalog_app_entry entry
    WHERE entry.id = ANY(%(ids)s) AND document.entry_id = ANY(%(ids)s) AND entry.id = document.entry_id
      AND (document.team_id, document.is_older_shard) IS DISTINCT FROM (entry.team_id, entry.is_older_shard)
"""


def merit_of(entry: Entry) -> int:
    """Being described is worth about three times the use, and passing its checks a little less."""
    used = min(84, round(4 * math.log2(1 + entry.use_count)))
    return used + 6 * entry.described + _HEALTH_MERIT.get(entry.health, 3) + 2 * entry.is_table


def _passages(entry: Entry, columns: list[Column], aspects: list[Aspect]) -> Iterator[tuple[str, str, str]]:
    yield "description", "", entry.description
    for key, value in entry.labels.items():
        yield "label", key, value
    for aspect in aspects:
        if aspect.type.is_system and aspect.type.type_id == "overview":
            yield "overview", "", html.unescape(_TAGS.sub(" ", as_text(aspect.data.get("content"))))
        elif aspect.type.is_curated or aspect.type.type_id == "descriptions":
            values = "" if aspect.type.holds_data else ", ".join(_texts_in(aspect.data))
            yield "aspect", aspect.type.title, values
    for column in columns:
        yield "column", column.path, column.description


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
        if aspect.type.holds_data or (aspect.type.is_system and aspect.type.type_id in _NOT_FACTS):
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
    yield term(terms.PARENT, entry.parent_key.hex if entry.parent_key else "")
    yield term(terms.SYSTEM, folded(entry.system))
    yield term(terms.LOCATION, entry.location)
    yield term(terms.MERIT, merit_of(entry) // terms.MERIT_PER_LEVEL)
    yield term(terms.STATE, "described" if entry.described else "undescribed")
    if entry.sensitive_columns:
        yield term(terms.STATE, "sensitive")
    yield from (term(terms.CONTACT, address) for address in entry.contact_addresses)
    yield from (term(terms.ASPECT, aspect.type.pk) for aspect in aspects)
    for name, values in facts.items():
        tag = terms.LABEL_VALUE if name.startswith("label.") else terms.ASPECT_VALUE
        yield from (term(tag, f"{name}={value}") for value in values)


class Indexer:
    """Collects the documents of one batch of entries."""

    def __init__(self) -> None:
        self._documents: list[SearchDocument] = []
        self._vocabulary: set[str] = set()

    def add(self, entry: Entry, columns: list[Column], aspects: list[Aspect]) -> None:
        aspects = sorted(
            (each for each in aspects if each.exists), key=lambda each: (each.path, each.type.pk)
        )
        passages = [each for each in _passages(entry, columns, aspects) if each[1] or each[2]]
        facts = _facts(entry, aspects)
        in_name = indexed_words(f"{entry.short_name} {entry.display_name}")
        in_place = indexed_words(
            f"{entry.project} {entry.dataset} {'' if entry.dataset else entry.fqn} {entry.kind}"
        )
        described = indexed_words(" ".join(text for _, title, text in passages if not title))
        words = indexed_words(" ".join(f"{title} {text}" for _, title, text in passages)) | in_name | in_place
        known = {terms.ANYWHERE + word for word in words}
        known.update(term(terms.COLUMN, folded(name)) for each in columns for name in {each.name, each.path})
        known.update(
            (term(terms.LABEL, folded(key)) for key in entry.labels), [term(terms.PROJECT, entry.project)]
        )
        self._vocabulary |= known
        indexed = [
            *_filter_terms(entry, aspects, facts),
            *(terms.IN_NAME + word for word in sorted(in_name)),
            *(terms.IN_PLACE + word for word in sorted(in_place)),
            *sorted(known, reverse=True),
            *(terms.IN_DESCRIPTION + word for word in sorted(described)),
        ]
        self._documents.append(_document(entry, _vector(indexed), _lines(passages), facts))

    def save(self, *, maybe_indexed: list[int]) -> None:
        """Of the entries in `maybe_indexed`, those that were not added lose their document."""
        stored = dict(SearchDocument.objects.filter(entry__any=maybe_indexed).values_list("entry", "digest"))
        fresh = [each for each in self._documents if stored.get(each.entry_id) != each.digest]
        same = {each.entry_id for each in self._documents} - {each.entry_id for each in fresh}
        if outdated := stored.keys() - same:
            SearchDocument.objects.filter(entry__any=outdated).delete()
        copy_rows(fresh)
        follow_entries(same)
        if fresh:
            with connection.cursor() as cursor:
                cursor.execute(
                    "INSERT INTO catalog_app_knownterm SELECT jsonb_array_elements_text(%s::jsonb) "
                    "ON CONFLICT DO NOTHING",
                    [orjson.dumps(list(self._vocabulary)).decode()],
                )


def _vector(indexed: list[str]) -> str:
    if sum(map(len, indexed)) * 4 > _LARGEST_DOCUMENT:
        room = _LARGEST_DOCUMENT
        indexed = [each for each in indexed if (room := room - len(each.encode())) > 0]
    joined = "".join(indexed)
    if "'" in joined or "\\" in joined:
        return " ".join(map(quoted, indexed))
    return "'" + "' '".join(indexed) + "'"


def _lines(passages: list[tuple[str, str, str]]) -> str:
    lines = [f"{kind}\t{_one_line(title)}\t{_one_line(text)}" for kind, title, text in passages]
    # A phrase is looked for without accents.
    lines += ["\t\t" + folded(line).partition("\t")[2] for line in lines if not line.isascii()]
    return "\n".join(lines)


def _one_line(text: str) -> str:
    return text if text.isprintable() else " ".join(text.split())


def _document(entry: Entry, vector: str, passages: str, facts: dict[str, list[Any]]) -> SearchDocument:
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
    }
    digest = hashlib.sha256(
        orjson.dumps([content, sorted(vector.split())], option=orjson.OPT_SORT_KEYS)
    ).digest()
    standing = [term(terms.TEAM, entry.team_id or terms.NO_TEAM)] + [terms.OLDER_SHARD] * entry.is_older_shard
    return SearchDocument(
        entry_id=entry.pk,
        team_id=entry.team_id,
        is_older_shard=entry.is_older_shard,
        described=entry.described,
        sensitive=bool(entry.sensitive_columns),
        kind=entry.kind,
        project=entry.project,
        dataset=entry.dataset,
        digest=int.from_bytes(digest[:8], signed=True),
        terms=" ".join([*standing, vector]),
        **content,
    )


def follow_entries(entry_ids: Iterable[int]) -> None:
    """For entries whose owner or standing among shards may have changed, and nothing else."""
    if ids := list(entry_ids):
        with connection.cursor() as cursor:
            cursor.execute(_FOLLOW_ENTRIES, {"ids": ids})
