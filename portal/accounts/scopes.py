"""Who may see what. Every read of a scoped model goes through `visible_to`."""

from collections.abc import Iterable
from typing import Self, TypeVar

from django.db import models

from portal.accounts.models import AccessScope
from portal.accounts.viewer import Viewer

Row = TypeVar("Row", bound=models.Model)


class ScopedQuerySet(models.QuerySet[Row]):
    scope_path = "scope"

    def visible_to(self, user: Viewer) -> Self:
        hidden = user.hidden_scope_ids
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
