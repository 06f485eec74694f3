"""Answers to questions, made of stored facts. Each fact says where it comes from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlencode

from catalog_app.aspects.contributed import described_columns
from catalog_app.aspects.current import aspects_by_entry, aspects_of
from catalog_app.aspects.lifecycle import status_of
from catalog_app.aspects.refresh_schedule import refresh_schedule
from catalog_app.bigquery.facts import facts_of
from catalog_app.entries.models import DEPRECATED, TERM_KIND, Entry
from catalog_app.ownership.answer import origin_of
from catalog_app.ownership.explanation import ancestors_of, explain_owner
from catalog_app.ownership.rules import OwnershipRules
from catalog_app.search import questions
from catalog_app.search.finder import Found
from catalog_app.search.matching import NEAR_NAME
from catalog_app.terms.models import Link, Status, Term
from catalog_app.words import folded
from portal.accounts.models import User
from portal.sources.health import health_of

_MOST_CARDS, MOST_LISTED = 3, 10
_TITLES = {
    questions.TRUST: "Can {} be trusted?",
    questions.UPSTREAM: "What feeds {}",
    questions.DOWNSTREAM: "What uses {}",
}
_HEALTH = {"": "It has never been scanned.", "upstream failing": "A table that feeds it is failing."}


class Fact(NamedTuple):
    label: str
    text: str
    source: str
    url: str = ""
    is_warning: bool = False


@dataclass(frozen=True)
class Card:
    topic: str
    title: str
    facts: list[Fact]
    entry: Entry | None = None


# By topic. Higher apps add what they know of a table.
fact_finders: dict[str, list[Callable[[Entry, User], Iterable[Fact]]]] = defaultdict(list)


def cards_for(found: Found, user: User) -> list[Card]:
    subject = found.subject
    if subject.topic == questions.MEANING:
        named = [each.entry_id for each in found.ranked if each.kind == TERM_KIND and each.tier <= NEAR_NAME]
        terms = Term.objects.visible_to(user).published().filter(pk__in=named[:_MOST_CARDS])
        return [_of_term(each, user) for each in terms.select_related("glossary", "replacement", "entry")]
    if subject.column:
        return [_of_column(found, user)] if found.ranked else []
    if subject.topic not in _TITLES:
        return []
    ids = [each.entry_id for each in found.answering[:_MOST_CARDS]]
    entries = Entry.objects.visible_to(user).select_related("source", "team", "inherited_from").in_bulk(ids)
    return [
        Card(
            subject.topic,
            _TITLES[subject.topic].format(entry.label),
            facts_about(entry, subject.topic, user),
            entry,
        )
        for entry in filter(None, map(entries.get, ids))
    ]


def facts_about(entry: Entry, topic: str, user: User) -> list[Fact]:
    own = list(_of_trust(entry, user)) if topic == questions.TRUST else []
    facts = own + [fact for find in fact_finders[topic] for fact in find(entry, user)]
    return sorted(facts, key=lambda each: not each.is_warning) if own else facts


def _of_trust(entry: Entry, user: User) -> Iterator[Fact]:
    facts, source = facts_of(entry), f"the source {entry.source.name}"
    aspects = aspects_of(entry)
    if entry.lifecycle:
        status = status_of(entry, aspects)
        instead = f"Use {status.replacement}." if status.replacement else ""
        is_deprecated = entry.lifecycle == DEPRECATED
        goes = f"It is to go on {status.date:%-d %b %Y}." if is_deprecated and status.date else ""
        text = " ".join(filter(None, [f"It is {entry.lifecycle}.", status.reason, goes, instead]))
        yield Fact("Status", text, status.by, "", is_deprecated)
    if classification := explain_owner(entry, ancestors_of(entry, user), OwnershipRules()).classification:
        yield Fact("Classification", classification, "the ownership aspect")
    changed = max(filter(None, [entry.modified_at, facts.modified_at if facts else None]), default=None)
    yield Fact("Last changed", f"{changed:%-d %b %Y, %H:%M} UTC" if changed else "Not known", source)
    if schedule := refresh_schedule(entry, aspects, facts):
        yield Fact("Refreshed", schedule.text, schedule.origin)
    checks = _HEALTH.get(entry.health) or f"{entry.health.capitalize()}."
    is_bad = entry.health not in ("", "passed")
    yield Fact("Checks", checks, "its scans", f"{entry.get_absolute_url()}?tab=quality", is_bad)
    yield Fact(
        "Owner", entry.owner_names or "Nobody", origin_of(entry) or "the catalog", "", not entry.owners
    )
    if problem := health_of(entry.source).message:
        yield Fact("These facts may be old", problem, source, "", is_warning=True)


def _of_term(term: Term, user: User) -> Card:
    source = f"the glossary {term.glossary.name}"
    facts = [Fact("Definition", term.definition or "It has none yet.", source)]
    if term.status == Status.DEPRECATED:
        instead = f" Use {term.replacement.name}." if term.replacement else ""
        facts.insert(0, Fact("Status", f"It is deprecated.{instead}", source, is_warning=True))
    if term.synonyms:
        facts.append(Fact("Also called", ", ".join(term.synonyms), source))
    links = Link.objects.visible_to(user).definitions().filter(term=term).select_related("entry")
    for link in links.order_by("-entry__use_count", "pk")[:MOST_LISTED]:
        place = ".".join(filter(None, [link.entry.label, link.column]))
        facts.append(Fact("Found in", place, source, link.entry.get_absolute_url()))
    return Card(questions.MEANING, term.name, facts, term.entry)


def _of_column(found: Found, user: User) -> Card:
    name, ids = "_".join(found.subject.column.split()), [each.entry_id for each in found.ranked[:MOST_LISTED]]
    entries, aspects, facts = Entry.objects.visible_to(user).in_bulk(ids), aspects_by_entry(ids), []
    for entry in filter(None, map(entries.get, ids)):
        own = (
            each
            for each in described_columns(aspects[entry.pk])
            if folded(name) in (folded(each.name), folded(each.path))
        )
        if column := next(own, None):
            text = f"{entry.label}.{column.path}"
            facts.append(
                Fact(
                    column.data_type,
                    text,
                    "the tables' schemas",
                    f"{entry.get_absolute_url()}?{urlencode({'column': column.path})}",
                )
            )
    count = len(found.ranked)
    tables = "1 table has" if count == 1 else f"{'More than ' if found.capped else ''}{count:,} tables have"
    return Card(questions.COLUMN, f"{tables} the column {name}", facts)
