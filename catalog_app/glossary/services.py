"""What stewards do directly: add, change, delete and restore glossaries, categories and terms."""

import re
from collections.abc import Mapping
from typing import Any

from django.db import transaction

from catalog_app.glossary import proposals
from catalog_app.glossary.editor import Editor
from catalog_app.glossary.history import values_at
from catalog_app.glossary.presenters import Wording
from catalog_app.glossary.revisions import revision_of
from catalog_app.glossary.workspace import AnyNode
from catalog_app.terms.models import Category, Glossary, Node, Status, Term
from catalog_app.terms.text import new_id, one_line
from portal.accounts.viewer import Viewer
from portal.errors import InvalidFields, StateConflict
from portal.sources.models import Source
from portal.sources.services import checked_locations, portal_source
from portal.stale_guard import differences

RESOURCE_ID = re.compile(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?")
ID_RULE = "An id has up to 63 lower-case letters, digits and hyphens, and starts with a letter."


def new_glossary(
    editor: Editor, name: str, *, project: str = "", location: str = "", resource_id: str = ""
) -> Glossary:
    """Adds a glossary, which lives only in the portal if it has no project.

    One that was deleted comes back under its id.
    """
    source, place = portal_source() if not project else _google_source(project, editor.actor), "global"
    if project and location:
        try:
            [place] = checked_locations([location])
        except (InvalidFields, ValueError):
            raise InvalidFields({"location": "Give one location, such as global or eu."}) from None
    siblings = {each.resource_id: each for each in Glossary.objects.filter(source=source, location=place)}
    resource_id = resource_id or new_id(name, "glossary", siblings)
    if known := siblings.get(resource_id):
        if not known.deleted_at:
            raise InvalidFields({"id": f"The glossary {known.name} has this id."})
        editor.change(editor.own(known), {"deleted": False, "name": name})
        return editor.own(known)
    if not RESOURCE_ID.fullmatch(resource_id):
        raise InvalidFields({"id": ID_RULE})
    return editor.add_glossary(source, place, resource_id, name)


def _google_source(project: str, actor: Viewer) -> Source:
    source = Source.objects.visible_to(actor).filter(kind=Source.Kind.GOOGLE, name=project).first()
    if source is None:
        raise InvalidFields({"project": f"{project[:200]} is not a Google source."})
    return source


@transaction.atomic
def add_glossary(name: str, *, actor: Viewer, definition: str = "", **place: str) -> Glossary:
    """`place` takes project, location and resource_id."""
    editor = Editor(actor=actor)
    return _filled(editor, new_glossary(editor, one_line(name), **place), {"definition": definition})


@transaction.atomic
def add_category(glossary: Glossary, words: Mapping[str, Any], *, actor: Viewer) -> Category:
    editor = Editor(actor=actor)
    return _filled(editor, editor.add_category(glossary, one_line(words.get("name", ""))), words)


@transaction.atomic
def add_term(glossary: Glossary, words: Mapping[str, Any], *, actor: Viewer) -> Term:
    editor = Editor(actor=actor)
    return _filled(editor, editor.add_term(glossary, one_line(words.get("name", ""))), words)


def _filled(editor: Editor, node: AnyNode, words: Mapping[str, Any]) -> AnyNode:
    wording = Wording(editor, node.home, editor.actor)
    editor.change(node, wording.resolve(words, editor.values(node), adds_categories=isinstance(node, Term)))
    editor.save()
    return node


@transaction.atomic
def change_node(
    node: AnyNode, words: Mapping[str, Any], *, actor: Viewer, version: int | None = None
) -> AnyNode:
    """`version` is the one that the person saw. What others have changed since then stays."""
    editor = Editor(actor=actor)
    node = editor.own(node)
    editor.change(node, revision_of(editor, node, words, version, adds_categories=isinstance(node, Term)))
    editor.save()
    if isinstance(node, Term):
        proposals.close_settled([node.pk], actor=actor)
    return node


@transaction.atomic
def delete_node(node: Node, *, actor: Viewer) -> None:
    """It keeps its history and its links, and a restore brings it back."""
    editor = Editor(actor=actor)
    node = editor.own(node)
    if isinstance(node, Glossary):
        if count := node.terms.filter(deleted_at=None).count():
            raise StateConflict(
                f"{node.name} still has {count:,} of its terms.", remedy="Delete those first."
            )
        for category in editor.categories_of(node):
            editor.change(category, {"deleted": True})
    if isinstance(node, Term) and (old := node.replaces.filter(deleted_at=None).first()):
        raise StateConflict(
            f"{node.name} replaces {old.name}.", remedy="Give that term another replacement first."
        )
    editor.delete(node)
    editor.save()
    if isinstance(node, Term):
        proposals.close_settled([node.pk], actor=actor)


@transaction.atomic
def restore_term(term: Term, version: int, *, actor: Viewer) -> Term:
    """The old text becomes a new version, so nothing leaves the history."""
    editor = Editor(actor=actor)
    term = editor.own(term)
    old = values_at(editor, term, version) | {"deleted": False}
    if old["status"] == Status.DRAFT and term.status != Status.DRAFT:
        old["status"] = Status.APPROVED.value
    living = [each.pk for each in editor.ancestry(old["category"]) if not each.deleted_at]
    old["category"] = living[-1] if living else None
    editor.change(term, differences(editor.values(term), old), "restored", restored=version)
    editor.save()
    return term
