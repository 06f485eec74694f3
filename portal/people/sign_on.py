"""Who may sign on. django-allauth speaks OpenID Connect, to Google too, and hands over the claims."""

import logging
import re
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
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme

from portal.accounts.models import SIGN_ON_LASTS, User
from portal.accounts.viewer import SYSTEM
from portal.audit import log
from portal.db.locks import Lock, hold_until_commit
from portal.errors import NotAllowed, PortalError
from portal.people.group_rules import follow_groups
from portal.people.services import add_user, save_user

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


def _claims_in(answers: dict[str, Any]) -> dict[str, Any]:
    token, info = dict(answers.get("id_token", {})), answers.get("userinfo", {})
    if token and info and token.get("sub") != info.get("sub"):
        raise NotAllowed("Your provider's answers are about two different people.")
    # The token vouches only for its own address.
    if "email" in info and str(token.get("email", info["email"])).lower() != str(info["email"]).lower():
        token["email_verified"] = False
    return token | info


def _has_too_many_groups(claims: dict[str, Any]) -> bool:
    """Past a limit, Microsoft Entra sends a pointer to the groups, or a flag, in place of the list."""
    name, elsewhere = settings.PORTAL_OIDC_GROUPS_CLAIM, claims.get("_claim_names")
    is_elsewhere = isinstance(elsewhere, dict) and name in elsewhere
    return not claims.get(name) and (is_elsewhere or claims.get("hasgroups") in (True, "true"))


def _first_met(issuer: str, address: str) -> User:
    known = list(User.objects.filter(Q(email__iexact=address) | Q(username__iexact=address)))
    if not known:
        # An address may hold an apostrophe, and a name may not.
        return add_user(re.sub(r"[^\w.@+-]", "_", address), actor=SYSTEM)
    # An address may have passed to somebody new, while its last holder keeps it as a name.
    issuers = set(SocialAccount.objects.filter(user=known[0]).values_list("provider", flat=True))
    if len(known) > 1 or issuer in issuers or (issuers and known[0].email.lower() != address):
        raise NotAllowed(f"{address} belongs to another account here. Ask an admin.")
    return known[0]


@transaction.atomic
def _person_for(provider: str, uid: str, claims: dict[str, Any]) -> User:
    address = _address_in(provider, claims)
    # An id is unique only at its issuer, and PORTAL_OIDC_URL may come to name another.
    issuer = f"{provider} {claims.get('iss', '')}"[:200]
    # This keeps two first sign-ons apart.
    hold_until_commit(Lock.PEOPLE)
    if account := SocialAccount.objects.filter(provider=issuer, uid=uid).first():
        user = account.user
    else:
        user = _first_met(issuer, address)
        SocialAccount.objects.create(user=user, provider=issuer, uid=uid)
    if not user.is_active:
        raise NotAllowed("Your account is deactivated. Ask an admin.")
    user = save_user(user.username, actor=SYSTEM, email=address, signed_on_at=timezone.now())
    follows_groups = provider != GOOGLE and settings.PORTAL_OIDC_GROUPS_CLAIM != "none"
    if follows_groups and _has_too_many_groups(claims):
        logger.warning("The provider did not list the groups of %s, who keeps what they had.", user.username)
        log.record("user.groups_not_sent", user, user.username)
    elif follows_groups:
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
        try:
            user = _person_for(account.provider, account.uid, _claims_in(account.extra_data))
        except PortalError as error:
            turn_away(request, str(error))
        auth.login(request, user)
        # The provider is asked again then, which is how a leaver's session ends.
        request.session.set_expiry(timezone.now() + SIGN_ON_LASTS)
        onward = sociallogin.state.get("next")
        is_ours = url_has_allowed_host_and_scheme(onward, None) and onward.startswith("/")
        raise ImmediateHttpResponse(redirect(onward if is_ours else "/"))

    def on_authentication_error(self, request: HttpRequest, provider: Any, **about: Any) -> None:
        logger.warning("Sign-on with %s failed: %r", provider.name, about.get("exception") or about["error"])
        turn_away(request, f"Sign-on with {provider.name} did not complete. Try again.")
