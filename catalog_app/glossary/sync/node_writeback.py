"""Writes one glossary, category or term to Dataplex: it reads, merges field by field, and then writes."""

import contextlib
from dataclasses import dataclass
from itertools import chain

from django.db import transaction
from django.db.models import Q

from catalog_app.glossary.editor import Editor
from catalog_app.glossary.merge import same
from catalog_app.glossary.sync import calls, outbox, wire
from catalog_app.glossary.sync.node_mirror import node_in
from catalog_app.glossary.sync.remote_changes import Taker
from catalog_app.glossary.sync.wire import EXISTS
from catalog_app.glossary.workspace import Workspace
from catalog_app.mirror import dataplex
from catalog_app.mirror.dataplex import Json
from catalog_app.mirror.snapshots import Snapshot, read_snapshot, read_time
from catalog_app.terms.models import Category, Glossary, Link, Node, Term, Values
from portal.db.locks import Lock, hold_until_commit
from portal.errors import PassingError, PortalError
from portal.google.errors import GoogleRefusal
from portal.outbox.delivery import Delivery
from portal.outbox.models import OutboxItem


@dataclass
class Remote:
    """A node as Dataplex has it."""

    reply: Json
    fields: Values
    entry: Snapshot | None = None


def deliver_node(delivery: Delivery) -> None:
    workspace = Workspace()
    node = node_in(workspace, delivery.item.lane)
    ours = wire.written(workspace, node, node.unsent)
    if node.is_published and ours:
        _wait_for_parent(workspace, node)
    remote = _read(node, ours)
    # What an earlier try sent may have arrived unanswered, and is nobody else's change.
    tried = delivery.item.payload.get("tried", {})
    to_write, disputed = _compare(node, ours, remote, tried)
    if to_write and not disputed:
        payload = {"tried": tried | {name: [*tried.get(name, [])[-3:], ours.get(name)] for name in to_write}}
        delivery.confirm_lease()
        OutboxItem.objects.filter(pk=delivery.item.pk).update(payload=payload)
        remote = _write(node, {name: ours[name] for name in to_write}, remote)
    with transaction.atomic():
        editor = Editor(from_dataplex=True)
        if disputed:
            _store_conflict(delivery, editor, editor.own(node), remote, disputed)
        else:
            _store_arrival(delivery, editor, editor.own(node), remote, ours, to_write)


def _wait_for_parent(workspace: Workspace, node: Node) -> None:
    if isinstance(node, Category | Term):
        for parent in [node.glossary, *workspace.ancestry(node.category_id)[-1:]]:
            if parent.remote is None and parent.unsent and (node.remote is None or "category" in node.unsent):
                raise PassingError(f"It waits until Dataplex has the {parent.noun} {parent.name}.")


def _read(node: Node, ours: Values) -> Remote | None:
    if (reply := calls.read_node(node)) is None:
        return None
    remote = Remote(reply, wire.read_resource(type(node), reply))
    if isinstance(node, Term) and ours.keys() & wire.ENTRY_FIELDS:
        _read_entry(node, remote)
    return remote


def _read_entry(term: Term, remote: Remote) -> Snapshot:
    remote.entry = dataplex.read_entry(calls.entry_name_of(term))
    if remote.entry is None:
        raise PassingError(
            "Dataplex does not show the term's entry yet, which holds its overview and contacts."
        )
    remote.fields |= wire.read_entry(remote.entry)
    return remote.entry


def _compare(node: Node, ours: Values, remote: Remote | None, tried: Values) -> tuple[list[str], list[str]]:
    """The fields to write, and those that both sides have changed."""
    if remote is None:
        is_wanted = node.is_published and bool(ours)
        return (list(ours), []) if is_wanted and EXISTS in ours else ([], [EXISTS] * is_wanted)
    unequal = [name for name in ours if name != EXISTS and not same(ours[name], remote.fields.get(name))]
    moved = [
        name
        for name in unequal
        if not any(same(remote.fields.get(name), each) for each in [node.unsent[name], *tried.get(name, [])])
    ]
    if not node.is_published:
        # Deleting its category moves it, which is no reason to keep it.
        moved = [name for name in moved if name != "category"]
        return [EXISTS] * bool(ours), [EXISTS, *moved] * bool(moved)
    # A field that was changed here and changed back gives way.
    disputed = [name for name in moved if not same(ours[name], node.unsent[name])]
    return [name for name in unequal if name not in moved], disputed


