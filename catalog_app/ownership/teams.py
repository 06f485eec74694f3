"""Setting up teams, and merging the spellings of one."""

import difflib
from typing import Any

from django.db import transaction
from django.db.models import Q

from catalog_app.entries.derived import refresh_soon
from catalog_app.entries.models import Entry
from catalog_app.ownership.claims import bare_name, team_key
from catalog_app.ownership.models import Confirmation, Owner, team_words
from catalog_app.ownership.permissions import check_speaks_for_team
from portal.accounts.models import User
from portal.audit import log
from portal.errors import InvalidFields, NotAllowed, PortalError, StateConflict
from portal.locks import Lock, hold_until_commit

_MOST_NAMES_OFFERED = 500
_LONGEST = {"name": 200, "description": 2000, "on_call": 1000}
_MOST_CONTACTS = 20


def team_names(user: User) -> list[str]:
    return list(Owner.objects.visible_to(user).values_list("name", flat=True)[:_MOST_NAMES_OFFERED])


def team_called(name: str) -> Owner | None:
    """By any of its spellings."""
    team = Owner.objects.select_related("merged_into").filter(key=team_key(name.strip())).first()
    return team and (team.merged_into or team)


def described(team: Owner) -> dict[str, Any]:
    return {
        "name": team.name,
        "description": team.description,
        "on_call": team.on_call,
        "contacts": team.contacts,
        "members": sorted(member.username for member in team.members.all()),
        "aliases": sorted(alias.name for alias in team.aliases.all()),
    }


def _check_texts(changes: dict[str, Any]) -> None:
    problems = {
        name: f"Give at most {most:,} characters."
        for name, most in _LONGEST.items()
        if len(changes.get(name, "")) > most
    }
    if "name" in changes and not team_words(changes["name"]).strip():
        problems["name"] = "A team's name needs a letter or a digit."
    contacts = changes.get("contacts", [])
    if len(contacts) > _MOST_CONTACTS or any(len(each) > 500 for each in contacts):
        problems["contacts"] = f"Give at most {_MOST_CONTACTS} contacts, of at most 500 characters each."
    if problems:
        raise InvalidFields(problems)


def _people_named(names: list[str]) -> list[User]:
    people = []
    for name in names:
        found = list(User.objects.filter(username=name)) or list(
            User.objects.filter(Q(username__iexact=name) | Q(email__iexact=name))
        )
        if len(found) != 1:
            problem = (
                f"Several people have the address {name}." if found else f"There is no user {name[:200]}."
            )
            raise InvalidFields({"members": f"{problem} An admin adds people under Set-up."})
        people += found
    return people


@transaction.atomic
def add_team(name: str, *, actor: User | None, **changes: Any) -> Owner:
    """Or sets up the one that has this name already."""
    hold_until_commit(Lock.CATALOG)
    _check_texts({"name": name})
    team = team_called(name) or Owner.called(name.strip())
    team.save()
    return change_team(team, actor=actor, **changes)


@transaction.atomic
def change_team(team: Owner, *, actor: User | None, **changes: Any) -> Owner:
    """Takes name, description, on_call, contacts and members. The team may come back under another id."""
    hold_until_commit(Lock.CATALOG)
    team = Owner.objects.get(pk=team.pk)
    check_speaks_for_team(actor, team)
    _check_texts(changes)
    before, was_curated = described(team), team.is_curated
    name = changes.pop("name", team.name).strip()
    members = _people_named(changes.pop("members", before["members"]))
    regroups = name != team.name or sorted({each.username for each in members}) != before["members"]
    if regroups and actor and not actor.is_steward:
        raise NotAllowed("Only a steward can rename a team or change its members.")
    if team_key(name) != team.key:
        team = _renamed(team, name, actor)
    team.__dict__.update(changes, name=name, words=team_words(name), is_curated=True)
    team.save()
    team.members.set(members)
    if (after := described(team)) != before or not was_curated:
        log.record("team.changed", team, team.name, actor, before=before, after=after)
    if team.on_call != before["on_call"] or (name != before["name"] and after["aliases"]):
        _refresh_entries_of(team)
    return team


