from typing import Any

import django_filters
import orjson
from django.db.models import Prefetch, QuerySet
from django.http import Http404, HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import generics, status, viewsets
from rest_framework.exceptions import NotFound
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from lineage_app import serializers as shapes
from lineage_app.dbt.artifacts import LARGEST_ARTIFACT, read_upload
from lineage_app.dbt.jobs import start_import
from lineage_app.graph import jobs
from lineage_app.graph.cards import Card
from lineage_app.graph.lookup import UnknownNode, card_and_column, card_named, checked_column
from lineage_app.graph.models import Assertion, Origin, Process, Run
from lineage_app.graph.neighbourhood import Wanted, neighbourhood_of
from lineage_app.graph.services import remove_process
from lineage_app.impact.outside import Change, reached_outside, sensitive_columns_of
from lineage_app.impact.services import impact_of
from lineage_app.openlineage.events import LARGEST_EVENT
from lineage_app.openlineage.services import receive_event
from lineage_app.personal_data.propagation import follow_personal_data
from lineage_app.personal_data.services import decide
from portal.accounts.models import Role
from portal.accounts.viewer import Viewer
from portal.api.access import caller
from portal.api.answers import may_be_answered_later
from portal.api.conventions import ID, checked, checked_query
from portal.sources.api import SyncRunSerializer
from portal.work.slow_requests import UPLOAD


def _subject(given: dict[str, Any], viewer: Viewer) -> tuple[Card, str]:
    try:
        if not given["column"]:
            return card_and_column(given["node"], viewer)
        return (card := card_named(given["node"], viewer)), checked_column(card, given["column"])
    except UnknownNode as error:
        raise NotFound(str(error)) from error


class _Fast(Response):
    """DRF's own renderer would take a third of a large answer's time."""

    @property
    def rendered_content(self) -> bytes:  # type: ignore[override]
        self["Content-Type"] = "application/json"
        return orjson.dumps(self.data, option=orjson.OPT_UTC_Z)


class EventView(APIView):
    roles = {"post": Role.ONCALL}
    # Times the usual limit on requests, since all of a company's pipelines may share one token.
    allowance = 5

    @extend_schema(request={"application/json": OpenApiTypes.OBJECT}, responses={201: None})
    def post(self, request: Request) -> HttpResponse:
        """Take an OpenLineage RunEvent, JobEvent or DatasetEvent, gzipped or not."""
        receive_event(body_of(request, LARGEST_EVENT + 1))
        return HttpResponse(status=status.HTTP_201_CREATED)


def body_of(request: Request, most: int) -> bytes:
    # Django reads nothing of a body that comes in chunks.
    is_chunked = "chunked" in request.headers.get("Transfer-Encoding", "")
    stream = request.META["wsgi.input"] if is_chunked else request.stream
    return stream.read(most) if stream else b""


class GraphView(APIView):
    roles = {"get": Role.VIEWER}

    @extend_schema(parameters=[shapes.GraphQuery], responses=shapes.GraphShape)
    def get(self, request: Request) -> Response:
        """Returns the nodes and edges around one node. With `column`, also that column's whole path."""
        given, viewer = checked_query(shapes.GraphQuery, request), caller(request)
        card, column = _subject(given, viewer)
        with_columns = given["columns"] or bool(column)
        wanted = Wanted(given["direction"], given["depth"], column, given["retired"], with_columns)
        wanted.most_nodes, wanted.most_edges = given["limit"], max(100, 4 * given["limit"])
        return _Fast(neighbourhood_of(card, wanted, viewer).as_json(with_columns=with_columns))


class ImpactView(APIView):
    roles = {"get": Role.VIEWER}

    @extend_schema(parameters=[shapes.ImpactQuery], responses=shapes.ImpactShape)
    def get(self, request: Request) -> Response:
        """Returns what a change to a table or a column reaches, by owning team."""
        given, viewer = checked_query(shapes.ImpactQuery, request), caller(request)
        return _Fast(impact_of(*_subject(given, viewer), viewer, listed=given["listed"]))


