from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets

from portal.accounts.models import Role
from portal.api.access import caller
from portal.audit.filters import AuditFilter, values_for
from portal.audit.models import AuditRecord


class AuditRecordSerializer(serializers.ModelSerializer):
    actor = serializers.CharField(source="actor_name")
    subject = serializers.CharField(source="subject_name")
    masked = serializers.BooleanField(default=False, help_text="Its values need the right to sensitive ones.")

    class Meta:
        model = AuditRecord
        fields = ["id", "at", "action", "origin", "actor", "subject", "before", "after", "masked"]

    def to_representation(self, instance: AuditRecord) -> dict[str, Any]:
        return super().to_representation(instance) | values_for(instance, caller(self.context["request"]))


@extend_schema(tags=["account"])
class AuditViewSet(mixins.ListModelMixin, viewsets.GenericViewSet):
    """The audit log, the newest first."""

    roles = {"list": Role.ADMIN}
    queryset = AuditRecord.objects.all()
    serializer_class = AuditRecordSerializer
    filterset_class = AuditFilter
