"""Undoes an import, from its records in the audit log. What has changed since then stays."""

import uuid
from typing import Any

from django.db import transaction

from catalog_app.glossary import proposals
from catalog_app.glossary.editor import Editor
from catalog_app.glossary.merging import differences, merge
from catalog_app.glossary.models import Category, GlossaryImport, Link, Node, Proposal, Term, Values
from catalog_app.glossary.wording import LABELS
from catalog_app.glossary.workspace import MODELS
from portal.accounts.models import User
from portal.audit import log
from portal.audit.models import AuditRecord
from portal.errors import StateConflict

State = GlossaryImport.State
_MOST_NOTES = 50


@transaction.atomic
def undo_import(file: GlossaryImport, *, actor: User | None) -> GlossaryImport:
    """Its notes then say what was left."""
    editor = Editor(actor=actor, batch=uuid.uuid4())
    file.refresh_from_db(fields=["state"])
    if file.state != State.APPLIED:
        raise StateConflict("Only an import that has been applied can be undone, and only once.")
    records = AuditRecord.objects.filter(batch=file.batch)
    made, changed = _nodes_in(editor, list(records.filter(context__has_key="version")))
    link_states = list(records.filter(context__has_key="link").values_list("context", flat=True))
    in_use = _in_use(made, file, [each["link"] for each in link_states])
    kept = {node for node, after in made.items() if node in in_use or differences(after, editor.values(node))}
    _undo_links(editor, link_states)
    left = [
        line for node, (before, after) in changed.items() for line in _put_back(editor, node, before, after)
    ]
    for proposal in Proposal.objects.open().filter(batch=file.batch):
        proposal.term = editor.get(Term, proposal.term_id)
        proposals.close(editor, proposal, Proposal.State.WITHDRAWN, "Its import was undone.")
    left += _remove(editor, set(made) - kept) + [
        f"{node.name} stays, because it has changed or is in use." for node in kept
    ]
    editor.save()
    file.state = State.UNDONE
    file.notes = sorted(left)[:_MOST_NOTES] + [f"And {len(left) - _MOST_NOTES:,} more."] * (
        len(left) > _MOST_NOTES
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
            if before is None:
                made[node] = after
            else:
                changed[node] = (before, after)
    return made, changed


def _in_use(made: dict[Node, Values], file: GlossaryImport, own_links: list[int]) -> set[Node]:
    """The new terms that people have linked, or proposed a change to."""
    terms = {node.pk: node for node in made if isinstance(node, Term)}
    linked = Link.objects.definitions().filter(term__any=terms).exclude(pk__any=own_links)
    proposed = Proposal.objects.open().filter(term__any=terms).exclude(batch=file.batch)
    return {terms[pk] for rows in (linked, proposed) for pk in rows.values_list("term", flat=True)}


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
