"""The nodes that one request or job works with, each read once."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, TypeVar

from django.db.models import Count, Q

from catalog_app.terms.models import Category, Glossary, Link, Node, Term, Values
from catalog_app.terms.text import PATH_SEPARATOR

AnyNode = TypeVar("AnyNode", bound=Node)
MODELS: dict[str, type[Node]] = {model.noun: model for model in (Glossary, Category, Term)}
# The values that list other terms, with the kind of link that each stands for.
RELATIONS = {"synonyms": Link.Kind.SYNONYM.value, "related": Link.Kind.RELATED.value}


def terms_in(values: Values) -> list[int]:
    """Among the synonyms, a number is a term and a text is only a word."""
    listed = [item for name in RELATIONS for item in values.get(name) or [] if isinstance(item, int)]
    return [*listed, values["replacement"]] if values.get("replacement") else listed


class Workspace:
    def __init__(self) -> None:
        self._nodes: dict[type[Node], dict[int, Any]] = defaultdict(dict)
        self._categories: dict[int, list[Category]] = {}
        self._shared_names: dict[int, set[str]] = {}
        # By kind of link and term.
        self._relatives: dict[tuple[str, int], set[int]] = defaultdict(set)

    def get(self, model: type[AnyNode], pk: int) -> AnyNode:
        return self._nodes[model].get(pk) or self.fetch(model, [pk])[0]

    def own(self, node: AnyNode) -> AnyNode:
        """The workspace's copy, which may be newer."""
        return self.get(type(node), node.pk)

    def fetch(self, model: type[AnyNode], pks: Iterable[int]) -> list[AnyNode]:
        pks, known = list(pks), self._nodes[model]
        if missing := {pk for pk in pks if pk not in known}:
            rows = model._default_manager.filter(pk__any=missing)
            self._keep(list(rows.select_related("source") if model is Glossary else rows))
            if model is Term:
                self._read_relatives(missing)
        return [known[pk] for pk in pks if pk in known]

    def _keep(self, nodes: list[Any]) -> None:
        self.fetch(Glossary, {node.glossary_id for node in nodes if not isinstance(node, Glossary)})
        for node in nodes:
            if not isinstance(node, Glossary):
                node.glossary = self._nodes[Glossary][node.glossary_id]
            self._nodes[type(node)].setdefault(node.pk, node)

    def _read_relatives(self, term_ids: set[int]) -> None:
        links = Link.objects.filter(
            Q(term__any=term_ids) | Q(entry__any=term_ids),
            kind__in=RELATIONS.values(),
            state=Link.State.LINKED,
        )
        for kind, one, other in links.values_list("kind", "term", "entry"):
            for term_id, relative in ((one, other), (other, one)):
                if term_id in term_ids:
                    self._relatives[kind, term_id].add(relative)

    def terms_of(self, glossary: Glossary) -> list[Term]:
        """Deleted ones too."""
        self.fetch(Term, Term.objects.filter(glossary=glossary.pk).values_list("pk", flat=True))
        return [term for term in self._nodes[Term].values() if term.glossary_id == glossary.pk]

    def categories_of(self, glossary: Glossary) -> list[Category]:
        """Deleted ones too."""
        if glossary.pk not in self._categories:
            self._keep(list(Category.objects.filter(glossary=glossary.pk).order_by("id")))
            known = self._nodes[Category].values()
            self._categories[glossary.pk] = [each for each in known if each.glossary_id == glossary.pk]
        return self._categories[glossary.pk]

    def shared_names(self, glossary_id: int) -> set[str]:
        """Returns the folded names that several of the glossary's stored terms have."""
        if glossary_id not in self._shared_names:
            names = Term.objects.live().filter(glossary=glossary_id).order_by().values("folded_name")
            shared = names.annotate(count=Count("pk")).filter(count__gt=1)
            self._shared_names[glossary_id] = {each["folded_name"] for each in shared}
        return self._shared_names[glossary_id]

    def ancestry(self, category_id: int | None) -> list[Category]:
        """Returns the categories from the top one down to this one."""
        found: list[Category] = []
        seen = set()
        while category_id and category_id not in seen:
            seen.add(category_id)
            found.insert(0, category := self.get(Category, category_id))
            if category.glossary_id not in self._categories:
                self.categories_of(category.glossary)
            category_id = category.category_id
        return found

    def path(self, category_id: int | None) -> str:
        return PATH_SEPARATOR.join(each.name for each in self.ancestry(category_id))

    def values(self, node: Node) -> Values:
        stored = node.__dict__
        values = {name: stored[attribute] for name, attribute in node.attributes.items()}
        if isinstance(node, Term):
            for name, kind in RELATIONS.items():
                values[name] = sorted(self._relatives.get((kind, stored["entry_id"]), ()))
            values["synonyms"][:0] = node.synonyms
        return values | {"deleted": node.deleted_at is not None}
