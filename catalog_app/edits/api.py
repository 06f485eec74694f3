from typing import Any

import django_filters
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.aspects.current import aspect_at
from catalog_app.aspects.models import AspectEdit, RemoteAspect
from catalog_app.edits import lost_aspects
from catalog_app.edits.aspects import editable_types, remove_aspect, save_aspect, type_among
from catalog_app.edits.presenters import as_shown, conflict_of, edits_visible_to
from catalog_app.edits.services import check_readable
from catalog_app.entries.models import Entry
from catalog_app.entries.names import aspect_key
from catalog_app.ownership.permissions import check_maintains
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import ID, checked
from portal.outbox.decisions import CHOICES, settle
from portal.outbox.models import OutboxItem


class EditSerializer(serializers.ModelSerializer):
    aspect = serializers.CharField(source="key")
    state = serializers.ChoiceField(OutboxItem.State.values, source="item.state")
    reason = serializers.CharField(source="item.reason")
    remedy = serializers.CharField(source="item.remedy")
    author = serializers.CharField(source="item.author.username", allow_null=True)
    created_at = serializers.DateTimeField(source="item.created_at")
    theirs = serializers.SerializerMethodField(help_text="The aspect's data in Dataplex, in a conflict.")
    conflicting_fields = serializers.SerializerMethodField()

    class Meta:
        model = AspectEdit
        fields = [
            *("id", "entry", "aspect", "state", "reason", "remedy", "author", "created_at"),
            *("base", "changes", "theirs", "conflicting_fields"),
        ]

    def get_conflicting_fields(self, edit: AspectEdit) -> list[str]:
        return conflict_of(edit)[1]

    def get_theirs(self, edit: AspectEdit) -> dict[str, Any]:
        return conflict_of(edit)[0]

    def to_representation(self, instance: AspectEdit) -> dict[str, Any]:
        fields = super().to_representation(instance)
        return fields | {name: as_shown(instance, fields[name]) for name in ("base", "changes", "theirs")}


class SettleSerializer(serializers.Serializer):
    choice = serializers.ChoiceField(list(CHOICES))


class EditFilter(django_filters.FilterSet):
    state = django_filters.ChoiceFilter("item__state", choices=OutboxItem.State.choices)
    entry = django_filters.NumberFilter("entry_id", max_value=2**62)


class EditViewSet(viewsets.ReadOnlyModelViewSet):
    """Edits made in the portal, newest first, and how far each has come."""

    roles = {"list": Role.STEWARD, "retrieve": Role.STEWARD, "settle": Role.VIEWER}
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
        check_maintains(caller(request), edit.entry)
        choice = checked(SettleSerializer, request.data)["choice"]
        settle(edit.item, choice, actor=caller(request))
        return Response(EditSerializer(self.get_object()).data)


class AspectChangeSerializer(serializers.Serializer):
    data = serializers.DictField()  # type: ignore[assignment]
    expected = serializers.DictField(
        required=False, help_text="With PUT, the data as you saw it; 409 if it has changed."
    )
    keep_on_call = serializers.BooleanField(
        default=False, help_text="For an ownership aspect: keep its on-call although the team changes."
    )


class SavedAspectSerializer(serializers.Serializer):
    data = serializers.DictField(allow_null=True, help_text="Null once it is removed.")  # type: ignore[assignment]
    edit = EditSerializer(allow_null=True, help_text="Null if nothing changed.")


@extend_schema(
    parameters=[OpenApiParameter("column", description="For an aspect on a column. Dotted if nested.")],
    request=AspectChangeSerializer,
    responses={200: SavedAspectSerializer},
)
class EntryAspectView(APIView):
    """One aspect, by its type's key or id. For stewards, and for the entry's owners."""

    roles = dict.fromkeys(["get", "put", "patch", "delete"], Role.VIEWER)

    def get(self, request: Request, pk: int, key: str) -> Response:
        """Read the aspect, with the ETag that guards a change."""
        return self._answer(request, pk, key)

    def put(self, request: Request, pk: int, key: str) -> Response:
        """Attach the aspect, or replace its data."""
        return self._answer(request, pk, key)

    def patch(self, request: Request, pk: int, key: str) -> Response:
        """Change the fields that are given. Null clears one."""
        return self._answer(request, pk, key)

    def delete(self, request: Request, pk: int, key: str) -> Response:
        return self._answer(request, pk, key)

    def _answer(self, request: Request, pk: int, key: str) -> Response:
        user = caller(request)
        entry = get_object_or_404(Entry.objects.visible_to(user), pk=pk)
        check_maintains(user, entry)
        key, _, path = key.partition("@")
        column = request.query_params.get("column") or path
        aspect_type = type_among(editable_types(user), key)
        check_readable(user, aspect_type)
        if request.method in SAFE_METHODS:
            edit = None
        elif request.method == "DELETE":
            edit = remove_aspect(entry, aspect_type, actor=user, column=column)
        else:
            body, merge = checked(AspectChangeSerializer, request.data), request.method == "PATCH"
            seen = None if merge else body.get("expected")
            edit = save_aspect(
                entry,
                aspect_type,
                body["data"],
                actor=user,
                column=column,
                merge=merge,
                seen=seen,
                keep_on_call=body["keep_on_call"],
            )
        aspect = aspect_at(entry, aspect_type, column)
        return Response(
            SavedAspectSerializer({"data": aspect.data if aspect.exists else None, "edit": edit}).data
        )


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
        return Response([self._described(each) for each in lost_aspects.lost_aspects(self._entry(pk))])

    @extend_schema(request=LostAspectsChoiceSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Restore them or stop offering to. Answers with the ones that this applied to."""
        lost = self.get(request, pk)
        restore = checked(LostAspectsChoiceSerializer, request.data)["choice"] == "restore"
        decide = lost_aspects.restore_lost_aspects if restore else lost_aspects.dismiss_lost_aspects
        decide(self._entry(pk), actor=caller(request))
        return lost

    def _entry(self, pk: int) -> Entry:
        return get_object_or_404(Entry.objects.visible_to(caller(self.request)), pk=pk)

    def _described(self, lost: RemoteAspect) -> dict[str, Any]:
        data = lost.data if lost.type.is_readable_by(caller(self.request)) else None
        return {"key": aspect_key(lost.type.name, lost.path), "removed_at": lost.removed_at, "data": data}
