"""Who may see what. Every read of a scoped model goes through `visible_to`."""

from collections.abc import Iterable
from typing import Self, TypeVar

from django.db import models

from portal.accounts.models import AccessScope, User
from portal.db.rows import rows_of

Row = TypeVar("Row", bound=models.Model)
# Nearly every request asks this.
_CLOSED_TO_USER = """
    SELECT id FROM portal_accessscope scope WHERE restricted AND NOT EXISTS (
        SELECT FROM portal_accessscope_groups allowed JOIN portal_user_groups member USING (group_id)
        WHERE allowed.accessscope_id = scope.id AND member.user_id = %s
    )
"""


def hidden_scope_ids(user: User) -> list[int]:
    if user.is_admin:
        return []
    # A user object lives for one request, and a page asks several times.
    if "_hidden_scope_ids" not in user.__dict__:
        closed = [pk for (pk,) in rows_of(_CLOSED_TO_USER, [user.pk])]
        if closed:
            closed += AccessScope.objects.filter(parent__in=closed).values_list("id", flat=True)
        user.__dict__["_hidden_scope_ids"] = closed
    return user.__dict__["_hidden_scope_ids"]


class ScopedQuerySet(models.QuerySet[Row]):
    scope_path = "scope"

    def visible_to(self, user: User | None) -> Self:
        """None is a command, which sees everything."""
        if user is None:
            return self.all()
        if not user.is_active:
            return self.none()
        hidden = hidden_scope_ids(user)
        return self.exclude(**{f"{self.scope_path}__in": hidden}) if hidden else self.all()


def scopes_under(parent_id: int, keys: Iterable[str], *, adopt: bool = True) -> dict[str, int]:
    """Scope ids by key. A scope that moves to another parent keeps its restriction."""
    keys = set(keys)
    found = list(AccessScope.objects.filter(key__in=keys))
    if moved := [scope.pk for scope in found if adopt and scope.parent_id != parent_id]:
        AccessScope.objects.filter(pk__in=moved).update(parent_id=parent_id)
    missing = keys - {scope.key for scope in found}
    found += AccessScope.objects.bulk_create(AccessScope(key=key, parent_id=parent_id) for key in missing)
    return {scope.key: scope.pk for scope in found}
