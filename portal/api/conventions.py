"""What all API routes share: paging, the size of a body and the shape of errors."""

import functools
from collections.abc import Mapping
from typing import IO, Any, TypeVar

import django_filters
import orjson
from rest_framework import status
from rest_framework.exceptions import ParseError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.pagination import PageNumberPagination
from rest_framework.parsers import JSONParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer, IntegerField, ValidationError

from portal.db import timeouts
from portal.errors import InvalidFields, NotAllowed, PortalError, StateConflict

LARGEST_BODY = 1_000_000
ID = r"[0-9]{1,18}"
Checked = TypeVar("Checked", bound=BaseSerializer)


class Pagination(PageNumberPagination):
    page_size = 50
    page_size_query_param = "page_size"
    max_page_size = 500


class Id(IntegerField):
    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=0, max_value=2**62, **options)


class BoundedJSONParser(JSONParser):
    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        body = stream.read(LARGEST_BODY + 1)
        if len(body) > LARGEST_BODY:
            raise ParseError(f"The body is over {LARGEST_BODY:,} bytes.")
        try:
            # Unlike the standard library, this bounds nesting and refuses half a surrogate pair.
            return orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
        except orjson.JSONDecodeError as error:
            raise ParseError(f"The body is not JSON: {error}.") from error


def checked(serializer: type[Checked], data: Any) -> dict[str, Any]:
    """Validated input. A misspelt field is refused, because ignoring it would look like success."""
    form = serializer(data=data)
    form.is_valid(raise_exception=True)
    if isinstance(data, dict) and (unknown := set(data) - set(form.fields)):  # type: ignore[attr-defined]
        raise ValidationError({name: ["This field is not known."] for name in sorted(unknown)})
    return dict(form.validated_data)


def checked_query(serializer: Any, request: Request) -> dict[str, Any]:
    return dict(_built_once(serializer).run_validation(request.query_params))


@functools.cache
def _built_once(serializer: Any) -> BaseSerializer:
    """Copying its fields for each request would take longer than checking them."""
    return serializer()


class AnyAccept(DefaultContentNegotiation):
    """Accepts any media type, because the caller of a download may ask for CSV.

    Its errors are JSON all the same.
    """

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


def handle_error(error: Exception, context: dict[str, Any]) -> Response | None:
    from rest_framework.views import exception_handler

    if busy := timeouts.explained(error):
        return Response(
            {"detail": str(busy)}, status.HTTP_503_SERVICE_UNAVAILABLE, headers={"Retry-After": "5"}
        )
    if isinstance(error, InvalidFields):
        problems = {field: [problem] for field, problem in error.problems.items()}
        return Response(problems, status.HTTP_400_BAD_REQUEST)
    if isinstance(error, PortalError):
        codes = {StateConflict: status.HTTP_409_CONFLICT, NotAllowed: status.HTTP_403_FORBIDDEN}
        fitting = (code for kind, code in codes.items() if isinstance(error, kind))
        return Response({"detail": str(error)}, next(fitting, status.HTTP_400_BAD_REQUEST))
    return exception_handler(error, context)


def by_id(name: str) -> django_filters.NumberFilter:
    return django_filters.NumberFilter(f"{name}_id", max_value=2**62, decimal_places=0, help_text="Its id.")
