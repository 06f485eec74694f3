"""Imports a spreadsheet of terms: previewed first, and then applied whole or not at all."""

import uuid
from collections import Counter
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from catalog_app.glossary.editor import Editor
from catalog_app.glossary.files.plans import Plan, Planned
from catalog_app.glossary.files.sheet import problem_of, read_glossary_sheet, wanted_in
from catalog_app.glossary.history import field_changes
from catalog_app.glossary.presenters import glossary_called
from catalog_app.glossary.services import RESOURCE_ID, new_glossary
from catalog_app.terms.models import Category, Glossary, GlossaryImport
from catalog_app.terms.text import new_id
from portal.accounts.viewer import Viewer
from portal.audit import log
from portal.db.locks import lock_catalog, previewing
from portal.errors import InvalidFields, PortalError, StateConflict
from portal.files.sheet_reader import Problem, Row, Sheet
from portal.files.text import UTF8

DEFAULT_GLOSSARY = "Business glossary"
CHANGES = ("new", "changed", "proposed", "unchanged")
State = GlossaryImport.State
_PREVIEWS_KEPT = timedelta(days=7)
_MOST_NOTES = 20


def only_glossary(user: Viewer) -> Glossary | None:
    known = list(Glossary.objects.visible_to(user).live().select_related("source"))
    if len(known) > 1:
        raise InvalidFields(
            {"glossary": f"Name one of the glossaries: {', '.join(each.key for each in known)}."}
        )
    return next(iter(known), None)


def read_import(
    content: bytes, file_name: str, glossary: str, *, actor: Viewer, encoding: str = UTF8
) -> GlossaryImport:
    """Reads an upload into an import that is not planned or saved yet.

    `glossary` is the only one by default, and is made if it is not there.
    """
    sheet = read_glossary_sheet(content, encoding)
    known = glossary_called(glossary, actor) if glossary else only_glossary(actor)
    if not known and ("/" in glossary or glossary.count(".") > 1):
        raise InvalidFields({"glossary": f"There is no glossary {glossary[:300]}. Sync its project first."})
    rows = [vars(row) for row in sheet.rows]
    return GlossaryImport(
        file_name=file_name[:300],
        glossary_key=known.key if known else glossary.strip() or DEFAULT_GLOSSARY,
        source=known.source if known else None,
        sheet=vars(sheet) | {"rows": rows, "problems": list(map(asdict, sheet.problems))},
        batch=uuid.uuid4(),
        author=actor.person,
    )


def _planned(file: GlossaryImport, actor: Viewer) -> Plan:
    """Plans the import, and sets the counts and notes that its page shows."""
    stored, editor, notes = file.sheet, Editor(actor=actor, batch=file.batch), []
    sheet = Sheet(
        **stored
        | {
            "rows": [Row(**each) for each in stored["rows"]],
            "problems": [Problem(**each) for each in stored["problems"]],
        }
    )
    glossary = glossary_called(key := file.glossary_key, actor)
    if glossary is None:
        if file.source:
            raise StateConflict(f"The glossary {key} has been deleted.")
        is_id = RESOURCE_ID.fullmatch(key)
        name = key.replace("-", " ").capitalize() if is_id else key
        glossary = new_glossary(editor, name, resource_id=key if is_id else new_id(name, "glossary", ()))
        notes.append(f"The glossary {name} is new, and lives in the portal alone.")
    plan = Plan(editor, glossary, wanted_in(sheet), "row")
    if added := [editor.path(each.node.pk) for each in plan.changes if isinstance(each.node, Category)]:
        notes.append(f"New categories: {_some_of(added)}.")
    if sheet.ignored:
        notes.append(f"These columns are not read: {_some_of(sheet.ignored)}.")
    problems = sheet.problems + [problem_of(sheet, each) for each in plan.mistakes]
    file.errors = [
        str(each) if each.row else each.cause for each in sorted(problems, key=lambda each: each.row)
    ]
    faulty = {each.row for each in problems}
    file.terms = [_shown(each) for each in plan.terms if each.wanted.place not in faulty]
    file.notes = notes + plan.notes[:_MOST_NOTES]
    return plan


def _some_of(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NOTES:,} more" if len(names) > _MOST_NOTES else ""
    return "; ".join(name[:200] for name in names[:_MOST_NOTES]) + more


def _shown(each: Planned) -> dict[str, Any]:
    cells = (
        [] if each.change == "unchanged" else field_changes({} if each.is_new else each.before, each.after)
    )
    return {name: each.after[name] for name in ("name", "definition", "category", "synonyms", "status")} | {
        "change": each.change,
        "row": each.wanted.place,
        "cells": [{"field": one.field, "before": one.before, "after": one.after} for one in cells],
    }


def counts_of(file: GlossaryImport) -> dict[str, int]:
    counted = Counter(each["change"] for each in file.terms)
    return {change: counted[change] for change in CHANGES}


def preview(file: GlossaryImport, *, actor: Viewer) -> GlossaryImport:
    """Changes nothing."""
    with transaction.atomic(), previewing():
        _planned(file, actor)
        transaction.set_rollback(True)
    return file


def keep_preview(file: GlossaryImport, *, actor: Viewer) -> GlossaryImport:
    preview(file, actor=actor).save()
    GlossaryImport.objects.filter(
        state=State.PREVIEW, created_at__lt=timezone.now() - _PREVIEWS_KEPT
    ).delete()
    return file


def apply_import(file: GlossaryImport, *, actor: Viewer) -> GlossaryImport:
    """A preview that was kept is applied only if it still shows what would happen. If not, it is renewed."""
    with transaction.atomic():
        lock_catalog()
        if file.pk:
            file.refresh_from_db(fields=["state", "sheet", "terms", "errors"])
        if file.state != State.PREVIEW:
            raise StateConflict(f"This import has been {file.state}.")
        seen = _effect_of(file)
        plan = _planned(file, actor)
        is_as_seen = not file.pk or seen == _effect_of(file)
        if is_as_seen and not file.errors:
            plan.save()
            file.state, file.sheet, file.source = State.APPLIED, {}, plan.glossary.source
            file.glossary_key = plan.glossary.key
            file.save(update_fields=["state", "sheet", "source", "glossary_key"] if file.pk else None)
            log.record("glossary.imported", file, file.file_name, actor, after=counts_of(file))
            return file
        transaction.set_rollback(True)
    if is_as_seen:
        raise PortalError("The file has errors, so nothing was imported.")
    file.save()
    raise StateConflict(
        "The glossary has changed since the preview, so nothing was imported.",
        remedy="Look at the new preview.",
    )


def _effect_of(file: GlossaryImport) -> list[Any]:
    return [file.errors, *((each["row"], each["change"], each["cells"]) for each in file.terms)]
