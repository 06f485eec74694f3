"""Describes an entry or a column. The text is an aspect, which covers the source's own description."""

from django.db import transaction

from catalog_app.aspects.contributed import described_columns
from catalog_app.aspects.current import aspects_of
from catalog_app.aspects.own_types import DESCRIPTION, own_type
from catalog_app.edits.own_aspects import check_description
from catalog_app.edits.services import Editor
from catalog_app.entries.models import Entry
from catalog_app.ownership.permissions import check_maintains
from portal.accounts.viewer import Viewer
from portal.errors import InvalidFields
from portal.stale_guard import check_as_seen


def shown_description(entry: Entry, column: str) -> str:
    if not column:
        return entry.description
    for each in described_columns(aspects_of(entry)):
        if each.path.lower() == column.lower():
            return each.description
    raise InvalidFields({"column": f"{entry.label} has no column {column[:200]}."})


def checked_description(text: str, column: str) -> str:
    check_description(text := text.replace("\r\n", "\n").strip(), is_of_a_column=bool(column))
    return text


@transaction.atomic
def describe(entry: Entry, column: str, text: str, *, actor: Viewer, seen: str | None = None) -> None:
    """An empty text brings the source's description back. `seen` is the one that the person started from."""
    editor = Editor([entry.pk], actor=actor)
    check_maintains(actor, entry := editor.entries[entry.pk])
    text, shown = checked_description(text, column), shown_description(entry, column)
    if text == shown:
        return
    if seen is not None:
        check_as_seen({"the description": seen}, {"the description": shown})
    aspect = editor.aspect(entry.pk, own_type(DESCRIPTION), editor.column_path(entry.pk, column))
    editor.edit(entry.pk, aspect, {"text": text or None})
    editor.save()
