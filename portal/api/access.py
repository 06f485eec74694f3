"""Who is calling the API, and whether the route lets their role in."""

from typing import TYPE_CHECKING, Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, MethodNotAllowed, Throttled
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from portal.accounts.models import TOKENS_PAUSE_AFTER, ApiToken, User
from portal.accounts.rate import seconds_to_wait
from portal.accounts.tokens import find_token, note_use

if TYPE_CHECKING:
    # That module imports this one, through the settings.
    from rest_framework.views import APIView


def caller(request: Request) -> User:
    if not isinstance(request.user, User):
        raise AuthenticationFailed
    return request.user


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, ApiToken] | None:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        token = find_token(secret.strip())
        if token is None:
            raise AuthenticationFailed("This token is not known.")
        if token.state == "paused":
            raise AuthenticationFailed(
                f"This token is paused, as its user has not signed on for {TOKENS_PAUSE_AFTER.days} days. "
                "It works again once they do."
            )
        if token.state != "active":
            raise AuthenticationFailed(f"This token is {token.state}.")
        if not token.user.is_active:
            raise AuthenticationFailed("This token's user is deactivated.")
        note_use(token)
        token.user.token_role = token.role
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class HasDeclaredRole(BasePermission):
    """A view's `roles` maps each action or method to a role. What it leaves out is closed."""

    def has_permission(self, request: Request, view: "APIView") -> bool:
        if not isinstance(request.user, User):
            return False
        if seconds := seconds_to_wait(request.user, allowance=getattr(view, "allowance", 1)):
            raise Throttled(seconds)
        method = "get" if request.method == "HEAD" else str(request.method).lower()
        if method == "options" or not hasattr(view, method):
            raise MethodNotAllowed(str(request.method))
        role = getattr(view, "roles", {}).get(getattr(view, "action", None) or method)
        self.message = f"This needs the {role} role." if role else "This route declares no role."
        return role is not None and request.user.has_role(role)
