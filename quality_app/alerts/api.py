from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, status, viewsets
from rest_framework import serializers as s
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from catalog_app.entries.hidden_names import HiddenNames
from catalog_app.ownership.selectors import owner_called
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import ID, checked
from portal.errors import InvalidFields
from quality_app.alerts import routing, services
from quality_app.alerts.models import Alert, Channel
from quality_app.alerts.views import visible_alerts
from quality_app.scans.serializers import ScanSerializer, reader_of


class ChannelSerializer(s.ModelSerializer[Channel]):
    team = s.CharField(source="team.name", allow_null=True)

    class Meta:
        model = Channel
        fields = ["id", "team", "name", "service", "created_at"]


class NewChannelSerializer(s.Serializer[None]):
    team = s.CharField(default="", allow_blank=True, allow_null=True, help_text="Empty for the fallback.")
    url = s.CharField(help_text="Apprise's.")
    name = s.CharField(default="", allow_blank=True, max_length=100)


class AlertSerializer(s.ModelSerializer[Alert]):
    body = s.SerializerMethodField()

    class Meta:
        model = Alert
        fields = [
            *("id", "kind", "title", "body", "scan", "incident", "channel_name"),
            *("state", "tries", "problem", "created_at", "sent_at"),
        ]

    def get_body(self, alert: Alert) -> str:
        return HiddenNames.for_user(reader_of(self)).in_text(
            alert.body, alert.scan.table if alert.scan else ""
        )


class ChannelViewSet(mixins.ListModelMixin, viewsets.GenericViewSet[Channel]):
    """Where alerts go. A URL is never given back."""

    roles = dict.fromkeys(["list", "create", "destroy", "test"], Role.ADMIN)
    queryset = Channel.objects.select_related("team")
    serializer_class = ChannelSerializer
    lookup_value_regex = ID

    @extend_schema(request=NewChannelSerializer, responses={201: ChannelSerializer})
    def create(self, request: Request) -> Response:
        given = checked(NewChannelSerializer, request.data)
        team = owner_called(given["team"]) if given["team"] else None
        if given["team"] and team is None:
            raise InvalidFields({"team": "There is no such team."})
        channel = routing.add_channel(team, given["name"], given["url"], actor=caller(request))
        return Response(ChannelSerializer(channel).data, status.HTTP_201_CREATED)

    def destroy(self, request: Request, pk: str) -> Response:
        routing.remove_channel(self.get_object(), actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)

    @extend_schema(request=None, responses={202: AlertSerializer})
    @action(["post"], detail=True)
    def test(self, request: Request, pk: str) -> Response:
        return Response(
            AlertSerializer(services.send_test(self.get_object()), context={"request": request}).data,
            status.HTTP_202_ACCEPTED,
        )


class AlertViewSet(mixins.ListModelMixin, viewsets.GenericViewSet[Alert]):
    """The log of alerts, the newest first."""

    roles = dict.fromkeys(["list", "silent"], Role.ONCALL)
    queryset = Alert.objects.none()
    serializer_class = AlertSerializer

    def get_queryset(self) -> QuerySet[Alert]:
        return visible_alerts(caller(self.request)).prefetch_related("scan")

    @extend_schema(responses=ScanSerializer(many=True))
    @action(["get"], detail=False, url_path="silent-scans")
    def silent(self, request: Request) -> Response:
        """The scans that would alert no one."""
        scans = (
            routing.silent_scans(caller(request))
            .select_related("source", "last_run")
            .defer("last_run__result")
        )
        page: Any = self.paginate_queryset(scans)  # type: ignore[arg-type]
        return self.get_paginated_response(ScanSerializer(page, many=True, context={"request": request}).data)
