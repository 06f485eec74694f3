"""The ways to start a bulk change. Each ends in a preview, and changes nothing."""

import itertools
import re
from collections.abc import Iterable, Mapping
from typing import Any

import orjson
from django.db import transaction

from catalog_app.aspects.fields import LONGEST_TEXT, fields_of
from catalog_app.aspects.models import AspectType
from catalog_app.aspects.own_types import DESCRIPTION, own_type
from catalog_app.bulk import jobs
from catalog_app.bulk.models import BulkChange, BulkRow
from catalog_app.edits.aspects import editable_types, type_among
from catalog_app.edits.services import check_readable
from catalog_app.entries.models import Entry, EntryQuerySet
from catalog_app.entries.owner_names import is_placeholder
from catalog_app.ownership.claims import DEFAULT_FIELDS
from catalog_app.ownership.permissions import check_maintains_anything
from catalog_app.search.finder import all_matches
from catalog_app.teams.services import KnownTeams
from portal.accounts.models import User
from portal.accounts.viewer import Viewer
from portal.db.rows import copy_rows
from portal.errors import InvalidFields, PortalError
from portal.files.cells import MOST_ROWS
from portal.files.sheet_reader import Layout, Problem, Row, Sheet, read_sheet
from portal.files.text import UTF8

Origin = BulkChange.Origin
_MOST_NOTES = 10
_OWNER_COLUMNS = (*DEFAULT_FIELDS, "people")
_YES, _NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0", "")
_HEADERS = {
    "table": ["table id", "table name", "fqn", "fully qualified name", "entry", "asset", "resource", "name"],
    "team": ["owner", "owner team", "owning team", "data owner", "owned by"],
    "people": [],
    "keep_on_call": [],
    "on_call": ["whom to page", "pager", "on call contact"],
    "classification": [],
    "retention": [],
    "new_description": [],
    "description": ["column description"],
    "column": ["column name", "field"],
    "project": ["project id", "table catalog"],
    "dataset": ["dataset id", "schema", "table schema"],
}


def visible_assets(actor: Viewer) -> EntryQuerySet:
    return Entry.objects.visible_to(actor).assets().live()


@transaction.atomic
def draft(title: str, origin: str, rows: list[BulkRow], actor: Viewer, **fields: Any) -> BulkChange:
    check_maintains_anything(actor)
    if len(rows) > MOST_ROWS:
        raise PortalError(f"One change takes at most {MOST_ROWS:,} entries, and this has {len(rows):,}.")
    jobs.forget_old_previews()
    teams = (team for row in rows if (team := row.wanted.get("owner", {}).get("team")))
    notes = list(dict.fromkeys(fields.pop("notes", []) + notes_on_new_teams(teams, actor)))
    change = BulkChange.objects.create(
        title=title, origin=origin, author=actor.person, acting=actor.person, notes=notes, **fields
    )
    for row in rows:
        row.change_id = change.pk
    copy_rows(rows)
    return jobs.begin(change)


def notes_on_new_teams(texts: Iterable[str], actor: Viewer) -> list[str]:
    new = KnownTeams(actor).new_in(texts)
    notes = list(map(str, itertools.islice(new, _MOST_NOTES)))
    return [*notes, "More teams than these are new."] if next(new, None) else notes


def owner_values(values: Mapping[str, str]) -> dict[str, str]:
    given = {role: values[role].strip() for role in _OWNER_COLUMNS if values.get(role, "").strip()}
    if long := [role for role, text in given.items() if len(text) > LONGEST_TEXT]:
        raise InvalidFields(dict.fromkeys(long, f"Give at most {LONGEST_TEXT:,} characters."))
    if is_placeholder(given.get("team", "some")):
        raise InvalidFields({"team": f"“{given['team']}” is no team."})
    return given


def draft_for_entries(
    entry_ids: Iterable[int],
    values: Mapping[str, str],
    *,
    actor: Viewer,
    aspects: Mapping[str, dict[str, Any]] | None = None,
    origin: str = Origin.SEARCH,
    title: str = "",
) -> BulkChange:
    """`values` goes by the columns of a file of owners, and `aspects` by type and then field."""
    check_maintains_anything(actor)
    owner = owner_values(values)
    if not aspects and ("team" not in owner if origin != Origin.SEARCH else not owner):
        raise InvalidFields({"team": "Name a team."})
    if b"\\u0000" in orjson.dumps(aspects):
        raise InvalidFields({"aspects": "A value holds a NUL character."})
    known = editable_types(actor)
    types = {text: type_among(known, text) for text in aspects or {}}
    for each in types.values():
        check_readable(actor, each)
    wanted = {
        "owner": owner,
        "aspects": {types[text].key: fields for text, fields in (aspects or {}).items()},
    }
    entry_ids = list(dict.fromkeys(entry_ids))
    visible = set(visible_assets(actor).filter(pk__any=entry_ids).values_list("pk", flat=True))
    rows = [BulkRow(entry_id=pk, wanted=wanted) for pk in entry_ids if pk in visible]
    if not rows:
        raise PortalError("There are no such entries, so there is nothing to change.")
    what = (
        f"Assign to {owner['team']}"
        if "team" in owner
        else f"Set {', '.join([*owner, *(each.title for each in types.values())])}"
    )
    return draft(
        title or what, origin, rows, actor, holds_data=any(each.holds_data for each in types.values())
    )


