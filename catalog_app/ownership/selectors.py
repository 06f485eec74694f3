"""Finding owners, and the entries that name them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from django.contrib.postgres.lookups import DataContains
from django.db.models import Q, QuerySet, Value
from django.shortcuts import get_object_or_404

from catalog_app.entries.models import OWNER_WORDS, Entry
from catalog_app.entries.owner_names import Named, Spellings, key_of_owner, owner_in
from catalog_app.ownership.models import Owner
from portal.accounts.models import User
from portal.db.lookups import Words
from portal.people.services import active_people_at, departed_names, user_called

_MOST_NAMES_OFFERED = 500
_DEEPEST_DESCENDANT = 10


def team_names(user: User) -> list[str]:
    teams = Owner.objects.visible_to(user).teams()
    return list(teams.values_list("name", flat=True)[:_MOST_NAMES_OFFERED])


def present_people(user: User) -> QuerySet[Owner]:
    """The people who own something or have been set up, without those who are deactivated."""
    return Owner.objects.visible_to(user).people().exclude(address__in=departed_names())


def owner_called(name: str) -> Owner | None:
    """Finds a team by any of its spellings, or a person by address."""
    named = owner_in(name)
    owner = (
        Owner.objects.select_related("merged_into").filter(key=key_of_owner(named)).first() if named else None
    )
    return owner and (owner.merged_into or owner)


def visible_owner(user: User, pk: int) -> Owner:
    """A link to a spelling that has been merged leads to the team."""
    pk = Owner.objects.filter(pk=pk).values_list("merged_into", flat=True).first() or pk
    return get_object_or_404(Owner.objects.visible_to(user), pk=pk)


def person_called(text: str) -> Named | None:
    """Reads an address, `Name <address>` or the user name of somebody who has an address."""
    named = owner_in(text)
    if named is None or (named["address"] and "@" not in named["name"]):
        return named
    user = user_called(named["address"] or text.strip().removeprefix("@"))
    if user and user.address:
        return Named(name=user.get_full_name() or user.address, address=user.address)
    return named if named["address"] else None


def may_name(spellings: Spellings) -> Q:
    """Returns a condition that every entry meets whose own aspects or labels name these owners.

    Others may too.
    """
    # The second part lets the partial index be used.
    as_contact = Q(contact_addresses__overlap=sorted(spellings.addresses)) & ~Q(contact_addresses=[])
    return may_be_among(OWNER_WORDS, spellings) | as_contact


def may_be_among(words: Words, spellings: Spellings) -> Q:
    """Returns the condition that the words include all those of one of the spellings."""
    return Q(*(DataContains(words, Words(Value(key))) for key in sorted(spellings.keys)), _connector=Q.OR)


def followers_of(parents: Iterable[Entry], among: QuerySet[Entry]) -> list[Entry]:
    """Returns the entries that take their owners from these, directly or through others.

    Parents come first.
    """
    found: dict[int, Entry] = {}
    level = list(parents)
    for _ in range(_DEEPEST_DESCENDANT):
        children = among.filter(parent_key__any_by_index=[parent.name_key for parent in level])
        inheriting = children.filter(Q(team=None) | Q(inherited_from__isnull=False))
        level = [child for child in (inheriting if level else []) if child.pk not in found]
        level.sort(key=lambda child: child.pk)
        found |= {child.pk: child for child in level}
    return list(found.values())


@dataclass(frozen=True)
class ShownOwner:
    id: int
    name: str
    email: str | None
    # The teams of which this person is a member.
    teams: list[Owner]


def shown_owners(entries: Iterable[Entry]) -> dict[int, list[ShownOwner]]:
    """Returns each entry's owners, by the entry's id."""
    owners = {entry.pk: entry.owners for entry in entries}
    teams = teams_by_address({each["email"] for listed in owners.values() for each in listed} - {None})
    return {
        pk: [ShownOwner(**each, teams=teams[each["email"]]) for each in listed]
        for pk, listed in owners.items()
    }


def teams_by_address(addresses: set[str]) -> defaultdict[str, list[Owner]]:
    found = defaultdict[str, list[Owner]](list)
    if not addresses:
        return found
    memberships = Owner.members.through.objects.filter(
        user__in=active_people_at(addresses), owner__address="", owner__merged_into=None
    )
    for each in memberships.select_related("user", "owner").order_by("owner__key"):
        found[each.user.address].append(each.owner)
    return found
