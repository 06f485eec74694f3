"""Certifies or deprecates an entry. The edit itself records who did it, and when."""

from django.db import transaction
from django.utils import timezone

from catalog_app.aspects.current import aspects_by_entry
from catalog_app.aspects.lifecycle import CERTIFIED_FOR, set_elsewhere
from catalog_app.aspects.models import AspectEdit, AspectType
from catalog_app.aspects.own_types import NEITHER, STATUS, own_type
from catalog_app.edits.own_aspects import WHEN_CERTIFICATIONS_END, checked_day
from catalog_app.edits.services import Editor
from catalog_app.entries.hidden_names import names_a_hidden_entry
from catalog_app.entries.lookup import entry_for_each
from catalog_app.entries.models import CERTIFIED, DEPRECATED, Entry
from catalog_app.ownership.permissions import check_maintains
from portal.accounts.viewer import Viewer
from portal.errors import InvalidFields, PortalError, StateConflict

STATES = (CERTIFIED, DEPRECATED, NEITHER)
LONGEST_REASON = 1000


def drop_hidden_replacements(actor: Viewer) -> None:
    """A deprecation stops naming a replacement that some of its readers may no longer see."""
    deprecated = Entry.objects.live().filter(lifecycle=DEPRECATED).values_list("pk", flat=True)
    stored = AspectType.objects.filter(type_id=STATUS)
    for pk, aspects in aspects_by_entry(deprecated, stored).items():
        for aspect in (each for each in aspects if each.data.get("replacement")):
            if not names_a_hidden_entry(str(aspect.data["replacement"]), Entry.objects.get(pk=pk)):
                continue
            editor, cleared = Editor([pk], actor=actor, is_vetted=True), {"replacement": None}
            try:
                editor.edit(pk, editor.aspect(pk, aspect.type, aspect.path), cleared)
            except StateConflict:
                # No edit can follow one that is in conflict, so the last one clears the name.
                last = aspect.edits[-1]
                AspectEdit.objects.filter(pk=last.pk).update(changes=last.changes | cleared)
                editor.touched.add(pk)
            editor.save()


def _replacement(name: str, entry: Entry, actor: Viewer) -> str:
    found = entry_for_each(Entry.objects.visible_to(actor).assets().live(), [name])[name]
    if isinstance(found, PortalError):
        raise InvalidFields({"replacement": str(found)})
    if found == entry or found.lifecycle == DEPRECATED:
        raise InvalidFields({"replacement": "Name another table, which is not deprecated."})
    return found.unique_label


@transaction.atomic
def set_status(
    entry: Entry, state: str, reason: str = "", until: str = "", replacement: str = "", *, actor: Viewer
) -> None:
    """`until` is the last day of a certification, or the one on which a deprecated entry goes."""
    editor, today = Editor([entry.pk], actor=actor), timezone.now().date()
    check_maintains(actor, editor.entries[entry.pk])
    if state not in STATES:
        raise InvalidFields({"state": f"Give one of {', '.join(STATES)}."})
    if len(reason := reason.strip()) > LONGEST_REASON or not (reason or state == NEITHER):
        raise InvalidFields({"reason": f"Say why, in at most {LONGEST_REASON:,} characters."})
    day = checked_day(until) if until else None
    if state == CERTIFIED and (day := day or today + CERTIFIED_FOR) < today:
        raise InvalidFields({"date": WHEN_CERTIFICATIONS_END})
    other = set_elsewhere(editor.entries[entry.pk], editor.aspects[entry.pk])
    if state == CERTIFIED and other.state == DEPRECATED:
        raise StateConflict(
            f"It is deprecated by {other.by}, which a certification does not hide.",
            remedy="Change that first.",
        )
    name = replacement.strip() if state == DEPRECATED else ""
    changes = {
        "state": state,
        "reason": reason or None,
        "date": str(day) if day and state != NEITHER else None,
        "replacement": _replacement(name, entry, actor) if name else None,
    }
    editor.edit(entry.pk, editor.aspect(entry.pk, own_type(STATUS)), changes)
    editor.save()
