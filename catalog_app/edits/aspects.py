"""Giving an entry or a column an aspect, from data that has yet to be checked."""

import difflib
from collections.abc import Callable
from typing import Any

from django.db import transaction

from catalog_app.aspects.current import Aspect
from catalog_app.aspects.merge import Data, applied, merged, value_at
from catalog_app.aspects.models import AspectEdit, AspectType
from catalog_app.aspects.own_types import unsaved_types
from catalog_app.aspects.values import Checker, changes_between
from catalog_app.edits.editor import OwnershipEditor
from catalog_app.entries.models import Entry
from catalog_app.entries.names import TypeName, system_type
from catalog_app.entries.project_numbers import project_ids
from catalog_app.ownership.portal_type import portal_ownership_type
from catalog_app.ownership.rules import PORTAL_TYPE
from portal.accounts.viewer import Viewer
from portal.errors import InvalidFields, PortalError

_ALWAYS_THERE = (system_type("overview"), system_type("contacts"))


def editable_types(user: Viewer) -> list[AspectType]:
    """Returns the types that a person can edit. A type that nothing has used yet is not saved."""
    known = [each for each in AspectType.visible_to(user) if each.is_curated]
    names = {each.name for each in known}
    known += [AspectType(key=str(name), **name._asdict()) for name in _ALWAYS_THERE if name not in names]
    known += [portal_ownership_type()] if PORTAL_TYPE not in names else []
    known += [each for each in unsaved_types() if each.name not in names]
    return sorted(known, key=lambda each: (each.title.lower(), each.key))


def type_among(types: list[AspectType], text: str) -> AspectType:
    """Finds a type by key or resource name, or by an id or display name that no other has."""
    if name := TypeName.parse(text):
        text = str(name.with_project_id(project_ids()) if name.project.isdigit() else name)
    found = [each for each in types if each.key == text] or [
        each
        for each in types
        if text.lower()
        in (
            each.key.lower(),
            each.type_id.lower(),
            f"{each.project}.{each.type_id}".lower(),
            each.title.lower(),
        )
    ]
    own = [PORTAL_TYPE, *(each.name for each in unsaved_types())] if len(found) > 1 else []
    found = [each for each in found if each.name not in own and not each.deleted_at] or found
    if len(found) > 1:
        raise PortalError(f"Several aspect types are called {text}: {', '.join(each.key for each in found)}.")
    if not found:
        close = difflib.get_close_matches(
            text, [spelt for each in types for spelt in (each.key, each.type_id)], 1
        )
        hint = f" Did you mean {close[0]}?" if close else ""
        raise PortalError(f"There is no aspect type {text[:200]} that people can edit.{hint}")
    return found[0]


def fitted_data(aspect: Aspect, data: Any, loosely: Callable[[Any], Any] = lambda value: value) -> Data:
    """Raises InvalidFields, by dotted path."""
    # An inferred template knows only the fields that somebody has filled in.
    is_open = aspect.type.origin == AspectType.Origin.INFERRED and not aspect.type.is_system
    checker = Checker(aspect.type.editable_template, loosely=loosely if is_open else None)
    fitted = checker.fitted(data, aspect.data)
    if checker.problems:
        raise InvalidFields(checker.problems)
    return fitted


def changes_to(aspect: Aspect, data: Data) -> Data:
    return changes_between(aspect.type.editable_template, aspect.data, data)


def may_be_empty(aspect_type: AspectType) -> bool:
    """An empty overview is no overview. A type of the company's own may be a mark in itself."""
    return not aspect_type.is_system


@transaction.atomic
def save_aspect(
    entry: Entry,
    aspect_type: AspectType,
    data: Any,
    *,
    actor: Viewer,
    column: str = "",
    merge: bool = False,
    seen: Data | None = None,
    keep_on_call: bool = False,
) -> AspectEdit | None:
    """`data` replaces the aspect's, or with `merge` changes the fields that it names.

    `seen` is the data that the person started from. Then only what they changed is saved, and a field
    that somebody else has changed too is a StateConflict.
    """
    editor, given = OwnershipEditor([entry.pk], actor=actor, drops_pagers=not keep_on_call), data
    aspect = editor.aspect(entry.pk, aspect_type, editor.column_path(entry.pk, column))
    data = merged(aspect.data, data) if merge else data
    if seen is None:
        changes = changes_to(aspect, fitted_data(aspect, data))
    else:
        as_seen = Aspect(aspect_type, aspect.path, edits=[AspectEdit(changes=seen)])
        changes = changes_to(as_seen, fitted_data(as_seen, data))
        fitted_data(aspect, applied(aspect.data, changes))
    expected = None if seen is None else {field: value_at(seen, field) for field in changes}
    # Whole data may only carry an on-call along. One that is named in a patch, or was changed, is meant.
    meant = data if keep_on_call else given if merge else changes if seen is not None else {}
    edit = editor.change(
        entry.pk, aspect, changes, meant=meant, expected=expected, keeps_empty=may_be_empty(aspect_type)
    )
    editor.save()
    return edit


@transaction.atomic
def remove_aspect(
    entry: Entry, aspect_type: AspectType, *, actor: Viewer, column: str = "", seen: Data | None = None
) -> AspectEdit | None:
    """With `seen`, it is a StateConflict if the aspect's data is another by now."""
    editor = OwnershipEditor([entry.pk], actor=actor)
    aspect = editor.aspect(entry.pk, aspect_type, editor.column_path(entry.pk, column))
    cleared = dict.fromkeys(aspect.data)
    expected = None if seen is None else cleared | seen
    edit = editor.change(entry.pk, aspect, cleared, meant={}, expected=expected)
    editor.save()
    return edit
