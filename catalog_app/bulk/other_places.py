"""The rows of a handover that change a team's page or a glossary term's contacts, and not an aspect."""

from collections.abc import Iterator

from django.db import transaction

from catalog_app.aspects.fields import as_text
from catalog_app.aspects.merge import Data
from catalog_app.bulk.leavers import Leaver
from catalog_app.bulk.models import BulkRow
from catalog_app.bulk.plans import Step
from catalog_app.glossary.services import change_node
from catalog_app.ownership.claims import identity_of
from catalog_app.ownership.contacts import contacts_without
from catalog_app.ownership.models import Owner
from catalog_app.ownership.permissions import speaks_for_any
from catalog_app.ownership.selectors import may_be_among
from catalog_app.teams import services
from catalog_app.terms.models import Term
from portal.accounts.models import User
from portal.accounts.viewer import Viewer
from portal.db.lookups import Words
from portal.errors import NotAllowed
from portal.people.services import active_people_at
from portal.stale_guard import check_as_seen

TEAM, TERM = "team page", "glossary term"


def other_place_of(row: BulkRow) -> str:
    """Returns the kind of place that the row changes, or nothing if it edits aspects."""
    return next((place for place in (TEAM, TERM) if place in row.wanted), "")


def rows_for(leaver: Leaver, actor: Viewer) -> Iterator[BulkRow]:
    yield from _team_rows(leaver, actor)
    mentioned = may_be_among(Words("contacts"), leaver.spellings)
    for term in Term.objects.visible_to(actor).live().filter(mentioned).order_by("pk"):
        changed = contacts_without({"identities": term.contacts}, leaver.spellings, leaver.heir, leaver.pager)
        after = {"contacts": list(map(identity_of, changed["identities"] or []))}
        row = BulkRow(entry_id=term.pk, name=term.name, wanted={TERM: term.pk})
        yield from _planned(row, {"contacts": term.contacts}, after, is_allowed=actor.is_steward)


def _team_rows(leaver: Leaver, actor: Viewer) -> Iterator[BulkRow]:
    spellings, heir = leaver.spellings, leaver.heir
    joining = (
        list(active_people_at([heir["address"]]).values_list("username", flat=True)[:1])
        if heir["address"]
        else []
    )
    known = Owner.objects.visible_to(actor).filter(is_curated=True).exclude(key=leaver.address)
    for team in known.prefetch_related("members", "aliases"):
        before, is_heir = services.described(team), services.named(team.name) == heir
        staying = [each.username for each in team.members.all() if not _is_leaver(each, leaver)]
        contacts = (spellings.replaced_in(each, "" if is_heir else leaver.pager) for each in team.contacts)
        after = {
            "on_call": spellings.replaced_in(team.on_call, "" if is_heir else leaver.pager),
            "contacts": list(dict.fromkeys(filter(None, contacts))),
            "members": sorted({*staying, *(joining if len(staying) < len(before["members"]) else [])}),
        }
        is_allowed = speaks_for_any(actor, [team.pk] if after["members"] == before["members"] else [])
        row = BulkRow(name=team.name, wanted={TEAM: team.pk})
        yield from _planned(row, before, after, is_allowed=is_allowed)


def _is_leaver(member: User, leaver: Leaver) -> bool:
    return member.address == leaver.address if leaver.address else member.username in leaver.names


def _planned(row: BulkRow, before: Data, after: Data, *, is_allowed: bool) -> Iterator[BulkRow]:
    """Yields the row if it changes anything."""
    if changed := {field: value for field, value in after.items() if value != before[field]}:
        [place] = row.wanted
        was = {field: before[field] for field in changed}
        row.steps = [Step(type=place, path="", before=was, after=changed, existed=True)]
        row.state = BulkRow.State.READY if is_allowed else BulkRow.State.LEFT
        row.message = "" if is_allowed else "Only a steward can make this change."
        yield row


@transaction.atomic
def change_place(row: BulkRow, *, is_undo: bool, actor: Viewer) -> None:
    [step] = row.steps
    values, expected = (step["before"], step["after"]) if is_undo else (step["after"], step["before"])
    if TEAM in row.wanted:
        team = Owner.objects.get(pk=row.wanted[TEAM])
        team = team.merged_into or team
        check_as_seen(expected, services.described(team), as_text)
        services.change_team(team, actor=actor, **values)
    else:
        if not actor.is_steward:
            raise NotAllowed("Only a steward can change a term.")
        term = Term.objects.get(pk=row.wanted[TERM])
        check_as_seen(expected, {"contacts": term.contacts}, as_text)
        change_node(term, values, actor=actor)
