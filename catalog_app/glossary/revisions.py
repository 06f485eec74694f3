"""What a person means to change, given the version that they saw."""

from collections.abc import Mapping
from typing import Any

from catalog_app.glossary.editor import Editor
from catalog_app.glossary.history import FieldChange, field_changes, values_at
from catalog_app.glossary.presenters import Wording, Words, as_text
from catalog_app.terms.models import Node, Status, Values
from portal.errors import InvalidFields, StateConflict
from portal.stale_guard import merge

NO_WAY_BACK = "An approved term cannot become a draft again. Deprecate it, or delete it."


class Clash(StateConflict):
    """Somebody else has changed the same fields."""

    def __init__(self, theirs: list[FieldChange], merged: Words, version: int) -> None:
        told = " ".join(f"{each.title} is now: “{as_text(each.after)[:300]}”." for each in theirs)
        super().__init__(f"Somebody else has changed this in the meantime. {told}")
        self.fields = tuple(each.field for each in theirs)
        # The current version with the person's own changes laid over it, for another try.
        self.theirs, self.merged, self.version = theirs, merged, version


def revision_of(
    editor: Editor, node: Node, words: Mapping[str, Any], version: int | None, *, adds_categories: bool
) -> Values:
    if node.deleted_at:
        raise StateConflict(
            f"{node.name} has been deleted.", remedy="A steward can restore a term from its history."
        )
    wording, seen = Wording(editor, node.home, editor.actor), values_at(editor, node, version)
    changes = rebased(
        editor, wording, node, seen, wording.resolve(words, seen, adds_categories=adds_categories)
    )
    if changes.get("status") == Status.DRAFT:
        raise InvalidFields({"status": NO_WAY_BACK})
    return changes


def rebased(editor: Editor, wording: Wording, node: Node, base: Values, changes: Values) -> Values:
    current = editor.values(node)
    changes, clashes = merge(base, changes, current)
    if clashes:
        theirs = field_changes(
            *(wording.describe({name: each[name] for name in clashes}) for each in (base, current))
        )
        raise Clash(theirs, wording.describe(current | changes), node.version)
    return changes
