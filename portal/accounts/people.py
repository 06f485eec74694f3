"""Adding people and changing what they may do."""

from collections.abc import Callable
from typing import Any

from allauth.socialaccount.models import SocialAccount
from django.core.exceptions import ValidationError
from django.db import transaction

from portal.accounts.models import Role, User
from portal.accounts.scopes import groups_named
from portal.audit import log
from portal.errors import InvalidFields, PortalError

# Called, in the same transaction, with the addresses of people who left or came back.
departure_listeners: list[Callable[[set[str]], None]] = []


def _described(user: User) -> dict[str, Any]:
    return {
        "email": user.email,
        "role": user.role,
        "can_see_sensitive": user.can_see_sensitive,
        "is_active": user.is_active,
        "wants_digest": user.wants_digest,
        "groups": sorted(user.groups.values_list("name", flat=True)),
    }


def departed_addresses() -> set[str]:
    people = User.objects.filter(is_active=False).values_list("email", "username")
    return {address.lower() for pair in people for address in pair if "@" in address}


@transaction.atomic
def save_user(username: str, *, actor: User | None, groups: list[str] | None = None, **changes: Any) -> User:
    """Add a person, or change email, role, can_see_sensitive, is_active, wants_digest or groups."""
    user = User.objects.select_for_update().filter(username=username).first()
    before = _described(user) if user else None
    departed = departed_addresses()
    if user is None:
        user = User(username=username)
        user.set_unusable_password()
    for field, value in changes.items():
        setattr(user, field, value)
    if actor and actor.pk == user.pk and actor.is_admin and not user.is_admin:
        raise PortalError("You cannot take your own admin role away.", remedy="Another admin can.")
    try:
        user.full_clean(exclude=["password"])
    except ValidationError as error:
        raise InvalidFields(
            {field: " ".join(texts) for field, texts in error.message_dict.items()}
        ) from error
    user.save()
    if groups is not None:
        user.groups.set(groups_named(groups))
    if (after := _described(user)) != before:
        log.record(
            "user.changed" if before else "user.added", user, username, actor, before=before, after=after
        )
    if addresses := departed ^ departed_addresses():
        for listener in departure_listeners:
            listener(addresses)
    return user


def add_user(username: str, *, actor: User | None, **fields: Any) -> User:
    if User.objects.filter(username__iexact=username).exists():
        raise InvalidFields({"username": "Somebody has that name already."})
    return save_user(username, actor=actor, **fields)


@transaction.atomic
def forget_sign_on(user: User, *, actor: User | None) -> None:
    """The next sign-on with their address joins them afresh, as when a provider has made them a new id."""
    if SocialAccount.objects.filter(user=user).delete()[0]:
        log.record("user.sign_on_forgotten", user, user.username, actor)


def active_user(username: str, *, role_if_new: str | None = None) -> User:
    user = User.objects.filter(username=username).first()
    if user is None and role_if_new:
        return save_user(username, actor=None, role=role_if_new)
    if user is None:
        raise PortalError(f"There is no user {username!r}.", remedy="Add one with `portal user set`.")
    if not user.is_active:
        raise PortalError(f"{username} is deactivated.", remedy=f"Run `portal user set {username} --active`.")
    return user


def local_admin() -> User:
    """Whom the link that `up` prints signs in: whoever can start the portal can read its database too."""
    return active_user("admin", role_if_new=Role.ADMIN)
