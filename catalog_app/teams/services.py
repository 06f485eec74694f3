"""Setting up teams, and merging the spellings of one."""

import difflib
import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Q

from catalog_app.derived import refresh_soon
from catalog_app.entries.models import Entry
from catalog_app.entries.owner_names import (
    Named,
    Spellings,
    distinct,
    is_placeholder,
    key_of_owner,
    owners_in,
    team_key,
)
from catalog_app.entries.refresh_queue import Cause
from catalog_app.ownership.claims import bare_name
from catalog_app.ownership.models import Confirmation, Owner
from catalog_app.ownership.permissions import check_speaks_for
from catalog_app.ownership.selectors import owner_called
from portal.accounts.models import User
from portal.accounts.viewer import Viewer
from portal.audit import log
from portal.db.locks import lock_catalog
from portal.errors import InvalidFields, NotAllowed, PortalError, StateConflict
from portal.people.services import user_called

_LONGEST = {"name": 200, "description": 2000, "on_call": 1000}
_MOST_CONTACTS = 20


def described(team: Owner) -> dict[str, Any]:
    return {
        "name": team.name,
        "description": team.description,
        "on_call": team.on_call,
        "contacts": team.contacts,
        "members": sorted(member.username for member in team.members.all()),
        "aliases": sorted(alias.address or alias.name for alias in team.aliases.all()),
    }


def reachable(team: Owner, departed: Spellings) -> tuple[str, list[str]]:
    """The team's on-call and its contacts, without people who are deactivated."""
    on_call, *contacts = (departed.replaced_in(text, "") for text in [team.on_call, *team.contacts])
    return on_call, list(filter(None, contacts))


def _check_texts(changes: dict[str, Any]) -> None:
    problems = {
        name: f"Give at most {most:,} characters."
        for name, most in _LONGEST.items()
        if len(changes.get(name, "")) > most
    }
    if "name" in changes and not any(map(str.isalnum, changes["name"])):
        problems["name"] = "A team's name needs a letter or a digit."
    contacts = changes.get("contacts", [])
    if len(contacts) > _MOST_CONTACTS or any(len(each) > 500 for each in contacts):
        problems["contacts"] = f"Give at most {_MOST_CONTACTS} contacts, of at most 500 characters each."
    if problems:
        raise InvalidFields(problems)


def _people_named(names: list[str]) -> list[User]:
    people = []
    for name in names:
        if (person := user_called(name)) is None:
            is_shared = User.objects.filter(email__iexact=name).exists()
            problem = (
                f"Several people have the address {name}." if is_shared else f"There is no user {name[:200]}."
            )
            raise InvalidFields({"members": f"{problem} An admin adds people under Set-up."})
        people.append(person)
    return people


def named(name: str) -> Named:
    """A name that is one address is a person's. Any other is a team's, whatever it holds."""
    said = owners_in(name)
    return said[0] if len(said) == 1 else Named(name=name.strip(), address="")


def _stored(name: str) -> Owner | None:
    return Owner.objects.filter(key=key_of_owner(named(name))).first()


@transaction.atomic
def add_team(name: str, *, actor: Viewer, **changes: Any) -> Owner:
    lock_catalog()
    if is_placeholder(name):
        raise InvalidFields({"name": f"“{name.strip()[:200]}” is no team. Give a name."})
    stored = _stored(name)
    if stored and (
        known := Owner.objects.visible_to(actor).filter(pk=stored.merged_into_id or stored.pk).first()
    ):
        raise InvalidFields({"name": f"{known.name} exists already. Change it on its own page."})
    return set_up_team(name, actor=actor, **changes)


@transaction.atomic
def set_up_team(name: str, /, *, actor: Viewer, **changes: Any) -> Owner:
    """Changes the team that has this name, and adds it first if there is none."""
    lock_catalog()
    _check_texts({"name": name})
    team = _stored(name) or Owner.named(named(name))
    team.save()
    return change_team(team.merged_into or team, actor=actor, **changes)


@transaction.atomic
def change_team(team: Owner, *, actor: Viewer, **changes: Any) -> Owner:
    """Takes name, description, on_call, contacts and members. The team may come back under another id."""
    lock_catalog()
    team = Owner.objects.get(pk=team.pk)
    check_speaks_for(actor, team)
    _check_texts(changes)
    before, was_curated = described(team), team.is_curated
    name = changes.pop("name", team.name).strip()
    members = _people_named(changes.pop("members", before["members"]))
    regroups = name != team.name or sorted({each.username for each in members}) != before["members"]
    if regroups and not actor.is_steward:
        raise NotAllowed("Only a steward can rename a team or change its members.")
    if name != team.name and key_of_owner(named(name)) != team.key:
        team = _renamed(team, name, actor)
    team.__dict__.update(changes, is_curated=True)
    team.call(name)
    team.save()
    team.members.set(members)
    if (after := described(team)) != before or not was_curated:
        log.record("team.changed", team, team.name, actor, before=before, after=after)
    if team.on_call != before["on_call"] or name != before["name"]:
        _refresh_entries_of([team], Cause.of("team changed", actor))
    if not was_curated and not team.address:
        # A contact that has this name and an address has counted as a person so far.
        namesakes = [each for each in Owner.objects.people() if team_key(each.name) == team.key]
        _refresh_entries_of(namesakes, Cause.of("team added", actor))
    return team


