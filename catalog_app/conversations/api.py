from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, mixins, status, viewsets
from rest_framework import serializers as s
from rest_framework.decorators import action
from rest_framework.request import Request as Call
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.conversations import requests
from catalog_app.conversations.follows import set_following
from catalog_app.conversations.models import Request
from catalog_app.entries.models import Entry
from catalog_app.entries.selectors import visible_entry
from catalog_app.entries.serializers import EntrySerializer
from catalog_app.ownership.permissions import check_maintains
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import ID, Id, checked, checked_query


class OwnerRequestSerializer(s.ModelSerializer[Request]):
    entry = Id(source="entry_id")
    author = s.CharField(source="author.username", read_only=True)
    kind = s.CharField(help_text="question, description or access")
    state = s.CharField(read_only=True, help_text="open, accepted or declined")

    class Meta:
        model = Request
        read_only_fields = ["at", "answer", "command", "decided_by", "decided_at"]
        fields = ["id", "entry", "author", "kind", "column", "text", "state", *read_only_fields]


class RequestFilter(s.Serializer[None]):
    entry = Id(required=False)
    kind = s.CharField(required=False)
    state = s.CharField(required=False)


class RequestDecision(s.Serializer[None]):
    accept = s.BooleanField()
    answer = s.CharField(default="", allow_blank=True)


class RequestViewSet(mixins.ListModelMixin, viewsets.GenericViewSet[Request]):
    """Questions, proposed descriptions and requests for access. An entry's owners and stewards decide."""

    roles = dict.fromkeys(["list", "create", "decide"], Role.VIEWER)
    queryset = Request.objects.none()
    serializer_class = OwnerRequestSerializer
    lookup_value_regex = ID

    def get_queryset(self) -> QuerySet[Request]:
        return requests.visible_requests(caller(self.request)).filter(
            **checked_query(RequestFilter, self.request)
        )

    def create(self, request: Call) -> Response:
        given, user = checked(OwnerRequestSerializer, request.data), caller(request)
        entry = visible_entry(user, given["entry_id"])
        asked = requests.ask(entry, given["kind"], given["text"], given.get("column", ""), actor=user)
        return Response(OwnerRequestSerializer(asked).data, status.HTTP_201_CREATED)

    @extend_schema(request=RequestDecision)
    @action(["post"], detail=True)
    def decide(self, request: Call, pk: str) -> Response:
        check_maintains(caller(request), (asked := self.get_object()).entry)
        decided = requests.decide(asked, **checked(RequestDecision, request.data), actor=caller(request))
        return Response(OwnerRequestSerializer(decided).data)


@extend_schema(request=None, responses={204: None})
class FollowView(APIView):
    """Follow a table or a term, or stop."""

    roles = {"put": Role.VIEWER, "delete": Role.VIEWER}

    def put(self, request: Call, pk: int) -> Response:
        user = caller(request)
        set_following(visible_entry(user, pk, or_term=True), user, follows=request.method == "PUT")
        return Response(status=status.HTTP_204_NO_CONTENT)

    delete = put


class FollowList(generics.ListAPIView[Entry]):
    """What the caller follows."""

    roles = {"get": Role.VIEWER}
    queryset = Entry.objects.none()
    serializer_class = EntrySerializer

    def get_queryset(self) -> QuerySet[Entry]:
        user = caller(self.request)
        return (
            Entry.objects.visible_to(user)
            .filter(follows__user=user)
            .select_related("source", "team")
            .order_by("id")
        )
