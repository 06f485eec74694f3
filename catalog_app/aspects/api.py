from typing import Any

import django_filters
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.aspects import settling
from catalog_app.aspects.models import AspectEdit, AspectType, RemoteAspect
from catalog_app.aspects.review import disputed_fields, edits_visible_to
from catalog_app.entries.models import Entry
from catalog_app.entries.names import aspect_key
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import ID, checked
from portal.outbox.models import OutboxItem


class AspectTypeSerializer(serializers.ModelSerializer):
    class Meta:
        model = AspectType
        fields = [
            "key",
            "display_name",
            "description",
            "labels",
            "origin",
            "template",
            "holds_data",
            "deleted_at",
        ]


class AspectTypeViewSet(mixins.ListModelMixin, viewsets.GenericViewSet):
    roles = {"list": Role.VIEWER}
    queryset = AspectType.objects.none()
    serializer_class = AspectTypeSerializer

    def get_queryset(self) -> QuerySet[AspectType]:
        return AspectType.visible_to(caller(self.request))


class EditSerializer(serializers.ModelSerializer):
    aspect = serializers.CharField(source="key")
    state = serializers.ChoiceField(OutboxItem.State.values, source="item.state")
    reason = serializers.CharField(source="item.reason")
    remedy = serializers.CharField(source="item.remedy")
    author = serializers.CharField(source="item.author.username", allow_null=True)
    created_at = serializers.DateTimeField(source="item.created_at")
    conflicting_fields = serializers.SerializerMethodField()

    class Meta:
        model = AspectEdit
        fields = [
            *("id", "entry", "aspect", "state", "reason", "remedy", "author", "created_at"),
            *("base", "changes", "theirs", "conflicting_fields"),
        ]

    def get_conflicting_fields(self, edit: AspectEdit) -> list[str]:
        return disputed_fields(edit)


class SettleSerializer(serializers.Serializer):
    choice = serializers.ChoiceField(list(settling.CHOICES))


class EditFilter(django_filters.FilterSet):
    state = django_filters.ChoiceFilter("item__state", choices=OutboxItem.State.choices)
    entry = django_filters.NumberFilter("entry_id", max_value=2**62)


class EditViewSet(viewsets.ReadOnlyModelViewSet):
    """Edits made in the portal, newest first, and how far each has come."""

    roles = dict.fromkeys(["list", "retrieve", "settle"], Role.STEWARD)
    queryset = AspectEdit.objects.none()
    serializer_class = EditSerializer
    filterset_class = EditFilter
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[AspectEdit]:
        return edits_visible_to(caller(self.request)).order_by("-id")

    @extend_schema(request=SettleSerializer)
    @action(["post"], detail=True)
    def settle(self, request: Request, pk: str) -> Response:
        """Settle a conflict with `ours` or `theirs`, send a refused edit again, or discard an unsent one."""
        edit = self.get_object()
        choice = checked(SettleSerializer, request.data)["choice"]
        return Response(EditSerializer(settling.settle(edit, choice, actor=caller(request))).data)


class LostAspectSerializer(serializers.Serializer):
    key = serializers.CharField()
    removed_at = serializers.DateTimeField()
    data = serializers.JSONField(allow_null=True)  # type: ignore[assignment]


class LostAspectsChoiceSerializer(serializers.Serializer):
    choice = serializers.ChoiceField(["restore", "dismiss"])


@extend_schema(responses=LostAspectSerializer(many=True))
class LostAspectsView(APIView):
    """Aspects that people wrote and that then vanished upstream, as when a table is made anew."""

    roles = {"get": Role.VIEWER, "post": Role.STEWARD}

    def get(self, request: Request, pk: int) -> Response:
        return Response([self._described(each) for each in settling.lost_aspects(self._entry(pk))])

    @extend_schema(request=LostAspectsChoiceSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Restore them or stop offering to. Answers with the ones that this applied to."""
        lost = self.get(request, pk)
        restore = checked(LostAspectsChoiceSerializer, request.data)["choice"] == "restore"
        settle = settling.restore_lost_aspects if restore else settling.dismiss_lost_aspects
        settle(self._entry(pk), actor=caller(request))
        return lost

    def _entry(self, pk: int) -> Entry:
        return get_object_or_404(Entry.objects.visible_to(caller(self.request)), pk=pk)

    def _described(self, lost: RemoteAspect) -> dict[str, Any]:
        data = lost.data if lost.type.is_readable_by(caller(self.request)) else None
        return {"key": aspect_key(lost.type.name, lost.path), "removed_at": lost.removed_at, "data": data}
