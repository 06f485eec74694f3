from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import Id, checked
from portal.inbox import sections
from portal.inbox.digest import choose_digest


class InboxItemSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    text = serializers.CharField()
    url = serializers.CharField()
    at = serializers.DateTimeField(allow_null=True)


class InboxSectionSerializer(serializers.Serializer):
    key = serializers.CharField(source="section.key")
    title = serializers.CharField(source="section.title")
    count = serializers.IntegerField()
    items = InboxItemSerializer(many=True, help_text=f"The first {sections.ITEMS_SHOWN}.")


class InboxSerializer(serializers.Serializer):
    digest = serializers.BooleanField()
    sections = InboxSectionSerializer(many=True)


class InboxChangeSerializer(serializers.Serializer):
    digest = serializers.BooleanField(required=False, help_text="Whether you get a daily email.")
    clear_news = Id(required=False, help_text="Clears the news up to this id.")


@extend_schema(responses=InboxSerializer, tags=["account"])
class InboxView(APIView):
    """What waits for the caller."""

    roles = {"get": Role.VIEWER, "patch": Role.VIEWER}

    def get(self, request: Request) -> Response:
        user = caller(request)
        return Response(
            InboxSerializer({"digest": user.wants_digest, "sections": sections.inbox_of(user)}).data
        )

    @extend_schema(request=InboxChangeSerializer)
    def patch(self, request: Request) -> Response:
        wanted = checked(InboxChangeSerializer, request.data)
        if "digest" in wanted:
            choose_digest(caller(request), wanted=wanted["digest"])
        if "clear_news" in wanted:
            sections.clear_news(caller(request), up_to=wanted["clear_news"])
        return self.get(request)
