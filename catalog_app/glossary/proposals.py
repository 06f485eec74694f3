"""Anybody may propose a term or a change. Until a steward approves it, the live text stays as it is."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.utils import timezone

from catalog_app.glossary.editor import Editor
from catalog_app.glossary.history import FieldChange, field_changes
from catalog_app.glossary.presenters import Wording, Words
from catalog_app.glossary.revisions import rebased, revision_of
from catalog_app.glossary.validation import problems_if
from catalog_app.glossary.workspace import RELATIONS, Workspace
from catalog_app.terms.models import Glossary, Proposal, Status, Term, Values
from catalog_app.terms.text import one_line, tidy
from portal.accounts.models import User
from portal.accounts.viewer import Viewer
from portal.errors import InvalidFields, NotAllowed, PortalError, StateConflict
from portal.inbox.models import Notice
from portal.stale_guard import merge

LONGEST_COMMENT = 2000
State = Proposal.State


def checked_comment(field: str, text: str) -> str:
    if len(text) > LONGEST_COMMENT:
        raise InvalidFields({field: f"Give at most {LONGEST_COMMENT:,} characters."})
    return tidy(text)


def drafted(editor: Editor, term: Term, changes: Values, reason: str) -> Proposal:
    """Returns an unsaved proposal. The caller passes it to `file`, and then saves the editor."""
    if term.status == Status.DRAFT:
        changes = {"status": Status.APPROVED.value} | changes
    return Proposal(
        term=term,
        made_the_term=editor.before(term) is None,
        base=editor.values(term),
        changes=changes,
        reason=reason,
        author=editor.actor.person,
        author_name=editor.actor.username,
        batch=editor.batch,
    )


def file(editor: Editor, proposals: list[Proposal]) -> None:
    # Foreign keys are checked at commit, so a proposal may go in before its term.
    for proposal in Proposal.objects.bulk_create(proposals):
        _note(editor, "proposed", proposal, proposal.reason)


def _note(editor: Editor, what: str, proposal: Proposal, comment: str) -> None:
    before = {name: proposal.base[name] for name in proposal.changes}
    context = {"proposal": proposal.pk, "comment": comment}
    editor.note(f"term.{what}", proposal.term, before=before, after=proposal.changes, context=context)


@transaction.atomic
def propose_term(
    glossary: Glossary, words: Mapping[str, Any], *, actor: Viewer, reason: str = ""
) -> Proposal:
    editor = Editor(actor=actor)
    term = editor.add_term(glossary, one_line(words.get("name", "")))
    changes = Wording(editor, glossary, actor).resolve(words, editor.values(term))
    # Links show on other terms too, so they wait for the approval.
    waiting = {name: changes.pop(name) for name in RELATIONS if name in changes}
    editor.change(term, changes | {"status": Status.DRAFT.value, "replacement": None})
    return _filed(editor, drafted(editor, term, waiting, checked_comment("reason", reason)))


@transaction.atomic
def propose_change(
    term: Term,
    words: Mapping[str, Any],
    *,
    actor: Viewer,
    reason: str = "",
    version: int | None = None,
    in_place_of: Proposal | None = None,
) -> Proposal:
    """`in_place_of` is an open proposal of the same person, which is withdrawn."""
    editor = Editor(actor=actor)
    term = editor.own(term)
    changes = revision_of(editor, term, words, version, adds_categories=False)
    proposal = drafted(editor, term, changes, checked_comment("reason", reason))
    if not proposal.changes:
        raise PortalError("Nothing would change.")
    if in_place_of:
        earlier = _own(editor, in_place_of)
        proposal.made_the_term = earlier.made_the_term
        close(editor, earlier, State.WITHDRAWN, "A revised proposal took its place.")
    return _filed(editor, proposal)


def _filed(editor: Editor, proposal: Proposal) -> Proposal:
    for problems in problems_if(editor, [(proposal.term, proposal.changes)]).values():
        raise InvalidFields(problems)
    file(editor, [proposal])
    editor.save()
    return proposal


def _still_open(editor: Editor, proposal: Proposal) -> Proposal:
    proposal = Proposal.objects.get(pk=proposal.pk)
    proposal.term = editor.get(Term, proposal.term_id)
    if not proposal.is_open:
        raise StateConflict(f"This proposal has been {proposal.state} already.")
    return proposal


def _own(editor: Editor, proposal: Proposal) -> Proposal:
    if editor.actor.person and proposal.author_id != editor.actor.pk:
        raise NotAllowed("Only its author can withdraw or revise a proposal.")
    return _still_open(editor, proposal)


def close(editor: Editor, proposal: Proposal, state: str, comment: str, *, is_noted: bool = False) -> None:
    actor, term = editor.actor, proposal.term
    proposal.state, proposal.comment = state, comment
    proposal.decided_by, proposal.decided_at = actor.username, timezone.now()
    proposal.save()
    if not is_noted:
        _note(editor, state, proposal, comment)
    if proposal.author_id and proposal.author_id != actor.pk:
        what = f"term {term.name}" if proposal.is_of_new_term else f"change to {term.name}"
        Notice.objects.create(
            user_id=proposal.author_id,
            scope_id=term.glossary.source.scope_id,
            text=f"{proposal.decided_by or 'A command'} {state} your proposed {what}. {comment}".strip(),
            url=proposal.get_absolute_url(),
        )


def _turn_down(editor: Editor, proposal: Proposal, state: str, comment: str) -> None:
    close(editor, proposal, state, comment)
    term = proposal.term
    # A draft that somebody has worked on since is no longer the proposal's alone.
    is_only_proposed = term.version == 1 and term.proposals.filter(made_the_term=True).exists()
    if is_only_proposed and term.status == Status.DRAFT and not term.proposals.open().exists():
        editor.change(term, {"deleted": True})


@transaction.atomic
def decide(
    proposal: Proposal, *, approve: bool, actor: Viewer, comment: str = "", version: int | None = None
) -> Proposal:
    """Approves or rejects a proposal. With the term's current `version`, it overwrites later changes."""
    editor, comment = Editor(actor=actor), checked_comment("comment", comment)
    proposal = _still_open(editor, proposal)
    term = proposal.term
    if not approve:
        if not comment:
            raise InvalidFields({"comment": "Say why, for the person who proposed it."})
        _turn_down(editor, proposal, State.REJECTED, comment)
    elif term.deleted_at:
        raise StateConflict(f"{term.name} has been deleted.", remedy="Restore it first.")
    else:
        if version == term.version:
            changes = merge(proposal.base, proposal.changes, editor.values(term))[0]
        else:
            changes = rebased(
                editor, Wording(editor, term.glossary, actor), term, proposal.base, proposal.changes
            )
        editor.change(term, changes, "approved", proposal=proposal.pk, comment=comment)
        close(editor, proposal, State.APPROVED, comment, is_noted=bool(changes))
    editor.save()
    close_settled([term.pk], actor=actor)
    return proposal


