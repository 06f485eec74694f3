from typing import Any

from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.entries.serializers import EntrySerializer, plain_entry
from catalog_app.ownership.serializers import AnswerSerializer
from catalog_app.search.export import results_as_csv
from catalog_app.search.facets import filters_in
from catalog_app.search.overview import overview_for
from catalog_app.search.results import Hit, search, suggestions
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import AnyAccept, Pagination, checked_query


class SelectionSerializer(serializers.Serializer):
    q = serializers.CharField(default="", allow_blank=True, help_text="Words, predicates or a table's name.")
    kind = serializers.CharField(required=False, help_text="Such as table, or table,view.")
    team = serializers.CharField(
        required=False, help_text="A team or an address, or - for entries without an owner."
    )
    project = serializers.CharField(required=False)
    dataset = serializers.CharField(required=False)
    lake = serializers.CharField(required=False)
    zone = serializers.CharField(required=False)
    state = serializers.CharField(required=False, help_text="undescribed or sensitive")
    as_typed = serializers.BooleanField(default=False, help_text="Do not correct typos.")


class SearchQuerySerializer(SelectionSerializer):
    page = serializers.IntegerField(default=1, min_value=1, max_value=1_000_000)
    page_size = serializers.IntegerField(default=25, min_value=1, max_value=Pagination.max_page_size)


class FacetValueSerializer(serializers.Serializer):
    value = serializers.CharField()
    label = serializers.CharField()  # type: ignore[assignment]
    count = serializers.IntegerField()


class ReasonSerializer(serializers.Serializer):
    field = serializers.CharField(help_text="Such as name, column, description, aspect, owner or filter.")
    text = serializers.CharField()


class HitSerializer(EntrySerializer):
    exact = serializers.BooleanField(help_text="It has exactly the name that was asked for.")
    shards = serializers.IntegerField(help_text="How many dated tables this one result stands for, or 0.")
    matched = ReasonSerializer(many=True)

    class Meta(EntrySerializer.Meta):
        fields = [*EntrySerializer.Meta.fields, "exact", "shards", "matched"]


class SearchResultsSerializer(serializers.Serializer):
    count = serializers.IntegerField()
    capped = serializers.BooleanField(help_text="More entries match than were counted and ranked.")
    corrected = serializers.CharField(allow_null=True, help_text="What was searched instead, after a typo.")
    notes = serializers.ListField(child=serializers.CharField())
    answers = AnswerSerializer(many=True, help_text="For a question such as: who owns orders?")
    results = HitSerializer(many=True)
    facets = serializers.DictField(child=FacetValueSerializer(many=True))


def _plain_hit(hit: Hit) -> dict[str, Any]:
    reasons = [{"field": each.field, "text": each.text} for each in hit.reasons]
    return plain_entry(hit.entry) | {"exact": hit.is_exact, "shards": hit.shards, "matched": reasons}


class SearchView(APIView):
    roles = {"get": Role.VIEWER}

    @extend_schema(parameters=[SearchQuerySerializer], responses=SearchResultsSerializer)
    def get(self, request: Request) -> Response:
        """Search names, columns, descriptions, aspects and owners. Exact names come first."""
        asked = checked_query(SearchQuerySerializer, request)
        page = {"offset": (asked["page"] - 1) * asked["page_size"], "limit": asked["page_size"]}
        results = search(
            caller(request), asked["q"], filters_in(asked), correct=not asked["as_typed"], **page
        )
        return Response(
            {
                "count": results.count,
                "capped": results.found.capped,
                "corrected": results.found.corrected or None,
                "notes": results.found.notes,
                "answers": AnswerSerializer(results.answers, many=True).data if results.answers else [],
                "results": list(map(_plain_hit, results.hits)),
                "facets": results.facets,
            }
        )


class SuggestionsSerializer(serializers.Serializer):
    results = EntrySerializer(many=True)


class SuggestView(APIView):
    roles = {"get": Role.VIEWER}

    @extend_schema(parameters=[OpenApiParameter("q")], responses=SuggestionsSerializer)
    def get(self, request: Request) -> Response:
        """The best few entries for a search that is still being typed."""
        hits = suggestions(caller(request), request.query_params.get("q", ""))
        return Response({"results": [plain_entry(hit.entry) for hit in hits]})


class ExportView(APIView):
    roles = {"get": Role.VIEWER}
    content_negotiation_class = AnyAccept

    @extend_schema(parameters=[SelectionSerializer], responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request) -> StreamingHttpResponse:
        """Every result of a search as CSV, however many."""
        asked = checked_query(SelectionSerializer, request)
        return results_as_csv(caller(request), asked["q"], filters_in(asked), correct=not asked["as_typed"])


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
        """Returns the figures on the home page. Views count as tables."""
        return Response(overview_for(caller(request)))
