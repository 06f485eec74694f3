"""Defining aspect types and entry types. Those in a Google source's project go through the outbox."""

import functools
import re
from collections.abc import Callable
from typing import Any

from django.db import transaction

from catalog_app.aspects.models import AspectType
from catalog_app.derived import refresh_soon
from catalog_app.edits.aspects import editable_types, type_among
from catalog_app.entries.models import EntryType
from catalog_app.entries.names import SYSTEM_PROJECT, TypeName
from catalog_app.mirror import dataplex
from catalog_app.mirror.types import Type, entries_having, how_it_is_indexed
from catalog_app.ownership.rules import PORTAL_TYPE
from catalog_app.types.templates import BadTemplate, check_keeps_data, checked_template
from portal.accounts.viewer import SYSTEM, Viewer
from portal.audit import log
from portal.db.locks import lock_catalog
from portal.errors import InvalidFields, PortalError, StateConflict
from portal.outbox import items
from portal.outbox.models import OutboxItem
from portal.sources.models import Source

OUTBOX_KIND = "catalog.write_type"
RESOURCE_ID = re.compile(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?")
ID_RULE = "Use lower-case letters, digits and hyphens: at most 63, and a letter first."
LOCATION = re.compile(r"[a-z][a-z0-9-]{1,39}")
_LONGEST = {"display_name": 256, "description": 1024}
State = OutboxItem.State


def definition_of(row: AspectType | EntryType) -> dict[str, Any]:
    """Returns the type in the form that Dataplex's API uses."""
    definition: dict[str, Any] = {"displayName": row.display_name, "description": row.description}
    if isinstance(row, AspectType):
        return definition | {"metadataTemplate": row.template}
    required = filter(None, map(TypeName.parse, row.required_aspects))
    return definition | {
        "typeAliases": row.aliases,
        "requiredAspects": [{"type": each.resource("aspectTypes")} for each in required],
    }


def open_write_of(row: AspectType | EntryType) -> OutboxItem | None:
    return (
        OutboxItem.objects.filter(lane=row.lane, closed_at=None)
        .select_related("author")
        .order_by("id")
        .first()
    )


def can_be_defined(row: AspectType | EntryType) -> bool:
    """Says whether the portal may change it: not if it is Google's, or in a project that is no source."""
    if row.is_system or row.is_contributed or row.name == PORTAL_TYPE or row.deleted_at:
        return False
    return row.origin != row.Origin.DATAPLEX or _source_of(row) is not None


def _source_of(row: AspectType | EntryType) -> Source | None:
    return Source.objects.filter(kind=Source.Kind.GOOGLE, name=row.project).first()


@transaction.atomic
def save_type(
    model: type[Type], name: TypeName, *, actor: Viewer, is_new: bool | None = None, **changes: Any
) -> Type:
    """Takes display_name and description; template and marks_sensitive; or aliases and required_aspects."""
    lock_catalog()
    row = model.objects.filter(key=str(name)).first()
    if row and is_new:
        raise InvalidFields({"type_id": f"There is a type {name} already."})
    if row is None:
        _check_name(name)
        row = model(key=str(name), origin=model.Origin.PORTAL, **name._asdict())
        changes = {"template": {}} | changes if isinstance(row, AspectType) else changes
    before, indexed, was_inferred = (
        definition_of(row),
        how_it_is_indexed(row),
        row.origin == row.Origin.INFERRED,
    )
    marks = getattr(row, "marks_sensitive", None)
    _take(row, changes)
    redefined = row.pk is None or definition_of(row) != before
    if redefined and row.pk and not can_be_defined(row):
        raise PortalError(f"{row.key} is defined elsewhere, so the portal cannot change it.")
    if redefined and was_inferred and _source_of(row) is None:
        row.origin = row.Origin.PORTAL
    if redefined or marks != getattr(row, "marks_sensitive", None):
        was = None if row.pk is None else before | {"marksSensitive": marks}
        row.save()
        now = definition_of(row) | {"marksSensitive": getattr(row, "marks_sensitive", None)}
        log.record("type.changed" if was else "type.defined", row, row.key, actor, before=was, after=now)
    if redefined:
        queue_write(row, before, actor)
    if how_it_is_indexed(row) != indexed:
        refresh_soon(entries_having(row))
    return row


def _check_name(name: TypeName) -> None:
    problems = {} if RESOURCE_ID.fullmatch(name.type_id) else {"type_id": ID_RULE}
    if not LOCATION.fullmatch(name.location):
        problems["location"] = "Give a location such as global or europe-west1."
    if name.project == SYSTEM_PROJECT or name == PORTAL_TYPE or TypeName.parse(str(name)) != name:
        problems.setdefault("type_id", f"{name} is not a name that a new type can have.")
    if problems:
        raise InvalidFields(problems)


def _take(row: AspectType | EntryType, changes: dict[str, Any]) -> None:
    problems = {
        key: f"Give at most {most:,} characters."
        for key, most in _LONGEST.items()
        if len(changes.get(key, "")) > most
    }
    if changes.get("marks_sensitive", "auto") not in AspectType.Marks.values:
        problems["marks_sensitive"] = f"Give one of {', '.join(AspectType.Marks.values)}."
    if isinstance(row, AspectType) and "template" in changes:
        try:
            changes["template"] = _next_template(row, changes["template"])
        except BadTemplate as error:
            problems["template"] = str(error)
    if (
        isinstance(row, EntryType)
        and changes.get("required_aspects", row.required_aspects) != row.required_aspects
    ):
        try:
            changes["required_aspects"] = _required_keys(row, changes["required_aspects"])
        except PortalError as error:
            problems["required_aspects"] = str(error)
    if problems:
        raise InvalidFields(problems)
    row.__dict__.update(changes)


def _next_template(row: AspectType, given: Any) -> dict[str, Any]:
    named = (
        {"name": row.template.get("name") or row.type_id.replace("-", "_")} | given
        if isinstance(given, dict)
        else given
    )
    template = checked_template(named, row.template)
    try:
        # Only tidied, which is no reason to write to Dataplex.
        if row.pk and template == checked_template({"name": template["name"]} | row.template, row.template):
            return row.template
    except BadTemplate:
        pass
    if row.origin == row.Origin.DATAPLEX or (
        row.origin == row.Origin.PORTAL and row.pk and entries_having(row)
    ):
        check_keeps_data(row.template, template)
    return template


def _required_keys(row: EntryType, texts: list[str]) -> list[str]:
    known = editable_types(SYSTEM)
    # Such as the schema, which people do not edit.
    known += AspectType.objects.filter(key__in=row.required_aspects).exclude(
        key__in=[each.key for each in known]
    )
    types = [type_among(known, text) for text in texts]
    for each in types:
        if _source_of(row) and each.origin == each.Origin.PORTAL and not _source_of(each):
            raise PortalError(
                f"{each.title} exists only in the portal, so a type in Dataplex cannot require it."
            )
        if each.pk is None:
            each.save()
    keys = list(dict.fromkeys(each.key for each in types))
    return row.required_aspects if set(keys) == set(row.required_aspects) else keys


def queue_write(row: AspectType | EntryType, base: dict[str, Any], actor: Viewer) -> None:
    """One open item stands for all of a type's unsent changes."""
    if (source := _source_of(row)) is None:
        return
    earlier = OutboxItem.objects.select_for_update().filter(lane=row.lane, closed_at=None).order_by("id")
    payload = {"model": row._meta.model_name, "key": row.key, "base": base, "ours": definition_of(row)}
    if first := earlier.first():
        if first.state == State.CONFLICT:
            raise StateConflict(
                "An earlier change of this type is in conflict with Dataplex.", remedy="Settle that first."
            )
        if first.state != State.SENDING:
            payload |= {"base": first.payload["base"]} | items.tried_by(earlier)
            items.close(earlier, State.REPLACED)
    items.add_item(OUTBOX_KIND, source, lane=row.lane, send=source.write_back, author=actor, payload=payload)


def dataplex_checks(row: AspectType | EntryType) -> list[Callable[[], None]]:
    """Returns the step that asks whether Dataplex would take the type, if it is to get it now."""
    source = _source_of(row)
    # Dataplex would miss a required aspect type that is still on its way.
    unsent = AspectType.objects.filter(key__in=getattr(row, "required_aspects", []), origin=row.Origin.PORTAL)
    if not (source and source.write_back) or unsent.exists():
        return []
    collection = "aspectTypes" if isinstance(row, AspectType) else "entryTypes"
    return [functools.partial(dataplex.check_type, row.name, collection, definition_of(row))]
