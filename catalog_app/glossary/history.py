"""A node's earlier versions, read from the audit log."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet

from catalog_app.aspects.events import Change, Event
from catalog_app.glossary.diffs import Piece, word_diff
from catalog_app.glossary.presenters import LABELS, Wording, Words, as_text
from catalog_app.glossary.workspace import Workspace
from catalog_app.terms.models import Node, Values
from portal.accounts.models import User
from portal.audit.log import records_about
from portal.audit.models import AuditRecord
from portal.errors import InvalidFields

_SENTENCES = {
    "approved": "A proposal approved",
    "created": "Created",
    "deleted": "Deleted",
    "discarded": "An unsent edit given up",
    "edited": "Changed",
    "link_dismissed": "A suggested link to {title} dismissed",
    "linked": "Linked to {title}",
    "proposed": "A change proposed",
    "rejected": "A proposal rejected",
    "restored": "Version {restored} restored",
    "returned": "Came back after being deleted",
    "undone": "An import undone",
    "unlinked": "Unlinked from {title}",
    "withdrawn": "A proposal withdrawn",
}


@dataclass(frozen=True)
class FieldChange(Change):
    @property
    def title(self) -> str:
        return LABELS[self.field]

    @functools.cached_property
    def pieces(self) -> list[Piece]:
        return word_diff(self.before, self.after)


@dataclass(frozen=True)
class TermEvent(Event):
    # The version that it made, if it changed the term.
    version: int | None
    proposal: int | None
    comment: str


def field_changes(before: Words, after: Words) -> list[FieldChange]:
    names = (name for name in LABELS if name in after and (after[name] or before.get(name)))
    pairs = ((name, as_text(before.get(name)), as_text(after[name])) for name in names)
    return [FieldChange(*each) for each in pairs if each[1] != each[2]]


def values_at(workspace: Workspace, node: Node, version: int | None) -> Values:
    """None is the current version."""
    values = workspace.values(node)
    if version is None or version == node.version:
        return values
    if not 0 < version < node.version:
        raise InvalidFields({"version": f"{node.name} has the versions 1 to {node.version}."})
    for before in records_about(node).filter(context__version__gt=version).values_list("before", flat=True):
        values |= before or {}
    return values


def history_of(node: Node, user: User) -> QuerySet[AuditRecord]:
    return records_about(node, user.hidden_scope_ids)


def events_for(records: Iterable[AuditRecord], wording: Wording) -> list[TermEvent]:
    records = list(records)
    wording.prepare(values or {} for record in records for values in (record.before, record.after))
    return [
        TermEvent(
            record.at,
            record.action,
            _SENTENCES[record.action.partition(".")[2]].format(**record.context),
            record.origin,
            record.actor_name,
            list(field_changes(wording.describe(record.before or {}), wording.describe(record.after or {}))),
            record.context.get("version"),
            record.context.get("proposal"),
            record.context.get("comment", ""),
        )
        for record in records
    ]
