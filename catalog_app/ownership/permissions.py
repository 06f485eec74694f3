"""Stewards maintain every entry, and members those of their own teams."""

from catalog_app.entries.models import Entry
from catalog_app.ownership.models import Owner
from portal.accounts.models import User
from portal.errors import NotAllowed


def own_team_ids(user: User) -> set[int]:
    """Empty under a token that was made to do less than its user can."""
    if not user.is_active or user.acting_role != user.role:
        return set()
    # A user object lives for one request, and a page asks several times.
    if "_team_ids" not in user.__dict__:
        user.__dict__["_team_ids"] = set(
            Owner.members.through.objects.filter(user=user).values_list("owner", flat=True)
        )
    return user.__dict__["_team_ids"]


def speaks_for_team(user: User | None, team_id: int | None) -> bool:
    """None is a command, which may do anything."""
    return user is None or user.is_steward or team_id in own_team_ids(user)


def maintains(user: User | None, entry: Entry) -> bool:
    return speaks_for_team(user, entry.team_id)


def maintains_anything(user: User) -> bool:
    return user.is_steward or bool(own_team_ids(user))


def check_maintains(user: User | None, entry: Entry) -> None:
    if not maintains(user, entry):
        raise NotAllowed(f"Only stewards and the members of its team can change {entry.label}.")


def check_speaks_for_team(user: User | None, team: Owner) -> None:
    if not speaks_for_team(user, team.pk):
        raise NotAllowed(f"Only stewards and the members of {team.name} can do this.")


def check_maintains_anything(user: User | None) -> None:
    if user and not maintains_anything(user):
        raise NotAllowed(
            "This needs the steward role, or membership of a team. A steward can add you to one."
        )
