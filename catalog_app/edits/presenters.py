"""Edits as they are shown for a decision: each field's old value, ours and Dataplex's."""

from dataclasses import dataclass

from django.db.models import QuerySet

from catalog_app.aspects.current import remote_data_of
from catalog_app.aspects.fields import fields_of
from catalog_app.aspects.merge import Data, applied, value_at
from catalog_app.aspects.models import AspectEdit, AspectType
from catalog_app.aspects.own_types import STATUS
from catalog_app.entries.hidden_names import with_replacement_hidden
from catalog_app.ownership.claims import as_readable_text
from catalog_app.ownership.pagers import disputed_in
from catalog_app.ownership.permissions import acting_owner_ids
from catalog_app.ownership.rules import PORTAL_TYPE
from portal.accounts.models import User
from portal.outbox.models import OutboxItem
from portal.versions import version_of

State = OutboxItem.State
NEEDING_DECISION = (State.CONFLICT, State.REFUSED)


@dataclass(frozen=True)
class FieldChange:
    label: str
    base: str
    ours: str
    theirs: str


@dataclass(frozen=True)
class Review:
    edit: AspectEdit
    disputed: list[FieldChange]
    fields: list[FieldChange]
    explanation: str
    version: str


def edits_visible_to(user: User) -> QuerySet[AspectEdit]:
    edits = AspectEdit.objects.visible_to(user).for_review().select_related("type", "entry__source")
    return edits if user.can_see_sensitive else edits.filter(type__holds_data=False)


def conflict_of(edit: AspectEdit) -> tuple[Data, list[str]]:
    """Returns Dataplex's data as the portal knows it now, and the fields that are in conflict with it."""
    if edit.item.state != State.CONFLICT:
        return edit.theirs, []
    theirs = remote_data_of(edit)
    return theirs, edit.disputed if theirs == edit.theirs else disputed_in(edit, theirs)


def as_shown(edit: AspectEdit, data: Data) -> Data:
    return with_replacement_hidden(data, edit.entry) if edit.type.type_id == STATUS else data


def review_of(edit: AspectEdit) -> Review:
    known, (theirs, disputed) = fields_of(edit.type.template), conflict_of(edit)
    sides = [as_shown(edit, each) for each in (edit.base, applied(edit.base, edit.changes), theirs)]

    def change_of(name: str) -> FieldChange:
        values = (as_readable_text(value_at(data, name)) for data in sides)
        return FieldChange(known[name].label if name in known else name, *values)

    others = [change_of(name) for name in edit.changes if name not in disputed]
    version = version_of(theirs) if edit.item.state == State.CONFLICT else ""
    return Review(edit, list(map(change_of, disputed)), others, _explanation(edit), version)


def _explanation(edit: AspectEdit) -> str:
    item, source = edit.item, edit.entry.source
    if item.state == State.CONFLICT:
        return "Somebody changed this in Dataplex too. Nothing is sent until a steward or an owner chooses."
    if item.state == State.SENDING and item.reason:
        return f"Not there yet, and still trying. {item.reason}"
    if item.state == State.SENDING:
        return (
            "It waits until an earlier edit of this entry is settled." if vars(edit)["is_held_back"] else ""
        )
    if item.state != State.KEPT or item.reason:
        return item.reason
    if source.kind == source.Kind.PORTAL:
        return "This entry exists only in the portal."
    if edit.entry.is_discovered:
        return "This entry was discovered in a lake, so its edits are kept in the portal."
    if not source.is_google:
        return "This entry comes from an export, so Dataplex does not have this edit."
    if not source.write_back:
        return f"Write-back is off for {source.name}. This is sent when an admin turns it on."
    if edit.type.name == PORTAL_TYPE:
        return "Dataplex has no ownership type for this entry yet. An admin can map or create one."
    if edit.type.origin == AspectType.Origin.PORTAL:
        return f"Dataplex does not have the type {edit.type.title}."
    return "This is sent with the next sync."


def undecided_edits(user: User) -> QuerySet[AspectEdit]:
    """The conflicts and refusals that this person can settle."""
    edits = edits_visible_to(user).filter(item__state__in=NEEDING_DECISION).order_by("-id")
    return edits if user.is_steward else edits.filter(entry__owner_ids__overlap=list(acting_owner_ids(user)))
