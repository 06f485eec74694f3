from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, JsonResponse
from django.template.loader import render_to_string

from portal.db import timeouts
from portal.files.cells import LARGEST_FILE
from portal.operations.probes import forget_assumed_scheme
from portal.pages import page_after_repeat

_LARGEST_REQUEST = LARGEST_FILE + 100_000


class TidyRequestMiddleware:
    """Lets every route take a trailing slash, and refuses what PostgreSQL cannot hold."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        forget_assumed_scheme(request)
        length = request.headers.get("Content-Length", "")
        if length.isdecimal() and (len(length) > 18 or int(length) > _LARGEST_REQUEST):
            return JsonResponse(
                {"detail": f"An upload has at most {LARGEST_FILE // 1_000_000} MB."}, status=413
            )
        values = [request.path_info, *(value for _, values in request.GET.lists() for value in values)]
        if any("\x00" in value for value in values):
            return JsonResponse({"detail": "The address holds a NUL character."}, status=400)
        if _form_holds_nul(request):
            return JsonResponse({"detail": "The form holds a NUL character."}, status=400)
        # Django's admin needs its own.
        if not request.path_info.startswith("/admin/"):
            request.path_info = request.path_info.rstrip("/") or "/"
        return self.get_response(request)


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
