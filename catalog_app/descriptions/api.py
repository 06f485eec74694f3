from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework import status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.descriptions.services import describe
from catalog_app.entries.selectors import visible_entry
from catalog_app.ownership.permissions import check_maintains
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import checked


class NewDescription(s.Serializer[None]):
    text = s.CharField(allow_blank=True, help_text="Markdown. Empty brings the source's description back.")
    column = s.CharField(default="", allow_blank=True)
    seen = s.CharField(
        required=False, allow_blank=True, help_text="If the description is another, it is a 409."
    )


class DescriptionView(APIView):
    roles = {"put": Role.VIEWER}

    @extend_schema(request=NewDescription, responses={204: None})
    def put(self, request: Request, pk: int) -> Response:
        """Describe an entry or a column, as its owner or a steward. Others propose, under `requests`."""
        check_maintains(user := caller(request), entry := visible_entry(user, pk))
        describe(entry, **checked(NewDescription, request.data), actor=user)
        return Response(status=status.HTTP_204_NO_CONTENT)