def _write(node: Node, changes: Values, remote: Remote | None) -> Remote | None:
    if remote and not node.is_published:
        _delete(node, remote.reply.get("etag", ""))
        return None
    if remote is None:
        remote = _create(node, changes)
    elif body := wire.resource_body(node, remote.fields | changes, changes, remote.reply.get("labels", {})):
        remote.reply = calls.update_node(node, body, remote.reply.get("etag", ""))
        remote.fields |= wire.read_resource(type(node), remote.reply)
    changed = [
        name
        for name in wire.ENTRY_FIELDS
        if name in changes and not same(changes[name], remote.fields.get(name))
    ]
    if changed and isinstance(node, Term):
        before = remote.entry or _read_entry(node, remote)
        aspects = wire.aspects(remote.fields | changes, changed, before)
        reply = dataplex.write_aspects(calls.entry_name_of(node), aspects)
        remote.entry = read_snapshot(reply)
        # Dataplex may tidy the HTML. Where its reply does not show an aspect, that is as it was sent.
        shown = wire.read_entry(remote.entry)
        remote.fields |= {name: shown[name] or changes[name] for name in changed}
    return remote


def _create(node: Node, fields: Values) -> Remote:
    try:
        reply = calls.create_node(node, wire.resource_body(node, fields, fields, {}))
    except GoogleRefusal as refusal:
        if refusal.status == 409:
            raise PassingError("It has just been created in Dataplex, and will be compared.") from refusal
        raise
    remote = Remote(reply, wire.read_resource(type(node), reply))
    # Its overview may yet be refused, and Dataplex has it all the same.
    with transaction.atomic():
        hold_until_commit(Lock.CATALOG)
        type(node)._default_manager.filter(pk=node.pk).update(
            remote=remote.fields, remote_updated_at=read_time(reply, "updateTime")
        )
    return remote


def _links_of(term: Node) -> Q:
    return Q(term=term.pk) | Q(entry=term.pk)


def _delete(node: Node, etag: str) -> None:
    if isinstance(node, Glossary):
        for inside in (node.terms, node.categories):
            if inside.filter(remote__isnull=False).exists():
                raise PassingError("It waits until its terms and categories have been deleted in Dataplex.")
    calls.delete_node(node, etag)
    if isinstance(node, Term):
        writable = Link.objects.filter(_links_of(node), entry__source__write_back=True)
        for name in chain.from_iterable(writable.values_list("remote_names", flat=True)):
            # Only tidying: a link to a term that is gone shows nowhere.
            with contextlib.suppress(PortalError):
                calls.delete_link(name)


def _note_times(node: Node, remote: Remote) -> None:
    node.remote_updated_at = read_time(remote.reply, "updateTime")
    if remote.entry and isinstance(node, Term):
        node.entry_updated_at = remote.entry.updated_at


def _store_conflict(
    delivery: Delivery, editor: Editor, node: Node, remote: Remote | None, disputed: list[str]
) -> None:
    editor.touch(node)
    if remote:
        _note_times(node, remote)
        Taker(editor).take(node, remote.fields)
    else:
        Taker(editor).take_absence(node)
    editor.save()
    item = OutboxItem.objects.filter(pk=delivery.item.pk)
    item.update(payload=delivery.item.payload | {"disputed": disputed, "remote": remote and remote.fields})
    if EXISTS not in disputed:
        delivery.conflicts(f"Changed here and in Dataplex: {', '.join(disputed)}.")
    else:
        delivery.conflicts(
            "Deleted here, and changed in Dataplex." if remote else "Changed here, and deleted in Dataplex."
        )


def _store_arrival(
    delivery: Delivery, editor: Editor, node: Node, remote: Remote | None, sent: Values, written: list[str]
) -> None:
    delivery.sent()
    editor.touch(node)
    theirs = remote.fields | {EXISTS: True} if remote else {}
    now = wire.written(editor, node, sent)
    # What was edited again in the meantime stays unsent, on a new base.
    again = {name: theirs.get(name) for name in sent if not same(now[name], sent[name])}
    later = {name: base for name, base in node.unsent.items() if name not in sent}
    if EXISTS in again.keys() | later.keys():
        again = {name: theirs.get(name) for name in [*wire.fields_of(node), EXISTS]}
    node.unsent = later | again
    if remote:
        _note_times(node, remote)
        yielded = [name for name in sent if name not in written and not same(sent[name], theirs.get(name))]
        agreed = (sent.keys() - yielded) & remote.fields.keys()
        node.remote = (node.remote or {}) | {name: theirs[name] for name in agreed}
        Taker(editor).take(node, remote.fields, forced=yielded)
    else:
        node.remote = None
    editor.save()
    if isinstance(node, Term) and EXISTS in sent:
        _follow_with_links(node)
    if node.unsent:
        outbox.queue_nodes([node], delivery.item.author)


def _follow_with_links(term: Term) -> None:
    """A term that has just been created or deleted has none of its links in Dataplex."""
    Link.objects.filter(_links_of(term), state=Link.State.LINKED).update(remote_names=[], is_unsent=True)
    outbox.queue_waiting_links(_links_of(term))
