from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, JsonResponse


class TidyRequestMiddleware:
    """Lets every route take a trailing slash, and refuses what PostgreSQL cannot hold."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        values = [request.path_info, *(value for _, values in request.GET.lists() for value in values)]
        if any("\x00" in value for value in values):
            return JsonResponse({"detail": "The address holds a NUL character."}, status=400)
        request.path_info = request.path_info.rstrip("/") or "/"
        return self.get_response(request)
