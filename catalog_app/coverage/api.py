from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.coverage import figures
from catalog_app.entries.models import Entry
from catalog_app.entries.serializers import EntrySerializer
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import Id, checked_query


class WithinSerializer(serializers.Serializer):
    project = serializers.CharField(required=False)
    dataset = serializers.CharField(required=False)
    team_id = Id(required=False)


class CoverageQuerySerializer(WithinSerializer):
    by = serializers.ChoiceField(list(figures.GROUPINGS), default="project")


class GapQuerySerializer(WithinSerializer):
    gap = serializers.ChoiceField(list(figures.GAPS), required=False)


class CountsSerializer(serializers.Serializer):
    tables = serializers.IntegerField()
    owned = serializers.IntegerField()
    described = serializers.IntegerField()


class GroupSerializer(CountsSerializer):
    project = serializers.CharField(allow_null=True)
    dataset = serializers.CharField(allow_null=True)
    team_id = serializers.IntegerField(allow_null=True)
    team = serializers.CharField(allow_null=True)


class PointSerializer(CountsSerializer):
    day = serializers.DateField()


class CoverageSerializer(CountsSerializer):
    groups = GroupSerializer(many=True)
    trend = PointSerializer(
        many=True, help_text="The days of the last year on which something moved, and today."
    )


class CoverageView(APIView):
    roles = {"get": Role.VIEWER}

    @extend_schema(parameters=[CoverageQuerySerializer], responses=CoverageSerializer)
    def get(self, request: Request) -> Response:
        """Returns how many tables and views are owned and described."""
        within = checked_query(CoverageQuerySerializer, request)
        groups, total = figures.coverage_by(caller(request), within.pop("by"), **within)
        more: dict[str, Any] = {"groups": groups, "trend": figures.trend(caller(request), total, **within)}
        return Response(CoverageSerializer(vars(total) | more).data)


class GapSerializer(EntrySerializer):
    class Meta(EntrySerializer.Meta):
        fields = [*EntrySerializer.Meta.fields, "described", "use_count"]


@extend_schema(parameters=[GapQuerySerializer])
class WorkListView(generics.ListAPIView):
    """Tables without an owner or a description, most used first."""

    roles = {"get": Role.VIEWER}
    queryset = Entry.objects.none()
    serializer_class = GapSerializer

    def get_queryset(self) -> QuerySet[Entry]:
        gaps = figures.work_list(caller(self.request), **checked_query(GapQuerySerializer, self.request))
        return gaps.select_related("source", "team", "inherited_from")
