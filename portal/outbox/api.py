from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import ID, checked
from portal.outbox import decisions
from portal.outbox.kinds import write_for
from portal.outbox.models import OutboxItem


class WriteSerializer(serializers.ModelSerializer):
    subject = serializers.SerializerMethodField()

    class Meta:
        model = OutboxItem
        fields = ["id", "subject", "state", "reason", "remedy", "created_at"]

    def get_subject(self, item: OutboxItem) -> str:
        return write_for(item).subject()[0]


class SettleWriteSerializer(serializers.Serializer):
    choice = serializers.ChoiceField(list(decisions.CHOICES))


class WriteViewSet(mixins.ListModelMixin, viewsets.GenericViewSet):
    """Unsent changes to types, custom entries, scans and the glossary. Only admins see those of types."""

    roles = {"list": Role.STEWARD, "settle": Role.STEWARD}
    queryset = OutboxItem.objects.none()
    serializer_class = WriteSerializer
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[OutboxItem]:
        return decisions.open_writes(caller(self.request))

    @extend_schema(request=SettleWriteSerializer)
    @action(["post"], detail=True)
    def settle(self, request: Request, pk: str) -> Response:
        item = self.get_object()
        decisions.settle(item, checked(SettleWriteSerializer, request.data)["choice"], actor=caller(request))
        return Response(WriteSerializer(item).data)
