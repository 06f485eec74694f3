"""Writes one glossary, category or term to Dataplex: it reads, merges field by field, and then writes."""

import contextlib
from dataclasses import dataclass
from itertools import chain
from typing import Any

from django.db import transaction
from django.db.models import Q

from catalog_app.glossary.editor import Editor
from catalog_app.glossary.sync import calls, decisions, outbox, wire
from catalog_app.glossary.sync.node_mirror import node_in
from catalog_app.glossary.sync.remote_changes import Taker
from catalog_app.glossary.sync.wire import EXISTS
from catalog_app.glossary.workspace import Workspace
from catalog_app.mirror import dataplex
from catalog_app.mirror.dataplex import Json
from catalog_app.mirror.snapshots import Snapshot, read_snapshot, read_time
from catalog_app.terms.models import Category, Glossary, Link, Node, Term, Values
from portal.accounts.viewer import Viewer, actor_from
from portal.db.locks import lock_catalog
from portal.errors import PassingError, PortalError
from portal.google.errors import GoogleRefusal
from portal.outbox.kinds import Dispute, Write
from portal.outbox.merge import Comparison, compare
from portal.outbox.models import OutboxItem
from portal.stale_guard import same


@dataclass
class Remote:
    """A node as Dataplex has it."""

    reply: Json
    fields: Values
    entry: Snapshot | None = None


class NodeWrite(Write):
    kind = outbox.NODE_KIND
    is_slow = True

    def __init__(self, item: OutboxItem) -> None:
        super().__init__(item)
        self._workspace = Workspace()
        self._node: Any = node_in(self._workspace, item.lane)

    def subject(self) -> tuple[str, str]:
        return f"The {self._node.noun} {self._node.name}", self._node.get_absolute_url()

    def compare(self) -> Comparison:
        node = self._node
        self._ours = wire.written(self._workspace, node, node.unsent)
        if node.is_published and self._ours:
            _wait_for_parent(self._workspace, node)
        self._remote = _read(node, self._ours)
        return _compare(node, self._ours, self._remote.fields if self._remote else None, self.tried)

    def send(self, changes: Values) -> None:
        self._remote = _write(self._node, changes, self._remote)

    def store(self, changes: Values) -> None:
        editor = Editor(from_dataplex=True)
        _store_arrival(editor, node := editor.own(self._node), self._remote, self._ours, list(changes))
        if node.unsent:
            outbox.queue_nodes([node], actor_from(self.item.author))

    def store_conflict(self, disputed: list[str]) -> str:
        editor = Editor(from_dataplex=True)
        editor.touch(node := editor.own(self._node))
        if self._remote:
            _note_times(node, self._remote)
            Taker(editor).take(node, self._remote.fields)
        else:
            Taker(editor).take_absence(node)
        editor.save()
        if EXISTS not in disputed:
            return super().store_conflict(disputed)
        if self._remote:
            return "Deleted here, and changed in Dataplex."
        return "Changed here, and deleted in Dataplex."

    def theirs(self) -> Values | None:
        return self._node.remote

    def _disputed(self) -> list[str]:
        """A sync may have brought further changes since the conflict arose."""
        ours = wire.written(self._workspace, self._node, self._node.unsent)
        now = _compare(self._node, ours, self.theirs(), self.tried).disputed
        return list(dict.fromkeys([*self.item.payload["disputed"], *now]))

    def disputes(self, user: Viewer) -> list[Dispute]:
        return decisions.disputes_in(self._workspace, self._node, self._disputed())

    def rebase(self, *, keep_ours: bool, actor: Viewer) -> bool:
        if not keep_ours:
            return decisions.give_up(self.item.lane, self._disputed(), actor)
        decisions.keep_ours(self.item.lane, self._disputed(), actor)
        return True

    def discard(self, actor: Viewer) -> bool:
        """In a conflict, only the disputed fields are given up."""
        is_conflict = self.item.state == OutboxItem.State.CONFLICT
        return decisions.give_up(self.item.lane, self._disputed() if is_conflict else [EXISTS], actor)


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


def _compare(node: Node, ours: Values, theirs: Values | None, tried: Values) -> Comparison:
    if theirs is None:
        if not (node.is_published and ours):
            return Comparison({}, [])
        return Comparison(dict(ours), []) if EXISTS in ours else Comparison({}, [EXISTS])
    fields = {name: value for name, value in ours.items() if name != EXISTS}
    comparison = compare(node.unsent, fields, theirs, tried=tried, same=same)
    if node.is_published or not ours:
        return comparison
    # Any change in Dataplex stops a deletion. A move does not, since deleting its category moves it.
    moved = [
        name
        for name, value in fields.items()
        if name not in (*comparison.changes, "category") and not same(value, theirs.get(name))
    ]
    return Comparison({EXISTS: ours.get(EXISTS)}, [EXISTS, *moved] if moved else [])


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
        lock_catalog()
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


def _store_arrival(
    editor: Editor, node: Node, remote: Remote | None, sent: Values, written: list[str]
) -> None:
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


def _follow_with_links(term: Term) -> None:
    """A term that has just been created or deleted has none of its links in Dataplex."""
    Link.objects.filter(_links_of(term), state=Link.State.LINKED).update(remote_names=[], is_unsent=True)
    outbox.queue_waiting_links(_links_of(term))
