"""Lets a worker answer a slow API request, if its sender asks for that with `Prefer: respond-async`."""

import functools
import time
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
from portal.errors import Busy
from portal.work.slow_requests import (
    UPLOAD,
    SlowWork,
    View,
    answer_and_progress,
    hand_over,
    has_large_upload,
    name_of,
)
from portal.work.wake import is_listening

_PATH = "answers"
_BYTES_READ_IN_THE_WEB_PROCESS = 2_000_000


class AnswerProgress(s.Serializer[None]):
    is_running = s.BooleanField()
    ahead = s.IntegerField(help_text="How many requests wait before it.")
    seconds = s.IntegerField(help_text="Since it was sent.")


def may_be_answered_later(work: SlowWork) -> Callable[[View], View]:
    """Decorates a view's method. If no worker is running, the method answers as usual.

    A large upload goes to a worker in any case, because of the memory that it takes, and the request waits.
    """

    def decorate(method: View) -> View:
        @functools.wraps(method)
        def answer(view: APIView, request: Any, **arguments: Any) -> HttpResponseBase:
            is_wanted = "respond-async" in request.headers.get("Prefer", "").lower()
            goes_to_a_worker = is_wanted or has_large_upload(request, _BYTES_READ_IN_THE_WEB_PROCESS)
            if not (goes_to_a_worker and (ticket := hand_over(request, work, _PATH))):
                return method(view, request, **arguments)
            if not is_wanted:
                return _awaited(name_of(request, ticket, _PATH), work)
            address = reverse("api-answer", args=[ticket])
            headers = {"Location": address, "Preference-Applied": "respond-async", "Retry-After": "1"}
            return Response({"answer": address}, status.HTTP_202_ACCEPTED, headers=headers)

        return answer

    return decorate


def _awaited(name: str, work: SlowWork) -> HttpResponseBase:
    while True:
        answer, progress = answer_and_progress(name, work.patience_seconds)
        if answer:
            return answer
        if not progress or not is_listening(work.workers):
            raise Busy("The worker stopped before it had answered.")
        time.sleep(0.2)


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