class CheckView(APIView):
    roles = {"post": Role.VIEWER}

    @extend_schema(request=shapes.ChangeShape, responses=shapes.OutsideShape)
    def post(self, request: Request) -> Response:
        """Says what a change to a project reaches outside it, for `impact --base --head`.

        Nothing is stored.
        """
        given, viewer = checked(shapes.ChangeShape, request.data), caller(request)
        sensitive = sensitive_columns_of(given.pop("read"), viewer)
        return _Fast(reached_outside(Change(**given), viewer) | {"sensitive": sensitive})


class PersonalDataView(generics.GenericAPIView[Any]):
    roles = {"get": Role.VIEWER, "post": Role.STEWARD}
    filter_backends = ()

    @extend_schema(responses=shapes.FindingShape(many=True))
    def get(self, request: Request) -> Response:
        """Returns the columns that sensitive columns feed, unmarked ones first."""
        page = self.paginate_queryset(follow_personal_data(caller(request)))
        return self.get_paginated_response([each.as_json() for each in page or ()])

    @extend_schema(request=shapes.DecisionShape, responses={204: None})
    def post(self, request: Request) -> Response:
        """Mark columns as sensitive, dismiss them, or reopen them."""
        given = checked(shapes.DecisionShape, request.data)
        places = [(each["fqn"], each["column"] or "") for each in given["columns"]]
        decide(places, given["choice"], given["reason"], actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)


class DbtView(APIView):
    roles = {"post": Role.STEWARD}
    parser_classes = [MultiPartParser]
    largest_upload = LARGEST_ARTIFACT

    @extend_schema(request=shapes.DbtUploadShape, responses={202: SyncRunSerializer})
    @may_be_answered_later(UPLOAD)
    def post(self, request: Request) -> Response:
        """Upload dbt's artifacts, gzipped or not. Follow the import at sync-runs/ID."""
        given = checked(shapes.DbtUploadShape, request.data)
        name = given.pop("name")
        run = start_import(read_upload(given.values(), name), actor=caller(request))
        return Response(SyncRunSerializer(run, context={"request": request}).data, status.HTTP_202_ACCEPTED)


class AssertionList(generics.ListAPIView[Assertion]):
    """The results of dbt's tests and of OpenLineage's assertions on one table, the newest first."""

    roles = {"get": Role.VIEWER}
    queryset = Assertion.objects.none()
    serializer_class = shapes.AssertionSerializer
    filter_backends = ()

    @extend_schema(parameters=[shapes.NodeQuery])
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        card, column = _subject(checked_query(shapes.NodeQuery, request), caller(request))
        self.queryset = Assertion.objects.filter(
            node=card.id, **({"column__iexact": column} if column else {})
        )
        return self.list(request)


class JobFilter(django_filters.FilterSet):
    origin = django_filters.ChoiceFilter(choices=Origin.choices)
    namespace = django_filters.CharFilter()
    name = django_filters.CharFilter()


class JobViewSet(viewsets.ReadOnlyModelViewSet[Process]):
    """The jobs, models, views and files behind edges. Their SQL has no literals."""

    roles = {"list": Role.VIEWER, "retrieve": Role.VIEWER, "destroy": Role.STEWARD}
    queryset = Process.objects.none()
    serializer_class = shapes.JobSerializer
    filterset_class = JobFilter
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[Process]:
        found = jobs.visible_jobs(caller(self.request)) if self.action == "list" else Process.objects.all()
        last = Prefetch("runs", Run.objects.all()[: 1 if self.action == "list" else 20], to_attr="last_runs")
        return jobs.with_status(found).prefetch_related(last)

    def get_object(self) -> Process:
        if not jobs.is_visible(process := super().get_object(), caller(self.request)):
            raise Http404("No Process matches the given query.")
        return process

    def destroy(self, request: Request, pk: str) -> Response:
        """Retire its links. They come back if it runs again."""
        remove_process(self.get_object(), actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)
