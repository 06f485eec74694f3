import functools

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from catalog_app.entries.selectors import visible_entry
from catalog_app.ownership.models import OwnerSuggestion
from catalog_app.suggestions import services
from catalog_app.teams.services import KnownTeams
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import ID, Id, checked


class SuggestionSerializer(serializers.ModelSerializer):
    table = serializers.CharField(source="entry.label")
    author = serializers.CharField(source="author.username")
    did_you_mean = serializers.SerializerMethodField(help_text="A known team that the new name looks like.")

    class Meta:
        model = OwnerSuggestion
        fields = [
            "id",
            "entry",
            "table",
            "team",
            "on_call",
            "note",
            "author",
            "at",
            "state",
            "comment",
            "did_you_mean",
        ]

    @functools.cached_property
    def _known(self) -> KnownTeams:
        return KnownTeams(caller(self.context["request"]))

    def get_did_you_mean(self, suggestion: OwnerSuggestion) -> str | None:
        slip = self._known.slip_in(suggestion.team)
        return slip.looks_like if slip else None


class NewSuggestionSerializer(serializers.Serializer):
    entry = Id()
    team = serializers.CharField()
    on_call = serializers.CharField(default="", allow_blank=True)
    note = serializers.CharField(default="", allow_blank=True)


class DecisionSerializer(serializers.Serializer):
    accept = serializers.BooleanField()
    comment = serializers.CharField(default="", allow_blank=True)


class SuggestionViewSet(mixins.ListModelMixin, viewsets.GenericViewSet):
    """Owners that people have suggested for entries that had none."""

    roles = {"list": Role.VIEWER, "create": Role.VIEWER, "decide": Role.STEWARD}
    queryset = OwnerSuggestion.objects.none()
    serializer_class = SuggestionSerializer
    filterset_fields = ["state"]
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[OwnerSuggestion]:
        return OwnerSuggestion.objects.visible_to(caller(self.request)).select_related("entry", "author")

    @extend_schema(request=NewSuggestionSerializer, responses={201: SuggestionSerializer})
    def create(self, request: Request) -> Response:
        said = checked(NewSuggestionSerializer, request.data)
        made = services.suggest_owner(
            visible_entry(caller(request), said.pop("entry")), actor=caller(request), **said
        )
        return Response(self.get_serializer(made).data, status.HTTP_201_CREATED)

    @extend_schema(request=DecisionSerializer)
    @action(["post"], detail=True)
    def decide(self, request: Request, pk: str) -> Response:
        decided = services.decide(
            self.get_object(), actor=caller(request), **checked(DecisionSerializer, request.data)
        )
        return Response(self.get_serializer(decided).data)
