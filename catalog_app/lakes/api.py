from collections.abc import Callable
from typing import Any

import django_filters
from django.db.models import Prefetch, QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from catalog_app.lakes import serializers as shapes
from catalog_app.lakes import services
from catalog_app.lakes.models import Action, Asset, DiscoveryScan, Entity, Lake, Zone
from catalog_app.lakes.presenters import actions_for, entities_for
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import ID, checked
from portal.errors import InvalidFields
from portal.sources.runs import start_run
from portal.sources.services import add_files_source

_READING = dict.fromkeys(["list", "retrieve"], Role.VIEWER)


class ByZone(django_filters.FilterSet):
    zone = django_filters.NumberFilter("zone_id", max_value=2**62, decimal_places=0, help_text="A zone's id.")


class EntityFilter(ByZone):
    entry = django_filters.NumberFilter(
        "entry_id", max_value=2**62, decimal_places=0, help_text="An entry's id."
    )


class ActionFilter(ByZone):
    kind = django_filters.CharFilter()


class Rows(viewsets.ReadOnlyModelViewSet):
    lookup_value_regex = ID

    def shown(self, row: Any, code: int = status.HTTP_200_OK) -> Response:
        return Response(self.get_serializer(row).data, code)


class LakeViewSet(Rows):
    """Google's lakes and those of folders, each with its zones and their assets."""

    roles = _READING | {"create": Role.ADMIN}
    queryset = Lake.objects.none()
    serializer_class = shapes.LakeSerializer

    def get_queryset(self) -> QuerySet[Lake]:
        user = caller(self.request)
        zones = Prefetch("zones", Zone.objects.visible_to(user).prefetch_related("assets"))
        return Lake.objects.visible_to(user).select_related("source").prefetch_related(zones)

    @extend_schema(request=shapes.NewFolderSerializer, responses={202: shapes.NewFolderSerializer})
    def create(self, request: Request) -> Response:
        """Add a folder on the portal's server as a source, and start to discover it."""
        user = caller(request)
        source = add_files_source(**checked(shapes.NewFolderSerializer, request.data), actor=user)
        start_run(source, started_by=user.username)
        return Response(shapes.NewFolderSerializer(source).data, status.HTTP_202_ACCEPTED)


class ZoneViewSet(Rows):
    roles = _READING | dict.fromkeys(["partial_update", "destroy"], Role.ADMIN)
    queryset = Zone.objects.none()
    serializer_class = shapes.ZoneSerializer

    def get_queryset(self) -> QuerySet[Zone]:
        return (
            Zone.objects.visible_to(caller(self.request))
            .select_related("lake__source")
            .prefetch_related("assets")
        )

    @extend_schema(request=shapes.ZoneChangeSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change the type or the settings of a folder's zone. Null unsets a setting."""
        zone, given = self.get_object(), checked(shapes.ZoneChangeSerializer, request.data)
        return self.shown(services.change_zone(zone, given, actor=caller(request)))

    def destroy(self, request: Request, pk: str) -> Response:
        """Remove a zone whose folder is gone."""
        services.remove_zone(self.get_object(), actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)


class AssetViewSet(Rows):
    roles = _READING | dict.fromkeys(["create", "partial_update", "destroy"], Role.ADMIN)
    queryset = Asset.objects.none()
    serializer_class = shapes.AssetSerializer
    filterset_class = ByZone

    def get_queryset(self) -> QuerySet[Asset]:
        return Asset.objects.visible_to(caller(self.request))

    @extend_schema(request=shapes.NewAssetSerializer, responses={201: shapes.AssetSerializer})
    def create(self, request: Request) -> Response:
        """Make a folder inside a zone an asset, so that it can have settings of its own."""
        given = checked(shapes.NewAssetSerializer, request.data)
        if (zone := Zone.objects.filter(pk=given["zone"]).first()) is None:
            raise InvalidFields({"zone": "There is no such zone."})
        return self.shown(
            services.add_asset(zone, given["folder"], actor=caller(request)), status.HTTP_201_CREATED
        )

    @extend_schema(request=shapes.SettingsSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Override the zone's settings. Null gives one back to the zone."""
        asset, given = self.get_object(), checked(shapes.SettingsSerializer, request.data)
        return self.shown(services.change_asset(asset, given, actor=caller(request)))

    def destroy(self, request: Request, pk: str) -> Response:
        services.remove_asset(self.get_object(), actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)


class EntityViewSet(Rows):
    """The tables and filesets that were discovered."""

    roles = _READING | dict.fromkeys(["partial_update", "destroy", "join", "split", "keep"], Role.STEWARD)
    queryset = Entity.objects.none()
    serializer_class = shapes.EntitySerializer
    filterset_class = EntityFilter

    def get_queryset(self) -> QuerySet[Entity]:
        return entities_for(caller(self.request)).select_related("zone__lake")

    @extend_schema(request=shapes.EntityChangeSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Set a name or a schema that later runs keep. Null gives it back to discovery."""
        entity, given = self.get_object(), checked(shapes.EntityChangeSerializer, request.data)
        return self.shown(services.manage_entity(entity, given, actor=caller(request)))

    def destroy(self, request: Request, pk: str) -> Response:
        """Forget one that has lost its files."""
        services.forget_entity(self.get_object(), actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)

    def _regrouped(self, change: Callable[..., None], *given: Any) -> Response:
        entity, user = self.get_object(), caller(self.request)
        change(entity, *given, actor=user)
        start_run(entity.zone.lake.source, started_by=user.username)
        return Response(status=status.HTTP_202_ACCEPTED)

    @extend_schema(request=shapes.JoinSerializer, responses={202: None})
    @action(["post"], detail=True)
    def join(self, request: Request, pk: str) -> Response:
        """Make the files of tables with the same columns a part of this one."""
        self.get_object()
        return self._regrouped(services.join_tables, checked(shapes.JoinSerializer, request.data)["entities"])

    @extend_schema(request=None, responses={202: None})
    @action(["post"], detail=True)
    def split(self, request: Request, pk: str) -> Response:
        """Make a table of each name among the files of a joined one."""
        return self._regrouped(services.split_table)

    @extend_schema(request=None, responses={202: None})
    @action(["post"], detail=True)
    def keep(self, request: Request, pk: str) -> Response:
        """Keep a joined table as one, which ends the action about it."""
        return self._regrouped(services.keep_joined)


class ActionViewSet(mixins.ListModelMixin, viewsets.GenericViewSet):
    """What needs attention, in Google's lakes and in folders."""

    roles = {"list": Role.VIEWER}
    queryset = Action.objects.none()
    serializer_class = shapes.ActionSerializer
    filterset_class = ActionFilter

    def get_queryset(self) -> QuerySet[Action]:
        return actions_for(caller(self.request))


class DiscoveryScanViewSet(mixins.ListModelMixin, viewsets.GenericViewSet):
    roles = {"list": Role.VIEWER}
    queryset = DiscoveryScan.objects.none()
    serializer_class = shapes.DiscoveryScanSerializer

    def get_queryset(self) -> QuerySet[DiscoveryScan]:
        return DiscoveryScan.objects.visible_to(caller(self.request)).select_related("source")
