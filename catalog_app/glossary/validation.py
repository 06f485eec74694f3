"""What people's changes must keep to. In a glossary that Dataplex has, that includes Google's limits."""

import copy
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from catalog_app.aspects.values import LARGEST_ASPECT
from catalog_app.glossary.sync import wire
from catalog_app.glossary.workspace import Workspace
from catalog_app.terms.models import Category, Glossary, Node, Status, Term, Values
from catalog_app.terms.text import folded_name
from portal.google import unverified

DEEPEST_CATEGORY = 3
LARGEST_DATAPLEX_DEFINITION = 1024
LONGEST_NAME = unverified.LONGEST_GLOSSARY_NAME
LONGEST_DEFINITION = 10_000
LONGEST_OVERVIEW = 100_000
MOST_ITEMS = 100
MOST_TERMS = 20_000
MOST_CATEGORIES = 2000
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
Problems = Iterator[tuple[str, str]]


class Change(NamedTuple):
    node: Node
    before: Values | None  # None if it is new
    after: Values  # only what differs

    @property
    def arrives(self) -> bool:
        """It is new, or no longer deleted."""
        return self.node.deleted_at is None and (self.before is None or "deleted" in self.after)


def problems_in(workspace: Workspace, changes: list[Change]) -> dict[Node, dict[str, str]]:
    """Checks only what has changed, since Dataplex may hold what the portal would refuse."""
    found: dict[Node, dict[str, str]] = defaultdict(dict)
    changes = [each for each in changes if each.node.deleted_at is None]
    for change in changes:
        for field, cause in _problems_of(workspace, change):
            found[change.node].setdefault(field, cause)
    for node, cause in [*_taken_names(workspace, changes), *_overflows(changes)]:
        found[node].setdefault("name", cause)
    return found


def problems_if(workspace: Workspace, proposed: list[tuple[Term, Values]]) -> dict[Node, dict[str, str]]:
    """Returns the problems that these changes would cause if they were made."""
    changes = []
    for term, after in proposed:
        trial = copy.copy(term)
        trial.__dict__.update({term.attributes[name]: after[name] for name in after.keys() & term.attributes})
        changes.append(Change(trial, workspace.values(term), after))
    return problems_in(workspace, changes)


def _problems_of(workspace: Workspace, change: Change) -> Problems:
    node, after = change.node, change.after
    if not node.name:
        yield "name", "Give a name."
    for field, most in (
        ("name", LONGEST_NAME),
        ("definition", LONGEST_DEFINITION),
        ("overview", LONGEST_OVERVIEW),
    ):
        yield from _text_problems(field, after.get(field, ""), most)
    size = len(after.get("definition", "").encode(errors="replace"))
    if node.home.in_dataplex and size > LARGEST_DATAPLEX_DEFINITION:
        advice = " Put the rest into the overview." if isinstance(node, Term) else ""
        yield (
            "definition",
            f"Dataplex takes {LARGEST_DATAPLEX_DEFINITION:,} bytes, and this has {size:,}.{advice}",
        )
    if change.arrives and node.home.deleted_at:
        yield "name", f"The glossary {node.home.name} has been deleted."
    if isinstance(node, Category | Term) and node.category_id and ("category" in after or change.arrives):
        parent = workspace.get(Category, node.category_id)
        if parent.glossary_id != node.glossary_id or parent.deleted_at:
            yield "category", f"This glossary has no category {parent.name} now."
    if isinstance(node, Category) and "category" in after:
        yield from _nesting_problems(workspace, node)
    if isinstance(node, Term):
        yield from _list_problems(node, after)
        yield from _status_problems(workspace, node, after)


def _text_problems(field: str, text: str, most: int) -> Problems:
    if len(text) > most:
        yield field, f"Give at most {most:,} characters. This has {len(text):,}."
    elif odd := _CONTROL_CHARACTERS.search(text):
        yield field, f"It holds the control character U+{ord(odd[0]):04X}, at place {odd.start() + 1}."


def _nesting_problems(workspace: Workspace, category: Category) -> Problems:
    if workspace.ancestry(category.pk)[0].category_id:
        yield "category", "A category cannot lie inside itself."
        return
    level, depth = {category.pk}, len(workspace.ancestry(category.pk))
    live = [each for each in workspace.categories_of(category.glossary) if not each.deleted_at]
    while depth <= DEEPEST_CATEGORY and (level := {each.pk for each in live if each.category_id in level}):
        depth += 1
    if depth > DEEPEST_CATEGORY:
        yield "category", f"Categories nest at most {DEEPEST_CATEGORY} deep."


