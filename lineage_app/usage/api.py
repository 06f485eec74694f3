from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.entries.models import Entry
from catalog_app.entries.selectors import visible_entry
from lineage_app.usage.selectors import unused_tables, usage_of
from portal.accounts.models import Role
from portal.api.access import caller


class ReadsShape(s.Serializer[None]):
    name = s.CharField()
    reads = s.IntegerField()


class UsageShape(s.Serializer[None]):
    days = s.ListField(child=s.DictField(), help_text="Each has a day and its reads.")
    reader_count = s.IntegerField()
    readers = ReadsShape(many=True, allow_null=True, help_text="Only for its owners and stewards.")
    teams = ReadsShape(many=True)
    columns = ReadsShape(many=True)
    joins = ReadsShape(many=True)
    queries = ReadsShape(many=True)
    consumers = s.ListField(child=s.DictField(), help_text="The nodes that read it directly.")


class UsageView(APIView):
    roles = {"get": Role.VIEWER}

    @extend_schema(responses=UsageShape)
    def get(self, request: Request, pk: int) -> Response:
        """How a table is used, from BigQuery's job history."""
        return Response(usage_of(visible_entry(caller(request), pk), caller(request)))


class UnusedShape(s.Serializer[Entry]):
    id = s.IntegerField()
    table_id = s.CharField()
    owner_names = s.CharField()
    size = s.IntegerField(allow_null=True)


class UnusedList(generics.ListAPIView[Entry]):
    """Tables that feed nothing, and that nobody has read in 90 days or as far back as is known."""

    roles = {"get": Role.STEWARD}
    queryset = Entry.objects.none()
    serializer_class = UnusedShape

    def get_queryset(self) -> QuerySet[Entry]:
        return unused_tables(caller(self.request))[0]
