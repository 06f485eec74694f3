"""Anybody may suggest an owner for an entry that has none. A steward decides."""

from django.db import transaction

from catalog_app.edits.owners import fitted_changes, owner_target, set_owner
from catalog_app.entries.models import Entry
from catalog_app.entries.owner_names import is_placeholder, team_key
from catalog_app.ownership.models import OwnerSuggestion
from portal.accounts.models import User
from portal.audit import log
from portal.db.locks import lock_catalog
from portal.errors import InvalidFields, StateConflict
from portal.inbox.models import Notice

LONGEST_NOTE = 1000
State = OwnerSuggestion.State


def _values(team: str, on_call: str) -> dict[str, str]:
    return {"team": team} | ({"on_call": on_call} if on_call else {})


@transaction.atomic
def suggest_owner(
    entry: Entry, team: str, *, actor: User, on_call: str = "", note: str = ""
) -> OwnerSuggestion:
    """It replaces the person's earlier suggestion for this entry."""
    lock_catalog()
    entry.refresh_from_db()
    if entry.team or entry.deleted_at:
        raise StateConflict(
            f"This is owned by {entry.owner_names}. Ask them, or a steward."
            if entry.team
            else "This was deleted upstream."
        )
    if entry.is_term:
        raise InvalidFields({"entry": "A glossary term has contacts, and no owner."})
    if is_placeholder(team):
        raise InvalidFields({"team": "Name a team."})
    if len(note) > LONGEST_NOTE:
        raise InvalidFields({"note": f"Give at most {LONGEST_NOTE:,} characters."})
    fitted_changes(owner_target(entry), _values(team, on_call), {})
    said = {"team": team.strip(), "on_call": on_call.strip(), "note": note.strip()}
    suggestion, _ = OwnerSuggestion.objects.update_or_create(
        entry=entry, author=actor, state=State.OPEN, defaults=said
    )
    log.record("owner.suggested", entry, entry.label, actor, after=said)
    return suggestion


@transaction.atomic
def decide(suggestion: OwnerSuggestion, *, accept: bool, actor: User, comment: str = "") -> OwnerSuggestion:
    lock_catalog()
    if len(comment) > LONGEST_NOTE:
        raise InvalidFields({"comment": f"Give at most {LONGEST_NOTE:,} characters."})
    waiting = list(OwnerSuggestion.objects.open().filter(entry=suggestion.entry_id).select_related("entry"))
    if suggestion not in waiting:
        raise StateConflict("This suggestion has been decided, or the entry has an owner now.")
    entry = waiting[0].entry
    if accept:
        set_owner(entry, _values(suggestion.team, suggestion.on_call), actor=actor)
    else:
        log.record("owner.suggestion_declined", entry, entry.label, actor, before={"team": suggestion.team})
    for each in waiting if accept else [suggestion]:
        agrees = accept and team_key(each.team) == team_key(suggestion.team)
        each.state, each.comment = State.ACCEPTED if agrees else State.DECLINED, comment.strip()
        each.save()
        instead = f" It went to {suggestion.team}." if accept and not agrees else ""
        text = f"{actor.username} {each.state} your suggestion of {each.team} for {entry.label}.{instead}"
        Notice.objects.create(
            user_id=each.author_id,
            scope_id=entry.scope_id,
            text=f"{text} {each.comment}".strip(),
            url=entry.get_absolute_url(),
        )
    suggestion.refresh_from_db()
    return suggestion
