from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, status
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.personal_data.models import Suspect
from lineage_app.personal_data.services import CHOICES
from lineage_app.personal_data.suspects import decide_suspects, visible_suspects
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import Id, checked
from portal.db.timeouts import joining_large_tables


class SuspectSerializer(s.ModelSerializer[Suspect]):
    table = s.CharField(source="entry.label")

    class Meta:
        model = Suspect
        fields = [
            "id",
            "entry",
            "table",
            "column",
            "kind",
            "reason",
            "is_sure",
            "dismissed_by",
            "dismissed_because",
        ]


class SuspectDecision(s.Serializer[None]):
    ids = s.ListField(child=Id())
    choice = s.ChoiceField(CHOICES)
    reason = s.CharField(default="", allow_blank=True)


class SuspectList(generics.ListAPIView[Suspect]):
    """Columns that look personal and are not marked. With `?dismissed` it lists the dismissed ones."""

    roles = {"get": Role.VIEWER, "post": Role.STEWARD}
    queryset = Suspect.objects.none()
    serializer_class = SuspectSerializer

    def get_queryset(self) -> QuerySet[Suspect]:
        return visible_suspects(caller(self.request), dismissed="dismissed" in self.request.query_params)

    @joining_large_tables()
    def paginate_queryset(self, queryset: Any) -> Any:
        return super().paginate_queryset(queryset)

    @extend_schema(request=SuspectDecision, responses={204: None})
    def post(self, request: Request) -> Response:
        decide_suspects(**checked(SuspectDecision, request.data), actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)