def follow_group_rules(user: User, wanted: set[str], named: set[str]) -> None:
    """Puts a person into the wanted teams, and takes them out of the others that rules name."""
    own = {team_called(name) or add_team(name, actor=None) for name in wanted}
    for team in own | {team for name in named if (team := team_called(name))}:
        members = set(team.members.values_list("username", flat=True))
        if (user.username in members) != (team in own):
            change_team(team, actor=None, members=sorted(members ^ {user.username}))


def _renamed(team: Owner, name: str, actor: User | None) -> Owner:
    """Entries go on giving the old name, so that becomes an alias."""
    successor = Owner.objects.filter(key=team_key(name)).first() or Owner.called(name)
    if (
        successor.pk
        and successor.merged_into_id != team.pk
        and (successor.merged_into_id or successor.is_curated or successor.entries.exists())
    ):
        raise InvalidFields({"name": f"Another team is called {name}. To join them, merge this one into it."})
    successor.name, successor.merged_into = name, None
    successor.description, successor.on_call, successor.contacts = (
        team.description,
        team.on_call,
        team.contacts,
    )
    successor.save()
    return merge_teams(team, successor, actor=actor)


def _refresh_entries_of(*teams: Owner) -> None:
    refresh_soon(Entry.objects.filter(team__in=teams, inherited_from=None).values_list("pk", flat=True))


@transaction.atomic
def merge_teams(spelling: Owner, into: Owner, *, actor: User | None) -> Owner:
    """Nothing is written to Dataplex: entries keep their spelling, and the portal reads it as the other."""
    hold_until_commit(Lock.CATALOG)
    spelling, into = Owner.objects.get(pk=spelling.pk), Owner.objects.get(pk=into.pk)
    if spelling == into:
        raise PortalError(f"That is {into.name} already.")
    if spelling.merged_into_id or into.merged_into_id:
        raise StateConflict("One of these teams has been merged since you looked.")
    before = described(into)
    Owner.objects.filter(Q(pk=spelling.pk) | Q(merged_into=spelling)).update(merged_into=into)
    into.members.add(*spelling.members.all())
    into.description, into.on_call = (
        into.description or spelling.description,
        into.on_call or spelling.on_call,
    )
    into.contacts, into.is_curated = list(dict.fromkeys(into.contacts + spelling.contacts)), True
    into.save()
    Confirmation.objects.filter(team=spelling).update(team=into)
    log.record("team.merged", into, into.name, actor, before=before, after=described(into))
    _refresh_entries_of(spelling, into)
    return into


@transaction.atomic
def separate_alias(alias: Owner, *, actor: User | None) -> None:
    """Makes a merged spelling a team again, and takes back the members and confirmations that it brought."""
    hold_until_commit(Lock.CATALOG)
    team = Owner.objects.filter(aliases=alias).first()
    if team is None:
        raise StateConflict(f"{alias.name} is not merged into another team.")
    before = described(team)
    Owner.objects.filter(pk=alias.pk).update(merged_into=None)
    for merge in log.records_about(team).filter(action="team.merged"):
        was, became = merge.before or {}, merge.after or {}
        if alias.name in {*became["aliases"]} - {*was["aliases"]}:
            team.members.remove(*alias.members.exclude(username__in=was["members"]))
            break
    Confirmation.objects.filter(team=team, team_name=alias.name).update(team=alias)
    log.record("team.separated", team, team.name, actor, before=before, after=described(team))
    _refresh_entries_of(team)


def likely_spellings(team: Owner, user: User) -> list[Owner]:
    """Other teams whose names look like this one's."""
    others = list(Owner.objects.visible_to(user).exclude(pk=team.pk))

    def stem(each: Owner) -> str:
        return bare_name(each.name.partition("@")[0]).replace("-", "")

    close = difflib.get_close_matches(stem(team), set(map(stem, others)), 5, 0.86)
    return [each for each in others if stem(each) in close]
