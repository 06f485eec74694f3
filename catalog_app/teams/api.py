import functools
from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.entries.owner_names import Spellings
from catalog_app.entries.serializers import EntrySerializer, TextOrNull
from catalog_app.ownership import evidence, reviews
from catalog_app.ownership.models import Owner
from catalog_app.ownership.permissions import check_speaks_for
from catalog_app.ownership.rules import departed_people
from catalog_app.ownership.selectors import present_people, visible_owner
from catalog_app.teams import services
from catalog_app.teams.attention import attention_for
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import ID, AnyAccept, Id, checked, checked_query


class AliasSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()


class TeamSerializer(serializers.ModelSerializer):
    contacts = serializers.ListField(child=serializers.CharField())
    members: Any = serializers.SlugRelatedField("username", many=True, read_only=True)
    aliases = AliasSerializer(many=True)
    email = TextOrNull(source="address", help_text="Set for a person, and null for a team.")

    class Meta:
        model = Owner
        fields = ["id", "key", "name", "email", "description", "on_call", "contacts", "members", "aliases"]

    @functools.cached_property
    def _departed(self) -> Spellings:
        return departed_people()

    def to_representation(self, instance: Owner) -> dict[str, Any]:
        on_call, contacts = services.reachable(instance, self._departed)
        return super().to_representation(instance) | {"on_call": on_call, "contacts": contacts}


class TeamDetailSerializer(TeamSerializer):
    attention = serializers.SerializerMethodField()

    class Meta(TeamSerializer.Meta):
        fields = [*TeamSerializer.Meta.fields, "attention"]

    def get_attention(self, team: Owner) -> dict[str, int]:
        return attention_for(team, caller(self.context["request"]))


class TeamChangeSerializer(serializers.Serializer):
    name = serializers.CharField(required=False)
    description = serializers.CharField(required=False, allow_blank=True)
    on_call = serializers.CharField(required=False, allow_blank=True)
    contacts = serializers.ListField(child=serializers.CharField(), required=False)
    members = serializers.ListField(child=serializers.CharField(), required=False, max_length=1000)


class SpellingSerializer(serializers.Serializer):
    team = Id(help_text="The id of the other spelling.")


class ConfirmSerializer(serializers.Serializer):
    entries = serializers.ListField(child=Id(), help_text="Those that the team no longer owns are left out.")


class ConfirmedSerializer(serializers.Serializer):
    confirmed = serializers.IntegerField()


class TeamViewSet(mixins.ListModelMixin, viewsets.GenericViewSet):
    """Stewards manage teams. Members change their own team's description and contacts, and review it."""

    roles = dict.fromkeys(["list", "people", "retrieve", "partial_update", "due", "confirm"], Role.VIEWER)
    roles |= dict.fromkeys(["create", "merge", "separate"], Role.STEWARD)
    queryset = Owner.objects.none()
    serializer_class = TeamSerializer
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[Owner]:
        user = caller(self.request)
        owners = present_people(user) if self.action == "people" else Owner.objects.visible_to(user).teams()
        return owners.prefetch_related("members", "aliases")

    @extend_schema(responses=TeamSerializer(many=True))
    @action(["get"], detail=False)
    def people(self, request: Request) -> Response:
        """Returns the people who own entries. A person's id works in the other routes of teams too."""
        return self.list(request)

    def get_object(self) -> Owner:
        return visible_owner(caller(self.request), int(self.kwargs["pk"]))

    def _answer(self, team: Owner, code: int = status.HTTP_200_OK) -> Response:
        return Response(TeamDetailSerializer(team, context={"request": self.request}).data, code)

    @extend_schema(responses=TeamDetailSerializer)
    def retrieve(self, request: Request, pk: str) -> Response:
        return self._answer(self.get_object())

    @extend_schema(request=TeamChangeSerializer, responses={201: TeamDetailSerializer})
    def create(self, request: Request) -> Response:
        """A name that exists is refused. `note` says if the name looks like another team's."""
        given = checked(TeamChangeSerializer, request.data)
        note = services.likely_slip(name := given.pop("name", ""), caller(request))
        response = self._answer(
            services.add_team(name, actor=caller(request), **given), status.HTTP_201_CREATED
        )
        response.data["note"] = note or None
        return response

    @extend_schema(request=TeamChangeSerializer, responses=TeamDetailSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """A new name keeps the old one as an alias, and may give the team a new id."""
        changes = checked(TeamChangeSerializer, request.data)
        return self._answer(services.change_team(self.get_object(), actor=caller(request), **changes))

    @extend_schema(request=SpellingSerializer, responses=TeamDetailSerializer)
    @action(["post"], detail=True)
    def merge(self, request: Request, pk: str) -> Response:
        """Make another team a spelling of this one."""
        team = self.get_object()
        other = visible_owner(caller(request), checked(SpellingSerializer, request.data)["team"])
        return self._answer(services.merge_teams(other, team, actor=caller(request)))

    @extend_schema(request=SpellingSerializer, responses=TeamDetailSerializer)
    @action(["post"], detail=True)
    def separate(self, request: Request, pk: str) -> Response:
        """Make an alias a team again."""
        team = self.get_object()
        alias = get_object_or_404(team.aliases, pk=checked(SpellingSerializer, request.data)["team"])
        services.separate_alias(alias, actor=caller(request))
        return self._answer(team)

    @extend_schema(responses=EntrySerializer(many=True))
    @action(["get"], detail=True)
    def due(self, request: Request, pk: str) -> Response:
        """The team's entries that are due for review, most used first."""
        due = reviews.due_entries(caller(request)).owned_by([self.get_object().pk])
        page = self.paginate_queryset(
            due.select_related("source", "team", "inherited_from").order_by("-use_count", "id")
        )
        return self.get_paginated_response(EntrySerializer(page, many=True).data)

    @extend_schema(request=ConfirmSerializer, responses=ConfirmedSerializer)
    @action(["post"], detail=True)
    def confirm(self, request: Request, pk: str) -> Response:
        team = self.get_object()
        check_speaks_for(caller(request), team)
        entry_ids = set(checked(ConfirmSerializer, request.data)["entries"])
        return Response({"confirmed": reviews.confirm(team, entry_ids, actor=caller(request))})


class EvidenceQuerySerializer(serializers.Serializer):
    decisions = serializers.BooleanField(default=False, help_text="Every decision, and not today's owners.")
    first_day = serializers.DateField(default=None)
    last_day = serializers.DateField(default=None)


class EvidenceView(APIView):
    roles = {"get": Role.VIEWER}
    content_negotiation_class = AnyAccept

    @extend_schema(parameters=[EvidenceQuerySerializer], responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request) -> StreamingHttpResponse:
        """Returns the evidence of ownership reviews, as CSV."""
        asked = checked_query(EvidenceQuerySerializer, request)
        if asked.pop("decisions"):
            return evidence.decisions_as_csv(caller(request), **asked)
        return evidence.owners_as_csv(caller(request))
