from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework import status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.entries.hidden_names import HiddenNames
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import ID, by_id, checked
from portal.pages import full_url
from quality_app.incidents import services
from quality_app.incidents.models import Incident, IncidentEvent
from quality_app.incidents.views import visible_track
from quality_app.scans.serializers import reader_of


class IncidentEventSerializer(s.ModelSerializer[IncidentEvent]):
    text = s.SerializerMethodField()

    class Meta:
        model = IncidentEvent
        fields = ["at", "by_name", "text", "is_comment"]

    def get_text(self, event: IncidentEvent) -> str:
        return HiddenNames.for_user(reader_of(self)).in_text(event.text, event.incident.scan.table)


class IncidentSerializer(s.ModelSerializer[Incident]):
    title = s.CharField()
    state = s.CharField(help_text="open, acknowledged or resolved.")
    table = s.CharField(source="scan.table_id")
    assignee = s.CharField(source="active_assignee.username", allow_null=True)
    url = s.SerializerMethodField()
    events = IncidentEventSerializer(many=True)

    class Meta:
        model = Incident
        fields = [
            *("id", "title", "kind", "state", "table", "scan", "run", "parent", "url"),
            *("opened_at", "acknowledged_by", "assignee", "resolved_at", "events"),
        ]

    def get_url(self, incident: Incident) -> str:
        return full_url(incident.get_absolute_url())


class RemarkSerializer(s.Serializer[None]):
    text = s.CharField(default="", allow_blank=True)


class AssigneeSerializer(s.Serializer[None]):
    assignee = s.CharField(allow_blank=True, max_length=150)


class MuteSerializer(s.Serializer[None]):
    until = s.DateTimeField()
    reason = s.CharField()


class CurrentMute(s.Serializer[None]):
    until = s.DateTimeField(allow_null=True, help_text="Null if the rule is not muted.")
    reason = s.CharField()


class IncidentFilter(django_filters.FilterSet):
    open = django_filters.BooleanFilter("resolved_at", "isnull")
    scan = by_id("scan")


class IncidentViewSet(viewsets.ReadOnlyModelViewSet[Incident]):
    """One for each scan that fails, cannot run or is overdue. The newest first."""

    roles = dict.fromkeys(["list", "retrieve"], Role.VIEWER)
    roles |= dict.fromkeys(["acknowledge", "assign", "comment", "resolve"], Role.ONCALL)
    queryset = Incident.objects.none()
    serializer_class = IncidentSerializer
    filterset_class = IncidentFilter
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[Incident]:
        visible = Incident.objects.visible_to(caller(self.request))
        return visible.select_related("scan__entry", "assignee").prefetch_related("events")

    def _after(self, act: Any, serializer: Any = None) -> Response:
        incident = self.get_object()
        act(
            incident,
            *(checked(serializer, self.request.data).values() if serializer else ()),
            actor=caller(self.request),
        )
        return Response(self.get_serializer(self.get_object()).data)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def acknowledge(self, request: Request, pk: str) -> Response:
        return self._after(services.acknowledge)

    @extend_schema(request=AssigneeSerializer)
    @action(["post"], detail=True)
    def assign(self, request: Request, pk: str) -> Response:
        return self._after(services.assign, AssigneeSerializer)

    @extend_schema(request=RemarkSerializer)
    @action(["post"], detail=True)
    def comment(self, request: Request, pk: str) -> Response:
        return self._after(services.comment, RemarkSerializer)

    @extend_schema(request=RemarkSerializer)
    @action(["post"], detail=True)
    def resolve(self, request: Request, pk: str) -> Response:
        return self._after(services.resolve, RemarkSerializer)


class MuteView(APIView):
    """A rule's id is in `rule_ids` of each run."""

    roles = dict.fromkeys(["get", "put", "delete"], Role.ONCALL)

    @extend_schema(responses=CurrentMute)
    def get(self, request: Request, pk: int) -> Response:
        track = visible_track(caller(request), pk)
        return Response(
            {"until": track.muted_until, "reason": track.mute_reason if track.muted_until else ""}
        )

    @extend_schema(request=MuteSerializer, responses={204: None})
    def put(self, request: Request, pk: int) -> Response:
        track = visible_track(caller(request), pk)
        services.mute(track, **checked(MuteSerializer, request.data), actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        services.unmute(visible_track(caller(request), pk), actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)
