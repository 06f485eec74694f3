import threading
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.views import defaults
from django.views.decorators.http import require_safe
from drf_spectacular.views import SpectacularAPIView

from portal.accounts.access import requires
from portal.accounts.models import Role
from portal.api.access import HasDeclaredRole


class SchemaView(SpectacularAPIView):
    """The OpenAPI schema, as YAML or with `?format=json` as JSON."""

    permission_classes = [HasDeclaredRole]
    roles = {"get": Role.VIEWER}
    # drf-spectacular keeps state on its classes, and two threads at once can crash it.
    _building = threading.Lock()

    def dispatch(self, *arguments: Any, **options: Any) -> HttpResponseBase:
        with self._building:
            return super().dispatch(*arguments, **options)


@requires(Role.VIEWER)
@require_safe
def docs_page(request: HttpRequest) -> HttpResponse:
    return render(request, "api_docs.html")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse(
            {"detail": f"There is no such route. {reverse('api-docs')} lists them."}, status=404
        )
    return defaults.page_not_found(request, exception)
