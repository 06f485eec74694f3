"""What a steward can do about a write of the glossary that has not arrived."""

from dataclasses import dataclass
from typing import Any

from catalog_app.glossary.diffs import Piece, word_diff
from catalog_app.glossary.editor import Editor
from catalog_app.glossary.presenters import LABELS, as_text
from catalog_app.glossary.sync import outbox, wire
from catalog_app.glossary.sync.link_writeback import link_in
from catalog_app.glossary.sync.node_mirror import node_in
from catalog_app.glossary.sync.remote_changes import Taker
from catalog_app.glossary.sync.wire import EXISTS
from catalog_app.glossary.workspace import Workspace
from catalog_app.terms.models import Glossary, Link, Node, Status, Term
from portal.accounts.models import Role, User
from portal.errors import StateConflict
from portal.outbox import items
from portal.outbox.decisions import WriteKind
from portal.outbox.models import OutboxItem

State = OutboxItem.State


@dataclass(frozen=True)
class Dispute:
    label: str
    # From Dataplex's value to the portal's.
    pieces: list[Piece]


def disputes_of(item: OutboxItem) -> list[Dispute]:
    if item.state != State.CONFLICT or item.kind != outbox.NODE_KIND:
        return []
    workspace = Workspace()
    node = node_in(workspace, item.lane)
    ours = wire.written(workspace, node, (name for name in item.payload["disputed"] if name != EXISTS))

    def text(name: str, value: Any) -> str:
        if name == "category" and value:
            known = (each for each in workspace.categories_of(node.home) if each.resource_id == value)
            return next((workspace.path(each.pk) for each in known), value)
        return wire.as_markdown(value or "") if name == "overview" else as_text(value)

    return [
        Dispute(LABELS[name], word_diff(text(name, item.payload["remote"].get(name)), text(name, value)))
        for name, value in ours.items()
    ]


def _node_subject(item: OutboxItem) -> tuple[str, str]:
    node: Any = node_in(Workspace(), item.lane)
    return f"The {node.noun} {node.name}", node.get_absolute_url()


def _keep_ours(item: OutboxItem, actor: User | None) -> None:
    """The person has now seen Dataplex's values, so those become the base."""
    editor = Editor(actor=actor)
    node, seen = node_in(editor, item.lane), item.payload["remote"]
    editor.touch(node)
    if seen is None:
        node.unsent = dict.fromkeys([*wire.fields_of(node), EXISTS])
        editor.change(editor.own(node.home), {"deleted": False})
    else:
        node.unsent |= {name: seen.get(name) for name in item.payload["disputed"] if name != EXISTS}
    editor.save()


def _discard_node(item: OutboxItem, actor: User | None) -> None:
    """In a conflict, only the disputed fields are given up."""
    editor = Editor(actor=actor, from_dataplex=True)
    node = node_in(editor, item.lane)
    disputed = item.payload["disputed"] if item.state == State.CONFLICT else [EXISTS]
    given_up = [name for name in node.unsent if name in disputed or EXISTS in disputed]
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
    row = OutboxItem.objects.filter(pk=item.pk)
    if node.unsent:
        items.send(row, item.source)
    else:
        items.close(row, State.DISCARDED)


def _check_is_empty(node: Node) -> None:
    if isinstance(node, Glossary) and node.terms.filter(deleted_at=None).exists():
        raise StateConflict(
            f"{node.name} has terms, which would have nowhere to be.", remedy="Delete them first."
        )


def _link_subject(item: OutboxItem) -> tuple[str, str]:
    link = link_in(item.lane)
    other = link.entry.display_name if link.entry.is_term else link.target
    return f"The link between {link.term.name} and {other}", link.term.get_absolute_url()


def _discard_link(item: OutboxItem, actor: User | None) -> None:
    editor, link = Editor(actor=actor, from_dataplex=True), link_in(item.lane)
    state = Link.State.LINKED if link.remote_names else Link.State.UNLINKED
    editor.link(link.kind, editor.get(Term, link.term_id), link.entry_id, link.column, state)
    editor.links.touch(link.kind, link.term_id, link.entry_id, link.column).is_unsent = False
    editor.save()
    items.close(OutboxItem.objects.filter(pk=item.pk), State.DISCARDED)


KINDS = {
    outbox.NODE_KIND: WriteKind(Role.STEWARD, _node_subject, _discard_node, _keep_ours),
    outbox.LINK_KIND: WriteKind(Role.STEWARD, _link_subject, _discard_link),
}
