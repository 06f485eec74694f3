"""Restricts a source or a dataset to groups."""

from collections.abc import Callable

from django.contrib.auth.models import Group
from django.db import transaction

from portal.accounts.models import AccessScope
from portal.accounts.viewer import Viewer
from portal.audit import log
from portal.errors import PortalError
from portal.people.groups import groups_named

# Called in the transaction that restricts a scope which was open.
restriction_listeners: list[Callable[[Viewer], None]] = []


def groups_of_scope(key: str) -> list[str]:
    return sorted(Group.objects.filter(access_scopes__key=key).values_list("name", flat=True))


@transaction.atomic
def restrict_scope(key: str, groups: list[str] | None, *, actor: Viewer) -> AccessScope:
    """Limit a scope to admins and these groups; None opens it to everyone who signs in."""
    scope = AccessScope.objects.filter(key=key).first()
    if scope is None:
        raise PortalError(
            f"There is no scope {key!r}.", remedy="A scope is source:NAME or bigquery:PROJECT.DATASET."
        )
    before = groups_of_scope(key) if scope.restricted else None
    scope.restricted, scope.is_held = groups is not None, False
    scope.save()
    scope.groups.set(groups_named(groups or []))
    log.record("scope.restricted", scope, key, actor, before={"groups": before}, after={"groups": groups})
    for listener in restriction_listeners if before is None and scope.restricted else ():
        listener(actor)
    return scope