def draft_for_search(
    text: str,
    filters: Mapping[str, str],
    values: Mapping[str, str],
    *,
    actor: User,
    aspects: Mapping[str, dict[str, Any]] | None = None,
) -> BulkChange:
    return draft_for_entries(
        all_matches(actor, text, filters, to_change=True), values, actor=actor, aspects=aspects
    )


def draft_from_file(content: bytes, name: str, *, actor: Viewer, encoding: str = UTF8) -> BulkChange:
    """An empty cell leaves its value as it is."""
    check_maintains_anything(actor)
    types = editable_types(actor)
    sheet = read_sheet(
        content, Layout(_HEADERS, ["table"], lambda header: _field_in(header, types) is not None), encoding
    )
    extras = {
        header: found
        for header in sheet.columns
        if header not in _HEADERS and (found := _field_in(header, types))
    }
    # Beside other values a description is only there for the reader, as in an exported search.
    is_alone = not extras and not sheet.columns.keys() & {*_OWNER_COLUMNS, "new_description"}
    if (header := "description" if is_alone else "new_description") in sheet.columns:
        extras[header] = own_type(DESCRIPTION), "text"
    if not extras and not sheet.columns.keys() & set(_OWNER_COLUMNS):
        raise PortalError(
            "The file says nothing about its tables.",
            remedy="Add a column team, people, on_call, description or TYPE.FIELD.",
        )
    headers = {key: sheet.columns[key] for key in _HEADERS if key in sheet.columns}
    for header, (aspect_type, field) in extras.items():
        check_readable(actor, aspect_type)
        if earlier := headers.get(f"{aspect_type.key}.{field}"):
            raise PortalError(f"Columns {earlier} and {sheet.columns[header]} are the same field.")
        headers[f"{aspect_type.key}.{field}"] = sheet.columns[header]
    rows = [_row(row, sheet, extras, headers) for row in sheet.rows] + list(map(_unreadable, sheet.problems))
    if not rows:
        raise PortalError("The file has a header and no rows.")
    ignored = [*sheet.ignored, *({"description"} & sheet.columns.keys() - extras.keys())]
    notes = [f"These columns are not read: {', '.join(ignored)[:1000]}."] if ignored else []
    rows.sort(key=lambda row: row.number or 0)
    holds_data = any(each.holds_data for each, _ in extras.values())
    return draft(f"Import of {name[:200]}", Origin.FILE, rows, actor, notes=notes, holds_data=holds_data)


def _field_in(header: str, types: list[AspectType]) -> tuple[AspectType, str] | None:
    """Reads a header of the form TYPE.FIELD. The field may be misspelt: the check of each row says so."""
    parts = [part.strip() for part in header.split(".")]
    for cut in range(min(len(parts) - 1, 4), 0, -1):
        text = ".".join(parts[:cut]).lower()
        if any(text in (each.key.lower(), each.type_id.lower(), each.title.lower()) for each in types):
            aspect_type, field = type_among(types, text), ".".join(parts[cut:])
            spelt = {name.lower(): name for name in fields_of(aspect_type.editable_template)}
            return aspect_type, spelt.get(field.lower(), field)
    return None


def _unreadable(problem: Problem) -> BulkRow:
    return BulkRow(number=problem.row, state=BulkRow.State.PROBLEM, message=str(problem))


def _row(
    row: Row, sheet: Sheet, extras: dict[str, tuple[AspectType, str]], headers: dict[str, str]
) -> BulkRow:
    cells, name = row.cells, row.cells["table"]
    if not name:
        return _unreadable(sheet.problem(row, "table", "It names no table."))
    place = {part: cells[part] for part in ("project", "dataset") if cells.get(part)}
    if not re.search("[/:`]", name) and name.count(".") < 2 and name != ".".join(place.values()):
        parts = [*([] if "." in name else [place.get("dataset")]), name]
        name = ".".join(filter(None, [place.get("project"), *parts])) if all(parts) else name
    aspects: dict[str, dict[str, str]] = {}
    for header, (aspect_type, field) in extras.items():
        if cells[header]:
            aspects.setdefault(aspect_type.key, {})[field] = cells[header]
    owner = {role: cells[role] for role in _OWNER_COLUMNS if cells.get(role)}
    # People fill a cell that they have nothing to say about with a dash.
    owner = {
        role: text
        for role, text in owner.items()
        if role in ("classification", "retention") or not is_placeholder(text)
    }
    wanted: dict[str, Any] = {"owner": owner, "aspects": aspects, "headers": headers, "place": place}
    if (keeps := cells.get("keep_on_call", "").lower()) in _YES:
        wanted["keep_on_call"] = True
    elif keeps not in _NO:
        return _unreadable(sheet.problem(row, "keep_on_call", "Write yes, or leave it empty."))
    return BulkRow(number=row.number, name=name, column=cells.get("column", ""), wanted=wanted)
