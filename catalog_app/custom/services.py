"""Custom entries. One is a draft until Dataplex has it, and for good if it lives in the portal alone."""

import re
from collections.abc import Mapping
from typing import Any

from django.db import transaction

from catalog_app.aspects.current import Aspect
from catalog_app.aspects.merge import Data
from catalog_app.aspects.models import AspectType
from catalog_app.derived import mark_deleted, refresh_entries
from catalog_app.edits.aspects import changes_to, editable_types, fitted_data, type_among
from catalog_app.edits.services import Editor
from catalog_app.entries.models import Entry, EntryType
from catalog_app.entries.names import EntryName, key_of
from catalog_app.mirror.snapshots import read_snapshot
from catalog_app.mirror.store import store_snapshots
from catalog_app.ownership.permissions import check_maintains
from catalog_app.ownership.rules import OwnershipRules
from catalog_app.types.services import ID_RULE, LOCATION, RESOURCE_ID
from portal.accounts.viewer import Viewer
from portal.audit import log
from portal.db.locks import lock_catalog
from portal.errors import InvalidFields, PortalError, StateConflict
from portal.outbox import items
from portal.outbox.models import OutboxItem
from portal.sources.models import Source
from portal.sources.services import PORTAL_SOURCE, portal_source
from portal.work.leases import unleased

OUTBOX_KIND, RENAME_KIND = "catalog.create_entry", "catalog.rename_entry"
DEFAULT_GROUP = "custom"
_ENTRY_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.\-/]{0,999}")
_FQN = re.compile(r"[a-z][\w-]*:\S.*")
_LONGEST = {"display_name": 500, "description": 2000, "fqn": 4000, "system": 64}


def usable_entry_types(user: Viewer) -> list[EntryType]:
    """Returns of Google's own, only the generic one is for people to use."""
    types = EntryType.visible_to(user).filter(deleted_at=None)
    return [each for each in types if not each.is_system or each.type_id == "generic"]


def is_custom(entry: Entry) -> bool:
    """Google's own services keep their entries in groups whose ids start with @."""
    name = EntryName.parse(entry.name)
    return entry.is_draft or bool(name and entry.source.is_google and not name.group.startswith("@"))


def unsent_write_of(entry: Entry) -> OutboxItem | None:
    """Returns a custom entry's creation or new name, until Dataplex has it."""
    if not is_custom(entry):
        return None
    return (
        OutboxItem.objects.filter(lane=entry.lane, kind__in=[OUTBOX_KIND, RENAME_KIND], closed_at=None)
        .select_related("author", "source")
        .first()
    )


def body_of(name: EntryName | str, entry_type: EntryType, details: Mapping[str, str]) -> dict[str, Any]:
    source = {
        "displayName": details.get("display_name"),
        "description": details.get("description"),
        "system": details.get("system"),
    }
    return {
        "name": str(name),
        "entryType": entry_type.name.resource("entryTypes"),
        "fullyQualifiedName": details.get("fqn", ""),
        "entrySource": {key: value for key, value in source.items() if value},
    }


@transaction.atomic
def create_entry(
    name: EntryName, entry_type: EntryType, aspects: Mapping[str, Any], *, actor: Viewer, **details: str
) -> Entry:
    """Takes display_name, description, fqn and system. The problems of `aspects` go by TYPE.FIELD."""
    lock_catalog()
    source = _source_for(name, entry_type, actor)
    _check_details(name, entry_type, details)
    fitted = _fitted_aspects(entry_type, aspects, actor)
    if (fqn := details.get("fqn")) and Entry.objects.live().filter(fqn_key=key_of(fqn)).exists():
        raise InvalidFields({"fqn": "Another entry has this name."})
    store_snapshots(source, [read_snapshot(body_of(name, entry_type, details))])
    Entry.objects.filter(name_key=key_of(str(name))).update(is_draft=True, source=source)
    entry = Entry.objects.get(name_key=key_of(str(name)))
    log.record("entry.created", entry, entry.label, actor, after={"type": entry_type.key, **details})
    if source.is_google:
        items.add_item(
            OUTBOX_KIND,
            source,
            lane=entry.lane,
            send=source.write_back,
            author=actor,
            payload={"entry": entry.pk, "key": entry.label},
        )
    editor = Editor([entry.pk], actor=actor, is_vetted=True)
    for aspect_type, data in fitted:
        aspect = editor.aspect(entry.pk, aspect_type)
        editor.edit(entry.pk, aspect, changes_to(aspect, data), keeps_empty=True)
    editor.save()
    entry.refresh_from_db()
    return entry


def _source_for(name: EntryName, entry_type: EntryType, actor: Viewer) -> Source:
    if name.project == PORTAL_SOURCE:
        return portal_source()
    sources = Source.objects.visible_to(actor)
    source = sources.filter(kind=Source.Kind.GOOGLE, name=name.project).first()
    if source is None:
        raise InvalidFields({"project": f"{name.project} is neither a Google source nor {PORTAL_SOURCE}."})
    if entry_type.project == PORTAL_SOURCE:
        raise InvalidFields(
            {"project": f"The type {entry_type.title} exists only in the portal, so its entries do too."}
        )
    return source