def follow_group_rules(user: User, wanted: set[str], ruled: set[str]) -> None:
    """Puts a person into the wanted teams, and takes them out of the others that rules name."""
    own = {owner_called(name) or _add_ruled_team(name) for name in wanted if not is_placeholder(name)}
    for team in own | {team for name in ruled if (team := owner_called(name))}:
        members = set(team.members.values_list("username", flat=True))
        if (user.username in members) != (team in own):
            # Nothing on an entry follows from a team's members, so a sign-on needs no turn at the catalog.
            (team.members.add if team in own else team.members.remove)(user)
            Owner.objects.filter(pk=team.pk).update(is_curated=True)
            before, after = {"members": sorted(members)}, {"members": sorted(members ^ {user.username})}
            log.record("team.changed", team, team.name, before=before, after=after)


def _add_ruled_team(name: str) -> Owner:
    """No entry names the team yet, so there is nothing to derive again."""
    new = Owner.named(named(name))
    fields = {"name": new.name, "address": new.address, "words": new.words, "is_curated": True}
    team, is_new = Owner.objects.get_or_create(key=new.key, defaults=fields)
    if is_new:
        log.record("team.added", team, team.name)
    return team.merged_into or team


def _renamed(team: Owner, name: str, actor: Viewer) -> Owner:
    """Entries go on giving the old name, so that becomes an alias."""
    successor = _stored(name) or Owner.named(named(name))
    if (
        successor.pk
        and successor.merged_into_id != team.pk
        and (
            successor.merged_into_id
            or successor.is_curated
            or Entry.objects.owned_by([successor.pk]).exists()
        )
    ):
        raise InvalidFields({"name": f"Another team is called {name}. To join them, merge this one into it."})
    successor.call(name)
    successor.merged_into = None
    successor.description, successor.on_call, successor.contacts = (
        team.description,
        team.on_call,
        team.contacts,
    )
    successor.save()
    return merge_teams(team, successor, actor=actor)


def _refresh_entries_of(owners: list[Owner], cause: Cause) -> None:
    stating = Entry.objects.owned_by(owner.pk for owner in owners).filter(inherited_from=None)
    refresh_soon(stating.values_list("pk", flat=True), cause)


@transaction.atomic
def merge_teams(spelling: Owner, into: Owner, *, actor: Viewer) -> Owner:
    """Nothing is written to Dataplex: entries keep their spelling, and the portal reads it as the other."""
    lock_catalog()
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
    _refresh_entries_of([spelling, into], Cause.of("teams merged or renamed", actor))
    return into


@transaction.atomic
def separate_alias(alias: Owner, *, actor: Viewer) -> None:
    """Makes a merged spelling a team again, and takes back the members and confirmations that it brought."""
    lock_catalog()
    team = Owner.objects.filter(aliases=alias).first()
    if team is None:
        raise StateConflict(f"{alias.name} is not merged into another team.")
    before = described(team)
    Owner.objects.filter(pk=alias.pk).update(merged_into=None)
    for merge in log.records_about(team).filter(action="team.merged"):
        was, became = merge.before or {}, merge.after or {}
        if {alias.name, alias.address} & ({*became["aliases"]} - {*was["aliases"]}):
            team.members.remove(*alias.members.exclude(username__in=was["members"]))
            break
    Confirmation.objects.filter(team=team, team_name=alias.name).update(team=alias)
    log.record("team.separated", team, team.name, actor, before=before, after=described(team))
    _refresh_entries_of([team], Cause.of("teams separated", actor))


def likely_spellings(name: str, others: Iterable[Owner]) -> list[Owner]:
    """Returns the others whose names look like this one, the closest first.

    People shorten names, so “Finance” looks like “Finance Analytics” too.
    """

    def stem(text: str) -> str:
        return bare_name(text.partition("@")[0]).replace("-", "")

    by_stem, by_first_word = defaultdict(list), defaultdict(list)
    for other in others:
        by_stem[stem(other.name)].append(other)
        if not other.address:
            by_first_word[bare_name(other.name).partition("-")[0]].append(other)
    found = (
        other
        for known in (by_stem, by_first_word)
        for close in difflib.get_close_matches(stem(name), known, 5, 0.82)
        for other in known[close]
    )
    return list(dict.fromkeys(found))[:5]


class NewTeam(NamedTuple):
    name: str
    looks_like: str

    def __str__(self) -> str:
        return f"{self.name[:200]} is a new team." + (
            f" Did you mean {self.looks_like}?" if self.looks_like else ""
        )


class KnownTeams:
    """Tells which names would add a team. A slip in a name would otherwise make one without a word."""

    def __init__(self, user: Viewer) -> None:
        self._visible = Owner.objects.visible_to(user)

    @functools.cached_property
    def _spellings(self) -> dict[str, Owner]:
        known = Owner.objects.teams().filter(Q(pk__in=self._visible) | Q(merged_into__in=self._visible))
        return {each.key: each for each in known}

    def new_in(self, texts: Iterable[str]) -> Iterator[NewTeam]:
        for owner in distinct(each for text in dict.fromkeys(texts) for each in owners_in(text[:1000])):
            if not owner["address"] and key_of_owner(owner) not in self._spellings:
                alike = likely_spellings(
                    owner["name"], (each for each in self._spellings.values() if not each.merged_into_id)
                )
                yield NewTeam(owner["name"], alike[0].name if alike else "")

    def slip_in(self, text: str) -> NewTeam | None:
        return next((team for team in self.new_in([text]) if team.looks_like), None)


def likely_slip(text: str, user: Viewer) -> str:
    """Returns a question to ask before this text adds a team that looks like a known one, or else nothing."""
    return str(KnownTeams(user).slip_in(text) or "")
