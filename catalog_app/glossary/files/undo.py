"""Undoes an import, from its records in the audit log. What has changed since then stays."""

import uuid
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from catalog_app.glossary import proposals
from catalog_app.glossary.editor import Editor
from catalog_app.glossary.presenters import LABELS
from catalog_app.glossary.workspace import MODELS
from catalog_app.terms.models import Category, GlossaryImport, Link, Node, Proposal, Status, Term, Values
from portal.accounts.viewer import Viewer
from portal.audit import log
from portal.audit.models import AuditRecord
from portal.errors import StateConflict
from portal.stale_guard import differences, merge

State = GlossaryImport.State
_MOST_NOTES = 50


@transaction.atomic
def undo_import(file: GlossaryImport, *, actor: Viewer) -> GlossaryImport:
    """Its notes then say what was left."""
    editor = Editor(actor=actor, batch=uuid.uuid4())
    file.refresh_from_db(fields=["state"])
    if file.state != State.APPLIED:
        raise StateConflict("Only an import that has been applied can be undone, and only once.")
    records = AuditRecord.objects.filter(batch=file.batch)
    made, changed = _nodes_in(editor, list(records.filter(context__has_key="version")))
    link_states = list(records.filter(context__has_key="link").values_list("context", flat=True))
    approved = [node for node, (before, _) in changed.items() if before.get("status") == Status.DRAFT]
    in_use = _in_use([*made, *approved], file, [each["link"] for each in link_states])
    since = records.filter(context__has_key="version", subject_type=Term._meta.label_lower)
    versions = dict(since.values_list("subject_id", "context__version"))
    edited = {node for node in changed if isinstance(node, Term) and node.version != versions[node.pk]}
    stay_approved = {node for node in approved if node in in_use or node in edited}
    kept = {
        node
        for node, after in made.items()
        if node in in_use or (node in edited if node in changed else differences(after, editor.values(node)))
    }
    _undo_links(editor, link_states)
    left = [f"{node.name} stays approved, because it has changed or is in use." for node in stay_approved]
    for node, (before, after) in changed.items():
        if node not in kept:
            fixed = {"deleted", *(["status"] if node in stay_approved else [])}
            left += _put_back(editor, node, {name: before[name] for name in before.keys() - fixed}, after)
    _reopen_proposals(records, unless=stay_approved)
    for proposal in Proposal.objects.open().filter(batch=file.batch):
        proposal.term = editor.get(Term, proposal.term_id)
        proposals.close(editor, proposal, Proposal.State.WITHDRAWN, "Its import was undone.")
    left += _remove(editor, set(made) - kept) + [
        f"{node.name} stays, because it has changed or is in use." for node in kept
    ]
    editor.save()
    file.state = State.UNDONE
    file.notes = sorted(left)[:_MOST_NOTES] + (
        [f"And {len(left) - _MOST_NOTES:,} more."] if len(left) > _MOST_NOTES else []
    )
    file.save(update_fields=["state", "notes"])
    log.record("glossary.import_undone", file, file.file_name, actor)
    return file


def _nodes_in(
    editor: Editor, records: list[AuditRecord]
) -> tuple[dict[Node, Values], dict[Node, tuple[Values, Values]]]:
    made, changed = {}, {}
    for model in MODELS.values():
        own = {each.subject_id: each for each in records if each.subject_type == model._meta.label_lower}
        for node in (each for each in editor.fetch(model, own) if not each.deleted_at):
            before, after = own[node.pk].before, own[node.pk].after or {}
            if before is None or before.get("deleted"):
                made[node] = after
            if before is not None:
                changed[node] = (before, after)
    return made, changed


def _in_use(nodes: list[Node], file: GlossaryImport, own_links: list[int]) -> set[Node]:
    """The terms among these that people have linked, or proposed a change to."""
    terms = {node.pk: node for node in nodes if isinstance(node, Term)}
    linked = Link.objects.definitions().filter(term__any=terms).exclude(pk__any=own_links)
    proposed = Proposal.objects.open().filter(term__any=terms).exclude(batch=file.batch)
    return {terms[pk] for rows in (linked, proposed) for pk in rows.values_list("term", flat=True)}


def _reopen_proposals(records: QuerySet[AuditRecord], unless: set[Node]) -> None:
    """Reopens the proposals that the import closed because it left nothing to decide."""
    closed = records.filter(action="term.approved").values_list("context__proposal", flat=True)
    Proposal.objects.filter(pk__any=list(closed)).exclude(term__any=[node.pk for node in unless]).update(
        state=Proposal.State.OPEN, comment="", decided_by="", decided_at=None
    )


def _undo_links(editor: Editor, states: list[Values]) -> None:
    links = {link.pk: link for link in Link.objects.filter(pk__any=[each["link"] for each in states])}
    editor.links.read(link.term_id for link in links.values())
    editor.fetch(Term, (link.term_id for link in links.values()))
    for each in states:
        if (link := links[each["link"]]).state == each["is"]:
            state = each["was"] or Link.State.UNLINKED
            editor.link(link.kind, editor.get(Term, link.term_id), link.entry_id, link.column, state)


def _put_back(editor: Editor, node: Node, before: Values, after: Values) -> list[str]:
    changes, clashes = merge(after, before, editor.values(node))
    if changes.get("category") and editor.get(Category, changes["category"]).deleted_at:
        clashes.append("category")
    if {"status", "replacement"} & {*clashes}:
        clashes += changes.keys() & {"status", "replacement"}
    editor.change(node, {name: changes[name] for name in changes.keys() - {*clashes}}, "undone")
    return [f"{node.name}: {LABELS[name].lower()} has changed since, and stays." for name in {*clashes}]


def _remove(editor: Editor, nodes: set[Node]) -> list[str]:
    """Deletes these, but for the ones that something which stays still needs."""
    glossaries = {node.home for node in nodes}
    inside: list[Any] = [
        each for one in glossaries for each in [*editor.terms_of(one), *editor.categories_of(one)]
    ]
    staying, needed = [each for each in inside if not each.deleted_at and each not in nodes], set[Node]()
    while staying:
        node = staying.pop()
        needs: list[Node] = [node.glossary, *editor.ancestry(node.category_id)]
        needs += editor.fetch(Term, filter(None, [getattr(node, "replacement_id", None)]))
        staying += [each for each in needs if each in nodes and each not in needed and isinstance(each, Term)]
        needed.update(needs)
    for node in nodes - needed:
        editor.change(node, {"deleted": True}, "undone")
    return [f"{node.name} stays, because other terms need it." for node in nodes & needed]