def _check_details(name: EntryName, entry_type: EntryType, details: Mapping[str, str]) -> None:
    problems = {
        key: f"Give at most {most:,} characters."
        for key, most in _LONGEST.items()
        if len(details.get(key, "")) > most
    }
    if not _ENTRY_ID.fullmatch(name.entry_id) or {"", ".", ".."} & {*name.entry_id.split("/")}:
        problems["entry_id"] = "Use letters, digits, and _ . - / between them: at most 1,000."
    elif (
        Entry.objects.filter(name_key=key_of(str(name)))
        .exclude(is_draft=True, deleted_at__isnull=False)
        .exists()
    ):
        problems["entry_id"] = "That group has an entry with this id, or had one."
    if not RESOURCE_ID.fullmatch(name.group):
        problems["group"] = ID_RULE
    if not LOCATION.fullmatch(name.location):
        problems["location"] = "Give a location such as global or europe-west1."
    elif entry_type.location not in ("global", name.location):
        problems["location"] = f"The type is in {entry_type.location}, so its entries are too."
    if (fqn := details.get("fqn")) and (not _FQN.fullmatch(fqn) or fqn.startswith("bigquery:")):
        problems.setdefault(
            "fqn", "Give a name such as custom:finance.ledger. BigQuery's are made by BigQuery."
        )
    if problems:
        raise InvalidFields(problems)


def _fitted_aspects(
    entry_type: EntryType, given: Mapping[str, Any], actor: Viewer
) -> list[tuple[AspectType, Data]]:
    known = editable_types(actor)
    required = {key: type_among(known, key) for key in entry_type.required_aspects}
    wanted: dict[str, tuple[AspectType, Any]] = {key: (each, {}) for key, each in required.items()}
    for text, data in given.items():
        aspect_type = type_among(known, text)
        wanted[aspect_type.key] = aspect_type, data
    rules, fitted, problems = OwnershipRules(), [], dict[str, str]()
    for key, (aspect_type, data) in wanted.items():
        try:
            fitted.append((aspect_type, fitted_data(Aspect(aspect_type, ""), data)))
        except InvalidFields as error:
            problems |= {f"{key}.{path}": cause for path, cause in error.problems.items()}
            continue
        if key in required and (team := rules.missing_team_field(*fitted[-1])):
            problems[f"{key}.{team}"] = f"An entry of the type {entry_type.title} must have an owner."
    if problems:
        raise InvalidFields(problems)
    return fitted


@transaction.atomic
def change_draft(entry: Entry, *, actor: Viewer, **details: str) -> None:
    """Takes display_name, description and system."""
    lock_catalog()
    before = {key: getattr(entry, key.replace("description", "description_in_source")) for key in details}
    if before == details:
        return
    if not Entry.objects.filter(pk=entry.pk, is_draft=True).exists():
        raise StateConflict("Dataplex has this entry, so its name and description are changed there.")
    if problems := {
        key: f"Give at most {_LONGEST[key]:,} characters."
        for key in details
        if len(details[key]) > _LONGEST[key]
    }:
        raise InvalidFields(problems)
    Entry.objects.filter(pk=entry.pk).update(**details)
    if "description" in details:
        Entry.objects.filter(pk=entry.pk).update(borrows_description=False)
    log.record("entry.changed", entry, entry.label, actor, before=before, after=details)
    refresh_entries([entry.pk])


@transaction.atomic
def rename(entry: Entry, display_name: str, *, actor: Viewer) -> None:
    """An entry that Dataplex has shows its new name once that has arrived there."""
    lock_catalog()
    check_maintains(actor, entry)
    if entry.is_draft:
        change_draft(entry, actor=actor, display_name=display_name)
        return
    if display_name == (before := latest_name_of(entry)):
        return
    if not is_custom(entry):
        raise StateConflict("Only a custom entry can be renamed. This one has the name of its source.")
    if not entry.source.write_back:
        raise StateConflict(
            f"Dataplex has this entry, and write-back is off for {entry.source.name}.",
            remedy="Rename it there, or ask an admin to turn write-back on.",
        )
    old, new = {"display_name": before}, {"display_name": display_name}
    payload = {"entry": entry.pk, "key": entry.label, "base": old, "ours": new}
    items.add_item(RENAME_KIND, entry.source, lane=entry.lane, send=True, author=actor, payload=payload)
    log.record("entry.changed", entry, entry.label, actor, before=old, after=new)


def latest_name_of(entry: Entry) -> str:
    unsent = (
        OutboxItem.objects.filter(lane=entry.lane, kind=RENAME_KIND, closed_at=None).order_by("id").last()
    )
    return unsent.payload["ours"]["display_name"] if unsent else entry.display_name


@transaction.atomic
def delete_draft(entry: Entry, *, actor: Viewer) -> None:
    lock_catalog()
    if not Entry.objects.live().filter(pk=entry.pk, is_draft=True).exists():
        raise PortalError("Only an entry that Dataplex does not have can be deleted here.")
    waiting = OutboxItem.objects.select_for_update().filter(lane=entry.lane, closed_at=None)
    if len(waiting) != waiting.filter(unleased()).count():
        raise StateConflict("This entry is being sent at this moment.", remedy="Try again in a few seconds.")
    items.close(waiting, OutboxItem.State.DISCARDED)
    log.record("entry.deleted", entry, entry.label, actor)
    mark_deleted([entry.pk])
