"""API tokens and one-time sign-in links. Only their digests are stored."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from portal.accounts.models import ApiToken, SignInLink, User, rank
from portal.accounts.tokens import digest_of
from portal.accounts.viewer import SYSTEM, Viewer
from portal.audit import log
from portal.errors import InvalidFields

DEFAULT_DAYS = 90
LONGEST_DAYS = 730
LINK_LIFETIME = timedelta(hours=1)


@transaction.atomic
def create_token(
    user: User, *, role: str, name: str = "", days: int = DEFAULT_DAYS, actor: Viewer = SYSTEM
) -> tuple[ApiToken, str]:
    if rank(role) > rank(user.acting_role):
        raise InvalidFields({"role": f"{user.username} acts as {user.acting_role}, which is below {role}."})
    if not 1 <= days <= LONGEST_DAYS:
        raise InvalidFields({"days": f"A token lasts from 1 to {LONGEST_DAYS} days."})
    if len(name) > 100:
        raise InvalidFields({"name": "A token's name has at most 100 characters."})
    secret = f"gp_{secrets.token_urlsafe(32)}"
    token = ApiToken.objects.create(
        user=user,
        name=name,
        role=role,
        digest=digest_of(secret),
        hint=secret[-4:],
        expires_at=timezone.now() + timedelta(days=days),
    )
    log.record("token.created", token, user.username, actor, after={"role": role, "name": name, "days": days})
    return token, secret


def tokens_managed_by(user: User) -> QuerySet[ApiToken]:
    tokens = ApiToken.objects.select_related("user")
    return tokens if user.is_admin else tokens.filter(user=user)


@transaction.atomic
def revoke_token(token: ApiToken, *, actor: Viewer) -> None:
    if token.revoked_at is None:
        token.revoked_at = timezone.now()
        token.save(update_fields=["revoked_at"])
        before, after = {"revoked": False}, {"revoked": True}
        log.record("token.revoked", token, token.user.username, actor, before=before, after=after)


def create_sign_in_path(user: User, *, actor: Viewer = SYSTEM) -> str:
    if actor.person:
        log.record("user.link_made", user, user.username, actor)
    now = timezone.now()
    SignInLink.objects.filter(expires_at__lt=now).delete()
    secret = secrets.token_urlsafe(32)
    SignInLink.objects.create(user=user, digest=digest_of(secret), expires_at=now + LINK_LIFETIME)
    # In the query, which the portal's logs leave out.
    return f"{reverse('sign-in-link')}?key={secret}"


def redeem_sign_in_link(secret: str) -> User | None:
    link = SignInLink.objects.select_related("user").filter(digest=digest_of(secret)).first()
    # Of two requests with one link, only one deletes a row.
    if link is None or not SignInLink.objects.filter(pk=link.pk).delete()[0]:
        return None
    return link.user if link.expires_at > timezone.now() and link.user.is_active else None


def end_access(user: User, *, actor: Viewer) -> None:
    """Ends the person's sessions, tokens and sign-in links for good. The caller saves the person."""
    user.times_signed_out += 1
    SignInLink.objects.filter(user=user).delete()
    for token in user.tokens.filter(revoked_at=None):
        revoke_token(token, actor=actor)
