from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, status, viewsets
from rest_framework import serializers as s
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from catalog_app.search.api import SelectionSerializer
from catalog_app.search.facets import filters_in
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import ID, Id, checked
from quality_app.bulk_rules import services
from quality_app.bulk_rules.models import RuleBatch


class RuleBatchSerializer(s.ModelSerializer[RuleBatch]):
    state = s.CharField(help_text="preview, applying, applied or undone")
    cost = s.SerializerMethodField(help_text="An estimate: bytes, dollars_now and dollars_a_run.")

    class Meta:
        model = RuleBatch
        fields = ["id", "query", "state", "cron", "cost", "rows", "created_at"]

    def get_cost(self, batch: RuleBatch) -> dict[str, Any]:
        return services.cost_of(batch)


class BatchChoice(s.Serializer[None]):
    entries = s.ListField(child=Id(), required=False, help_text="By default all that are ready.")
    cron = s.CharField(default="", allow_blank=True, help_text="Empty for scans that run on demand.")


class BatchViewSet(mixins.RetrieveModelMixin, viewsets.GenericViewSet[RuleBatch]):
    """Suggested rules for all tables of a search."""

    roles = dict.fromkeys(["create", "retrieve", "apply", "undo"], Role.STEWARD)
    queryset = RuleBatch.objects.none()
    serializer_class = RuleBatchSerializer
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[RuleBatch]:
        return services.batches_of(caller(self.request))

    @extend_schema(request=SelectionSerializer, responses={201: RuleBatchSerializer})
    def create(self, request: Request) -> Response:
        """Preview it. No row is read."""
        given = checked(SelectionSerializer, request.data)
        batch = services.preview(given["q"], filters_in(given), actor=caller(request))
        return Response(RuleBatchSerializer(batch).data, status.HTTP_201_CREATED)

    @extend_schema(request=BatchChoice)
    @action(["post"], detail=True)
    def apply(self, request: Request, pk: str) -> Response:
        batch, given = self.get_object(), checked(BatchChoice, request.data)
        services.apply_batch(batch, given.get("entries"), given["cron"], actor=caller(request))
        return Response(RuleBatchSerializer(self.get_object()).data)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def undo(self, request: Request, pk: str) -> Response:
        services.undo_batch(self.get_object(), actor=caller(request))
        return Response(RuleBatchSerializer(self.get_object()).data)
