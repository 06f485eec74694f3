"""Keeps something new for admins alone, where it may be restricted data under another name."""

from django.urls import reverse

from portal.accounts.models import AccessScope, Role, User
from portal.audit import log
from portal.inbox.models import Notice


def has_restricted_parts(source_scope_id: int) -> bool:
    return AccessScope.objects.filter(parent=source_scope_id, restricted=True).exists()


def hold_scope(scope_id: int, why: str) -> bool:
    """Returns False if it is restricted already."""
    if not (scope := AccessScope.objects.filter(pk=scope_id, restricted=False).first()):
        return False
    scope.restricted = scope.is_held = True
    scope.save()
    log.record("scope.held", scope, scope.key, after={"why": why})
    text = f"Only admins see {scope.key} until one opens it. {why}"
    Notice.objects.bulk_create(
        Notice(user=admin, scope=scope, text=text, url=reverse("access"))
        for admin in User.objects.filter(role=Role.ADMIN, is_active=True)
    )
    return True
