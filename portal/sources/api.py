import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import ID, checked, checked_query
from portal.sources import removal, runs, services
from portal.sources.feeds import status_of_feed
from portal.sources.health import health_of
from portal.sources.models import Source
from portal.work.runs import SyncProblem, SyncRun


class SourceSerializer(serializers.ModelSerializer):
    status = serializers.SerializerMethodField(help_text="fresh, imported, waiting, held, stale or failing")
    status_message = serializers.SerializerMethodField()
    feed_is_alive = serializers.SerializerMethodField(help_text="Null without a feed.")
    locations = serializers.ListField(child=serializers.CharField())
    job_projects = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Source
        fields = [
            *(
                "name",
                "kind",
                "locations",
                "write_back",
                "describes_bigquery",
                "sync_minutes",
                "full_sync_hours",
                "job_projects",
                "feed",
            ),
            *("status", "status_message", "feed_is_alive", "last_success_at", "last_run"),
        ]

    def get_status(self, source: Source) -> str:
        return health_of(source).status

    def get_feed_is_alive(self, source: Source) -> bool | None:
        return feed.is_alive if (feed := status_of_feed(source)) else None

    def get_status_message(self, source: Source) -> str:
        return health_of(source).message


class NewSourcesSerializer(serializers.Serializer):
    projects = serializers.ListField(child=serializers.CharField())
    locations = serializers.ListField(child=serializers.CharField(), default=list)
    write_back = serializers.BooleanField(default=False)


class SourceSettingsSerializer(serializers.Serializer):
    locations = serializers.ListField(child=serializers.CharField(), required=False)
    write_back = serializers.BooleanField(required=False)
    describes_bigquery = serializers.BooleanField(required=False)
    sync_minutes = serializers.IntegerField(required=False)
    full_sync_hours = serializers.IntegerField(required=False)
    job_projects = serializers.ListField(child=serializers.CharField(), required=False)
    feed = serializers.CharField(required=False, allow_blank=True)


class RemovalQuery(serializers.Serializer):
    with_entries = serializers.BooleanField(default=False)


class SyncSerializer(serializers.Serializer):
    full = serializers.BooleanField(default=False)


class ProblemSerializer(serializers.ModelSerializer):
    detail = serializers.SerializerMethodField(help_text="Empty if any entry is hidden from you.")

    class Meta:
        model = SyncProblem
        fields = ["message", "detail", "remedy", "is_warning", "count"]

    def get_detail(self, problem: SyncProblem) -> str:
        return "" if caller(self.context["request"]).hidden_scope_ids else problem.detail


class SyncRunSerializer(serializers.ModelSerializer):
    source = serializers.CharField(source="source.name")  # type: ignore[assignment]
    counts = serializers.DictField(child=serializers.IntegerField())
    problems = ProblemSerializer(many=True)

    class Meta:
        model = SyncRun
        fields = [
            "id",
            "source",
            "state",
            "full",
            "started_by",
            "started_at",
            "finished_at",
            "counts",
            "problems",
        ]


class SourceViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, viewsets.GenericViewSet):
    """Where entries come from."""

    roles = {
        **dict.fromkeys(["list", "retrieve"], Role.VIEWER),
        "sync": Role.STEWARD,
        **dict.fromkeys(["create", "partial_update", "destroy", "contents", "approve_deletions"], Role.ADMIN),
    }
    queryset = Source.objects.none()
    serializer_class = SourceSerializer
    lookup_field = "name"
    lookup_value_regex = "[^/]+"

    def get_queryset(self) -> QuerySet[Source]:
        return Source.objects.visible_to(caller(self.request)).select_related("last_run")

    @extend_schema(
        request=NewSourcesSerializer,
        responses={201: {"type": "array", "items": {"$ref": "#/components/schemas/Source"}}},
    )
    def create(self, request: Request) -> Response:
        """Add Google Cloud projects, one source each. The scheduler starts their first syncs."""
        added = services.add_google_sources(
            actor=caller(request), **checked(NewSourcesSerializer, request.data)
        )
        return Response(SourceSerializer(added, many=True).data, status.HTTP_201_CREATED)

    @extend_schema(request=SourceSettingsSerializer)
    def partial_update(self, request: Request, name: str) -> Response:
        changes = checked(SourceSettingsSerializer, request.data)
        return Response(
            SourceSerializer(services.change_source(self.get_object(), actor=caller(request), **changes)).data
        )

    @extend_schema(responses={200: {"type": "object", "additionalProperties": {"type": "integer"}}})
    @action(["get"], detail=True)
    def contents(self, request: Request, name: str) -> Response:
        """Count what removing the source with its entries would erase."""
        return Response(removal.contents_of(self.get_object()))

    @extend_schema(parameters=[RemovalQuery])
    def destroy(self, request: Request, name: str) -> Response:
        """Remove the source. One that holds entries needs `with_entries`."""
        removal.remove_source(
            self.get_object(), actor=caller(request), **checked_query(RemovalQuery, request)
        )
        return Response(status=status.HTTP_204_NO_CONTENT)

    @extend_schema(request=SyncSerializer, responses={202: SyncRunSerializer})
    @action(["post"], detail=True)
    def sync(self, request: Request, name: str) -> Response:
        """Start a run. If one is under way, that one is returned."""
        full = checked(SyncSerializer, request.data)["full"]
        return self._accepted(
            runs.start_run(self.get_object(), started_by=caller(request).username, full=full)[0]
        )

    @extend_schema(request=None, responses={202: SyncRunSerializer})
    @action(["post"], detail=True, url_path="approve-deletions")
    def approve_deletions(self, request: Request, name: str) -> Response:
        """Let the mass deletion that the last run held back go ahead."""
        return self._accepted(runs.approve_deletions(self.get_object(), actor=caller(request)))

    def _accepted(self, run: SyncRun) -> Response:
        return Response(
            SyncRunSerializer(run, context=self.get_serializer_context()).data, status.HTTP_202_ACCEPTED
        )


class SyncRunFilter(django_filters.FilterSet):
    source = django_filters.CharFilter("source__name")
    state = django_filters.ChoiceFilter(choices=SyncRun.State.choices)


class SyncRunViewSet(viewsets.ReadOnlyModelViewSet):
    """Syncs and imports, newest first."""

    roles = {"list": Role.VIEWER, "retrieve": Role.VIEWER, "cancel": Role.ADMIN}
    queryset = SyncRun.objects.none()
    serializer_class = SyncRunSerializer
    filterset_class = SyncRunFilter
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[SyncRun]:
        return (
            SyncRun.objects.visible_to(caller(self.request))
            .select_related("source")
            .prefetch_related("problems")
        )

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        """Stop a run. What it has stored stays."""
        runs.cancel_run(self.get_object(), actor=caller(request))
        return Response(self.get_serializer(self.get_object()).data)
