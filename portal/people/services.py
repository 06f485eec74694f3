"""Adding people and changing what they may do."""

from collections.abc import Callable, Collection
from typing import Any

from allauth.socialaccount.models import SocialAccount
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Count, Q, QuerySet, TextField, Value
from django.db.models.functions import Coalesce, Lower, NullIf

from portal.accounts.models import Role, User
from portal.accounts.viewer import SYSTEM, Viewer
from portal.audit import log
from portal.db.locks import Lock, hold_until_commit, lock_catalog
from portal.errors import InvalidFields, PortalError
from portal.people.groups import groups_named
from portal.people.tokens import end_access

# Called, in the same transaction, with the names of people who left or came back, and with who said so.
departure_listeners: list[Callable[[set[str], Viewer], None]] = []


def _described(user: User) -> dict[str, Any]:
    return {
        "email": user.email,
        "role": user.role,
        "can_see_sensitive": user.can_see_sensitive,
        "is_active": user.is_active,
        "wants_digest": user.wants_digest,
        "groups": sorted(user.groups.values_list("name", flat=True)),
    }


def departed_names() -> set[str]:
    """The addresses and names of deactivated people, unless an active person has the same address.

    An account without an address is a pipeline's as a rule, and may well be called like a team.
    """
    departed = [user for user in User.objects.filter(is_active=False) if user.address]
    names = {name.lower() for user in departed for name in user.names}
    return names - {user.address for user in active_people_at(names)}


def _with_addresses() -> QuerySet[User]:
    return User.objects.annotate(
        at=Lower(Coalesce(NullIf("email", Value("")), "username"), output_field=TextField())
    )


def active_people_at(addresses: Collection[str]) -> QuerySet[User]:
    """`addresses` are in lower case."""
    return _with_addresses().filter(is_active=True, at__in=addresses)  # type: ignore[misc]


def shared_addresses() -> list[str]:
    """Returns the addresses that several active people were given before that was refused."""
    people = _with_addresses().filter(is_active=True, at__contains="@").values("at")  # type: ignore[misc]
    return list(people.annotate(count=Count("id")).filter(count__gt=1).values_list("at", flat=True))


def _check_address_is_free(user: User, *, is_new_to_them: bool) -> None:
    """Whoever has an address owns its tables, and is joined at sign-on."""
    holders = _with_addresses().filter(at=user.address).exclude(pk=user.pk)  # type: ignore[misc]
    if user.address and (holder := (holders if is_new_to_them else holders.filter(is_active=True)).first()):
        problem = f"{holder.username} has the address {user.address}. An admin must give them another first."
        raise InvalidFields({"email": problem})


def user_called(name: str) -> User | None:
    """Finds a person by user name, or else by an address or a spelling that fits only one."""
    found = list(User.objects.filter(username=name)) or list(
        User.objects.filter(Q(username__iexact=name) | Q(email__iexact=name))[:2]
    )
    return found[0] if len(found) == 1 else None


@transaction.atomic
def save_user(username: str, *, actor: Viewer, groups: list[str] | None = None, **changes: Any) -> User:
    """Add a person, or change email, role, can_see_sensitive, is_active, wants_digest or groups."""
    # Owners follow who is active. A sign-on changes only active people, and so does not wait for the catalog.
    if "is_active" in changes or User.objects.filter(username=username, is_active=False).exists():
        lock_catalog()
    hold_until_commit(Lock.PEOPLE)
    user = User.objects.select_for_update().filter(username=username).first()
    before, address, was_active = (
        (_described(user), user.address, user.is_active) if user else (None, "", False)
    )
    departed = departed_names()
    if user is None:
        user = User(username=username)
        user.set_unusable_password()
    for field, value in changes.items():
        setattr(user, field, value)
    if actor == user and actor.is_admin and not user.is_admin:
        raise PortalError("You cannot take your own admin role away.", remedy="Another admin can.")
    try:
        user.full_clean(exclude=["password"])
    except ValidationError as error:
        raise InvalidFields(
            {field: " ".join(texts) for field, texts in error.message_dict.items()}
        ) from error
    if user.address != address or (user.is_active and not was_active):
        _check_address_is_free(user, is_new_to_them=user.address != address)
    if was_active and not user.is_active:
        end_access(user, actor=actor)
    user.save()
    if groups is not None:
        user.groups.set(groups_named(groups))
    if (after := _described(user)) != before:
        log.record(
            "user.changed" if before else "user.added", user, username, actor, before=before, after=after
        )
    if names := departed ^ departed_names():
        for listener in departure_listeners:
            listener(names, actor)
    return user


def add_user(username: str, *, actor: Viewer, **fields: Any) -> User:
    if User.objects.filter(username__iexact=username).exists():
        raise InvalidFields({"username": "Somebody has that name already."})
    return save_user(username, actor=actor, **fields)


@transaction.atomic
def forget_sign_on(user: User, *, actor: Viewer) -> None:
    """The next sign-on with their address joins them afresh, as when a provider has made them a new id."""
    if SocialAccount.objects.filter(user=user).delete()[0]:
        log.record("user.sign_on_forgotten", user, user.username, actor)


def active_user(username: str, *, role_if_new: str | None = None) -> User:
    user = User.objects.filter(username=username).first()
    if user is None and role_if_new:
        return save_user(username, actor=SYSTEM, role=role_if_new)
    if user is None:
        raise PortalError(f"There is no user {username!r}.", remedy="Add one with `portal user set`.")
    if not user.is_active:
        raise PortalError(f"{username} is deactivated.", remedy=f"Run `portal user set {username} --active`.")
    return user


def local_admin() -> User:
    """Whom the link that `up` prints signs in: whoever can start the portal can read its database too."""
    return active_user("admin", role_if_new=Role.ADMIN)
