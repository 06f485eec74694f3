from typing import Any

from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.entries.selectors import visible_entry
from catalog_app.entries.serializers import EntrySerializer, plain_entry
from catalog_app.ownership.serializers import AnswerSerializer
from catalog_app.search import gaps
from catalog_app.search.cards import Card, facts_about
from catalog_app.search.export import results_as_csv
from catalog_app.search.facets import filters_in
from catalog_app.search.overview import overview_for
from catalog_app.search.questions import OWNER, TRUST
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
    product = serializers.CharField(required=False, help_text="A data product's id.")
    state = serializers.CharField(required=False, help_text="undescribed or sensitive")
    as_typed = serializers.BooleanField(
        default=False, help_text="Correct no typos, and list no close matches."
    )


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
    versions = serializers.IntegerField(
        help_text="How many of orders_v1, orders_v2 and so on it stands for, or 0."
    )
    lifecycle = serializers.CharField(allow_null=True, help_text="certified or deprecated")
    close = serializers.BooleanField(help_text="It does not have every word. These come last.")
    missing = serializers.ListField(
        child=serializers.CharField(), help_text="The words that a close match lacks."
    )
    matched = ReasonSerializer(many=True)

    class Meta(EntrySerializer.Meta):
        fields = [
            *EntrySerializer.Meta.fields,
            "exact",
            "shards",
            "versions",
            "lifecycle",
            "close",
            "missing",
            "matched",
        ]


class FactSerializer(serializers.Serializer):
    label = serializers.CharField()  # type: ignore[assignment]
    text = serializers.CharField()
    source = serializers.CharField()  # type: ignore[assignment]
    url = serializers.CharField()
    is_warning = serializers.BooleanField()


class CardSerializer(AnswerSerializer):
    kind = serializers.CharField(help_text="owner, trust, upstream, downstream, meaning or column")
    title = serializers.CharField(required=False)
    facts = FactSerializer(many=True, required=False, help_text="For every kind but owner.")


# A card has the keys of an owner's answer too.
_OWNER_KEYS = ("id", "fqn", "team", "on_call", "inherited_from", "origin", "confirmed_at", "confirmed_by")


def _plain_card(card: Card) -> dict[str, Any]:
    entry = plain_entry(card.entry) if card.entry else {}
    about = {name: entry.get(name) for name in _OWNER_KEYS}
    about = about | {"owners": entry.get("owners", [])}
    return about | {"kind": card.topic, "title": card.title, "facts": [each._asdict() for each in card.facts]}


class SearchResultsSerializer(serializers.Serializer):
    count = serializers.IntegerField()
    close_count = serializers.IntegerField(help_text="How many of those are close matches.")
    capped = serializers.BooleanField(help_text="More entries match than were counted and ranked.")
    corrected = serializers.CharField(allow_null=True, help_text="What was searched instead, after a typo.")
    notes = serializers.ListField(child=serializers.CharField())
    answers = CardSerializer(many=True, help_text="For a question such as: who owns orders?")
    results = HitSerializer(many=True)
    facets = serializers.DictField(child=FacetValueSerializer(many=True))


def _plain_hit(hit: Hit) -> dict[str, Any]:
    reasons = [{"field": each.field, "text": each.text} for each in hit.reasons]
    return plain_entry(hit.entry) | {
        "exact": hit.is_exact,
        "shards": hit.shards,
        "versions": hit.versions if hit.versions > 1 else 0,
        "lifecycle": hit.entry.lifecycle or None,
        "close": hit.is_close,
        "missing": hit.words_missing,
        "matched": reasons,
    }


class SearchView(APIView):
    roles = {"get": Role.VIEWER}

    @extend_schema(parameters=[SearchQuerySerializer], responses=SearchResultsSerializer)
    def get(self, request: Request) -> Response:
        """Search names, columns, descriptions, aspects and owners.

        Exact names come first, and close matches last.
        """
        asked = checked_query(SearchQuerySerializer, request)
        page = {"offset": (asked["page"] - 1) * asked["page_size"], "limit": asked["page_size"]}
        results = search(
            caller(request), asked["q"], filters_in(asked), correct=not asked["as_typed"], **page
        )
        if asked["page"] == 1 and not (asked["as_typed"] or filters_in(asked)):
            gaps.count_search(asked["q"], results, on_a_page=False)
        owners = AnswerSerializer(results.answers, many=True).data if results.answers else []
        return Response(
            {
                "count": results.count,
                "close_count": results.found.close_count,
                "capped": results.found.capped,
                "corrected": results.found.corrected or None,
                "notes": results.found.notes,
                "answers": [*({**each, "kind": OWNER} for each in owners), *map(_plain_card, results.cards)],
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


class SearchGapSerializer(serializers.Serializer):
    text = serializers.CharField()
    times = serializers.IntegerField()
    found_nothing = serializers.IntegerField(help_text="The other times it had results, and none was opened.")
    last = serializers.DateField()


class GapsView(generics.ListAPIView):
    """The searches of the last 90 days that found nothing or led to no click.

    The most frequent come first.
    """

    roles = {"get": Role.ADMIN}
    serializer_class = SearchGapSerializer
    queryset = gaps.gaps()


class TrustView(APIView):
    roles = {"get": Role.VIEWER}

    @extend_schema(responses=FactSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """What speaks for and against using a table now. Warnings come first."""
        user = caller(request)
        return Response([each._asdict() for each in facts_about(visible_entry(user, pk), TRUST, user)])
