from collections.abc import Callable
from typing import Any, TypeVar

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from portal.db import timeouts
from portal.files.cells import LARGEST_FILE
from portal.operations.probes import forget_assumed_scheme
from portal.pages import page_after_repeat

# What a form may add to its files.
_FORM_BYTES = 100_000
View = TypeVar("View", bound=Callable[..., Any])


def takes_uploads_of(largest: int) -> Callable[[View], View]:
    """Lets a page take more bytes than usual. An API view sets `largest_upload` itself."""

    def declare(view: View) -> View:
        view.__dict__["largest_upload"] = largest
        return view

    return declare


class TidyRequestMiddleware:
    """Lets every route take a trailing slash, and refuses what PostgreSQL cannot hold."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        forget_assumed_scheme(request)
        values = [request.path_info, *(value for _, values in request.GET.lists() for value in values)]
        if any("\x00" in value for value in values):
            return JsonResponse({"detail": "The address holds a NUL character."}, status=400)
        # Django's admin needs its own.
        if not request.path_info.startswith("/admin/"):
            request.path_info = request.path_info.rstrip("/") or "/"
        return self.get_response(request)

    def process_view(self, request: HttpRequest, view: Any, *arguments: object) -> HttpResponse | None:
        """It comes before anything that reads the body."""
        is_api, length = request.path_info.startswith("/api/"), request.headers.get("Content-Length", "")
        size = int(length[:19]) - _FORM_BYTES if length.isdecimal() else 0
        # The API reads nothing before it knows who asks.
        may_send_more = size > LARGEST_FILE and (is_api or request.user.is_authenticated)
        own = getattr(getattr(view, "cls", view), "largest_upload", LARGEST_FILE)
        if size > (largest := own if may_send_more else LARGEST_FILE):
            problem = f"An upload has at most {largest // 1_000_000} MB."
            if is_api:
                return JsonResponse({"detail": problem}, status=413)
            return render(request, "413.html", {"problem": problem}, status=413)
        if _form_holds_nul(request):
            return JsonResponse({"detail": "The form holds a NUL character."}, status=400)
        return None


def _form_holds_nul(request: HttpRequest) -> bool:
    # The API reads its own uploads, and checks their fields.
    if request.content_type == "multipart/form-data" and not request.path_info.startswith("/api/"):
        return any("\x00" in value for _, values in request.POST.lists() for value in values)
    return request.content_type == "application/x-www-form-urlencoded" and b"%00" in request.body


class RetryMiddleware:
    """Answers a timeout in the database with a page that says so, and a reloaded POST with a redirect."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        return self.get_response(request)

    def process_view(self, request: HttpRequest, *view: object) -> HttpResponse | None:
        if back := page_after_repeat(request):
            messages.info(request, "That was done already, so it was not done again.")
            return HttpResponseRedirect(back)
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if busy := timeouts.explained(error):
            page = render_to_string("503.html", {"problem": str(busy)})
            return HttpResponse(page, status=503, headers={"Retry-After": "5"})
        return None
