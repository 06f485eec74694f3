"""Lets a worker answer a slow API request, if its sender asks for that with `Prefer: respond-async`."""

import functools
from collections.abc import Callable
from typing import Any

from django.http import HttpResponseBase
from django.urls import reverse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework import status
from rest_framework.exceptions import NotFound
from rest_framework.response import Response
from rest_framework.views import APIView

from portal.accounts.models import Role
from portal.work.slow_requests import UPLOAD, SlowWork, View, answer_and_progress, hand_over, name_of

_PATH = "answers"


class AnswerProgress(s.Serializer[None]):
    is_running = s.BooleanField()
    ahead = s.IntegerField(help_text="How many requests wait before it.")
    seconds = s.IntegerField(help_text="Since it was sent.")


def may_be_answered_later(work: SlowWork) -> Callable[[View], View]:
    """Decorates a view's method. If no worker is running, the method answers as usual."""

    def decorate(method: View) -> View:
        @functools.wraps(method)
        def answer(view: APIView, request: Any, **arguments: Any) -> HttpResponseBase:
            is_wanted = "respond-async" in request.headers.get("Prefer", "").lower()
            if not (is_wanted and (ticket := hand_over(request, work, _PATH))):
                return method(view, request, **arguments)
            address = reverse("api-answer", args=[ticket])
            headers = {"Location": address, "Preference-Applied": "respond-async", "Retry-After": "1"}
            return Response({"answer": address}, status.HTTP_202_ACCEPTED, headers=headers)

        return answer

    return decorate


class AnswerView(APIView):
    roles = {"get": Role.VIEWER}

    @extend_schema(responses={200: OpenApiTypes.OBJECT, 202: AnswerProgress})
    def get(self, request: Any, ticket: str) -> HttpResponseBase:
        """The reply to a request that was sent with `Prefer: respond-async`, or its progress until then."""
        answer, progress = answer_and_progress(name_of(request, ticket, _PATH), UPLOAD.patience_seconds)
        if answer:
            return answer
        if not progress:
            raise NotFound("There is no such answer. One is kept for five minutes, and only for who asked.")
        return Response(progress, status.HTTP_202_ACCEPTED, headers={"Retry-After": "1"})
