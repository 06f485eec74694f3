from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.edits import ownership_type
from catalog_app.ownership.claims import RULES
from catalog_app.ownership.models import OwnershipPolicy
from catalog_app.policy import services as policies
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import checked
from portal.sources.services import source_named


class PolicySerializer(serializers.Serializer):
    aspect_type = serializers.CharField(
        required=False, allow_null=True, help_text="Null: any with the id ownership."
    )
    fields = serializers.DictField(child=serializers.CharField(), required=False)  # type: ignore[assignment]
    order = serializers.ListField(child=serializers.ChoiceField(RULES), required=False)
    team_labels = serializers.ListField(child=serializers.CharField(), required=False)
    on_call_labels = serializers.ListField(child=serializers.CharField(), required=False)


@extend_schema(request=PolicySerializer, responses=PolicySerializer)
class PolicyView(APIView):
    """Where owners come from."""

    roles = {"get": Role.ADMIN, "patch": Role.ADMIN}

    def get(self, request: Request) -> Response:
        return Response(policies.described(OwnershipPolicy.current()))

    def patch(self, request: Request) -> Response:
        policies.save_policy(
            policies.draft_policy(**checked(PolicySerializer, request.data)), actor=caller(request)
        )
        return self.get(request)


class PreviewSerializer(serializers.Serializer):
    tables = serializers.IntegerField()
    examined = serializers.IntegerField(help_text="The other counts are out of this many.")
    owned_now = serializers.IntegerField()
    owned = serializers.IntegerField()
    inherited = serializers.IntegerField()
    disputed = serializers.IntegerField()
    changing = serializers.IntegerField()
    by_rule = serializers.DictField(child=serializers.IntegerField())
    examples = serializers.ListField(child=serializers.DictField())


class PolicyPreviewView(APIView):
    roles = {"post": Role.ADMIN}

    @extend_schema(request=PolicySerializer, responses=PreviewSerializer)
    def post(self, request: Request) -> Response:
        """The coverage that these changes would give. Nothing is saved."""
        draft = policies.draft_policy(**checked(PolicySerializer, request.data))
        return Response(PreviewSerializer(policies.preview_policy(draft, caller(request))).data)


class TypeRequestSerializer(serializers.Serializer):
    source = serializers.CharField(source="source.name")  # type: ignore[assignment]
    state = serializers.CharField(read_only=True)
    reason = serializers.CharField(read_only=True)
    remedy = serializers.CharField(read_only=True)


class OwnershipTypeView(APIView):
    roles = {"get": Role.ADMIN, "post": Role.ADMIN}

    @extend_schema(responses=TypeRequestSerializer)
    def get(self, request: Request) -> Response:
        """Returns how far the latest request to create the type has come."""
        if item := ownership_type.latest_request():
            return Response(TypeRequestSerializer(item).data)
        raise NotFound("Nobody has asked to create the type.")

    @extend_schema(request=TypeRequestSerializer, responses={202: TypeRequestSerializer})
    def post(self, request: Request) -> Response:
        """Create the aspect type `ownership` in a Google source that has write-back on."""
        source = source_named(checked(TypeRequestSerializer, request.data)["source"]["name"])
        item = ownership_type.create_ownership_type(source, actor=caller(request))
        return Response(TypeRequestSerializer(item).data, status.HTTP_202_ACCEPTED)
