"""Who may sign on. django-allauth speaks OpenID Connect, to Google too, and hands over the claims."""

import logging
from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib import auth, messages
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme

from portal.accounts.groups import follow_groups
from portal.accounts.models import User
from portal.accounts.people import save_user
from portal.audit import log
from portal.errors import NotAllowed, PortalError
from portal.locks import Lock, hold_until_commit

GOOGLE = "google"
logger = logging.getLogger(__name__)


def _address_in(provider: str, claims: dict[str, Any]) -> str:
    address = str(claims.get("email") or "")
    is_taken_on_trust = settings.PORTAL_OIDC_TRUST_EMAIL and provider != GOOGLE
    # Outside ASCII, two addresses can be the same in lower case.
    if not address.isascii() or claims.get("email_verified", is_taken_on_trust) not in (True, "true"):
        raise NotAllowed("Your provider has not verified your email address.")
    domain = address.lower().rpartition("@")[2]
    # Anyone can keep a private Google account under the address of a former employer.
    is_private = provider == GOOGLE and domain != "gmail.com" and not claims.get("hd")
    if "@" not in address or domain not in settings.PORTAL_SIGN_ON_DOMAINS or is_private:
        raise NotAllowed(f"{address[:200] or 'An account without an address'} may not sign in here.")
    return address.lower()


@transaction.atomic
def _person_for(provider: str, uid: str, claims: dict[str, Any]) -> User:
    address = _address_in(provider, claims)
    # Before any row, as teams need it. It also keeps two first sign-ons apart.
    hold_until_commit(Lock.CATALOG)
    if account := SocialAccount.objects.filter(provider=provider, uid=uid).first():
        user = account.user
    else:
        known = list(User.objects.filter(Q(email__iexact=address) | Q(username__iexact=address)))
        # An address may have passed to somebody new.
        if len(known) > 1 or SocialAccount.objects.filter(provider=provider, user__in=known).exists():
            raise NotAllowed(f"{address} belongs to another account here. Ask an admin.")
        user = known[0] if known else save_user(address, actor=None)
        SocialAccount.objects.create(user=user, provider=provider, uid=uid)
    if not user.is_active:
        raise NotAllowed("Your account is deactivated. Ask an admin.")
    user = save_user(user.username, actor=None, email=address)
    if provider != GOOGLE and settings.PORTAL_OIDC_GROUPS_CLAIM != "none":
        # Some providers leave the claim out for a person in no group.
        said = claims.get(settings.PORTAL_OIDC_GROUPS_CLAIM) or []
        names = [str(each).strip() for each in (said if isinstance(said, list) else [said])]
        user = follow_groups(user, [each for each in names if 0 < len(each) <= 150])
    log.record("user.signed_on", user, user.username, user, after={"provider": provider})
    return user


def turn_away(request: HttpRequest, why: str) -> NoReturn:
    messages.error(request, why)
    raise ImmediateHttpResponse(redirect("sign-in"))


class Adapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """Ends allauth's flow here, so that it keeps no token and shows none of its own pages."""
        account = sociallogin.account
        claims = account.extra_data.get("id_token", {}) | account.extra_data.get("userinfo", {})
        try:
            user = _person_for(account.provider, account.uid, claims)
        except PortalError as error:
            turn_away(request, str(error))
        auth.login(request, user)
        onward = sociallogin.state.get("next")
        is_ours = url_has_allowed_host_and_scheme(onward, None) and onward.startswith("/")
        raise ImmediateHttpResponse(redirect(onward if is_ours else "/"))

    def on_authentication_error(self, request: HttpRequest, provider: Any, **about: Any) -> None:
        logger.warning("Sign-on with %s failed: %r", provider.name, about.get("exception") or about["error"])
        turn_away(request, f"Sign-on with {provider.name} did not complete. Try again.")
