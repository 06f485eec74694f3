from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework import status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.aspects.contributed import described_columns
from catalog_app.aspects.current import aspects_of
from catalog_app.descriptions.services import describe
from catalog_app.entries.selectors import visible_entry
from catalog_app.entries.tabs import inherited_columns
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


class InheritedDescription(s.Serializer[None]):
    text = s.CharField()
    table = s.CharField()
    column = s.CharField()


class Descriptions(s.Serializer[None]):
    text = s.CharField()
    columns = s.DictField(child=s.CharField())
    inherited = s.DictField(child=InheritedDescription(), help_text="Of plain copies that have none.")


class DescriptionView(APIView):
    roles = {"get": Role.VIEWER, "put": Role.VIEWER}

    @extend_schema(responses=Descriptions)
    def get(self, request: Request, pk: int) -> Response:
        """The descriptions of an entry and of its columns."""
        entry = visible_entry(caller(request), pk)
        columns = list(described_columns(aspects_of(entry)))
        inherited = {
            path: {"text": each.description, "table": each.entry.label, "column": each.column}
            for path, each in inherited_columns(entry, columns, caller(request)).items()
            if each.description
        }
        own = {each.path: each.description for each in columns}
        return Response({"text": entry.description, "columns": own, "inherited": inherited})

    @extend_schema(request=NewDescription, responses={204: None})
    def put(self, request: Request, pk: int) -> Response:
        """Describe an entry or a column, as its owner or a steward. Others propose, under `requests`."""
        check_maintains(user := caller(request), entry := visible_entry(user, pk))
        describe(entry, **checked(NewDescription, request.data), actor=user)
        return Response(status=status.HTTP_204_NO_CONTENT)
