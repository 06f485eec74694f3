"""A glossary as a spreadsheet: a row for each term."""

import functools

from catalog_app.glossary.files.contents import Contents
from catalog_app.glossary.files.plans import Mistake, Wanted
from catalog_app.glossary.presenters import Words, as_text
from catalog_app.glossary.validation import MOST_TERMS
from catalog_app.glossary.workspace import Workspace
from catalog_app.terms.models import Glossary
from catalog_app.terms.text import (
    PATH_SEPARATOR,
    STEWARD,
    Contact,
    contact_text,
    contacts_in,
    items_in,
    listed,
)
from portal.accounts.viewer import Viewer
from portal.files.cells import LONGEST_CELL, SheetError, tidied
from portal.files.sheet_reader import Layout, Problem, Sheet, read_sheet
from portal.files.sheet_writer import LONGEST_XLSX_CELL, cell_text, sheet_bytes

LAYOUT = Layout(
    headers={
        "term": ["term name", "business term", "glossary term", "terms", "name", "display name"],
        "definition": ["business definition", "definitions", "description", "meaning"],
        "category": ["categories", "parent category", "domain", "subject area"],
        "subcategory": ["subdomain"],
        "synonyms": [
            "synonym",
            "also known as",
            "aka",
            "aliases",
            "alias",
            "acronyms",
            "acronym",
            "abbreviation",
        ],
        "related": ["related terms", "related term", "see also"],
        "steward": ["stewards", "data steward", "data stewards", "business steward"],
        "owner": ["owners", "business owner", "data owner"],
        "contacts": ["contact"],
        "status": ["state"],
        "replaced_by": ["replacement"],
        "overview": ["long description", "details"],
        "links": ["linked to", "linked columns"],
        "reason": [],
        "portal_id": [],
    },
    required=["term"],
)
CLEARS = "-"
TOO_LONG = "(too long for a cell)"
# The exported columns, with the fields that they hold.
_FIELDS = {
    "term": "name",
    **{name: name for name in ("definition", "category", "synonyms", "related")},
    "steward": "contacts",
    **{name: name for name in ("contacts", "status")},
    "replaced_by": "replacement",
    **{name: name for name in ("overview", "links")},
}
_CONTACT_COLUMNS = ["contacts", "steward", "owner"]
_LISTS = ("synonyms", "related", "links")


def _cell(column: str, words: Words) -> str:
    if column not in ("steward", "contacts"):
        return as_text(words[_FIELDS[column]])
    is_steward = column == "steward"
    fitting = (each for each in words["contacts"] if (each["role"] == STEWARD) == is_steward)
    return listed(contact_text(each, with_role=not is_steward) for each in fitting)


def glossary_as_sheet(glossary: Glossary, kind: str, user: Viewer) -> bytes:
    most = (LONGEST_XLSX_CELL if kind == "xlsx" else LONGEST_CELL) - 1
    rows = [
        [
            *(text if len(text := _cell(column, words)) <= most else TOO_LONG for column in _FIELDS),
            term.resource_id,
        ]
        for term, words in Contents(Workspace(), glossary, user).in_reading_order()
    ]
    return sheet_bytes(kind, [*_FIELDS, "portal_id"], rows)


def read_glossary_sheet(content: bytes, encoding: str) -> Sheet:
    sheet = read_sheet(content, LAYOUT, encoding)
    if len(sheet.rows) > MOST_TERMS:
        raise SheetError(f"The file has {len(sheet.rows):,} terms, and a glossary at most {MOST_TERMS:,}.")
    if not sheet.rows and not sheet.problems:
        raise SheetError("The file has a header, and no terms.")
    return sheet


def wanted_in(sheet: Sheet) -> list[Wanted]:
    """A row that is there twice counts once."""
    distinct = {tuple(sorted(row.cells.items())): row for row in reversed(sheet.rows)}
    return [
        Wanted(
            row.number,
            row.cells["term"],
            row.cells.get("portal_id", ""),
            functools.partial(_words_in, row.cells),
            row.cells.get("reason", ""),
        )
        for row in sorted(distinct.values(), key=lambda row: row.number)
    ]


def problem_of(sheet: Sheet, mistake: Mistake) -> Problem:
    columns = [column for column, name in _FIELDS.items() if name == mistake.field] + (
        ["owner"] if mistake.field == "contacts" else []
    )
    return Problem(mistake.place, next(filter(None, map(sheet.columns.get, columns)), ""), mistake.cause)


def _words_in(cells: dict[str, str], current: Words) -> Words:
    said = {
        column: "" if text == CLEARS else text for column, text in cells.items() if text and text != TOO_LONG
    }
    if inner := said.get("subcategory"):
        said["category"] = PATH_SEPARATOR.join(filter(None, [said.get("category"), inner]))
    # Reading a cell tidies it, which must not count as a change.
    same = {
        column
        for column in said.keys() & _FIELDS.keys()
        if current[_FIELDS[column]]
        and not inner
        and cells.get(column) == tidied(cell_text(_cell(column, current)))
    }
    words: Words = {}
    for column in said.keys() & _FIELDS.keys() - {"term", "steward", "contacts"}:
        name = _FIELDS[column]
        words[name] = (
            current[name] if column in same else items_in(said[column]) if name in _LISTS else said[column]
        )
    if roles := {column: said[column] for column in _CONTACT_COLUMNS if column in said.keys() - same}:
        words["contacts"] = _contacts(roles, current["contacts"])
    return words


def _contacts(cells: dict[str, str], contacts: list[Contact]) -> list[Contact]:
    """Each column stands for the contacts of its role, and `contacts` for all but the stewards."""
    for column, text in cells.items():
        role = {"steward": STEWARD, "owner": "Owner"}.get(column, "")
        others = [each for each in contacts if (each["role"] != role if role else each["role"] == STEWARD)]
        contacts = others + contacts_in(text, role)
    return contacts