@transaction.atomic
def withdraw(proposal: Proposal, *, actor: Viewer) -> Proposal:
    editor = Editor(actor=actor)
    proposal = _own(editor, proposal)
    _turn_down(editor, proposal, State.WITHDRAWN, "")
    editor.save()
    return proposal


def close_settled(term_ids: Iterable[int], *, actor: Viewer, batch: uuid.UUID | None = None) -> None:
    """Closes the proposals that a direct change has left nothing to decide about."""
    waiting = list(Proposal.objects.filter(term__any=term_ids, state=State.OPEN))
    if not waiting:
        return
    editor = Editor(actor=actor, batch=batch)
    editor.fetch(Term, (each.term_id for each in waiting))
    for proposal in waiting:
        proposal.term = term = editor.get(Term, proposal.term_id)
        if term.deleted_at:
            close(editor, proposal, State.REJECTED, "The term was deleted.")
        elif not merge(proposal.base, proposal.changes, editor.values(term))[0]:
            close(editor, proposal, State.APPROVED, "The same change was made directly.")
    editor.save()


@dataclass(frozen=True)
class Review:
    proposal: Proposal
    # What approving it would change now or, once it is closed, what was proposed.
    changes: list[FieldChange]
    # What others have changed in the same fields since it was made.
    overtaken: list[FieldChange]
    words: Words

    @property
    def gist(self) -> list[FieldChange]:
        """Returns the changes that are short enough for a list."""
        return [each for each in self.changes if each.field != "overview"] or self.changes


def reviews_of(proposals: Iterable[Proposal], user: User) -> list[Review]:
    workspace, proposals = Workspace(), list(proposals)
    workspace.fetch(Term, (each.term_id for each in proposals))
    reviews = []
    for proposal in proposals:
        proposal.term = term = workspace.get(Term, proposal.term_id)
        now = workspace.values(term) if proposal.is_open else proposal.base
        changes, clashes = merge(proposal.base, proposal.changes, now)
        wording = Wording(workspace, term.glossary, user)
        base, before, after = map(wording.describe, (proposal.base, now, now | changes))
        is_new = now["status"] == Status.DRAFT
        shown = field_changes({"status": after["status"]} if is_new else before, after)
        reviews.append(
            Review(proposal, shown, field_changes(base, {name: before[name] for name in clashes}), after)
        )
    return reviews
