from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.aspects.current import aspects_of
from catalog_app.aspects.lifecycle import status_of
from catalog_app.entries.selectors import visible_entry
from catalog_app.ownership.permissions import check_maintains
from catalog_app.statuses.services import set_status
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import checked


class EntryStatusSerializer(s.Serializer[None]):
    state = s.CharField(
        help_text="Give certified, deprecated or neither. An answer may have expired, or nothing."
    )
    reason = s.CharField(default="", allow_blank=True)
    date = s.DateField(
        default=None, allow_null=True, help_text="When a certification ends, or a deprecated entry goes."
    )
    replacement = s.CharField(default="", allow_blank=True)
    by = s.CharField(read_only=True)
    at = s.DateTimeField(read_only=True, allow_null=True)


@extend_schema(request=EntryStatusSerializer, responses=EntryStatusSerializer)
class StatusView(APIView):
    """Whether an entry is certified or deprecated. Its owners and stewards set that."""

    roles = {"get": Role.VIEWER, "put": Role.VIEWER}

    def get(self, request: Request, pk: int) -> Response:
        entry = visible_entry(caller(request), pk)
        return Response(status_of(entry, aspects_of(entry))._asdict())

    def put(self, request: Request, pk: int) -> Response:
        check_maintains(user := caller(request), entry := visible_entry(user, pk))
        given = checked(EntryStatusSerializer, request.data)
        set_status(
            entry, given["state"], given["reason"], str(given["date"] or ""), given["replacement"], actor=user
        )
        return self.get(request, pk)
