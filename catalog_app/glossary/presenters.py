"""Values as people read and write them: with names in place of keys, and without what is hidden from them."""

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from catalog_app.glossary.editor import Editor
from catalog_app.glossary.validation import DEEPEST_CATEGORY
from catalog_app.glossary.workspace import RELATIONS, Workspace, terms_in
from catalog_app.terms.models import Category, Glossary, Status, Term, Values
from catalog_app.terms.text import PATH_SEPARATOR, contact_text, folded_name, listed, one_line, steps_in, tidy
from portal.accounts.viewer import Viewer
from portal.errors import InvalidFields, PortalError
from portal.stale_guard import same

# By field: text, a list of names, or a list of contacts.
Words = dict[str, Any]
LABELS = {
    "name": "Name",
    "definition": "Definition",
    "category": "Category",
    "synonyms": "Synonyms",
    "related": "Related terms",
    "contacts": "Contacts",
    "overview": "Overview",
    "status": "Status",
    "replacement": "Replaced by",
    "links": "Linked to",
}
IN_OTHER_GLOSSARY = re.compile(r"(.+) @([\w.:-]+)")
_MOST_HINTS = 20
_MOST_PARTS_OF_A_NAME = 5


def as_text(words: Any) -> str:
    if isinstance(words, list):
        return listed(contact_text(each) if isinstance(each, dict) else each for each in words)
    return str(words or "")


def with_category(path: str, name: str) -> str:
    """Tells a term from its namesakes in other categories."""
    return f"{path}{PATH_SEPARATOR}{name}".strip()


def glossary_called(text: str, user: Viewer) -> Glossary | None:
    """Finds a glossary by key or Dataplex name, or by an id or name that no other has."""
    known = list(Glossary.objects.visible_to(user).live().select_related("source"))
    found = [each for each in known if text in (each.key, each.resource)] or [
        each for each in known if folded_name(text) in (each.resource_id.casefold(), folded_name(each.name))
    ]
    if len(found) > 1:
        raise PortalError(f"Several glossaries are called {text}: {', '.join(each.key for each in found)}.")
    return next(iter(found), None)


