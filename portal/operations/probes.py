"""What a load balancer asks. It comes before the check of the host, since a probe may name none of ours."""

from collections.abc import Callable

from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, JsonResponse

ASSUMED_HTTPS = "portal.assumed_https"
_SCHEME = "HTTP_X_FORWARDED_PROTO"


def _readiness() -> JsonResponse:
    """Pages need only the database. Redis, the workers and Google are in the metrics."""
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM portal_source LIMIT 1")
    except Error:
        return JsonResponse({"status": "The database is unavailable."}, status=503)
    return JsonResponse({"status": "ready"})


class ProbeMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        match request.path_info.rstrip("/"):
            case "/health":
                return JsonResponse({"status": "alive"})
            case "/ready":
                return _readiness()
        # A proxy that does not name the scheme would be sent to https for ever.
        if _SCHEME not in request.META:
            request.META.update({_SCHEME: "https", ASSUMED_HTTPS: True})
        return self.get_response(request)


def forget_assumed_scheme(request: HttpRequest) -> None:
    if request.META.pop(ASSUMED_HTTPS, False):
        del request.META[_SCHEME]
