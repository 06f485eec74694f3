from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, status, viewsets
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.entries.selectors import visible_entry
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import ID, checked
from quality_app.incidents.models import Incident
from quality_app.monitors import presenters, services, settings
from quality_app.monitors.models import MonitorSetting


class LoadSerializer(s.Serializer[None]):
    time = s.DateTimeField()
    size = s.FloatField(allow_null=True)
    low = s.IntegerField(allow_null=True, help_text="With high, the range of nine in ten sound loads.")
    high = s.IntegerField(allow_null=True)
    due_at = s.DateTimeField(allow_null=True, help_text="When it would have been late.")
    was_late = s.BooleanField()
    had_odd_size = s.BooleanField()


class LoadsSerializer(s.Serializer[None]):
    unit = s.CharField(help_text="rows or bytes")
    usual = s.CharField()
    expected_at = s.DateTimeField(allow_null=True)
    due_at = s.DateTimeField(allow_null=True)
    loads = LoadSerializer(many=True)


class LoadsView(APIView):
    roles = {"get": Role.VIEWER}

    @extend_schema(responses=LoadsSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """A table's last loads, and when the next one is due."""
        return Response(presenters.loads_of(visible_entry(caller(request), pk)))


class FreshnessWanted(s.Serializer[None]):
    table = s.CharField(max_length=2000)
    max_age_hours = s.FloatField(
        min_value=0.001, max_value=10**5, required=False, help_text="In place of its schedule."
    )


class FreshnessSerializer(s.Serializer[None]):
    table = s.CharField()
    status = s.CharField(help_text="fresh, awaited, late or unknown")
    loaded_at = s.DateTimeField(allow_null=True)
    message = s.CharField()


class FreshnessView(APIView):
    roles = {"post": Role.ONCALL}

    @extend_schema(request=FreshnessWanted, responses=FreshnessSerializer)
    def post(self, request: Request) -> Response:
        """Look at a table's metadata now, and say whether it has had the load that is due."""
        given = checked(FreshnessWanted, request.data)
        return Response(services.check_fresh(given["table"], caller(request), given.get("max_age_hours")))


class FindingAnswer(s.Serializer[None]):
    answer = s.CharField(help_text="expected, or new normal")
    text = s.CharField(default="", allow_blank=True)


class AnswerView(APIView):
    roles = {"post": Role.ONCALL}

    @extend_schema(request=FindingAnswer, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        """Resolve an incident that a monitor has opened."""
        incident = get_object_or_404(Incident.objects.visible_to(caller(request)), pk=pk)
        given = checked(FindingAnswer, request.data)
        services.answer(incident, given["answer"], given["text"], actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)


class MonitorSettingSerializer(s.Serializer[MonitorSetting]):
    id = s.IntegerField(read_only=True)
    target = s.CharField(help_text="table, dataset or search")
    name = s.CharField(max_length=2000)
    sensitivity = s.CharField(required=False, help_text="high, normal, low or off")
    paging = s.CharField(required=False, help_text="auto, always or never")
    quiet = s.ListField(
        child=s.CharField(), required=False, help_text="Such as Sunday or 2026-12-24/2026-12-26."
    )


class SettingViewSet(mixins.ListModelMixin, viewsets.GenericViewSet[MonitorSetting]):
    """How tables are watched. Stewards and the tables' owners change that."""

    roles = dict.fromkeys(["list", "create", "destroy"], Role.VIEWER)
    queryset = MonitorSetting.objects.none()
    serializer_class = MonitorSettingSerializer
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[MonitorSetting]:
        return settings.visible_settings(caller(self.request))

    def create(self, request: Request) -> Response:
        """Add a setting, or change the fields that are given of the one for the same target."""
        given = checked(MonitorSettingSerializer, request.data)
        before, setting = settings.save_setting(given["target"], given["name"], given, actor=caller(request))
        return Response(
            MonitorSettingSerializer(setting).data, status.HTTP_200_OK if before else status.HTTP_201_CREATED
        )

    def destroy(self, request: Request, pk: str) -> Response:
        settings.remove_setting(self.get_object(), actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)
