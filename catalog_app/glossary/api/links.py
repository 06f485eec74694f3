import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from catalog_app.entries.selectors import visible_entry
from catalog_app.glossary import links
from catalog_app.glossary.api.serializers import LinkSerializer, text
from catalog_app.glossary.suggestions import MOST_SUGGESTIONS, suggested_links
from catalog_app.ownership.permissions import check_maintains_anything
from catalog_app.terms.models import Link, Term
from portal.accounts.models import Role, User
from portal.api.access import caller
from portal.api.conventions import ID, Id, checked, checked_query
from portal.errors import InvalidFields


def known_term(pk: int, user: User) -> Term:
    if (term := Term.objects.visible_to(user).filter(pk=pk).first()) is None:
        raise InvalidFields({"term": f"There is no term {pk}."})
    return term


class LinkFilter(django_filters.FilterSet):
    term = django_filters.NumberFilter(max_value=2**62)
    entry = django_filters.NumberFilter(max_value=2**62)


class NewLinkSerializer(serializers.Serializer):
    term = Id()
    target = serializers.CharField(help_text="A table, or a column as TABLE.COLUMN.")


class SuggestionQuerySerializer(serializers.Serializer):
    term = Id(required=False)
    entry = Id(required=False)


class SuggestedLinkSerializer(serializers.Serializer):
    term = serializers.IntegerField(source="term.pk")
    term_name = serializers.CharField(source="term.name")
    entry = serializers.IntegerField(source="target.entry.pk")
    table = serializers.CharField(source="target.entry.unique_label")
    column = serializers.CharField(source="target.column", help_text="Empty for the table itself.")
    reason = serializers.CharField()


class SuggestedLinksSerializer(serializers.Serializer):
    results = SuggestedLinkSerializer(many=True)
    capped = serializers.BooleanField(help_text="More follow once these have been decided.")


class LinkEndsSerializer(serializers.Serializer):
    term = Id()
    entry = Id()
    column = text(default="")


class LinkDecisionSerializer(serializers.Serializer):
    accept = serializers.BooleanField(help_text="False dismisses them for good.")
    links = LinkEndsSerializer(many=True)


class LinkViewSet(mixins.ListModelMixin, viewsets.GenericViewSet):
    """Links between terms and tables or columns. Stewards change any, and members those of their teams."""

    roles = dict.fromkeys(["list", "create", "destroy", "suggestions", "decide"], Role.VIEWER)
    queryset = Link.objects.none()
    serializer_class = LinkSerializer
    filterset_class: type[LinkFilter] | None = LinkFilter
    lookup_value_regex = ID

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        if self.action != "list":
            check_maintains_anything(caller(request))

    def get_queryset(self) -> QuerySet[Link]:
        return (
            Link.objects.visible_to(caller(self.request))
            .definitions()
            .select_related("term", "entry")
            .order_by("id")
        )

    @extend_schema(request=NewLinkSerializer)
    def create(self, request: Request) -> Response:
        user, given = caller(request), checked(NewLinkSerializer, request.data)
        link = links.link_term(
            known_term(given["term"], user), links.target_called(given["target"], user), actor=user
        )
        return Response(LinkSerializer(link).data, status.HTTP_201_CREATED)

    def destroy(self, request: Request, pk: str) -> Response:
        links.unlink(self.get_object(), actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)

    @extend_schema(parameters=[SuggestionQuerySerializer], responses=SuggestedLinksSerializer)
    @action(["get"], detail=False)
    def suggestions(self, request: Request) -> Response:
        """Tables and columns that are named like a term, and links that vanished in Dataplex."""
        user, asked = caller(request), checked_query(SuggestionQuerySerializer, request)
        term = known_term(asked["term"], user) if "term" in asked else None
        found = suggested_links(
            user, term=term, entry=visible_entry(user, asked["entry"]) if "entry" in asked else None
        )
        return Response(
            SuggestedLinksSerializer({"results": found, "capped": len(found) >= MOST_SUGGESTIONS}).data
        )

    @extend_schema(request=LinkDecisionSerializer, responses={204: None})
    @action(["post"], detail=False)
    def decide(self, request: Request) -> Response:
        """Accepts or dismisses all of them, or none."""
        given = checked(LinkDecisionSerializer, request.data)
        wanted = [(each["term"], each["entry"], each["column"]) for each in given["links"]]
        links.decide_links(wanted, accept=given["accept"], actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)
