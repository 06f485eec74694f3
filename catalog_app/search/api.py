from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.entries.serializers import EntrySerializer
from catalog_app.search.finder import filters_in, search
from catalog_app.search.overview import overview_for
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import Pagination


class SearchQuerySerializer(serializers.Serializer):
    q = serializers.CharField(
        default="", allow_blank=True, help_text="Words, or any spelling of a table's name."
    )
    kind = serializers.CharField(required=False, help_text="Such as table, or table,view.")
    team = serializers.CharField(required=False, help_text="A team, or - for entries without an owner.")
    project = serializers.CharField(required=False)
    dataset = serializers.CharField(required=False)
    page = serializers.IntegerField(default=1, min_value=1, max_value=1_000_000)
    page_size = serializers.IntegerField(default=25, min_value=1, max_value=Pagination.max_page_size)


class FacetValueSerializer(serializers.Serializer):
    value = serializers.CharField()
    label = serializers.CharField()  # type: ignore[assignment]
    count = serializers.IntegerField()


class SearchResultsSerializer(serializers.Serializer):
    count = serializers.IntegerField()
    capped = serializers.BooleanField(help_text="More entries match than were counted and ranked.")
    results = EntrySerializer(many=True, source="entries")
    facets = serializers.DictField(child=FacetValueSerializer(many=True))


class SearchView(APIView):
    roles = {"get": Role.VIEWER}

    @extend_schema(parameters=[SearchQuerySerializer], responses=SearchResultsSerializer)
    def get(self, request: Request) -> Response:
        """Search names, descriptions, labels and columns. Exact names come first."""
        form = SearchQuerySerializer(data=request.query_params)
        form.is_valid(raise_exception=True)
        asked = form.validated_data
        offset = (asked["page"] - 1) * asked["page_size"]
        found = search(
            caller(request), asked["q"], filters_in(asked), offset=offset, limit=asked["page_size"]
        )
        return Response(SearchResultsSerializer(found).data)


class OverviewSerializer(serializers.Serializer):
    tables = serializers.IntegerField()
    owned = serializers.IntegerField()
    unowned = serializers.IntegerField()
    dataset_count = serializers.IntegerField()
    team_count = serializers.IntegerField()
    datasets = serializers.ListField(child=serializers.DictField(), help_text="The largest ones.")
    teams = serializers.ListField(child=serializers.DictField(), help_text="Those with the most tables.")


class OverviewView(APIView):
    roles = {"get": Role.VIEWER}

    @extend_schema(responses=OverviewSerializer)
    def get(self, request: Request) -> Response:
        """The figures on the home page. Views count as tables."""
        return Response(overview_for(caller(request)))
