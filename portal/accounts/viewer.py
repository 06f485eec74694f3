"""Whoever reads or acts: a person, or the portal itself. What may be seen is always asked of one of these."""

from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    # Commands import this module before Django is set up.
    from portal.accounts.models import User


class System:
    """The portal's own work, and commands on its machine. It sees everything, and may do anything."""

    pk = None
    person = None
    username = ""
    is_active = is_oncall = is_steward = is_admin = can_see_sensitive = sees_every_scope = True
    hidden_scope_ids: list[int] = []
    hidden_scope_keys: list[str] = []


SYSTEM = System()
Viewer: TypeAlias = "User | System"


def actor_from(stored: "User | None") -> Viewer:
    """Returns who started stored work. What a command started is stored without a person."""
    return stored or SYSTEM
