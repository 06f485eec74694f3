from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.bigquery.access import access_to
from catalog_app.bigquery.facts import read_now
from catalog_app.entries.selectors import visible_entry
from catalog_app.entries.serializers import TextOrNull
from portal.accounts.models import Role
from portal.api.access import caller


class GrantSerializer(serializers.Serializer):
    member = serializers.CharField()
    role = serializers.CharField()
    granted_on = serializers.ChoiceField(["dataset", "table"])


class AccessSerializer(serializers.Serializer):
    grants = GrantSerializer(many=True)
    dataset_read_at = serializers.DateTimeField(allow_null=True)
    table_read_at = serializers.DateTimeField(allow_null=True)
    problem = TextOrNull()
    policy_tags = serializers.DictField(child=serializers.ListField(child=serializers.CharField()))


@extend_schema(request=None, responses=AccessSerializer)
class AccessView(APIView):
    """Grants on the dataset and the table. Roles on the project or above it are not among them."""

    roles = {"get": Role.VIEWER, "post": Role.VIEWER}

    def get(self, request: Request, pk: int) -> Response:
        return Response(AccessSerializer(access_to(visible_entry(caller(request), pk))).data)

    def post(self, request: Request, pk: int) -> Response:
        """Ask BigQuery now, also for the table's own grants."""
        read_now(visible_entry(caller(request), pk))
        return self.get(request, pk)
