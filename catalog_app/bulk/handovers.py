"""Starts a bulk change that passes on what a team or a person has. It ends in a preview."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Q

from catalog_app.aspects.contributed import DBT
from catalog_app.bulk import drafts, other_places
from catalog_app.bulk.leavers import Leaver
from catalog_app.bulk.models import BulkChange, BulkRow
from catalog_app.entries.models import Entry
from catalog_app.entries.owner_names import Named, Spellings, key_of_owner, owners_in, written
from catalog_app.ownership.claims import winning
from catalog_app.ownership.models import Owner, OwnershipPolicy
from catalog_app.ownership.permissions import check_maintains_anything, check_speaks_for
from catalog_app.ownership.rules import departed_people
from catalog_app.ownership.selectors import may_name, owner_called, person_called
from portal.accounts.models import User
from portal.accounts.viewer import Viewer
from portal.db.rows import new_row
from portal.errors import InvalidFields
from portal.people.services import user_called

Origin = BulkChange.Origin
_LONGEST_NAME = 300


def draft_handover(giver: str, successor: str, *, actor: Viewer, on_call: str = "") -> BulkChange:
    """Each of the two is a team, an address or a user name."""
    check_maintains_anything(actor)
    giver, heir = giver.strip(), _successor(successor, "successor")
    if len(giver) > _LONGEST_NAME or len(owners_in(giver)) > 1:
        raise InvalidFields({"giver": "Name one team or one person."})
    team, person, user = owner_called(giver), person_called(giver), user_called(giver)
    # A label such as owner=ada makes a team of a user name, but a team that is set up is no person.
    if (
        team
        and not team.address
        and not owners_in(giver)[0]["address"]
        and (team.is_curated or not (person or user))
    ):
        _check_differ(team.key, heir)
        rows, notes = _team_rows(team, heir, on_call, actor), []
    else:
        leaver = _leaver(giver, person, user or (person and user_called(person["address"])), heir)
        rows = list(_leaver_rows(leaver, actor)) if leaver.names else []
        notes = drafts.notes_on_new_teams([written(heir)], actor)
    if not rows:
        raise InvalidFields({"giver": f"Nothing names {giver or 'that'} as an owner, a contact or a member."})
    return drafts.draft(
        f"Hand over from {giver} to {heir['name']}", Origin.HANDOVER, rows, actor, notes=notes
    )


def draft_reassignment(owner: Owner, entry_ids: list[int], successor: str, *, actor: User) -> BulkChange:
    """Drafts the change that gives these entries to another owner during a review.

    Their other owners stay.
    """
    heir = _successor(successor, "team")
    _check_differ(owner.key, heir)
    entries = drafts.visible_assets(actor).owned_by([owner.pk]).filter(pk__any=entry_ids).order_by("id")
    rows = [_row_passing_on(entry, owner, heir, "") for entry in entries]
    if not rows:
        raise InvalidFields({"entries": f"{owner.name} no longer owns any of these."})
    notes = drafts.notes_on_new_teams([written(heir)], actor)
    return drafts.draft(f"Assign to {heir['name']}", Origin.REVIEW, rows, actor, notes=notes)


def _successor(text: str, field: str) -> Named:
    text = text.strip()
    named = owners_in(text) if len(text) <= _LONGEST_NAME else []
    if len(named) != 1:
        raise InvalidFields({field: "Name the team or the person that takes over."})
    team, person, user = owner_called(text), person_called(text), user_called(text)
    if team and not team.address and (team.is_curated or not person):
        return Named(name=team.name, address="")
    if user and not person:
        raise InvalidFields(
            {field: f"{user.username} has no address, so no table can name them. An admin can set one."}
        )
    if departed_people().include(successor := person or named[0]):
        raise InvalidFields({field: f"{text} is deactivated."})
    return successor


def _check_differ(giver_key: str, successor: Named) -> None:
    if giver_key == key_of_owner(successor):
        raise InvalidFields({"successor": "That is who has it now. Name somebody else."})


def _team_rows(team: Owner, successor: Named, on_call: str, actor: Viewer) -> list[BulkRow]:
    # What inherits its owner follows by itself.
    owned = drafts.visible_assets(actor).owned_by([team.pk]).filter(inherited_from=None).order_by("id")
    if entries := list(owned.only("claims")):
        check_speaks_for(actor, team)
    return [_row_passing_on(entry, team, successor, on_call) for entry in entries]


def _row_passing_on(entry: Entry, owner: Owner, successor: Named, on_call: str) -> BulkRow:
    """Sets the team, unless that would also remove the others who are named beside this owner."""
    claim, wanted = winning(entry.claims), dict[str, Any]()
    values = drafts.owner_values({"on_call": on_call})
    if owner.address or (claim and len(claim["owners"]) > 1):
        names = [owner.address or owner.name, *(alias.address or alias.name for alias in owner.aliases.all())]
        wanted["leaver"] = Leaver(
            owner.address, names, written(successor), _pager_of(successor), pins=True
        )._asdict()
    else:
        values["team"] = written(successor)
    return BulkRow(entry_id=entry.pk, wanted=wanted | {"owner": values})


def _pager_of(successor: Named) -> str:
    team = None if successor["address"] else owner_called(successor["name"])
    return (team and team.on_call) or written(successor)


def _leaver(giver: str, person: Named | None, user: User | None, successor: Named) -> Leaver:
    address = person["address"] if person else ""
    _check_differ(address, successor)
    known = Owner.objects.filter(Q(key=address) | Q(merged_into__key=address))
    names = [
        *(person.values() if person else []),
        *(user.names if user else []),
        *(each.name for each in known),
    ]
    # A team that is set up keeps its name, even if a person goes by the same.
    teams = Owner.objects.teams().filter(
        is_curated=True, merged_into=None, key__in=Spellings.of(map(str, names)).keys
    )
    spared = list(teams.values_list("key", flat=True))
    return Leaver(
        address, sorted(set(map(str, names))), written(successor), _pager_of(successor), spared=spared
    )


def _leaver_rows(leaver: Leaver, actor: Viewer) -> Iterator[BulkRow]:
    spellings, policy = leaver.spellings, OwnershipPolicy.current()
    yield from other_places.rows_for(leaver, actor)
    # With an order in the query, PostgreSQL may go through all entries by their ids.
    ids = list(Entry.objects.filter(may_name(spellings)).values_list("pk", flat=True))
    for entry in drafts.visible_assets(actor).filter(pk__any=ids).order_by("id").iterator(1000):
        if leaver.is_named_by(entry):
            yield new_row(BulkRow, entry_id=entry.pk, wanted={"leaver": leaver._asdict()})
        if left := " ".join(_work_left(entry, spellings, policy)):
            state, name = BulkRow.State.LEFT, entry.unique_label
            yield new_row(
                BulkRow, entry_id=entry.pk, state=state, name=name, owners_before=entry.owners, message=left
            )


def _work_left(entry: Entry, leaver: Spellings, policy: OwnershipPolicy) -> Iterator[str]:
    for key, value in sorted(entry.labels.items()):
        is_about_owners = "owner" in key.lower() or key.lower() in policy.team_labels + policy.on_call_labels
        if is_about_owners and leaver.occur_in(value):
            yield f"The label {key} says {value}. The portal cannot write labels, so change it at the source."
    for claim in entry.claims:
        if claim["rule"] == DBT and any(map(leaver.include, claim["owners"] + claim.get("left", []))):
            yield "Its dbt project names them as an owner. Change it there."
