"""A steward marks a column that personal data reaches, or says why it holds none."""

import contextlib

from django.db import transaction

from catalog_app.aspects.current import aspects_by_entry
from catalog_app.aspects.models import AspectType
from catalog_app.aspects.sensitivity import marks_sensitive
from catalog_app.edits.aspects import save_aspect
from catalog_app.entries.models import Entry
from catalog_app.entries.names import TypeName
from lineage_app.graph.models import Node
from lineage_app.personal_data.models import Dismissal
from lineage_app.personal_data.propagation import DISMISSED, MARKED, Finding, follow_personal_data
from portal.accounts.models import User
from portal.audit import log
from portal.db.locks import lock_catalog
from portal.errors import InvalidFields, PortalError, StateConflict
from portal.sources.services import PORTAL_SOURCE

CHOICES = ("accept", "dismiss", "reopen")
LONGEST_REASON = 1000


@transaction.atomic
def decide(places: list[tuple[str, str]], choice: str, reason: str, *, actor: User) -> None:
    """Each place is an FQN and a column. All are decided, or none."""
    for problem in decide_each(places, choice, reason, actor=actor).values():
        raise problem


@transaction.atomic
def decide_each(
    places: list[tuple[str, str]], choice: str, reason: str, *, actor: User
) -> dict[tuple[str, str], PortalError]:
    """Decides the places that can be decided, and returns why the others cannot."""
    lock_catalog()
    if choice == "dismiss" and not 0 < len(reason := reason.strip()) <= LONGEST_REASON:
        raise InvalidFields(
            {"reason": f"Say why, for the auditor, in at most {LONGEST_REASON:,} characters."}
        )
    findings = {(each.card.fqn, each.column): each for each in follow_personal_data(actor)}
    problems = {}
    for fqn, column in places:
        finding = findings.get((fqn, column.lower()))
        try:
            if (
                finding is None
                or finding.status == MARKED
                or (choice == "reopen") != (finding.status == DISMISSED)
            ):
                raise StateConflict(
                    f"{fqn[:300]} {column[:300]} has been decided, or personal data no longer reaches it."
                )
            with transaction.atomic():
                if choice == "accept":
                    _mark(finding, actor)
                else:
                    _dismiss(finding, reason if choice == "dismiss" else None, actor)
        except PortalError as error:
            problems[fqn, column] = error
    return problems


def _dismiss(finding: Finding, reason: str | None, actor: User) -> None:
    """No reason reopens it."""
    card = finding.card
    Dismissal.objects.filter(node=card.id, column=finding.column).delete()
    if reason:
        fed_by = [[each.id, column] for each, column in finding.fed_by]
        Dismissal.objects.create(
            node_id=card.id, column=finding.column, fed_by=fed_by, reason=reason, by_name=actor.username
        )
    subject = Entry(pk=card.entry_id) if card.entry_id else Node(pk=card.id)
    action = "personal_data.dismissed" if reason else "personal_data.reopened"
    log.record(action, subject, card.label, actor, after={"column": finding.column, "reason": reason})


def _mark(finding: Finding, actor: User) -> None:
    """Marks the column, if possible with the aspect that marks its source, so Dataplex gets it too."""
    card, (source, source_column) = finding.card, finding.first_source
    if not (card.entry_id and finding.column):
        cause = "Its columns are not traced" if card.entry_id else "It is not in the catalog"
        raise PortalError(f"{card.label} cannot be marked from here. {cause}.")
    entry = Entry.objects.get(pk=card.entry_id)
    for each in aspects_by_entry(filter(None, [source.entry_id])).get(source.entry_id or 0, []):
        is_its_mark = each.path.lower() == f"schema.{source_column}" and marks_sensitive(each.type, each.data)
        if is_its_mark and each.exists and not each.type.holds_data:
            with contextlib.suppress(PortalError):
                save_aspect(entry, each.type, each.data, actor=actor, column=finding.column)
                return
    try:
        save_aspect(
            entry,
            own_mark("derived-personal-data", "Derived personal data"),
            {},
            actor=actor,
            column=finding.column,
        )
    except InvalidFields as error:
        raise PortalError(" ".join(error.problems.values())) from error


def own_mark(type_id: str, title: str) -> AspectType:
    name = TypeName(PORTAL_SOURCE, "global", type_id)
    described = name._asdict() | {
        "origin": AspectType.Origin.PORTAL,
        "display_name": title,
        "marks_sensitive": AspectType.Marks.ALWAYS,
        "template": {"type": "record", "recordFields": [{"name": "note", "index": 1, "type": "string"}]},
    }
    return AspectType.objects.get_or_create(key=str(name), defaults=described)[0]
