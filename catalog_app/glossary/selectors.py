"""Lists of terms, and the tree of categories, for pages and the API."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from catalog_app.glossary.workspace import Workspace
from catalog_app.terms.models import IN_REVIEW, Category, Glossary, Link, Proposal, Status, Term
from catalog_app.terms.text import spelling_of
from portal.accounts.models import User

DELETED = "deleted"
STATES = (*Status.values, IN_REVIEW, DELETED)


@dataclass(frozen=True)
class Branch:
    category: Category
    depth: int
    # With those of the categories inside it.
    term_count: int


def listed_terms(
    user: User,
    *,
    glossary: Glossary | None = None,
    category: Category | None = None,
    state: str = "",
    text: str = "",
) -> QuerySet[Term]:
    """`in review` also lists approved terms with an open proposal."""
    waiting = Exists(Proposal.objects.open().filter(term=OuterRef("pk")))
    terms = (
        Term.objects.visible_to(user)
        .filter(deleted_at__isnull=state != DELETED)
        .annotate(is_in_review=waiting)
    )
    if glossary:
        terms = terms.filter(glossary=glossary)
    if category:
        inside = (
            Q(category=category) | Q(category__category=category) | Q(category__category__category=category)
        )
        terms = terms.filter(inside)
    if state in (*Status.values, IN_REVIEW):
        terms = terms.filter(waiting) if state == IN_REVIEW else terms.filter(status=state)
    for word in text.split()[:32]:
        named = Q(name__icontains=word) | Q(synonyms__icontains=word) | Q(definition__icontains=word)
        terms = terms.filter(named | Q(spellings__icontains=spelling_of(word) or word))
    return terms.order_by("folded_name", "pk")


def link_counts(user: User, term_ids: list[int]) -> dict[int, int]:
    links = Link.objects.visible_to(user).definitions().filter(term__any=term_ids)
    return dict(links.values_list("term").annotate(Count("id")))


def branches_of(workspace: Workspace, glossary: Glossary) -> list[Branch]:
    """Depth first, by name."""
    counts = Counter[int]()
    for category_id, count in (
        glossary.terms.filter(deleted_at=None).values_list("category").annotate(Count("pk"))
    ):
        counts.update({each.pk: count for each in workspace.ancestry(category_id)})
    children = defaultdict(list)
    for category in (each for each in workspace.categories_of(glossary) if not each.deleted_at):
        children[category.category_id].append(category)

    def below(parent: int | None, depth: int) -> Iterator[Branch]:
        for child in sorted(children[parent], key=lambda each: each.name.casefold()):
            yield Branch(child, depth, counts[child.pk])
            yield from below(child.pk, depth + 1)

    return list(below(None, 0))
