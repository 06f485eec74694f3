"""ETag and If-Match for every API route that can be read and changed."""

import copy
import hashlib
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.http import parse_etags

from portal.db.locks import Lock, held_if_free
from portal.stale_guard import StaleVersion

_CHANGES = ("PUT", "PATCH")


class IfMatchMiddleware:
    """Refuses a change if the address no longer reads as it did when its sender got the ETag."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        can_be_changed = any(method in response.get("Allow", "") for method in _CHANGES)
        if request.method == "GET" and response.status_code == 200 and can_be_changed:
            response["ETag"] = _etag_of(response)
        return response

    def process_view(self, request: HttpRequest, view: Any, args: Any, kwargs: Any) -> HttpResponse | None:
        wanted = request.headers.get("If-Match", "*")
        if request.method not in _CHANGES or wanted == "*" or not request.path_info.startswith("/api/"):
            return None
        reading = copy.copy(request)
        reading.method = "GET"
        with held_if_free(Lock.ADDRESS, request.path_info) as is_alone:
            now = view(reading, *args, **kwargs)
            if now.status_code not in (200, 405):
                return now
            # A proxy that compresses a reply marks its ETag as weak.
            named = [each.removeprefix("W/") for each in parse_etags(wanted)]
            if is_alone and now.status_code == 200 and _etag_of(now.render()) in named:
                return view(request, *args, **kwargs)
        return JsonResponse({"detail": str(StaleVersion())}, status=412)


def _etag_of(response: HttpResponse) -> str:
    return f'"{hashlib.sha256(response.content).hexdigest()[:20]}"'
