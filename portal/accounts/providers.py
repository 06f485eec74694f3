"""Sign-on providers, as the environment names them. The settings import this."""

from collections.abc import Mapping
from typing import Any

from portal.errors import PortalError
from portal.google.endpoints import is_loopback

_VARIABLES = {
    "google": ("PORTAL_GOOGLE_CLIENT_ID", "PORTAL_GOOGLE_CLIENT_SECRET"),
    "oidc": ("PORTAL_OIDC_CLIENT_ID", "PORTAL_OIDC_CLIENT_SECRET", "PORTAL_OIDC_URL"),
}


def domains_in(variables: Mapping[str, str]) -> set[str]:
    return {
        each.lstrip("@")
        for each in variables.get("PORTAL_SIGN_ON_DOMAINS", "").lower().replace(",", " ").split()
    }


def providers_in(variables: Mapping[str, str]) -> list[dict[str, Any]]:
    """Returns the providers' settings in the form that allauth takes."""
    providers = []
    for provider, names in _VARIABLES.items():
        values = [variables.get(name, "").strip() for name in names]
        if not any(values):
            continue
        if not (all(values) and domains_in(variables)):
            raise PortalError(f"Sign-on needs all of {', '.join(names)} and PORTAL_SIGN_ON_DOMAINS.")
        client, secret, url, *_ = *values, "https://accounts.google.com"
        # Only the connection vouches for the provider's answer.
        if not (url.startswith("https://") or (url.startswith("http://") and is_loopback(url))):
            raise PortalError("PORTAL_OIDC_URL must start with https://.")
        name, own = "Google", {"server_url": url.rstrip("/")}
        more = {}
        if provider == "oidc":
            name = variables.get("PORTAL_OIDC_NAME") or "your company account"
            more = {"scope": ["openid", "profile", "email", *variables.get("PORTAL_OIDC_SCOPES", "").split()]}
        providers.append(
            {
                "provider_id": provider,
                "name": name,
                "client_id": client,
                "secret": secret,
                "settings": own | more,
            }
        )
    return providers