class Wording:
    """Turns one glossary's keys into names and back. A term of another is written `Name @glossary`."""

    def __init__(self, workspace: Workspace, glossary: Glossary, user: Viewer) -> None:
        self._workspace, self._glossary, self._user = workspace, workspace.own(glossary), user
        self._hidden = set(user.hidden_scope_ids)
        self._by_name: dict[int, dict[str, list[int]]] = {}
        self._categories: dict[str, list[Category]] | None = None
        self._listed: set[int] = set()
        self._hints = 0

    def prepare(self, many: Iterable[Values]) -> None:
        """Reads all terms that these name in one go."""
        self._workspace.fetch(Term, {pk for values in many for pk in terms_in(values)})

    def shown_terms(self, items: Iterable[Any]) -> list[Term]:
        if not (pks := [item for item in items if isinstance(item, int)]):
            return []
        terms = self._workspace.fetch(Term, pks)
        shown = [each for each in terms if each.glossary.source.scope_id not in self._hidden]
        return sorted((each for each in shown if not each.deleted_at), key=lambda each: each.name.casefold())

    def _label(self, term: Term) -> str:
        known, folded = self._by_name.get(term.glossary_id), folded_name(term.name)
        has_namesake = (
            len(known.get(folded, [])) > 1
            if known
            else folded in self._workspace.shared_names(term.glossary_id)
        )
        name = with_category(self._workspace.path(term.category_id), term.name) if has_namesake else term.name
        return name if term.glossary_id == self._glossary.pk else f"{name} @{term.glossary.key}"

    def describe(self, values: Values) -> Words:
        words = {name: values[name] for name in LABELS if name in values}
        if "category" in words:
            words["category"] = self._workspace.path(values["category"])
        for name in RELATIONS.keys() & words.keys():
            plain = [item for item in values[name] if isinstance(item, str)]
            words[name] = plain + list(map(self._label, self.shown_terms(values[name])))
        if "replacement" in words:
            words["replacement"] = "".join(map(self._label, self.shown_terms([values["replacement"]])))
        return words

    def resolve(self, given: Mapping[str, Any], seen: Values, *, adds_categories: bool = False) -> Values:
        """The values in which `given` differs from those that the person has seen."""
        known, changes, problems = self.describe({name: seen[name] for name in given if seen[name]}), {}, {}
        for name, words in given.items():
            try:
                if not same(words, known.get(name)):
                    changes[name] = self._value(name, words, seen, adds_categories)
            except PortalError as error:
                problems[name] = str(error)
        if problems:
            raise InvalidFields(problems)
        if changes.get("status", Status.DEPRECATED) != Status.DEPRECATED:
            changes.setdefault("replacement", None)
        return {name: value for name, value in changes.items() if not same(value, seen[name])}

    def _value(self, name: str, words: Any, seen: Values, adds_categories: bool) -> Any:
        match name:
            case "category":
                return self.category(words, adds=adds_categories)
            case "synonyms" | "related":
                return self._relatives(name, words, seen)
            case "replacement":
                return self.term(words) if words else None
            case "contacts":
                tidied = [
                    {key: one_line(each.get(key, "")) for key in ("role", "name", "id")} for each in words
                ]
                return [each for place, each in enumerate(tidied) if each not in tidied[:place]]
            case "status" if words not in Status.values:
                raise PortalError(f"{words[:80]!r} is not one of {', '.join(Status.values)}.")
        clean = one_line if name == "name" else tidy
        return seen[name] if clean(words) == clean(seen[name]) else clean(words)

    def _relatives(self, name: str, labels: list[str], seen: Values) -> list[str | int]:
        shown = self.shown_terms(seen[name])
        # A word stays a word though a term of that name has come since, and a namesake stays the same term.
        known: dict[str, list[Any]] = defaultdict(list)
        for term in shown:
            known[folded_name(self._label(term))].append(term.pk)
        words = {folded_name(item) for item in seen[name] if isinstance(item, str)}
        items: list[str | int] = []
        labels = self._with_commas_restored(labels)
        for key, label in {folded_name(label): one_line(label) for label in labels if label.strip()}.items():
            if key in known:
                items += known[key]
            elif name == "related":
                items.append(self.term(label))
            elif key != folded_name(seen["name"]):
                items.append(label if key in words else self._term_or_word(label))
        unseen = {item for item in seen[name] if isinstance(item, int)} - {term.pk for term in shown}
        return [*dict.fromkeys(items), *unseen]

    def _with_commas_restored(self, labels: list[str]) -> list[str]:
        """A list that was cut at its commas may have been the name of one term, such as "Sales, net"."""
        names, whole, start = self._names_in(self._glossary), [], 0
        while start < len(labels):
            runs = (labels[start : start + length] for length in range(_MOST_PARTS_OF_A_NAME, 1, -1))
            named = (run for run in runs if folded_name(", ".join(run)) in names)
            # If each part is a term too, they are what was meant.
            run = next(
                (run for run in named if any(folded_name(each) not in names for each in run)), [labels[start]]
            )
            whole.append(", ".join(run))
            start += len(run)
        return whole

    def _term_or_word(self, label: str) -> int | str:
        named = self._workspace.fetch(Term, self._names_in(self._glossary).get(folded_name(label), []))
        # A link to a term that is only proposed would be lost with a rejection.
        is_term = any(
            each.is_published or each.pk in self._listed or not each.proposals.open().exists()
            for each in named
        )
        return self.term(label) if is_term or (not named and IN_OTHER_GLOSSARY.fullmatch(label)) else label

    def term(self, label: str) -> int:
        glossary: Glossary | None = self._glossary
        name, elsewhere = label, IN_OTHER_GLOSSARY.fullmatch(label)
        if elsewhere and folded_name(label) not in self._names_in(self._glossary):
            name, glossary = elsewhere[1], glossary_called(elsewhere[2], self._user)
        names = self._names_in(glossary) if glossary else {}
        found = names.get(folded_name(name), [])
        if len(found) > 1:
            example = with_category("Category", name)
            raise PortalError(f"Several terms are called {name}.", remedy=f"Write it as “{example}”.")
        if found:
            return found[0]
        self._hints += 1
        # Looking through thousands of names for each of thousands of mistakes would take minutes.
        close = difflib.get_close_matches(folded_name(name), names, 1) if self._hints <= _MOST_HINTS else []
        hint = f"Did you mean {self._workspace.get(Term, names[close[0]][0]).name}?" if close else ""
        raise PortalError(f"There is no term called {label[:300]}.", remedy=hint)

    def _names_in(self, glossary: Glossary) -> dict[str, list[int]]:
        if glossary.pk not in self._by_name:
            rows = Term.objects.live().filter(glossary=glossary.pk).values_list("pk", "name", "category")
            stored = {pk: (name, category) for pk, name, category in rows}
            names = ((pk, name) for pk, (name, _) in stored.items())
            self.know(glossary, names, lambda pk: self._workspace.path(stored[pk][1]))
        return self._by_name[glossary.pk]

    def know(
        self,
        glossary: Glossary,
        names: Iterable[tuple[int, str]],
        path_of: Callable[[int], str],
        listed: Iterable[int] = (),
    ) -> None:
        """Takes these for the glossary's terms. A file may name terms that it has `listed` and adds."""
        self._listed.update(listed)
        known = self._by_name[glossary.pk] = {}
        for pk, name in names:
            known.setdefault(folded_name(name), []).append(pk)
        for name, namesakes in [each for each in known.items() if len(each[1]) > 1]:
            for pk in namesakes:
                known.setdefault(folded_name(with_category(path_of(pk), name)), []).append(pk)

    def category(self, path: str, *, adds: bool = False, by_name: bool = True) -> int | None:
        """Finds a category by its path, or by its name alone if no other has that name."""
        if not (steps := steps_in(path)):
            return None
        if self._categories is None:
            self._categories = defaultdict(list)
            for category in self._workspace.categories_of(self._glossary):
                self._learn(category)
        spellings = (
            PATH_SEPARATOR.join(steps),
            path,
            path.replace("/", PATH_SEPARATOR),
            f"name: {path}" if by_name else "",
        )
        found = next(filter(None, (self._categories.get(folded_name(each)) for each in spellings)), [])
        if len(found) > 1:
            paths = " and ".join(self._workspace.path(each.pk) for each in found[:3])
            raise PortalError(f"{path} fits {paths}. Give the whole path.")
        if found:
            return found[0].pk
        if not adds or not isinstance(self._workspace, Editor):
            raise PortalError(f"There is no category {path[:300]}.", remedy="A steward can add it.")
        return self._added(self._workspace, steps)

    def _added(self, editor: Editor, steps: list[str]) -> int | None:
        if len(steps) > DEEPEST_CATEGORY:
            raise PortalError(f"Categories nest at most {DEEPEST_CATEGORY} deep, and this has {len(steps)}.")
        parent = None
        for depth, step in enumerate(steps, 1):
            if not (known := (self._categories or {}).get(folded_name(PATH_SEPARATOR.join(steps[:depth])))):
                known = [editor.add_category(self._glossary, step)]
                editor.change(known[0], {"category": parent})
                # Not by its name alone, or the order of a file's rows would change their meaning.
                self._learn(known[0], by_name=False)
            parent = known[0].pk
        return parent

    def _learn(self, category: Category, *, by_name: bool = True) -> None:
        if self._categories is not None and not category.deleted_at:
            for key in [self._workspace.path(category.pk), *([f"name: {category.name}"] if by_name else [])]:
                self._categories[folded_name(key)].append(category)
