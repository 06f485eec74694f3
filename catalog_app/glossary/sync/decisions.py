"""Settles a write of a glossary, a category or a term that has not arrived."""

from typing import Any

from catalog_app.glossary.diffs import word_diff
from catalog_app.glossary.editor import Editor
from catalog_app.glossary.presenters import LABELS, as_text
from catalog_app.glossary.sync import wire
from catalog_app.glossary.sync.node_mirror import node_in
from catalog_app.glossary.sync.remote_changes import Taker
from catalog_app.glossary.sync.wire import EXISTS
from catalog_app.glossary.workspace import Workspace
from catalog_app.terms.models import Glossary, Node, Status, Term
from portal.accounts.viewer import Viewer
from portal.errors import StateConflict
from portal.outbox.kinds import Dispute


def disputes_in(workspace: Workspace, node: Node, disputed: list[str]) -> list[Dispute]:
    ours = wire.written(workspace, node, (name for name in disputed if name != EXISTS))

    def text(name: str, value: Any) -> str:
        if name == "category" and value:
            known = (each for each in workspace.categories_of(node.home) if each.resource_id == value)
            return next((workspace.path(each.pk) for each in known), value)
        return wire.as_markdown(value or "") if name == "overview" else as_text(value)

    texts = {
        name: (text(name, value), text(name, (node.remote or {}).get(name))) for name, value in ours.items()
    }
    return [
        Dispute(LABELS[name], here, there, word_diff(there, here)) for name, (here, there) in texts.items()
    ]


def keep_ours(lane: str, disputed: list[str], actor: Viewer) -> None:
    """The person has now seen Dataplex's values, so those become the base."""
    editor = Editor(actor=actor)
    editor.touch(node := node_in(editor, lane))
    if node.remote is None:
        node.unsent = dict.fromkeys([*wire.fields_of(node), EXISTS])
        editor.change(editor.own(node.home), {"deleted": False})
    else:
        node.unsent |= {name: node.remote.get(name) for name in disputed if name != EXISTS}
    editor.save()


def give_up(lane: str, fields: list[str], actor: Viewer) -> bool:
    """Takes Dataplex's values for these fields, or for all with EXISTS. Returns whether others are unsent."""
    editor = Editor(actor=actor, from_dataplex=True)
    node = node_in(editor, lane)
    given_up = [name for name in node.unsent if name in fields or EXISTS in fields]
    editor.change(node, {}, "discarded")
    node.unsent = {name: base for name, base in node.unsent.items() if name not in given_up}
    if node.remote is not None:
        Taker(editor).take(node, {}, forced=given_up)
    elif isinstance(node, Term) and EXISTS in given_up:
        # Its text stays, for another try.
        editor.change(node, {"status": Status.DRAFT.value, "replacement": None})
    else:
        _check_is_empty(node)
        editor.delete(node)
    editor.save()
    return bool(node.unsent)


def _check_is_empty(node: Node) -> None:
    if isinstance(node, Glossary) and node.terms.filter(deleted_at=None).exists():
        raise StateConflict(
            f"{node.name} has terms, which would have nowhere to be.", remedy="Delete them first."
        )
