from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import ID, by_id, checked
from quality_app.definitions.services import remove_scan
from quality_app.runs import gates, services
from quality_app.scans import serializers as shapes
from quality_app.scans.models import Scan, ScanRun

_READING = dict.fromkeys(["list", "retrieve"], Role.VIEWER)


def _shown(run: ScanRun, request: Request, code: int = status.HTTP_202_ACCEPTED) -> Response:
    return Response(shapes.RunSerializer(run, context={"request": request}).data, code)


class ScanFilter(django_filters.FilterSet):
    name = django_filters.CharFilter()
    kind = django_filters.ChoiceFilter(choices=Scan.Kind.choices)
    entry = by_id("entry")


class RunFilter(django_filters.FilterSet):
    scan = by_id("scan")
    state = django_filters.ChoiceFilter(choices=ScanRun.State.choices)


class ScanViewSet(viewsets.ReadOnlyModelViewSet[Scan]):
    """Quality and profile scans, in the portal and in Dataplex."""

    roles = _READING | {"run": Role.ONCALL, "recheck": Role.ONCALL, "destroy": Role.STEWARD}
    queryset = Scan.objects.none()
    serializer_class = shapes.ScanSerializer
    filterset_class = ScanFilter
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[Scan]:
        scans = Scan.objects.visible_to(caller(self.request)).with_rules()
        return scans.select_related("source", "entry", "last_run").defer("last_run__result")

    @extend_schema(request=shapes.StartSerializer, responses={202: shapes.RunSerializer})
    @action(["post"], detail=True)
    def run(self, request: Request, pk: str) -> Response:
        """Start a run."""
        scan, given = self.get_object(), checked(shapes.StartSerializer, request.data)
        return _shown(services.start_run(scan, actor=caller(request), **given), request)

    @extend_schema(request=None, responses={202: shapes.RunSummarySerializer(many=True)})
    @action(["post"], detail=True, pagination_class=None, filterset_class=None)
    def recheck(self, request: Request, pk: str) -> Response:
        """Check again the windows of an incremental scan that have failed."""
        started = services.start_rechecks(self.get_object(), actor=caller(request))
        return Response(
            shapes.RunSummarySerializer(started, many=True, context={"request": request}).data,
            status.HTTP_202_ACCEPTED,
        )

    def destroy(self, request: Request, pk: str) -> Response:
        """Remove it from the portal. Its runs stay, and so does Dataplex's copy."""
        remove_scan(self.get_object(), actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)


class RunViewSet(viewsets.ReadOnlyModelViewSet[ScanRun]):
    """The newest first. A list leaves out specs and results."""

    roles = _READING | {"cancel": Role.ONCALL}
    queryset = ScanRun.objects.none()
    filterset_class = RunFilter
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[ScanRun]:
        visible = ScanRun.objects.visible_to(caller(self.request))
        return visible.defer("result").prefetch_related("scan__entry") if self.action == "list" else visible

    def get_serializer_class(self) -> Any:
        return shapes.RunSummarySerializer if self.action == "list" else shapes.RunSerializer

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        run = self.get_object()
        services.cancel_run(run, actor=caller(request))
        return _shown(run, request, status.HTTP_200_OK)


class GateView(APIView):
    roles = {"post": Role.ONCALL}

    @extend_schema(request=shapes.GateSerializer, responses={202: shapes.RunSerializer})
    def post(self, request: Request) -> Response:
        """Start a new run for a pipeline, which follows it at scan-runs/ID."""
        given = checked(shapes.GateSerializer, request.data)
        clock = gates.read_clock(given["as_of"])
        return _shown(gates.start_gate(given["scan"], caller(request), clock), request)
