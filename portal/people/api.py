from django.db.models import QuerySet
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, status, viewsets
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from portal.accounts.models import ApiToken, Role, User
from portal.api.access import caller
from portal.api.conventions import ID, checked
from portal.errors import InvalidFields
from portal.people import tokens


class MeSerializer(serializers.ModelSerializer):
    role = serializers.ChoiceField(Role.values, source="acting_role")

    class Meta:
        model = User
        fields = ["username", "email", "role", "can_see_sensitive"]


class MeView(APIView):
    roles = {"get": Role.VIEWER}

    @extend_schema(responses=MeSerializer, tags=["account"])
    def get(self, request: Request) -> Response:
        """Returns who the caller is, and the role that this request acts with."""
        return Response(MeSerializer(caller(request)).data)


class TokenSerializer(serializers.ModelSerializer):
    user = serializers.CharField(source="user.username")

    class Meta:
        model = ApiToken
        fields = ["id", "user", "name", "role", "hint", "state", "created_at", "expires_at", "last_used_at"]


class NewTokenSerializer(serializers.Serializer):
    role = serializers.ChoiceField(Role.values)
    name = serializers.CharField(required=False)
    days = serializers.IntegerField(required=False)


class TokenWithSecretSerializer(TokenSerializer):
    token = serializers.SerializerMethodField(help_text="Shown this once.")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "token"]

    def get_token(self, token: ApiToken) -> str:
        return self.context["secret"]


@extend_schema(tags=["account"])
class TokenViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet):
    """Your API tokens; an admin sees everyone's. Deleting one revokes it."""

    roles = dict.fromkeys(["list", "create", "destroy"], Role.VIEWER)
    queryset = ApiToken.objects.none()
    serializer_class = TokenSerializer
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[ApiToken]:
        return tokens.tokens_managed_by(caller(self.request))

    @extend_schema(request=NewTokenSerializer, responses={201: TokenWithSecretSerializer})
    def create(self, request: Request) -> Response:
        """A token made with another token cannot outlast it, or have a higher role."""
        wanted = checked(NewTokenSerializer, request.data)
        if isinstance(request.auth, ApiToken):
            left = (request.auth.expires_at - timezone.now()).days
            if not 1 <= wanted.setdefault("days", min(left, tokens.DEFAULT_DAYS)) <= left:
                raise InvalidFields(
                    {"days": f"Give at least 1, and at most the {left} that your token has left."}
                )
        token, secret = tokens.create_token(caller(request), actor=caller(request), **wanted)
        return Response(
            TokenWithSecretSerializer(token, context={"secret": secret}).data, status.HTTP_201_CREATED
        )

    def perform_destroy(self, instance: ApiToken) -> None:
        tokens.revoke_token(instance, actor=caller(self.request))
