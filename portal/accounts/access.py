"""Each page declares the role it needs. One that declares nothing is closed to everybody."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.views.defaults import permission_denied
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from portal.accounts.models import Role, User
from portal.accounts.rate import seconds_to_wait
from portal.errors import NotAllowed

View = TypeVar("View", bound=Callable[..., Any])
_ANYONE = "anyone"


class PageRequest(HttpRequest):
    """A request that has passed the role check."""

    user: User
    htmx: HtmxDetails


def requires(role: str) -> Callable[[View], View]:
    def declare(view: View) -> View:
        view.__dict__["required_role"] = role
        return view

    return declare


def public(view: View) -> View:
    return requires(_ANYONE)(view)


class RoleMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        response.headers.setdefault("Cache-Control", "private, no-store")
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return (
            permission_denied(request, PermissionDenied(str(error)))
            if isinstance(error, NotAllowed)
            else None
        )

    def process_view(self, request: PageRequest, view: Any, *arguments: object) -> HttpResponse | None:
        # Every command imports this module, and would wait a tenth of its start for the API's library.
        from rest_framework.views import APIView

        if issubclass(getattr(view, "cls", object), APIView):
            return None  # HasDeclaredRole decides, once a token has been read.
        role = getattr(view, "required_role", None)
        if role == _ANYONE:
            return None
        if not request.user.is_authenticated:
            if request.htmx:
                back = request.htmx.current_url_abs_path or "/"
                return HttpResponseClientRedirect(redirect_to_login(back).url)
            return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")
        if seconds := seconds_to_wait(request.user):
            said = f"Too many requests. Try again in {seconds} seconds."
            return HttpResponse(said, "text/plain", status=429, headers={"Retry-After": str(seconds)})
        if role is None:
            raise PermissionDenied("This page declares no role, so it is closed.")
        if not request.user.has_role(role):
            raise PermissionDenied(f"This needs the {Role(role).label.lower()} role. An admin can give it.")
        return None
