import threading
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.views import defaults
from django.views.decorators.http import require_safe
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularAPIView
from rest_framework.request import Request

from portal.accounts.access import requires
from portal.accounts.models import Role
from portal.api.access import HasDeclaredRole


class SchemaView(SpectacularAPIView):
    """The OpenAPI schema, as YAML or with `?format=json` as JSON."""

    permission_classes = [HasDeclaredRole]
    roles = {"get": Role.VIEWER}
    # drf-spectacular keeps state on its classes, and two threads at once can crash it.
    _building = threading.Lock()
    _answers: dict[type, tuple[bytes, str]] = {}

    @extend_schema(responses={200: OpenApiTypes.OBJECT})
    def get(self, request: Request, *arguments: Any, **options: Any) -> HttpResponse:
        renderer: Any = request.accepted_renderer
        with self._building:
            if type(renderer) not in self._answers:
                built = super().get(request, *arguments, **options)
                self._answers[type(renderer)] = (
                    renderer.render(built.data, renderer_context={}),
                    built["Content-Disposition"],
                )
        content, disposition = self._answers[type(renderer)]
        return HttpResponse(
            content, f"{renderer.media_type}; charset=utf-8", headers={"Content-Disposition": disposition}
        )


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
