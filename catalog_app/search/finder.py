"""Searching the catalog. The ranking work is bounded, and name matches are drawn first."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from django.contrib.postgres.search import SearchQuery, SearchRank
from django.db.models import Case, Count, F, Func, Q, When
from django.db.models.functions import Length

from catalog_app.entries.lookup import entries_named
from catalog_app.entries.models import Entry, EntryQuerySet
from catalog_app.ownership.claims import team_key
from catalog_app.search.words import words_in
from portal.accounts.models import User
from portal.errors import InvalidFields

LONGEST_QUERY = 2000
MOST_WORDS = 32
MOST_CANDIDATES = 2000
_VALUES_PER_FACET = 12
# Each filter, and the fields that hold its value and its label.
FACETS = {
    "kind": ("kind", "kind"),
    "team": ("team__key", "team__name"),
    "project": ("project", "project"),
    "dataset": ("dataset", "dataset"),
}
NO_TEAM = "-"
_QUESTION = re.compile(r"who (?:owns|is on.?call for) (?:the )?(?:table )?(.+?)(?: table)?\??", re.I)


class WordQuery(SearchQuery):
    """Words that are cut already, cast as they are so that PostgreSQL does not cut them again."""

    def as_sql(self, compiler: Any, connection: Any, *arguments: Any, **options: Any) -> Any:
        return Func.as_sql(self, compiler, connection, template="(%(expressions)s)::tsquery")


@dataclass
class Results:
    entries: list[Entry]
    count: int
    capped: bool
    exact_ids: list[int] = field(default_factory=list)
    facets: dict[str, list[dict[str, Any]]] = field(default_factory=dict)


def filters_in(query: Mapping[str, Any]) -> dict[str, str]:
    return {name: query[name] for name in FACETS if query.get(name)}


def _filter(name: str, value: str) -> Q:
    if name == "team":
        return Q(team=None) if value == NO_TEAM else Q(team__key=team_key(value))
    return Q(kind__in=value.split(",")) if name == "kind" else Q(**{name: value})


def search(user: User, text: str, filters: dict[str, str], *, offset: int = 0, limit: int = 25) -> Results:
    if len(text) > LONGEST_QUERY:
        raise InvalidFields({"q": f"A search has at most {LONGEST_QUERY:,} characters."})
    text = " ".join(text.split())
    text = question[1] if (question := _QUESTION.fullmatch(text)) else text
    entries = Entry.objects.visible_to(user).live()
    for name, value in filters.items():
        entries = entries.filter(_filter(name, value))
    if text:
        results, matches, ranked = _match(entries, text)
    else:
        results, matches = Results([], entries.count(), False), entries
        ranked = entries.order_by(
            "project", "dataset", Case(When(kind="dataset", then=0), default=1), "short_name", "id"
        )
    page = list(ranked.values_list("pk", flat=True)[offset : offset + limit])
    shown = Entry.objects.select_related("team", "inherited_from", "source").in_bulk(page)
    results.entries = [shown[pk] for pk in page]
    results.facets = {name: _facet(matches, name) for name in FACETS}
    return results


def _match(entries: EntryQuerySet, text: str) -> tuple[Results, EntryQuerySet, EntryQuerySet]:
    exact = [entry.pk for entry in entries_named(entries, text)]
    if not exact and " " in text:
        exact = [entry.pk for entry in entries_named(entries, text.replace(" ", "_"))]
    words = list(dict.fromkeys(words_in(text)))
    if len(words) > MOST_WORDS and not exact:
        raise InvalidFields({"q": f"A search has at most {MOST_WORDS} words."})
    words = words[:MOST_WORDS]
    # One letter would be the start of half the vocabulary.
    terms = [f"'{word}':{'*' if len(word) > 1 else ''}" for word in words]
    anywhere = WordQuery(" & ".join(term.rstrip(":") for term in terms))
    in_name = WordQuery(" & ".join(f"{term}A" for term in terms))
    candidates = dict.fromkeys(exact)
    for query in (in_name, anywhere) if words else ():
        if len(candidates) <= MOST_CANDIDATES:
            found = entries.filter(document__words=query).values_list("pk", flat=True)
            candidates |= dict.fromkeys(found[: MOST_CANDIDATES + 1])
    chosen = list(candidates)[:MOST_CANDIDATES]
    matches = Entry.objects.filter(id__any=chosen)
    order: list[Any] = [Case(When(pk__in=exact, then=0), default=1)] if exact else []
    if words:
        any_word = WordQuery(
            " | ".join([*(term.rstrip(":") for term in terms), *(f"'{word}'" for word in words)])
        )
        order += [Case(When(document__words=in_name, then=0), default=1)]
        order += [SearchRank(F("document__words"), any_word).desc()]
    ranked = matches.order_by(*order, Length("short_name"), "project", "dataset", "id")
    return Results([], len(chosen), len(candidates) > MOST_CANDIDATES, exact), matches, ranked


def _facet(matches: EntryQuerySet, name: str) -> list[dict[str, Any]]:
    value, label = FACETS[name]
    counted = (
        matches.values(value=F(value), label=F(label)).annotate(count=Count("*")).order_by("-count", "label")
    )
    rows: list[Any] = list(counted[: _VALUES_PER_FACET + 1])
    nobody = {"value": NO_TEAM, "label": "No owner"}
    return [row | nobody if row["value"] is None else row for row in rows if row["value"] != ""][
        :_VALUES_PER_FACET
    ]
