"""Stewards maintain every entry. Anybody else maintains what they own, in person or through a team."""

from catalog_app.entries.models import Entry
from catalog_app.ownership.models import Owner
from portal.accounts.models import User
from portal.accounts.viewer import Viewer
from portal.db.rows import rows_of
from portal.errors import NotAllowed

_OWN_IDS = """
    SELECT owner_id FROM catalog_app_owner_members WHERE user_id = %s
    UNION SELECT id FROM catalog_app_owner WHERE key = %s
"""


def own_owner_ids(user: User) -> set[int]:
    """Returns the ids of the person's teams, and their own as an owner."""
    # A user object lives for one request, and a page asks several times.
    if "_owner_ids" not in user.__dict__:
        user.__dict__["_owner_ids"] = {pk for (pk,) in rows_of(_OWN_IDS, [user.pk, user.address])}
    return user.__dict__["_owner_ids"]


def acting_owner_ids(viewer: Viewer) -> set[int]:
    """Returns the owners for whom a person may act. A token that may do less than its user acts for none."""
    user = viewer.person
    return own_owner_ids(user) if user and user.is_active and user.acting_role == user.role else set()


def speaks_for_any(user: Viewer, owner_ids: list[int]) -> bool:
    return user.is_steward or not acting_owner_ids(user).isdisjoint(owner_ids)


def maintains(user: Viewer, entry: Entry) -> bool:
    return speaks_for_any(user, entry.owner_ids)


def maintains_anything(user: Viewer) -> bool:
    return user.is_steward or bool(acting_owner_ids(user))


def check_maintains(user: Viewer, entry: Entry) -> None:
    if not maintains(user, entry):
        raise NotAllowed(f"Only stewards, its owners and the members of its team can change {entry.label}.")


def check_speaks_for(user: Viewer, owner: Owner) -> None:
    if not speaks_for_any(user, [owner.pk]):
        others = owner.name if owner.address else f"the members of {owner.name}"
        raise NotAllowed(f"Only stewards and {others} can do this.")


def check_maintains_anything(user: Viewer) -> None:
    if not maintains_anything(user):
        raise NotAllowed("This is for stewards, owners and members of a team. A steward can add you to one.")