def _list_problems(term: Term, after: Values) -> Problems:
    for field in ("synonyms", "related", "contacts"):
        if not (items := after.get(field)):
            continue
        if len(items) > MOST_ITEMS:
            yield field, f"{term.name} would have over {MOST_ITEMS} of these."
        if term.pk in items:
            yield field, "This is the term itself."
        texts = [part for each in items for part in (each.values() if isinstance(each, dict) else [each])]
        for text in (each for each in texts if isinstance(each, str)):
            yield from _text_problems(field, text, LONGEST_NAME)
            if ";" in text or "|" in text:
                yield field, f"{text[:80]} holds ; or |, which part the items of a list."
    if any(not (each["name"] or each["id"]) for each in after.get("contacts", [])):
        yield "contacts", "A contact needs a name or an address."
    # Markup makes a text a few times longer at most.
    is_long = len(after.get("overview", "")) * 40 > LARGEST_ASPECT and len(term.overview) <= LONGEST_OVERVIEW
    if is_long and term.glossary.in_dataplex and wire.overview_size(term) > LARGEST_ASPECT:
        yield "overview", f"Dataplex takes an overview of at most {LARGEST_ASPECT // 1000} KB, as HTML."


def _status_problems(workspace: Workspace, term: Term, after: Values) -> Problems:
    if not term.replacement_id or not after.keys() & {"status", "replacement"}:
        return
    replacement = workspace.get(Term, term.replacement_id)
    if term.status != Status.DEPRECATED:
        yield "replacement", "Only a deprecated term has a replacement."
    elif replacement.glossary_id != term.glossary_id:
        yield "replacement", "Name a term of the same glossary."
    elif not replacement.is_published:
        yield "replacement", f"{replacement.name} is not approved."
    seen = {term.pk}
    while replacement.pk not in seen and replacement.replacement_id:
        seen.add(replacement.pk)
        replacement = workspace.get(Term, replacement.replacement_id)
    if replacement.pk == term.pk:
        yield "replacement", "That would lead back to this term."


def _taken_names(workspace: Workspace, changes: list[Change]) -> Iterator[tuple[Node, str]]:
    named = [each.node for each in changes if each.arrives or "name" in each.after]
    moved = [each.node for each in changes if "category" in each.after]
    terms = [node for node in named + moved if isinstance(node, Term)]
    alike = Term.objects.live().filter(folded_name__in={folded_name(term.name) for term in terms})
    rivals: set[Term | Category] = {*terms, *workspace.fetch(Term, alike.values_list("pk", flat=True))}
    for glossary in {node.home for node in named + moved if isinstance(node, Category)}:
        rivals.update(workspace.categories_of(glossary))

    def place(node: Term | Category) -> tuple[object, ...]:
        return (
            node.noun,
            node.glossary_id,
            node.category_id,
            folded_name(node.name),
        )

    counts = Counter(place(node) for node in rivals if not node.deleted_at)
    for node in named + moved:
        if isinstance(node, Term | Category) and counts[place(node)] > 1:
            where = workspace.path(node.category_id) or node.glossary.name
            yield node, f"{where} has a {node.noun} called {node.name} already."


def _overflows(changes: list[Change]) -> Iterator[tuple[Node, str]]:
    arrivals = defaultdict(list)
    for node in (each.node for each in changes if each.arrives and not isinstance(each.node, Glossary)):
        arrivals[type(node), node.home].append(node)
    for (model, glossary), nodes in arrivals.items():
        most = _most(model, glossary)
        room = max(0, most - glossary.inside(model).filter(deleted_at=None).count())
        if len(nodes) > room:
            where = "in Dataplex " if glossary.in_dataplex else ""
            yield nodes[room], f"A glossary {where}has at most {most:,} {model._meta.verbose_name_plural}."


def _most(model: type[Node], glossary: Glossary) -> int:
    if model is Term:
        return unverified.MOST_TERMS if glossary.in_dataplex else MOST_TERMS
    return unverified.MOST_CATEGORIES if glossary.in_dataplex else MOST_CATEGORIES
